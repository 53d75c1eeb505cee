//! What must be certain before anyone is accused, and before anyone is cleared.

use super::doubt::Doubt;
use super::facts::Facts;
use super::verdict::Violation;
use crate::core::audit::history::{History, LONGEST_DELAY, MAX_CLOCK_OFFSET, Mark, Seen};
use crate::core::audit::observation::Kind;
use crate::core::karpenter::budget::Reason;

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
        // A mark without a condition is that of an old release, whose way of counting is known.
        let of_this_reason = facts.consumers.certain - facts.consumers.for_other_reasons;
        let may_count_apart = !release.has_version() && mark.condition.is_some();
        if violation == Violation::OverBudget && may_count_apart && facts.had_room(of_this_reason) {
            return Err(Doubt::OtherReasons);
        }
        if facts.has_invalid_schedule && !release.is_known() {
            return Err(Doubt::ScheduleMayParse);
        }
        if watches.stopped_before(facts.span.until) {
            return Err(Doubt::Stopped);
        }
        let was_delivered = pool.checks.show_current(mark.at, facts.span.until)
            || Kind::REQUIRED
                .into_iter()
                .all(|kind| watches.delivered_in_time(kind, mark.at, facts.span.until));
        // A recording that was made without checks has only its gaps to go by.
        if watches.are_checked() && !was_delivered {
            return Err(Doubt::Unchecked);
        }
        Ok(Self(()))
    }
}

/// Only [`Clearance::of`] can make one.
#[derive(Debug)]
pub struct Clearance(());

impl Clearance {
    pub fn of(history: &History, mark: &Mark, facts: &Facts) -> Result<Self, Doubt> {
        let pool = history.pool(&mark.pool).ok_or(Doubt::NoPool)?;
        if let Some(doubt) = unseen(history, mark) {
            return Err(doubt);
        }
        if !history.saw_whole(pool, facts.span.from, facts.span.until) {
            return Err(Doubt::Gap(facts.span.grace()));
        }
        if history.has_late_condition(mark) && mark.at - mark.taint.at > LONGEST_DELAY {
            return Err(Doubt::Late(mark.at - mark.taint.at));
        }
        if !Kind::REQUIRED.into_iter().all(|kind| had_caught_up(history, mark, kind)) {
            return Err(Doubt::Unchecked);
        }
        let others = &facts.consumers;
        if !facts.had_room(others.certain + others.probable + others.unsure) {
            return Err(Doubt::UnsureTaints(others.unsure));
        }
        Ok(Self(()))
    }
}

/// Why no verdict at all can be given.
pub fn unseen(history: &History, mark: &Mark) -> Option<Doubt> {
    if !mark.is_dated() {
        Some(Doubt::Unseen)
    } else if !history.watches().unbroken(Kind::NodePool, mark.settles_at, mark.settles_at) {
        Some(Doubt::NoPool)
    } else {
        None
    }
}

/// Whether this watch has delivered all that came before the mark. One that has delivered the mark itself, or
/// what followed from it, has, since a watch keeps its order.
fn had_caught_up(history: &History, mark: &Mark, kind: Kind) -> bool {
    let deletion = history.claim(&mark.claim).and_then(|claim| claim.deletion);
    let has_delivered_it = match kind {
        Kind::Node => mark.order.is_some(),
        Kind::NodeClaim => match &mark.condition {
            Some(condition) => condition.live,
            None => deletion.is_some_and(|deletion| deletion.seen == Seen::Live),
        },
        _ => false,
    };
    has_delivered_it || history.watches().was_current_at(kind, mark.at)
}
