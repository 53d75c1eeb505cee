//! What must be certain before anyone is accused.

use chrono::TimeDelta;

use super::facts::Facts;
use super::verdict::Violation;
use crate::core::budget::Unjudgeable;
use crate::core::history::{History, Mark};
use crate::core::observation::Kind;
use crate::core::release::newest_known;
use crate::core::time::rough;

/// Beyond this we cannot tell whose clock is right.
pub const MAX_CLOCK_OFFSET: TimeDelta = TimeDelta::seconds(130);

/// Each reads as the end of a sentence, after "but".
#[derive(Debug, thiserror::Error)]
pub enum Doubt {
    #[error("the exporter did not see the decision being made")]
    Unseen,
    #[error("the exporter could not see its NodePool then")]
    NoPool,
    #[error("its pool cannot be judged: {0}")]
    Budgets(Unjudgeable),
    #[error("this release of karpenter-audit does not know that reason")]
    UnknownReason,
    #[error("the exporter did not see all of the {} before the mark and the seconds after it", rough(*.0))]
    Gap(TimeDelta),
    #[error("the exporter stopped before it had seen enough")]
    Stopped,
    #[error("the exporter could not prove in time that its watches were current")]
    Unchecked,
    #[error("the exporter's clock and the cluster's are {} apart", rough(*.0))]
    Clocks(TimeDelta),
    #[error(
        "this Karpenter is newer than {}, the newest that the exporter knows, and may count nodes differently",
        newest_known()
    )]
    NewerRelease,
    #[error("the exporter does not know this Karpenter's release, which may be able to parse the schedule")]
    ScheduleMayParse,
}

/// Only [`Proof::of`] can make one.
#[derive(Debug)]
pub struct Proof(());

impl Proof {
    pub fn of(history: &History, mark: &Mark, facts: &Facts, violation: Violation) -> Result<Self, Doubt> {
        let (watches, release) = (history.watches(), history.release());
        let pool = history.pool(&mark.pool).ok_or(Doubt::NoPool)?;
        if let Some(doubt) = unseen(history, mark) {
            return Err(doubt);
        }
        if !history.saw_whole(pool, facts.from, facts.until) {
            return Err(Doubt::Gap(mark.at - facts.from));
        }
        if mark.clock_offset.abs() > MAX_CLOCK_OFFSET {
            return Err(Doubt::Clocks(mark.clock_offset));
        }
        if violation == Violation::OverBudget && release.is_newer_than_known() {
            return Err(Doubt::NewerRelease);
        }
        if facts.has_invalid_schedule && !release.is_known() {
            return Err(Doubt::ScheduleMayParse);
        }
        if watches.stopped_before(facts.until) {
            return Err(Doubt::Stopped);
        }
        // A recording that was made without checks has only its gaps to go by.
        if watches.are_checked() && !pool.checks.show_current(mark.at, facts.until) {
            return Err(Doubt::Unchecked);
        }
        Ok(Self(()))
    }
}

/// Why not even a lawful verdict can be given.
pub fn unseen(history: &History, mark: &Mark) -> Option<Doubt> {
    if !mark.is_dated() {
        Some(Doubt::Unseen)
    } else if !history.watches().unbroken(Kind::NodePool, mark.settles_at, mark.settles_at) {
        Some(Doubt::NoPool)
    } else {
        None
    }
}
