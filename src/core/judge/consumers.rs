//! Which other nodes consumed the budget when a node was marked.

use itertools::Itertools;

use crate::core::budget::Reason;
use crate::core::history::{Consumer, ConsumerState, Consumption, LAG, Mark, Pool, StandingMark};
use crate::core::time::Time;
use crate::core::words::NAMED;

#[derive(Debug, Default)]
pub struct Consumers {
    /// How many Karpenter had marked or begun to reboot before, or were NotReady or deleting for the whole span.
    pub certain: usize,
    /// The first few of those, by name.
    pub named: Vec<Consumer>,
    /// How many earlier taints are probably Karpenter's, but not confirmed.
    pub probable: usize,
    /// How many more may yet turn out to be certain, while the mark has not settled.
    pub possible: usize,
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
    pub fn of(pool: &Pool, mark: &Mark, reason: Reason, from: Time) -> Self {
        let (mut certain, mut probable, mut possible) = (0, 0, 0);
        let others = pool.consumption.at(mark.settles_at).filter_map(|other| {
            match consumes(pool, mark, reason, from, other) {
                Consumes::Certainly(state) => {
                    certain += 1;
                    return Some((other, state));
                }
                Consumes::Probably => probable += 1,
                Consumes::Possibly => possible += 1,
                Consumes::No => {}
            }
            None
        });
        let named = others.k_smallest_by_key(NAMED, |(other, _)| &other.node);
        let named = named.map(|(other, state)| other.consumer(state)).collect();
        Self { certain, named, probable, possible }
    }
}

/// The marked node is among the others, and never counts: its mark did not come before itself.
fn consumes(pool: &Pool, mark: &Mark, reason: Reason, from: Time, other: &Consumption) -> Consumes {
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
    } else if standing.is_some_and(|theirs| has_a_command(mark, theirs)) {
        Consumes::Probably
    } else if earlier.is_some_and(|theirs| may_yet_count(mark, other, theirs)) {
        Consumes::Possibly
    } else {
        Consumes::No
    }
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
fn has_a_command(mark: &Mark, theirs: &StandingMark) -> bool {
    let own_is_among_them = mark.at - theirs.at < LAG * 2;
    theirs.commands_nearby > u64::from(own_is_among_them)
}
