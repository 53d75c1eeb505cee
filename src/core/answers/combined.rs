//! Joins the records of an exporter, which knows the past but sees no pods, with those of a fresh read of the
//! cluster, which sees pods but knows no past.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::core::audit::terminations::Termination;

/// The exporter's record has the cause and the verdict. Only the pods that are still there can be added.
pub fn termination(recorded: Option<Termination>, seen: Option<Termination>) -> Option<Termination> {
    match (recorded, seen) {
        (Some(recorded), Some(seen))
            if recorded.id() == seen.id() && recorded.pods.is_none() && !seen.hit_pods().is_empty() =>
        {
            Some(Termination { pods: seen.pods, pods_partial: true, ..recorded })
        }
        (recorded, seen) => recorded.or(seen),
    }
}

/// Those that hit a workload, each once and the latest first.
pub fn hits(recorded: Vec<Termination>, under_way: Vec<Termination>, limit: usize) -> Vec<Termination> {
    let all = recorded.into_iter().chain(under_way).unique_by(Termination::id);
    all.sorted_by_key(|one| Reverse(one.time())).take(limit).collect()
}
