//! The smallest changes of budget, limit or window that would meet a deadline.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::openings::Openings;
use super::simulation::{Heeds, Simulation};
use crate::core::basics::spans::{Span, Spans};
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::{DatedFreeze, Reason, Timetable};
use crate::core::karpenter::pool::NodePool;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SuggestionKind {
    RaiseBudget,
    RaiseLimit,
    LengthenOpenings,
    ExtraOpening,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Suggestion {
    pub kind: SuggestionKind,
    /// At a time.
    pub nodes: Option<u32>,
    pub minutes: Option<u32>,
    /// The `limits.nodes` that a static pool needs for it.
    pub limit: Option<u64>,
    /// It opens time that the budgets freeze.
    #[serde(skip)]
    pub opens_time: bool,
    /// Some of that is outside the declared window, or in a dated freeze.
    #[serde(default)]
    pub breaks_window: bool,
    #[serde(default)]
    pub breaks_freeze: bool,
}

/// Each is enough once no drifted node is blocked.
pub fn for_deadline(simulation: &Simulation, spec: &NodePool, deadline: Time) -> Vec<Suggestion> {
    let (Simulation { openings, now, .. }, held) = (simulation, simulation.held);
    let meets = |openings: &Openings| {
        simulation.likely(Heeds::Bystanders, openings).finish.is_some_and(|finish| finish <= deadline)
    };
    let end = deadline.min(openings.period.end).max(*now);
    let (most_nodes, most_minutes) =
        (held.nodes.len() as u32 + held.not_ready, (end - *now).num_minutes() as u32 + 1);
    let length = |minutes: u32| TimeDelta::minutes(minutes.into());
    let with_spare = |mut changed: Openings, nodes: u32| {
        changed.spare = changed.spare.map(|spare| spare.max(nodes));
        changed
    };
    let suggest = |kind, nodes, minutes, changed: Openings| {
        let period = Span::covering(*now, end);
        let opened = changed.times().without(&openings.times()).within(period);
        let overlaps = |shut: Timetable| opened.without(&Spans::from_iter(shut.spans())) != opened;
        let window = spec.policy.windows[Reason::Drifted].as_ref();
        Suggestion {
            kind,
            nodes,
            minutes,
            limit: spec
                .replicas()
                .zip(changed.spare)
                .filter(|_| changed.spare != openings.spare)
                .map(|(replicas, spare)| replicas + u64::from(spare)),
            opens_time: !opened.is_empty(),
            breaks_window: window.is_some_and(|window| overlaps(window.timetable(period).complement())),
            breaks_freeze: overlaps(DatedFreeze::any_of(&spec.policy.freezes, period)),
        }
    };

    let raised = |nodes| with_spare(openings.raised_to(nodes), nodes);
    let raise = least(1, most_nodes, |nodes| meets(&raised(nodes))).map(|nodes| {
        let is_only_the_limit = openings.from(*now).iter().all(|(_, own)| *own >= nodes);
        let kind = if is_only_the_limit { SuggestionKind::RaiseLimit } else { SuggestionKind::RaiseBudget };
        suggest(kind, Some(nodes), None, raised(nodes))
    });
    let lengthened = |minutes| openings.lengthened(length(minutes));
    let lengthen = least(1, most_minutes, |minutes| meets(&lengthened(minutes)))
        .map(|minutes| suggest(SuggestionKind::LengthenOpenings, None, Some(minutes), lengthened(minutes)));
    let extra = || {
        let opened = |minutes, nodes| with_spare(openings.opened_until(*now + length(minutes), nodes), nodes);
        let present = openings.most_nodes().min(openings.spare.unwrap_or(u32::MAX)).max(1);
        let nodes = least(present, most_nodes.max(present), |nodes| meets(&opened(most_minutes, nodes)))?;
        let minutes = least(1, most_minutes, |minutes| meets(&opened(minutes, nodes)))?;
        Some(suggest(SuggestionKind::ExtraOpening, Some(nodes), Some(minutes), opened(minutes, nodes)))
    };
    let some = Vec::from_iter(raise.into_iter().chain(lengthen));
    if some.is_empty() { Vec::from_iter(extra()) } else { some }
}

/// The least number in the range that is enough, where more never hurts.
fn least(mut low: u32, mut high: u32, is_enough: impl Fn(u32) -> bool) -> Option<u32> {
    if low > high || !is_enough(high) {
        return None;
    }
    while low < high {
        let middle = low.midpoint(high);
        if is_enough(middle) { high = middle } else { low = middle + 1 }
    }
    Some(high)
}
