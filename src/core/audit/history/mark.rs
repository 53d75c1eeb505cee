//! A mark: the moment at which Karpenter tainted a node to disrupt it, which is what budgets govern.

use chrono::TimeDelta;

use super::limits::LAG;
use super::node::{Arrival, Taint};
use crate::core::audit::observation::Condition;
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::Reason;

/// The `DisruptionReason` condition, by which Karpenter 1.2 and later confirms a mark.
#[derive(Clone, Debug)]
pub struct ReasonCondition {
    pub condition: Condition,
    pub seen_at: Time,
    /// It came as a change on a watch that was current.
    pub live: bool,
}

/// What shows that a taint is Karpenter's. People add the same taint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confirmation {
    For(Reason),
    /// Before 1.2 the reason shows only at the deletion.
    WithoutReason,
    /// A reason from a later release than ours.
    UnknownReason,
}

impl Confirmation {
    pub(super) fn of(reason: Option<Reason>) -> Self {
        reason.map_or(Self::UnknownReason, Self::For)
    }
}

#[derive(Clone, Debug)]
pub struct Mark {
    pub claim: Name,
    pub pool: Name,
    /// When we saw it, by our clock.
    pub at: Time,
    /// Its place in the Node watch, if it dates from its taint.
    pub order: Option<u64>,
    pub taint: Arrival,
    /// We saw it being made, not in a list or on a watch that was late.
    pub live: bool,
    pub stands: bool,
    /// When its node had first been seen initialized; `None` if it was marked without being so.
    pub node_initialized_at: Option<Time>,
    pub condition: Option<ReasonCondition>,
    pub confirmation: Option<Confirmation>,
    /// What Karpenter's counters have confirmed. It is kept, since their rises are not.
    pub(super) by_counter: Option<Confirmation>,
    /// Before 1.2, how many commands Karpenter counted, in any pool, around its taint.
    pub(super) commands_nearby: u64,
    /// How far the cluster's clock is ahead of ours, by the nearest evidence.
    pub clock_offset: TimeDelta,
    /// When every watch will have caught up with both the taint and the condition.
    pub settles_at: Time,
    pub settled: bool,
    /// The first taint of the consolidation command that it may be part of.
    pub command_start: Time,
}

impl Mark {
    /// The mark that a taint and a condition amount to.
    pub(super) fn new(claim: &Name, pool: &Name, taint: Taint, condition: Option<&ReasonCondition>) -> Self {
        let added = taint.added;
        // Karpenter may choose a node that a person has tainted. Then only the condition dates it.
        let later = condition.filter(|later| {
            later.seen_at > added.at + LAG && (later.live || later.condition.since > Some(added.at + LAG))
        });
        let at = later.map_or(added.at, |later| later.seen_at);
        Self {
            claim: claim.clone(),
            pool: pool.clone(),
            at,
            order: later.is_none().then_some(added.order),
            taint: added,
            live: later.map_or(added.live, |later| later.live),
            stands: true,
            node_initialized_at: None,
            condition: condition.cloned(),
            confirmation: None,
            by_counter: None,
            commands_nearby: 0,
            clock_offset: TimeDelta::zero(),
            settles_at: at + LAG,
            settled: false,
            command_start: at,
        }
    }

    /// The time by Karpenter's own clock, if it stated one.
    pub fn stated_at(&self) -> Option<Time> {
        self.condition.as_ref()?.condition.since
    }

    pub fn decided_at(&self) -> Time {
        self.stated_at().unwrap_or(self.at)
    }

    /// Whether we saw the decision when it was made. A taint that follows its condition by far was
    /// put back by someone, or arrived late.
    pub fn is_dated(&self) -> bool {
        self.live && self.condition.as_ref().is_none_or(|condition| condition.seen_at >= self.at - LAG)
    }
}
