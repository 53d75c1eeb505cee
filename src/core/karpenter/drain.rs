//! How far into a freeze a pool's `terminationGracePeriod` lets a drain run.

use chrono::TimeDelta;
use chrono_tz::Tz;

use super::budget::Timetable;
use crate::core::basics::duration;
use crate::core::basics::spans::Span;
use crate::core::basics::time::{Time, long, near};

/// A drain that runs less than this past a long opening is not worth a warning.
const HARMLESS: TimeDelta = TimeDelta::hours(1);

pub const PASSES_PROTECTION: &str = "With a terminationGracePeriod, Karpenter disrupts a drifted node despite PodDisruptionBudgets and do-not-disrupt pods, and deletes the pods that are left when that period ends.";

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
        "A node whose disruption starts just before drift is frozen on {} can drain for its terminationGracePeriod of {}, until {}.",
        long(opening.end, zone),
        duration::format(grace_period),
        near(deadline, opening.end, zone),
    ))
}
