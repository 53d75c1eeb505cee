//! What protects a pod and how far that goes, in words.

use itertools::Itertools;

use super::reader::Reader;
use crate::core::answers::holds::Cutoff;
use crate::core::audit::history::Pod;
use crate::core::basics::duration;
use crate::core::basics::text::{count, list};
use crate::core::karpenter::pods::Pdb;
use crate::core::karpenter::protection::{
    Clears, IgnoredAnnotation, Protection, ProtectionKind, never_allows,
};
use crate::core::karpenter::release;

/// What can follow "protected by".
pub fn protector(kind: ProtectionKind) -> &'static str {
    match kind {
        ProtectionKind::DoNotDisrupt => "the annotation `karpenter.sh/do-not-disrupt`",
        ProtectionKind::MultiplePdbs => "more than one PodDisruptionBudget",
        ProtectionKind::PodDisruptionBudget => "a PodDisruptionBudget that allows no disruption",
    }
}

/// Whether and how it ends. It promises no more than that Karpenter does not evict the pod.
pub fn protection(pod: &Pod, protection: &Protection, reader: Reader) -> String {
    let lasting = reader.lasting(protection.since);
    let annotated =
        format!("It has had the do-not-disrupt annotation{lasting}, which keeps Karpenter from evicting it");
    match (protection.kind, &protection.pdbs[..], protection.clears) {
        (ProtectionKind::PodDisruptionBudget, [pdb, ..], clears) => {
            let setting =
                pdb.setting.as_ref().map(|(field, value)| format!(" ({field}: {value})")).unwrap_or_default();
            let outlook = pdb_outlook(pdb, clears, pod.state.ready == Some(true));
            format!(
                "The PodDisruptionBudget {}{setting} has allowed no disruption{lasting}. {outlook}",
                pdb.name
            )
        }
        (ProtectionKind::PodDisruptionBudget | ProtectionKind::MultiplePdbs, pdbs, _) => format!(
            "The PodDisruptionBudgets {} all select this pod. Kubernetes never evicts such a pod, whatever they allow.",
            list(pdbs.iter().map(|pdb| &pdb.name))
        ),
        (ProtectionKind::DoNotDisrupt, _, Clears::At(end)) => {
            format!("Its do-not-disrupt annotation runs out at {}.", reader.when(end))
        }
        (ProtectionKind::DoNotDisrupt, _, Clears::Soon) => {
            "The duration in its do-not-disrupt annotation starts to count only when the pod starts.".into()
        }
        (ProtectionKind::DoNotDisrupt, _, Clears::WhenFinished) => format!("{annotated} until it finishes."),
        (ProtectionKind::DoNotDisrupt, ..) => {
            format!("{annotated} until the annotation or the pod is removed.")
        }
    }
}

fn pdb_outlook(pdb: &Pdb, clears: Clears, is_ready: bool) -> String {
    let (ready, pods) = (pdb.current_healthy, count(pdb.expected_pods, "pod"));
    match clears {
        Clears::Never if !never_allows(pdb) => "Another PodDisruptionBudget selects the pod too, so the pod can never be evicted.".into(),
        Clears::Never if pdb.expected_pods == 0 => {
            "It will never allow one, because it expects 0 pods. That happens when the pods have no owner that can be scaled.".into()
        }
        Clears::Never => format!("It will never allow one: it covers {pods}, and permits no eviction even when all are Ready."),
        Clears::WhenReady if is_ready => format!("Only {ready} of {pods} are Ready, and it will allow none until more are."),
        Clears::WhenReady => format!(
            "Only {ready} of {pods} are Ready, and this one is not. Fix the pod, or set `unhealthyPodEvictionPolicy: AlwaysAllow`."
        ),
        _ => format!("It will allow one when more pods are Ready. So far {ready} of {pods} are."),
    }
}

/// Each sentence begins with a space.
pub fn cutoffs(all: &[Cutoff], reader: Reader) -> String {
    let sentence = |cutoff: &Cutoff| {
        match *cutoff {
        Cutoff::Interruption => " That does not stop the cloud provider, which is interrupting the instance. A pod that has not been evicted by then dies with it, with no graceful stop. For a spot instance that is two minutes after the notice, at most.".into(),
        Cutoff::Deadline(at) => format!(" Karpenter will delete a protected pod anyway, no later than the drain's deadline of {}.", reader.time(at)),
        Cutoff::Repair(due) => format!(" The node is unhealthy, and from {} node repair may remove a pod whatever protects it.", reader.time(due)),
        Cutoff::Expiry { at, grace_period } => format!(
            " No protection lasts beyond {}: the node expires at {}, and its terminationGracePeriod of {} has Karpenter delete the pods that are left by then.",
            reader.time(at + grace_period),
            reader.time(at),
            duration::format(grace_period)
        ),
        Cutoff::Drift(grace_period) => format!(
            " Because of the node's terminationGracePeriod, Karpenter replaces it for drift whatever protects its pods, and deletes them within {}.",
            duration::format(grace_period)
        ),
    }
    };
    all.iter().map(sentence).join("")
}

pub fn ignored(annotation: &IgnoredAnnotation) -> String {
    let (value, may_be_duration) = match annotation {
        IgnoredAnnotation::Value { value, may_be_duration } => (value, may_be_duration),
        IgnoredAnnotation::Foreign((key, value)) => {
            return format!(
                "Karpenter ignores `{key}: {value:?}`. The only such annotation that it reads is `karpenter.sh/do-not-disrupt`."
            );
        }
    };
    let accepted = match may_be_duration {
        true => "\"true\" or a duration such as \"4h\"".into(),
        false => format!(
            "\"true\"; a duration needs Karpenter {}",
            release::first(|rules| rules.has_timed_do_not_disrupt)
        ),
    };
    format!(
        "Karpenter ignores `karpenter.sh/do-not-disrupt: {value:?}`. The value must be exactly {accepted}."
    )
}
