//! Which pods a termination disrupted, and which pods were removed in spite of their protection.

use std::collections::BTreeMap;

use super::record::{Cause, Force, HitPod, Termination};
use crate::core::audit::history::{Claim, History, LAG, Pod, Pods, SKEW, Seen};
use crate::core::audit::observation::Kind;
use crate::core::basics::time::Time;
use crate::core::karpenter::pods::{PodDisruption, Role};
use crate::core::karpenter::protection::{Clears, Protection, ProtectionKind};

/// Sets the record's pods. Those of `counted`, the claim's record so far, are never lost.
pub(super) fn fill(
    history: &History,
    claim: &Claim,
    record: &mut Termination,
    counted: Option<&Termination>,
) {
    let earlier = counted.and_then(|counted| counted.pods.as_ref());
    let (since, node) = (history.going_since(claim), claim.object.node_name.as_deref());
    let Some(pods) = history.pods() else {
        // A list that was complete when the claim went stays complete.
        let is_whole = counted.is_none_or(|counted| !counted.leaving && !counted.pods_partial);
        (record.pods, record.pods_partial) = (earlier.cloned(), earlier.is_some() && !is_whole);
        return;
    };
    let until = claim.gone_at.unwrap_or(history.now());
    let saw_start = claim.deletion.is_none_or(|deletion| deletion.seen == Seen::Live);
    let saw_all = saw_start && since.is_none_or(|since| history.watches().unbroken(Kind::Pod, since, until));
    let seen = since.zip(node).into_iter().flat_map(|(since, node)| {
        // The Pod watch may be ahead of the others, and show an eviction before the mark.
        let is_hit = move |(at, pod): &&(Time, Box<Pod>)| {
            *at >= since || *at >= since - LAG && pod.state.disruption.is_some()
        };
        pods.on(node).chain(pods.departed_from(node).iter().filter(is_hit).map(|(_, pod)| &**pod))
    });
    let seen = seen.filter(|pod| pod.traits.role == Role::Movable && pod.first_seen_at <= until);
    let seen =
        seen.map(|pod| hit(claim, pod, Departure { history, pods, claim, cause: record.cause, pod }.force()));

    let mut all = BTreeMap::<_, HitPod>::new();
    for pod in earlier.into_iter().flat_map(|pods| pods.iter().cloned()).chain(seen) {
        let key = (pod.namespace.clone(), pod.name.clone());
        let known = all.remove(&key).unwrap_or_default();
        let how = if known.forced { &known } else { &pod };
        let (forced, protection, forced_by) = (how.forced, how.protection, how.forced_by);
        // After a restart, a list shows less of a pod that is still stopping than the record has.
        let exit =
            if known.fate.is_some() && (known.fate == pod.fate || pod.fate.is_none()) { known } else { pod };
        all.insert(key, HitPod { forced, protection, forced_by, ..exit });
    }
    let is_partial = counted.is_some_and(|counted| counted.pods_partial || counted.pods.is_none())
        || !saw_all && counted.is_none_or(|counted| counted.leaving);
    // A record has several versions on their way to the ledger, and they share a list that is the same.
    let same = earlier.filter(|earlier| earlier.iter().eq(all.values())).cloned();
    // An empty list would say that no pod was disrupted.
    record.pods =
        (!is_partial || !all.is_empty()).then(|| same.unwrap_or_else(|| all.into_values().collect()));
    record.pods_partial = is_partial && record.pods.is_some();
}

fn hit(claim: &Claim, pod: &Pod, forced: Option<(ProtectionKind, Force)>) -> HitPod {
    let ((protection, forced_by), exit) = (forced.unzip(), pod.exit.as_deref());
    HitPod {
        namespace: pod.traits.namespace.clone(),
        name: pod.name.clone().into(),
        workload: pod.workload(),
        forced: forced.is_some(),
        protection,
        forced_by,
        fate: exit.map(|exit| exit.fate),
        left_at: exit.and_then(|exit| exit.at),
        ready_left: exit.and_then(|exit| exit.ready_left),
        tolerates_taint: pod.traits.tolerates_disruption,
        landed_on_drifted: claim.had_drifted_at(pod.state.started_at),
    }
}

struct Departure<'a> {
    history: &'a History,
    pods: &'a Pods,
    claim: &'a Claim,
    cause: Cause,
    pod: &'a Pod,
}

impl Departure<'_> {
    /// What protected the pod, and what removed it all the same.
    fn force(&self) -> Option<(ProtectionKind, Force)> {
        let (pod, rules) = (self.pod, self.history.pod_rules(self.claim));
        let Some(removal) = &pod.removal else {
            // It has outlived its node, and not just because its watch is behind.
            let gone_at =
                self.claim.gone_at.filter(|gone| !pod.was_taken && self.history.now() - *gone > LAG)?;
            let pdbs = self.pods.pdbs_selecting(&pod.traits);
            return self.lost(&Protection::of(&pod.traits, &pod.state, &pdbs, rules, gone_at)?);
        };
        // By Karpenter's clock a do-not-disrupt with a duration may have run out already.
        let protection =
            Protection::of(&pod.traits, &removal.state_before, &removal.pdbs, rules, removal.seen_at + SKEW)?;
        let force = match pod.state.disruption {
            // A lawful eviction first takes its PodDisruptionBudget to 0.
            Some(PodDisruption::Evicted) if protection.kind != ProtectionKind::DoNotDisrupt => return None,
            // An eviction that was queued before the annotation came goes ahead.
            Some(PodDisruption::Evicted) if pod.annotated_at >= self.history.going_since(self.claim) => {
                return None;
            }
            Some(PodDisruption::Evicted) => Force::Eviction,
            Some(PodDisruption::NodeLost) => return self.lost(&protection),
            None => match self.claim.drain_deadline().filter(|deadline| removal.due_at >= *deadline - LAG) {
                Some(_) if self.cause == Cause::Repaired => Force::Repair,
                Some(_) => Force::GracePeriod,
                None if removal.seen_at > self.claim.deletion?.seen_at => Force::Deletion,
                None => return None,
            },
        };
        Some((protection.kind, force))
    }

    /// The loss of a node takes its pods' PodDisruptionBudgets to 0, which had protected nothing.
    fn lost(&self, protection: &Protection) -> Option<(ProtectionKind, Force)> {
        let failed_at = self.history.node_of(self.claim).and_then(|node| node.not_ready_since);
        let trouble = failed_at.into_iter().chain(self.history.going_since(self.claim)).min()?;
        let was_protected = protection.kind != ProtectionKind::PodDisruptionBudget
            || protection.clears == Clears::Never
            || protection.since.is_some_and(|since| since < trouble - SKEW);
        was_protected.then_some((protection.kind, Force::NodeLost))
    }
}
