//! What an edit of a pool's budgets has opened.

use chrono::TimeDelta;

use super::{Budgets, Limit, Reason, Shift};
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;

/// Less than a year, so that it is no loosening to take out a dated freeze that is over.
pub const DAYS_AHEAD: i64 = 180;
/// A freeze that is cut so short is as good as lifted.
const AT_ONCE: TimeDelta = TimeDelta::minutes(10);

#[derive(Clone, Debug)]
pub struct Loosening {
    /// Never empty, and the soonest first.
    pub rises: Vec<Rise>,
    /// A budget of 0 was active, and no longer is. Repair does not count, since no freeze should stop it.
    pub lifts_freeze: bool,
}

/// A [`Shift`] without its timetable, which is too large to keep.
#[derive(Clone, Debug)]
pub struct Rise {
    pub reasons: Vec<Reason>,
    pub from: Limit,
    pub to: Limit,
    /// `None` if it applies at all hours.
    pub first: Option<Span>,
    /// At other sizes the pool may lose fewer nodes than before.
    pub depends_on_size: bool,
}

impl Loosening {
    /// `occurs` says whether the pool can be disrupted for a reason at all.
    pub fn of(
        before: &Budgets,
        after: &Budgets,
        occurs: impl Fn(Reason) -> bool,
        size: Option<u32>,
        at: Time,
    ) -> Option<Self> {
        let is_meant =
            |reason: &Reason| *reason != Reason::Unhealthy || before.names(*reason) || after.names(*reason);
        let reasons =
            Vec::from_iter(Reason::ALL.into_iter().filter(is_meant).filter(|reason| occurs(*reason)));
        let days = if before.repeat_weekly() && after.repeat_weekly() { 8 } else { DAYS_AHEAD };
        let mut shifts = Shift::loosening(before, after, &reasons, Span::days(at, days));
        shifts.retain(|shift| {
            !shift.is_tighter || size.is_none_or(|size| shift.to.of(size) > shift.from.of(size))
        });
        shifts.sort_by_key(|shift| shift.when.spans().next().map(|first| first.start));
        let is_lifted = |reason: &Reason| {
            let soon = Span::covering(at, at + AT_ONCE);
            let was = before.frozen(*reason, soon);
            let in_force = was.spans().next().filter(|first| first.start <= at);
            in_force.is_some_and(|span| after.frozen(*reason, soon).length_within(span) < span.length())
        };
        let rise = |Shift { reasons, from, to, when, is_tighter, .. }| Rise {
            reasons,
            from,
            to,
            first: when.spans().next().filter(|_| !when.is_always()),
            depends_on_size: is_tighter && size.is_none(),
        };
        (!shifts.is_empty()).then(|| Self {
            lifts_freeze: reasons.iter().filter(|reason| **reason != Reason::Unhealthy).any(is_lifted),
            rises: shifts.into_iter().map(rise).collect(),
        })
    }
}
