//! A node's blockers as holds: one for each kind, with all of its pods.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Hold, hold, quoting};
use crate::core::diagnoses::blockers::{Blocker, by_deadline};
use crate::core::history::{Claim, Pod};
use crate::core::observation::Name;
use crate::core::protection::Protection;
use crate::core::time::Time;
use crate::core::words::count;

#[derive(Debug, Serialize, Deserialize)]
pub struct HoldingPod {
    pub pod: String,
    pub workload: Name,
    pub pdbs: Vec<Name>,
    pub since: Option<Time>,
    /// `soon`, `at`, `when_finished`, `when_ready` or `never`.
    pub clears: String,
    pub explanation: String,
}

impl HoldingPod {
    pub fn of(claim: &Claim, pod: &Pod, protection: &Protection, now: Time) -> Self {
        let (clears, mut explanation) = (by_deadline(claim, protection.clears), protection.explain(now));
        if clears != protection.clears {
            explanation += " Karpenter will delete the pod anyway, no later than the drain's deadline.";
        }
        Self {
            pod: pod.full_name(),
            workload: pod.workload(),
            pdbs: protection.pdbs.iter().map(|pdb| pdb.name.clone()).collect(),
            since: protection.since,
            clears: <&str>::from(clears).into(),
            explanation,
        }
    }
}

pub fn of_blockers(claim: &Claim, blockers: Vec<Blocker>, now: Time) -> Vec<Hold> {
    // With a terminationGracePeriod, drift goes ahead whatever the pods say.
    let by_pods = match (claim.object.grace_period, &claim.object.drifted) {
        _ if claim.deletion.is_some() => "drain",
        (Some(_), Some(_)) => "drain",
        (Some(_), None) => "consolidation",
        (None, _) => "disruption",
    };
    let (mut holds, mut pods) = (Vec::new(), Vec::new());
    for blocker in blockers {
        let (kind, what) = (blocker.kind(), if blocker.is_a_pod() { by_pods } else { "disruption" });
        match blocker {
            Blocker::Node => holds.push(hold(
                kind,
                what,
                "The Node has the annotation `karpenter.sh/do-not-disrupt`.".into(),
            )),
            Blocker::Pod(pod, protection) => pods.push((pod, protection)),
            Blocker::Event { lead, event, message, .. } => {
                holds.push(quoting(kind, what, lead, event, message, now))
            }
        }
    }
    pods.sort_by_key(|(pod, protection)| (protection.kind, pod.full_name()));
    let kinds = pods.chunk_by(|a, b| a.1.kind == b.1.kind);
    holds.extend(kinds.map(|alike| of_pods(claim, alike, by_pods, now)));
    holds
}

/// The pods are all protected in the same way.
fn of_pods(claim: &Claim, pods: &[(&Pod, Protection)], what: &str, now: Time) -> Hold {
    let kind = pods[0].1.kind;
    let protections = || pods.iter().map(|(_, protection)| protection);
    let verb = if pods.len() == 1 { "is" } else { "are" };
    let text = format!("{} {verb} protected by {}.", count(pods.len(), "pod"), kind.in_words());
    let pod_details =
        pods.iter().map(|(pod, protection)| HoldingPod::of(claim, pod, protection, now)).collect_vec();
    Hold {
        since: protections().filter_map(|one| one.since).min(),
        until: protections()
            .map(|one| by_deadline(claim, one.clears))
            .max()
            .and_then(|last| last.time(now))
            .filter(|end| *end > now),
        pods: pod_details.iter().map(|one| one.pod.clone()).collect(),
        pod_details,
        ..hold(kind.into(), what, text)
    }
}
