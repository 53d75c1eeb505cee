//! Which other nodes consumed the budget when a node was marked.

use itertools::Itertools;

use super::span::FIRST_LOOK;
use crate::core::audit::history::{
    Confirmation, Consumer, ConsumerState, Consumption, History, JUDGEABLE_FOR, LAG, Mark, Pool, StandingMark,
};
use crate::core::audit::observation::Kind;
use crate::core::basics::text::NAMED;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::Reason;

#[derive(Debug, Default)]
pub struct Consumers {
    /// How many Karpenter had marked or begun to reboot before, or were NotReady or deleting for the whole span.
    pub certain: usize,
    /// The first few of those, by name.
    pub named: Vec<Consumer>,
    /// How many of the certain ones may have been marked for another reason than this node.
    pub for_other_reasons: usize,
    /// How many more are probably Karpenter's earlier marks, though that is not certain.
    pub probable: usize,
    /// How many more may yet turn out to be certain, while the mark has not settled.
    pub possible: usize,
    /// How many of the possible ones nothing has ruled out since.
    pub unsure: usize,
}

/// What one other node counts as.
enum Consumes {
    Certainly(ConsumerState),
    Probably,
    Possibly,
    No,
}

impl Consumers {
    /// `from` is the start of the mark's span.
    pub fn of(history: &History, pool: &Pool, mark: &Mark, reason: Reason, from: Time) -> Self {
        let mut all = Self::default();
        let others = pool.consumption.at(mark.settles_at).filter_map(|other| {
            match consumes(history, pool, mark, reason, from, other) {
                Consumes::Certainly(state) => {
                    let has_same_reason = as_now_known(history, other)
                        .is_some_and(|theirs| theirs.confirmation == Some(Confirmation::For(reason)));
                    all.certain += 1;
                    all.for_other_reasons += usize::from(other.mark.is_some() && !has_same_reason);
                    return Some((other, state));
                }
                Consumes::Probably => all.probable += 1,
                Consumes::Possibly => {
                    all.possible += 1;
                    all.unsure += usize::from(!is_a_persons(history, mark, other));
                }
                Consumes::No => {}
            }
            None
        });
        let named = others.k_smallest_by_key(NAMED, |(other, _)| &other.node);
        let named = named.map(|(other, state)| other.consumer(state)).collect();
        Self { named, ..all }
    }
}

/// The marked node is among the others, and never counts: its mark did not come before itself.
fn consumes(
    history: &History,
    pool: &Pool,
    mark: &Mark,
    reason: Reason,
    from: Time,
    other: &Consumption,
) -> Consumes {
    let earlier =
        other.mark.as_ref().filter(|theirs| theirs.on_initialized_node && came_first(mark, other, theirs));
    let standing = earlier.filter(|theirs| other.in_size || left_afterwards(mark, theirs));
    // Before 1.2, an earlier mark may be confirmed minutes after this one has settled.
    let is_confirmed = |theirs: &StandingMark| {
        theirs.confirmed
            || mark.condition.is_none() && pool.consumption.was_ever_confirmed(&other.claim, theirs)
    };
    if standing.is_some_and(is_confirmed) {
        Consumes::Certainly(ConsumerState::Marked)
    } else if was_impaired(mark, reason, from, other) && other.claim != mark.claim {
        Consumes::Certainly(other.impaired_state())
    } else if standing.is_some_and(|theirs| has_a_command(history, mark, other, theirs))
        || was_stated_first(history, mark, other)
    {
        Consumes::Probably
    } else if earlier.is_some_and(|theirs| may_yet_count(mark, other, theirs)) {
        Consumes::Possibly
    } else {
        Consumes::No
    }
}

/// The other node's mark, with what has confirmed it since.
fn as_now_known<'a>(history: &'a History, other: &Consumption) -> Option<&'a Mark> {
    let taint = other.mark?.taint;
    history.claim(&other.claim)?.mark.as_deref().filter(|theirs| theirs.taint.order == taint.order)
}

/// Where a condition came late, the Node watch does not put the two marks in order. Karpenter's own times do.
fn was_stated_first(history: &History, mark: &Mark, other: &Consumption) -> bool {
    let Some((then, theirs)) = other.mark.zip(as_now_known(history, other)) else { return false };
    let is_in_order = then.confirmed && then.order.is_some() && mark.order.is_some();
    let left_since =
        history.has_late_condition(mark) && then.node_left.is_none_or(|left| left > mark.taint.order);
    let stands = (other.in_size || left_since) && then.on_initialized_node && !then.taint_removed;
    let stated = theirs.stated_at().zip(mark.stated_at());
    !is_in_order
        && stands
        && stated
            .is_some_and(|(their_time, time)| (their_time, theirs.taint.order) < (time, mark.taint.order))
}

/// Whether what would have confirmed the other node's taint as Karpenter's is known not to have come.
fn is_a_persons(history: &History, mark: &Mark, other: &Consumption) -> bool {
    let Some(theirs) = other.mark.filter(|theirs| !theirs.confirmed) else { return false };
    let has_seen_claims_at = |time| history.watches().was_current_at(Kind::NodeClaim, time + FIRST_LOOK);
    if mark.condition.is_some() {
        return has_seen_claims_at(mark.at);
    }
    // Before 1.2, a counter shows a command of their own, and the nodes of one command are deleted together.
    let deleted_at = |claim| Some(history.claim(claim)?.deletion?.seen_at);
    let is_of_another_command = mark.at - theirs.at >= LAG * 2
        || deleted_at(&mark.claim).is_some_and(|own| {
            has_seen_claims_at(own) && deleted_at(&other.claim).is_none_or(|at| (at - own).abs() > LAG * 2)
        });
    let was_counted_on = theirs.taint.live && history.counters_cover(&mark.pool, theirs.at, theirs.at);
    was_counted_on && is_of_another_command || mark.at - theirs.at > JUDGEABLE_FOR
}

/// Karpenter may take the whole span to notice that a node is NotReady or deleting, but it knows of
/// its own reboots at once. NotReady is what repair is for, so it does not use that reason's budget.
fn was_impaired(mark: &Mark, reason: Reason, from: Time, other: &Consumption) -> bool {
    let throughout = |since: Option<Time>| since.is_some_and(|since| since <= from);
    let rebooting = other.in_size && other.rebooting_since.is_some_and(|since| since < mark.at - LAG);
    rebooting
        || throughout(other.impaired_since)
            && (reason != Reason::Unhealthy || throughout(other.deletion_seen_at))
}

/// Whether another node's mark came first, and has stood since. No lag is allowed for here: one loop
/// in Karpenter makes every decision, and it knows its own marks at once.
fn came_first(mark: &Mark, other: &Consumption, theirs: &StandingMark) -> bool {
    let certainly_before = |time: Time| time < mark.at - LAG;
    let first = match (theirs.order, mark.order) {
        (Some(their_place), Some(place)) => their_place < place,
        _ => certainly_before(theirs.at),
    };
    first && (!theirs.taint_removed || other.deletion_seen_at.is_some_and(certainly_before))
}

/// An instance terminates only after its Node began deleting, which the Node watch puts in order.
fn left_afterwards(mark: &Mark, theirs: &StandingMark) -> bool {
    theirs.node_left.zip(mark.order).is_some_and(|(left, place)| left > place)
        && theirs.released_at.is_none_or(|released| released > mark.at - LAG)
}

/// Its confirmation, or its Node's leaving, may still be on its way.
fn may_yet_count(mark: &Mark, other: &Consumption, theirs: &StandingMark) -> bool {
    let may_be_confirmed = theirs.confirmed || mark.condition.is_none() || mark.at - theirs.at <= LAG;
    may_be_confirmed && (other.in_size || theirs.node_left.is_none() || left_afterwards(mark, theirs))
}

/// Whether Karpenter counted a command at their taint, besides the one that made this mark.
fn has_a_command(history: &History, mark: &Mark, other: &Consumption, theirs: &StandingMark) -> bool {
    let own_is_among_them = mark.at - theirs.at < LAG * 2;
    theirs.commands_nearby > u64::from(own_is_among_them)
        // The scrape that shows it may have come after this mark had settled.
        || history.claim(&other.claim).is_some_and(|claim| history.has_own_command(claim, theirs.taint, mark))
}
