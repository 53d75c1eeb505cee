//! The stretch of time in which Karpenter can have checked the budget for one mark.

use chrono::TimeDelta;

use super::doubt::Doubt;
use crate::core::audit::history::{
    History, JUDGEABLE_FOR, KEPT, LAG, LONGEST_COMMAND, MAX_CLOCK_OFFSET, Mark, Pool, SKEW,
};
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::Reason;

/// The marks of one command, and their conditions, arrive within this long of each other.
pub const FIRST_LOOK: TimeDelta = TimeDelta::seconds(1);
pub const MAX_GRACE: TimeDelta = TimeDelta::hours(1);
/// Karpenter checks the budgets for Empty and Underutilized again just before it marks.
const CONSOLIDATION_GRACE: TimeDelta = TimeDelta::seconds(60);
/// For drift and repair it checks once, and may then simulate every candidate in the cluster.
const GRACE_PER_CANDIDATE: TimeDelta = TimeDelta::seconds(2);

/// How long Karpenter may take from checking a budget to marking a node.
#[derive(Clone, Copy, Debug)]
pub struct Grace {
    /// For drift and repair, besides the time that each candidate adds.
    pub drift: TimeDelta,
}

impl Default for Grace {
    fn default() -> Self {
        Self { drift: TimeDelta::minutes(2) }
    }
}

impl Grace {
    /// With this many candidates for that reason in the cluster.
    pub fn length(self, reason: Reason, candidates: u32) -> TimeDelta {
        match reason {
            Reason::Drifted | Reason::Unhealthy => {
                (self.drift + GRACE_PER_CANDIDATE * candidates.min(3_600) as i32).min(MAX_GRACE)
            }
            Reason::Empty | Reason::Underutilized => CONSOLIDATION_GRACE,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct MarkSpan {
    /// The start of the grace, the mark, and when that has settled, all by our clock.
    pub from: Time,
    pub at: Time,
    pub until: Time,
    /// The mark's time for schedules and windows, and all the minutes that Karpenter may have gone by.
    pub scheduled_at: Time,
    pub minutes: Span,
}

impl MarkSpan {
    /// It begins no earlier than `not_before`.
    pub fn of(
        history: &History,
        pool: &Pool,
        mark: &Mark,
        reason: Reason,
        grace: Grace,
        not_before: Time,
    ) -> Result<Self, Doubt> {
        let (earliest, latest) = decided_between(mark);
        let (at, until) = if mark.is_dated() { (mark.at, mark.settles_at) } else { (latest, history.now()) };
        // A taint that outlasts every command is a person's, and does not show when Karpenter chose the node.
        if history.now() - at > if mark.is_dated() { JUDGEABLE_FOR } else { KEPT } {
            return Err(Doubt::Unseen);
        }
        let grace_start = match reason {
            Reason::Drifted | Reason::Unhealthy => {
                let candidates =
                    if reason == Reason::Drifted { history.drifted() } else { history.unhealthy() };
                earliest - grace.length(reason, candidates.most(earliest - LAG, until))
            }
            Reason::Empty | Reason::Underutilized => earliest.min(mark.command_start) - CONSOLIDATION_GRACE,
        };
        // Nothing before the pool's creation can matter, and nothing is known past what is kept.
        let created_at = pool.created_at.map_or(grace_start, |created| created.min(mark.at));
        let from = grace_start.max(created_at).max(history.now() - KEPT).max(not_before);
        // By Karpenter's clock, the pool may also have been created earlier.
        let first_minute = grace_start.max(from - (mark.at - earliest).min(MAX_GRACE));
        Ok(Self { from, at, until, scheduled_at: at, minutes: Span::covering(first_minute, latest + SKEW) })
    }

    /// The same span for a clock that is this far ahead of ours.
    pub fn by_clock(self, offset: TimeDelta) -> Self {
        let minutes = Span::covering(self.minutes.start + offset, self.minutes.end + offset);
        Self { scheduled_at: self.scheduled_at + offset, minutes, ..self }
    }

    pub fn grace(&self) -> TimeDelta {
        self.at - self.from
    }
}

/// The earliest and the latest that the decision can have been made, whichever clock is right.
fn decided_between(mark: &Mark) -> (Time, Time) {
    if mark.is_dated() {
        let by_their_clock = mark.at + mark.clock_offset.clamp(-MAX_CLOCK_OFFSET, MAX_CLOCK_OFFSET);
        (mark.taint.earliest.min(by_their_clock), mark.at.max(by_their_clock))
    } else {
        mark.stated_at().map_or((mark.at - LONGEST_COMMAND, mark.at), |stated| (stated, stated))
    }
}
