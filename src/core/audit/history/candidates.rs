//! What Karpenter's counters may have been counting, for the releases before 1.2.
//!
//! A counter names no node. It confirms one only if it rose at least as often as there were nodes
//! that it could have been counting, so that one rise never stands for two of them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use chrono::TimeDelta;

use super::claim::Deletion;
use super::controller::{RISES_KEPT, Rise};
use super::limits::LAG;
use super::node::Arrival;
use crate::core::basics::Name;
use crate::core::basics::time::Time;

/// Timestamps are whole seconds, and a counter rises just after the deletion that it counts.
const AT_ONCE: TimeDelta = TimeDelta::seconds(2);

/// From when until when a counter can have risen for one node, by our clock.
pub type Candidate = RangeInclusive<Time>;

pub fn of_taint(added: Arrival) -> Candidate {
    added.at - LAG..=added.at + LAG
}

/// Its timestamp can show that its watch was not late.
pub fn of_deletion(deletion: Deletion) -> Candidate {
    let punctual = (TimeDelta::zero()..AT_ONCE).contains(&(deletion.seen_at - deletion.at));
    deletion.seen_at - if punctual { AT_ONCE } else { LAG }..=deletion.seen_at + AT_ONCE
}

#[derive(Clone, Debug, Default)]
pub struct Candidates {
    /// The taints of the whole cluster, by their place in the Node watch.
    pub taints: BTreeMap<u64, Candidate>,
    /// The deletions that followed a taint or had Karpenter's Event, by pool and UID.
    pub deletions: BTreeMap<Name, BTreeMap<Name, Candidate>>,
}

impl Candidates {
    pub fn forget_old(&mut self, now: Time) {
        let is_recent = |candidate: &Candidate| now - *candidate.end() < RISES_KEPT * 2;
        self.taints.retain(|_, taint| is_recent(taint));
        self.deletions.values_mut().for_each(|pool| pool.retain(|_, deletion| is_recent(deletion)));
        self.deletions.retain(|_, pool| !pool.is_empty());
    }
}

/// Whether some rises in a row are at least as many as their candidates, with `own` among those.
/// Each rise has a candidate of its own, so then all of them are Karpenter's. `watched` says whether
/// every candidate of a stretch of time has been delivered.
pub fn all_counted<'a>(
    own: &Candidate,
    candidates: impl Iterator<Item = &'a Candidate>,
    rises: &[&Rise],
    watched: impl Fn(Time, Time) -> bool,
) -> bool {
    let (mut starts, mut ends): (Vec<Time>, Vec<Time>) =
        candidates.map(|one| (*one.start(), *one.end())).unzip();
    starts.sort();
    ends.sort();
    let between = |from, until| {
        starts.partition_point(|start| *start <= until) - ends.partition_point(|end| *end < from)
    };
    (0..rises.len()).any(|first| {
        // A scrape shows the moment at which it began, and takes up to a quarter of the time to the next.
        let from = rises[first].after - (rises[first].seen_at - rises[first].after) / 4;
        let mut risen = 0u64;
        rises[first..].iter().any(|last| {
            risen = risen.saturating_add(last.by);
            (*own.end() >= from && *own.start() <= last.seen_at)
                && watched(from - LAG, last.seen_at + LAG)
                && between(from, last.seen_at) as u64 <= risen
        })
    })
}
