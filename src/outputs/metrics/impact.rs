//! The series about the pods that terminations removed, outages and risks.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use strum::VariantArray;

use super::Families;
use super::audit::AuditMetrics;
use crate::core::audit::terminations::Cause;
use crate::core::karpenter::pods::Fate;

/// Where a protected pod is most often removed. These counters start at 0, so that a first rise shows.
const FORCEFUL: [Cause; 4] = [Cause::Drifted, Cause::Expired, Cause::Repaired, Cause::Interrupted];

/// The same for evictions.
const USUAL: [Cause; 4] = [Cause::Underutilized, Cause::Drifted, Cause::Expired, Cause::Interrupted];

impl AuditMetrics {
    pub(super) fn impact(&self, families: &mut Families) -> fmt::Result {
        let (snapshot, outages) = (&self.0, &self.0.outages);
        families.counter(
            "disrupted_pods",
            "The number of pods that left with a terminated node, by how they left.",
            snapshot.pools.iter().flat_map(|pool| {
                let starts =
                    USUAL.into_iter().filter(|_| snapshot.sees_pods).map(|cause| ((cause, Fate::Evicted), 0));
                let all = BTreeMap::from_iter(starts.chain(pool.totals.disrupted_pods.clone()));
                all.into_iter().map(|((cause, fate), pods)| {
                    ([("nodepool", &*pool.name), ("cause", cause.into()), ("fate", fate.into())], pods)
                })
            }),
        )?;
        families.counter(
            "workload_outages",
            "The number of times that a Deployment or StatefulSet lost its last Ready pod with a terminated node.",
            outages.counts.iter().map(|((namespace, cause), count)| ([("workload_namespace", &**namespace), ("cause", cause.into())], *count)),
        )?;
        families.gauge(
            "last_outage_timestamp_seconds",
            "When the latest such outage in the namespace began. It is kept for a week.",
            outages
                .latest
                .iter()
                .map(|(namespace, at)| ([("workload_namespace", &**namespace)], at.timestamp())),
        )?;
        let down = outages.open().counts_by(|one| &one.namespace);
        let namespaces =
            outages.latest.keys().chain(down.keys().copied()).filter(|_| snapshot.sees_pods).sorted().dedup();
        families.gauge(
            "workloads_down",
            "The number of workloads whose outage still lasts.",
            namespaces.map(|namespace| {
                ([("workload_namespace", &**namespace)], down.get(namespace).copied().unwrap_or(0))
            }),
        )?;
        families.gauge(
            "risks",
            "The number of risks that `risks` lists.",
            self.1.iter().map(|((kind, severity), risks)| {
                ([("kind", kind.to_string()), ("severity", severity.to_string())], *risks)
            }),
        )?;
        families.counter(
            "forced_pods",
            "The number of pods that were removed although do-not-disrupt or a PodDisruptionBudget \
             protected them.",
            self.0.pools.iter().flat_map(|pool| {
                Cause::VARIANTS.iter().filter_map(|cause| {
                    let start = (self.0.sees_pods && FORCEFUL.contains(cause)).then_some(0);
                    let pods = pool.totals.forced_pods.get(cause).copied().or(start)?;
                    Some(([("nodepool", &*pool.name), ("cause", cause.into())], pods))
                })
            }),
        )
    }
}
