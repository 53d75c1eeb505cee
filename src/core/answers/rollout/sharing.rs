//! Karpenter marks one drifted node at a time in the whole cluster, so pools that drift together take turns.

use itertools::Itertools;

use super::simulation::{Heeds, Simulation};
use super::speed::SIMULATION;
use crate::core::audit::history::SKEW;
use crate::core::basics::time::Time;

/// Sets each one's `share`. A pool competes with another only while both have room, and not with one that
/// drifted later, since the node that has waited longest goes first.
pub fn allow_for_each_other(mut pools: Vec<&mut Simulation>) {
    let drifted = pools.iter().map(|pool| {
        let waiting = pool.held.nodes.iter().filter(|node| node.going_since.is_none());
        waiting
            .map(|node| node.drifted_since.unwrap_or(pool.now))
            .minmax()
            .into_option()
            .unwrap_or((pool.now, pool.now))
    });
    let drifted = drifted.collect_vec();
    let marks = pools.iter().enumerate().flat_map(|(index, pool)| {
        pool.likely(Heeds::All, &pool.openings).marks.into_iter().map(move |at| (at, index))
    });
    let marks = marks.sorted().collect_vec();
    for (own, pool) in pools.iter_mut().enumerate() {
        // Each stretch in which Karpenter is busy, with all its marks and the pool's own.
        let (mut stretches, mut free_at) = (Vec::<(u32, u32)>::new(), Time::MIN_UTC);
        for (at, index) in marks.iter().filter(|(_, other)| drifted[*other].0 <= drifted[own].1 + SKEW) {
            let (all, its) = if *at <= free_at { stretches.pop() } else { None }.unwrap_or_default();
            stretches.push((all + 1, its + u32::from(*index == own)));
            free_at = free_at.max(*at) + SIMULATION;
        }
        let shared = stretches.into_iter().filter(|(_, its)| *its > 0);
        let (all, its) = shared.fold((0, 0), |sums, one| (sums.0 + one.0, sums.1 + one.1));
        pool.share = f64::from(all.max(1)) / f64::from(its.max(1));
    }
}
