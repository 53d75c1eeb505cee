//! From the facts about a mark to a verdict, and the words that explain it.

use std::cell::LazyCell;

use itertools::Itertools;

use super::assessment::{Assessment, Facts, Users};
use super::mark::Admission;
use super::record::{Evidence, Verdict};
use crate::core::budget::{Allowed, Reason};
use crate::core::time::{rough, stamp};
use crate::core::words::{count, list_some};

#[derive(Clone, Debug)]
pub struct Judgement {
    pub verdict: Verdict,
    pub explanation: String,
    pub evidence: Evidence,
}

impl Judgement {
    pub fn unverifiable(explanation: String) -> Self {
        Self { verdict: Verdict::Unverifiable, explanation, evidence: Evidence::default() }
    }
}

pub fn judge(assessment: &Assessment, admission: Admission) -> Judgement {
    let marked = match admission {
        Admission::For(reason) => format!("Karpenter marked the node as {reason}"),
        Admission::ReasonUnsaid => "Karpenter marked the node without showing the reason".into(),
        Admission::UnknownReason => {
            return Judgement::unverifiable(
                "Karpenter marked the node for a reason that this release of karpenter-audit does not know."
                    .into(),
            );
        }
    };
    let facts = match assessment {
        Ok(facts) => facts,
        Err(doubt) => return Judgement::unverifiable(format!("{marked}, but {doubt}.")),
    };
    let verdicts = LazyCell::new(|| Reason::ALL.map(|reason| ruling(facts, reason).0));
    let (reason, verdict, sentence) = match admission {
        Admission::For(reason) => (reason, ruling(facts, reason).0, explain(facts, reason, reason.name())),
        _ if verdicts.iter().all_equal() => {
            (Reason::Drifted, verdicts[0], explain(facts, Reason::Drifted, "any reason"))
        }
        _ => {
            let each = Reason::ALL
                .iter()
                .zip(*verdicts)
                .map(|(reason, verdict)| format!("{verdict} if {reason}"))
                .join(", ");
            (Reason::Drifted, Verdict::Unverifiable, format!("The verdict depends on it: {each}."))
        }
    };
    let users = facts.users(reason);
    let evidence = Evidence {
        budgets: facts.spec.policy.written_budgets.clone(),
        window: facts.spec.policy.windows[reason].as_ref().map(ToString::to_string),
        pool_size: Some(facts.size),
        using_count: users.count,
        using: users.named,
        timeline: Vec::new(),
    };
    Judgement { verdict, explanation: format!("{marked} at {}. {sentence}", stamp(facts.at)), evidence }
}

fn allowed_at_mark(facts: &Facts, reason: Reason) -> Option<Allowed> {
    Some(facts.spec.policy.budgets.as_ref().ok()?.limit_at(reason, facts.at).of(facts.size))
}

/// The verdict, and how it looks before asking whether enough was seen to say so.
fn ruling(facts: &Facts, reason: Reason) -> (Verdict, Verdict) {
    let (leeway, others) = (&facts.reasons[reason], facts.users(reason).count);
    let admitting = || leeway.allowances.iter().filter(|allowed| allowed.admits(others));
    let looks = if !leeway.allowances.iter().any(|allowed| allowed.admits(0)) {
        Verdict::DuringFreeze
    } else if admitting().next().is_none() {
        Verdict::OverBudget
    } else if leeway.window_shut {
        Verdict::OutOfWindow
    } else if allowed_at_mark(facts, reason) == Some(Allowed::Unbounded)
        || admitting().all(|allowed| *allowed == Allowed::Unbounded)
    {
        Verdict::Unlimited
    } else {
        Verdict::WithinBudget
    };
    (if looks.is_violation() && !leeway.seen_whole { Verdict::Unverifiable } else { looks }, looks)
}

fn explain(facts: &Facts, reason: Reason, subject: &str) -> String {
    let (leeway, Users { count: others, named }) = (&facts.reasons[reason], facts.users(reason));
    let binding = facts
        .spec
        .policy
        .budgets
        .as_ref()
        .ok()
        .and_then(|budgets| budgets.binding_at(reason, facts.at, facts.size));
    let allowed = allowed_at_mark(facts, reason).unwrap_or(Allowed::Unbounded);
    let budget = match (binding, allowed.nodes()) {
        (Some(budget), Some(0)) => format!("For {subject}, {budget} allowed no node to go"),
        (Some(budget), Some(nodes)) => {
            format!("For {subject}, {budget} allowed {nodes} of {} at a time", count(facts.size, "node"))
        }
        _ => format!("No budget was active for {subject}, so there was no limit"),
    };
    let usage = match others {
        0 => "no other node is known to have been using it".into(),
        1 => format!("{} was already using it", list_some(named.iter(), others)),
        _ => format!("{} were already using it", list_some(named.iter(), others)),
    };
    let before = rough(facts.at - leeway.from);
    let (verdict, looks) = ruling(facts, reason);
    let mut text = match looks {
        Verdict::DuringFreeze => {
            format!("{budget}, and nothing allowed one from {before} before the mark to a minute after it.")
        }
        Verdict::OverBudget => format!("{budget}, but {usage}."),
        _ if allowed == Allowed::Unbounded => format!("{budget}."),
        _ if allowed.admits(others) => format!("{budget}, and {usage}."),
        _ => format!(
            "{budget}, but the budgets had room within the grace, from {before} before the mark to a minute after it."
        ),
    };
    if let Some(window) = facts.spec.policy.windows[reason].as_ref().filter(|_| looks == Verdict::OutOfWindow)
    {
        text += &format!(
            " Karpenter obeyed the budgets, but they do not enforce the declared window \"{window}\", which was shut."
        );
    }
    if verdict != looks {
        text += &format!(
            " That looks like {looks}, but the exporter did not see all of the {before} before the mark."
        );
    }
    text
}
