//! The holds that only Karpenter's Events show.

use chrono::TimeDelta;

use super::hold::Said;
use crate::core::audit::history::{Claim, History, Quote, Topic};
use crate::core::karpenter::protection::ProtectionKind;

/// Karpenter repeats an Event at least every 15 minutes for as long as it is true.
const HOLDS_FOR: TimeDelta = TimeDelta::minutes(30);
/// A node is nominated for seconds, and Karpenter would repeat the Event after two minutes.
const NOMINATION: TimeDelta = TimeDelta::minutes(2);

/// What the latest `DisruptionBlocked` says, unless that may no longer be true.
pub fn blocked(history: &History, claim: &Claim) -> Option<(Said, Quote)> {
    let quote = history.latest_remark(claim, Topic::Blocked)?;
    let (text, age) = (quote.message.to_lowercase(), history.now() - quote.at);
    // The first is about the Node's own annotation, which we see for ourselves.
    if text.contains("disruption is blocked")
        || age > HOLDS_FOR
        || text.contains("nominated") && age > NOMINATION
    {
        return None;
    }
    let said = if text.contains("multiple pdbs") {
        Said::Protected(ProtectionKind::MultiplePdbs)
    } else if text.contains("pdb") {
        Said::Protected(ProtectionKind::PodDisruptionBudget)
    } else if text.contains("do-not-disrupt") {
        Said::Protected(ProtectionKind::DoNotDisrupt)
    } else if text.contains("=>") && text.split("=>").skip(1).all(|why| why.contains("against uninitialized"))
    {
        Said::PlaceIsStarting
    } else if text.contains("would schedule") {
        Said::NoPlace
    } else {
        Said::Blocked
    };
    Some((said, quote))
}

pub fn unconsolidatable(history: &History, claim: &Claim) -> Option<(Said, Quote)> {
    let quote = history.latest_remark(claim, Topic::Unconsolidatable)?;
    let known = [("buffer pods", Said::BufferPods), ("cheaper", Said::NoCheaperNode)];
    let said = known.into_iter().find(|(words, _)| quote.message.contains(words));
    Some((said.map_or(Said::Unconsolidatable, |(_, said)| said), quote))
}
