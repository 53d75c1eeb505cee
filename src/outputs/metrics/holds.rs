//! The series about blocked nodes.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;

use super::Families;
use super::audit::AuditMetrics;

impl AuditMetrics {
    pub(super) fn holds(&self, families: &mut Families) -> fmt::Result {
        let seen = || self.0.pools.iter().filter_map(|pool| Some((pool, pool.held.as_ref()?)));
        families.gauge(
            "held_nodes",
            "The number of drifted or terminating nodes, by what they are waiting for. A node can count \
             under several kinds.",
            seen().flat_map(|(pool, held)| {
                let kinds = held.nodes.iter().flat_map(|node| &node.held_by).sorted().dedup_with_count();
                kinds.map(|(nodes, kind)| ([("nodepool", &*pool.name), ("kind", kind.into())], nodes))
            }),
        )?;
        let mut blocking = BTreeMap::<_, usize>::new();
        for (key, nodes) in seen().flat_map(|(_, held)| &held.by_namespace) {
            *blocking.entry(key).or_default() += nodes;
        }
        families.gauge(
            "blocking_nodes",
            "The number of drifted or terminating nodes that pods of this namespace block, unless the \
             block only waits for starting pods.",
            blocking.into_iter().map(|((namespace, kind), nodes)| {
                ([("workload_namespace", namespace.as_str()), ("kind", kind.into())], nodes)
            }),
        )?;
        families.gauge(
            "oldest_drain_timestamp_seconds",
            "When the deletion of the longest-terminating NodeClaim began.",
            self.by_pool(|pool| Some(pool.held.as_ref()?.leaving().next()?.deleted_at?.timestamp())),
        )?;
        families.gauge(
            "stalled",
            "1 for each cause that keeps Karpenter from launching or replacing nodes of the NodePool.",
            seen().flat_map(|(pool, held)| {
                let kinds = held.stalls.iter().map(|stall| stall.kind()).sorted().dedup();
                kinds.map(|kind| ([("nodepool", &*pool.name), ("kind", kind.into())], 1))
            }),
        )?;
        families.gauge(
            "replacement_loop",
            "1 if Karpenter keeps replacing nodes that it has just launched, three or more in a row, \
             otherwise 0.",
            self.by_pool(|pool| pool.held.as_ref().map(|_| u32::from(pool.replacement_loop.is_some()))),
        )
    }
}
