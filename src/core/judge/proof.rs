//! What must be certain before anyone is accused.

use super::doubt::Doubt;
use super::facts::Facts;
use super::span::MAX_CLOCK_OFFSET;
use super::verdict::Violation;
use crate::core::budget::Reason;
use crate::core::history::{History, Mark};
use crate::core::observation::Kind;

/// Only [`Proof::of`] can make one.
#[derive(Debug)]
pub struct Proof(());

impl Proof {
    pub fn of(history: &History, mark: &Mark, facts: &Facts, violation: Violation) -> Result<Self, Doubt> {
        let (watches, release) = (history.watches(), history.release(&mark.pool));
        let pool = history.pool(&mark.pool).ok_or(Doubt::NoPool)?;
        if let Some(doubt) = unseen(history, mark) {
            return Err(doubt);
        }
        if !history.saw_whole(pool, facts.span.from, facts.span.until) {
            return Err(Doubt::Gap(facts.span.grace()));
        }
        if mark.clock_offset.abs() > MAX_CLOCK_OFFSET {
            return Err(Doubt::Clocks(mark.clock_offset));
        }
        if facts.reason == Reason::Unhealthy && mark.node_initialized_at > Some(facts.span.from) {
            return Err(Doubt::JustInitialized);
        }
        if violation == Violation::OverBudget && facts.had_room(facts.consumers.certain) {
            return Err(Doubt::UnconfirmedTaints(facts.consumers.probable));
        }
        if violation == Violation::OverBudget && release.is_newer_than_known() {
            return Err(Doubt::NewerRelease);
        }
        if facts.has_invalid_schedule && !release.is_known() {
            return Err(Doubt::ScheduleMayParse);
        }
        if watches.stopped_before(facts.span.until) {
            return Err(Doubt::Stopped);
        }
        // A recording that was made without checks has only its gaps to go by.
        if watches.are_checked() && !pool.checks.show_current(mark.at, facts.span.until) {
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
