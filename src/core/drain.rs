//! How far past an opening a pool's `terminationGracePeriod` lets a drain run.

use chrono::TimeDelta;
use chrono_tz::Tz;

use super::budget::{Span, Timetable, duration};
use super::time::{Time, long, near};

/// Nobody is surprised by a drain that runs over a long opening by less.
const HARMLESS: TimeDelta = TimeDelta::hours(1);

pub const PASSES_PROTECTION: &str = "With a terminationGracePeriod, drift passes PodDisruptionBudgets and pods with do-not-disrupt, and the pods that are left at its end are killed.";

/// A sentence on the first drain that could run far into `frozen`, which is when drift is frozen.
pub fn outlasting(grace_period: TimeDelta, frozen: &Timetable, zone: Tz) -> Option<String> {
    let period = frozen.period();
    let open = frozen.clone().complement();
    let is_whole = |opening: &Span| period.start < opening.start;
    let mut ending = open.spans().take_while(|opening| opening.end < period.end);
    let opening = ending
        .find(|opening| grace_period > HARMLESS || is_whole(opening) && grace_period > opening.length())?;
    let deadline: Time = opening.end.checked_add_signed(grace_period)?;
    Some(format!(
        "A node that is marked just before drift shuts on {} can drain for its terminationGracePeriod of {}, until {}.",
        long(opening.end, zone),
        duration::format(grace_period),
        near(deadline, opening.end, zone),
    ))
}
