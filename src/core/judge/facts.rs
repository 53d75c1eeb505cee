//! What was so around one mark, and how that looks.
//!
//! Each doubt goes to Karpenter: it gets the largest allowance and pool size of the whole span, and
//! only the nodes that certainly consumed the budget count against it.

use std::sync::Arc;

use chrono::TimeDelta;
use itertools::Itertools;

use super::proof::{Doubt, MAX_CLOCK_OFFSET};
use super::verdict::{Grounds, Violation};
use crate::core::budget::{Allowed, Reason, Span};
use crate::core::history::{
    Consumer, ConsumerState, Consumption, History, JUDGEABLE_FOR, KEPT, LAG, LONGEST_COMMAND, Mark, Policies,
    Pool, SKEW, StandingMark,
};
use crate::core::policy::Policy;
use crate::core::time::Time;
use crate::core::words::NAMED;

pub const MAX_GRACE: TimeDelta = TimeDelta::hours(1);
/// Karpenter checks the budgets for Empty and Underutilized again just before it marks.
const CONSOLIDATION_GRACE: TimeDelta = TimeDelta::seconds(60);
/// It checks drift once, and may then simulate every drifted node in the cluster.
const GRACE_PER_DRIFTED_NODE: TimeDelta = TimeDelta::seconds(2);

/// How long Karpenter may take from checking a budget to marking a node.
#[derive(Clone, Copy, Debug)]
pub struct Grace {
    /// For drift, besides the time that each drifted node adds.
    pub drift: TimeDelta,
}

impl Default for Grace {
    fn default() -> Self {
        Self { drift: TimeDelta::minutes(2) }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Look {
    /// Before the mark has settled. What may yet turn out to be a consumer counts as one.
    First,
    Settled,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ruling {
    Unlawful(Violation),
    Unlimited,
    WithinBudget,
}

#[derive(Debug)]
pub struct Facts {
    pub reason: Reason,
    /// The mark's time, with the policy and the pool's size then.
    pub at: Time,
    pub policy: Arc<Policy>,
    pub size: u32,
    /// The span: from the start of the grace until the mark has settled.
    pub from: Time,
    pub until: Time,
    /// Every allowance of the span.
    allowances: Vec<Allowed>,
    /// A window was declared, and shut, throughout the span.
    window_shut: bool,
    pub has_invalid_schedule: bool,
    /// The other nodes that certainly consumed the budget.
    pub consumers: Vec<Consumer>,
}

impl Facts {
    /// Where the two clocks are far apart, the mark is held to the schedules by each in turn.
    pub fn of(
        history: &History,
        mark: &Mark,
        reason: Reason,
        policies: &Policies,
        grace: Grace,
        look: Look,
    ) -> Result<Self, Doubt> {
        let by_clock = |offset| Self::gather(history, mark, reason, policies, grace, look, offset);
        let by_ours = by_clock(TimeDelta::zero())?;
        let is_unlawful = |facts: &Self| matches!(facts.ruling(), Ruling::Unlawful(_));
        if is_unlawful(&by_ours) || !mark.is_dated() || mark.clock_offset.abs() <= MAX_CLOCK_OFFSET {
            return Ok(by_ours);
        }
        Ok(Some(by_clock(mark.clock_offset)?).filter(is_unlawful).unwrap_or(by_ours))
    }

    fn gather(
        history: &History,
        mark: &Mark,
        reason: Reason,
        policies: &Policies,
        grace: Grace,
        look: Look,
        clock_offset: TimeDelta,
    ) -> Result<Self, Doubt> {
        let pool = history.pool(&mark.pool).ok_or(Doubt::NoPool)?;
        let (earliest, latest) = decided_between(mark);
        let until = if mark.is_dated() { mark.settles_at } else { history.now() };
        // A taint that outlasts every command is a person's, and does not show when Karpenter chose the node.
        let outlasted = mark.is_dated() && history.now() - mark.at > JUDGEABLE_FOR;
        if outlasted || latest < history.now() - KEPT {
            return Err(Doubt::Unseen);
        }

        let grace_start = match reason {
            Reason::Drifted => earliest - drift_grace(history, grace, earliest, until),
            _ => earliest.min(mark.command_start) - CONSOLIDATION_GRACE,
        };
        // Nothing before the pool's creation can matter, and nothing is known past what is kept.
        let created_at = pool.created_at.map_or(grace_start, |created| created.min(mark.at));
        let from = grace_start.max(created_at).max(history.now() - KEPT);
        // Schedules run by Karpenter's clock, by which the pool may also have been created earlier.
        let first_minute = grace_start.max(from - (mark.at - earliest).min(MAX_GRACE));
        let minutes = Span::covering(first_minute + clock_offset, latest + SKEW + clock_offset);

        // The marked node itself is always part of the pool.
        let size_from =
            |from| pool.counts.largest_size(from, until, history.release().may_count_terminating).max(1);
        let largest = size_from(from);
        let at = if mark.is_dated() { mark.at } else { latest };
        let mut facts = Self {
            reason,
            at: at + clock_offset,
            policy: policies.at(at).ok_or(Doubt::NoPool)?.clone(),
            size: size_from(at),
            from,
            until,
            allowances: Vec::new(),
            window_shut: true,
            has_invalid_schedule: false,
            consumers: if mark.is_dated() { consumers(pool, mark, from, look) } else { Vec::new() },
        };
        for policy in policies.between(from, until) {
            let budgets = policy.budgets.as_ref().map_err(|error| Doubt::Budgets(error.clone()))?;
            let limits = budgets.levels(reason, Some(largest), minutes).into_keys();
            facts.allowances.extend(limits.map(|limit| limit.of(largest)));
            facts.window_shut &=
                policy.windows[reason].as_ref().is_some_and(|open| open.timetable(minutes).is_never());
            facts.has_invalid_schedule |= budgets.has_invalid_schedule();
        }
        if facts.allowances.is_empty() { Err(Doubt::NoPool) } else { Ok(facts) }
    }

    /// How the mark looks, before asking whether enough was seen to say so.
    pub fn ruling(&self) -> Ruling {
        let with_room =
            self.allowances.iter().filter(|allowed| allowed.admits(self.consumers.len())).collect_vec();
        if !self.allowances.iter().any(|allowed| allowed.admits(0)) {
            Ruling::Unlawful(Violation::DuringFreeze)
        } else if with_room.is_empty() {
            Ruling::Unlawful(Violation::OverBudget)
        } else if self.window_shut {
            Ruling::Unlawful(Violation::OutOfWindow)
        } else if self.allowed_at_mark() == Allowed::Unbounded
            || with_room.iter().all(|allowed| **allowed == Allowed::Unbounded)
        {
            Ruling::Unlimited
        } else {
            Ruling::WithinBudget
        }
    }

    pub fn allowed_at_mark(&self) -> Allowed {
        let budgets = self.policy.budgets.as_ref();
        budgets.map_or(Allowed::Unbounded, |budgets| budgets.limit_at(self.reason, self.at).of(self.size))
    }

    /// The first few by name.
    pub fn named_consumers(&self) -> impl Iterator<Item = &Consumer> {
        self.consumers.iter().k_smallest_by_key(NAMED, |consumer| &consumer.node)
    }

    pub fn grounds(&self) -> Grounds {
        Grounds {
            budgets: self.policy.written_budgets.clone(),
            window: self.policy.windows[self.reason].as_ref().map(ToString::to_string),
            pool_size: Some(self.size),
            consumer_count: self.consumers.len(),
            consumers: self.named_consumers().cloned().collect(),
        }
    }
}

/// The earliest and the latest that the decision can have been made, whichever clock is right.
fn decided_between(mark: &Mark) -> (Time, Time) {
    if mark.is_dated() {
        let by_their_clock = mark.at + mark.clock_offset.clamp(-MAX_CLOCK_OFFSET, MAX_CLOCK_OFFSET);
        (mark.taint.at.min(by_their_clock), mark.at.max(by_their_clock))
    } else {
        mark.stated_at().map_or((mark.at - LONGEST_COMMAND, mark.at), |stated| (stated, stated))
    }
}

fn drift_grace(history: &History, grace: Grace, at: Time, until: Time) -> TimeDelta {
    let drifted = history.drifted().most(at - LAG, until);
    (grace.drift + GRACE_PER_DRIFTED_NODE * drifted.min(3_600) as i32).min(MAX_GRACE)
}

/// The other nodes that were marked before, or were NotReady or deleting for the whole span.
fn consumers(pool: &Pool, mark: &Mark, from: Time, look: Look) -> Vec<Consumer> {
    let is_karpenters = |other: &Consumption, theirs: &StandingMark| {
        theirs.confirmed
            || look == Look::First
            || mark.condition.is_none() && pool.consumption.was_ever_confirmed(&other.claim, theirs)
    };
    let others = pool.consumption.at(mark.settles_at).filter(|other| other.claim != mark.claim);
    others
        .filter_map(|other| match &other.mark {
            Some(theirs) if stood_at(mark, other, theirs, look) && is_karpenters(other, theirs) => {
                Some(other.consumer(ConsumerState::Marked))
            }
            _ => other
                .impaired_since
                .filter(|since| *since <= from)
                .map(|_| other.consumer(other.impaired_state())),
        })
        .collect()
}

/// Whether another node's mark came first and certainly still consumed the budget. These get no
/// grace: one loop makes every decision, and it knows its own marks.
fn stood_at(mark: &Mark, other: &Consumption, theirs: &StandingMark, look: Look) -> bool {
    let certainly_before = |time: Time| time < mark.at - LAG;
    let came_first = match (theirs.order, mark.order) {
        (Some(their_place), Some(place)) => their_place < place,
        _ => certainly_before(theirs.at),
    };
    let unbroken = !theirs.taint_removed || other.deletion_seen_at.is_some_and(certainly_before);
    // An instance terminates only after its Node began deleting, which the Node watch puts in order.
    let left_afterwards =
        mark.order.is_some_and(|place| theirs.node_left.map_or(look == Look::First, |left| left > place))
            && theirs.released_at.is_none_or(|released| released > mark.at - LAG);
    came_first && unbroken && (other.in_size || left_afterwards)
}
