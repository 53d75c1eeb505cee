//! The claims that consume a pool's budget, may do, or did a moment ago.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::node::Arrival;
use crate::core::basics::Name;
use crate::core::basics::text::NAMED;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::Reason;

/// Why a node consumes the budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum ConsumerState {
    #[strum(to_string = "marked for disruption")]
    Marked,
    #[strum(to_string = "NotReady")]
    NotReady,
    #[strum(to_string = "being deleted")]
    Deleting,
    #[strum(to_string = "being rebooted")]
    Rebooting,
}

/// A node that consumes the budget, as it is named to people.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Consumer {
    pub node: Name,
    pub state: ConsumerState,
}

impl fmt::Display for Consumer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.node, self.state)
    }
}

/// What one claim that is tainted or impaired has to do with the budget.
#[derive(Clone, Debug, PartialEq)]
pub struct Consumption {
    pub claim: Name,
    pub node: Name,
    /// Its node is part of the pool's size.
    pub in_size: bool,
    /// Since when it has been NotReady, rebooting or deleting, and part of the size, without a break.
    pub impaired_since: Option<Time>,
    pub rebooting_since: Option<Time>,
    pub deletion_seen_at: Option<Time>,
    pub mark: Option<StandingMark>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StandingMark {
    pub at: Time,
    /// Its place in the Node watch, if it dates from its taint.
    pub order: Option<u64>,
    pub taint: Arrival,
    pub confirmed: bool,
    /// Only repair marks a node that is not initialized, and that uses no budget.
    pub on_initialized_node: bool,
    pub commands_nearby: u64,
    pub taint_removed: bool,
    /// The place in the Node watch at which the Node was first deleting or gone.
    pub node_left: Option<u64>,
    /// When the claim first had `InstanceTerminating`, or was gone.
    pub released_at: Option<Time>,
}

impl Consumption {
    pub fn impaired_state(&self) -> ConsumerState {
        match (self.deletion_seen_at, self.rebooting_since) {
            (Some(_), _) => ConsumerState::Deleting,
            (None, Some(_)) => ConsumerState::Rebooting,
            (None, None) => ConsumerState::NotReady,
        }
    }

    pub fn consumer(&self, state: ConsumerState) -> Consumer {
        Consumer { node: self.node.clone(), state }
    }
}

#[derive(Clone, Debug, Default)]
pub struct ConsumptionLog {
    /// By the claim's UID, each with the time since which it has been so.
    current: BTreeMap<Name, (Time, Consumption)>,
    /// What was so for a while, in the order in which it ended.
    earlier: VecDeque<(Range<Time>, Consumption)>,
    /// The time and the claim of each recent mark, and whether it was confirmed at any time.
    marks: BTreeMap<(Time, Name), bool>,
}

impl ConsumptionLog {
    pub fn now(&self) -> impl Iterator<Item = &Consumption> {
        self.current.values().map(|(_, consumption)| consumption)
    }

    /// The first few, by name, of the nodes that are known to consume this reason's budget now.
    pub fn named_consumers(&self, reason: Reason) -> Vec<Consumer> {
        let consumers = self.now().filter(|one| one.in_size).filter_map(|one| {
            let impaired = one.impaired_since.map(|_| one.impaired_state());
            let impaired =
                impaired.filter(|state| (reason, *state) != (Reason::Unhealthy, ConsumerState::NotReady));
            let marked = one.mark.filter(|mark| mark.confirmed).map(|_| ConsumerState::Marked);
            Some((one, impaired.or(marked)?))
        });
        consumers
            .k_smallest_by_key(NAMED, |(one, _)| &one.node)
            .map(|(one, state)| one.consumer(state))
            .collect()
    }

    /// As it was once everything of this instant had been seen.
    pub fn at(&self, time: Time) -> impl Iterator<Item = &Consumption> {
        let current = self.current.values().filter(move |(since, _)| *since <= time).map(|(_, one)| one);
        let ended_later = self.earlier.iter().rev().take_while(move |(held, _)| held.end > time);
        current.chain(ended_later.filter(move |(held, _)| held.start <= time).map(|(_, one)| one))
    }

    /// Before 1.2 a mark may be confirmed minutes after it was made.
    pub fn was_ever_confirmed(&self, claim: &Name, mark: &StandingMark) -> bool {
        self.marks.get(&(mark.at, claim.clone())) == Some(&true)
    }

    /// The claims with a standing mark that was made from `from` on, the earliest mark first.
    pub fn marked_since(&self, from: Time) -> impl Iterator<Item = (Time, &Consumption)> {
        self.marks.range((from, Name::default())..).filter_map(|((at, claim), _)| {
            let (_, consumption) = self.current.get(claim)?;
            (consumption.mark?.at == *at).then_some((*at, consumption))
        })
    }

    pub(super) fn set(&mut self, claim: &Name, consumption: Option<Consumption>, now: Time) {
        if self.current.get(claim).map(|(_, known)| known) == consumption.as_ref() {
            return;
        }
        if let Some(mark) = consumption.as_ref().and_then(|one| one.mark) {
            *self.marks.entry((mark.at, claim.clone())).or_default() |= mark.confirmed;
        }
        let before = match consumption {
            Some(consumption) => self.current.insert(claim.clone(), (now, consumption)),
            None => self.current.remove(claim),
        };
        self.earlier.extend(before.filter(|(since, _)| *since < now).map(|(since, one)| (since..now, one)));
    }

    pub(super) fn forget_before(&mut self, time: Time) {
        self.earlier.drain(..self.earlier.partition_point(|(held, _)| held.end < time));
        self.marks = self.marks.split_off(&(time, Name::default()));
    }

    pub(super) fn restart_at(&mut self, now: Time) {
        self.forget_before(Time::MAX_UTC);
        self.current.values_mut().for_each(|(since, _)| *since = now);
    }
}
