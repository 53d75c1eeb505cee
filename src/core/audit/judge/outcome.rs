//! What the facts and the proofs come to, and whether that may still change.

use chrono::TimeDelta;

use super::doubt::Doubt;
use super::facts::{Facts, Ruling};
use super::proof::{Clearance, Proof};
use super::span::FIRST_LOOK;
use super::verdict::{Verdict, Violation};
use crate::core::audit::history::{History, LAG, Mark};
use crate::core::basics::time::Time;

/// How long a verdict waits for its watches to be shown current. The evidence of the cause is kept no longer.
const PATIENCE: TimeDelta = TimeDelta::minutes(4);

/// The only way to a violation's verdict leads through a [`Proof`], and to a lawful one through a [`Clearance`].
#[derive(Debug)]
pub enum Outcome {
    WithinBudget(Clearance),
    Unlimited(Clearance),
    Proven(Violation, Proof),
    Suspected(Violation, Doubt),
    Unverifiable(Doubt),
}

impl Outcome {
    pub fn of(history: &History, mark: &Mark, facts: &Facts) -> Self {
        let cleared = |outcome| Clearance::of(history, mark, facts).map_or_else(Self::Unverifiable, outcome);
        match facts.ruling() {
            Ruling::Unlawful(violation) => match Proof::of(history, mark, facts, violation) {
                Ok(proof) => Self::Proven(violation, proof),
                Err(doubt) => Self::Suspected(violation, doubt),
            },
            Ruling::Unlimited => cleared(Self::Unlimited as fn(Clearance) -> Self),
            Ruling::WithinBudget => cleared(Self::WithinBudget),
        }
    }

    /// Whether evidence that is still to come could change it.
    pub fn is_pending(&self, history: &History, mark: &Mark) -> bool {
        let (watches, now) = (history.watches(), history.now());
        let may_be_shown_at = |time: Time| watches.is_pending(time + FIRST_LOOK) && now - time < PATIENCE;
        match self {
            Self::Suspected(_, Doubt::Unchecked) | Self::Unverifiable(Doubt::Unchecked) => {
                may_be_shown_at(mark.at)
            }
            Self::Unverifiable(Doubt::UnsureTaints(_)) if mark.condition.is_some() => {
                may_be_shown_at(mark.at)
            }
            // The other nodes of its command are confirmed as they are deleted.
            Self::Unverifiable(Doubt::UnsureTaints(_)) => {
                let deletion = history.claim(&mark.claim).and_then(|claim| claim.deletion);
                deletion.is_some_and(|one| now - one.seen_at <= LAG * 2 || may_be_shown_at(one.seen_at))
            }
            _ => false,
        }
    }

    pub fn verdict(&self) -> Verdict {
        match self {
            Self::WithinBudget(_) => Verdict::WithinBudget,
            Self::Unlimited(_) => Verdict::Unlimited,
            Self::Proven(violation, _) => (*violation).into(),
            Self::Suspected(..) | Self::Unverifiable(_) => Verdict::Unverifiable,
        }
    }

    pub fn violation(&self) -> Option<Violation> {
        match self {
            Self::Proven(violation, _) | Self::Suspected(violation, _) => Some(*violation),
            _ => None,
        }
    }
}
