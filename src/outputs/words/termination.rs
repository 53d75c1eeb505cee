//! What is said of a termination besides its stored explanation.

use super::pods::protector;
use super::reader::Reader;
use crate::core::audit::terminations::{Force, HitPod, Termination};
use crate::core::basics::time::stamp;

/// What has happened to the node so far.
pub fn verb(one: &Termination) -> &'static str {
    match one.deleted_at {
        None => "was marked for disruption",
        Some(_) if one.leaving => "is being deleted",
        Some(_) => "was deleted",
    }
}

/// A record keeps its sentences in UTC, and has the times in them as data too.
pub fn stored(text: &str, one: &Termination, reader: Reader) -> String {
    let times = [one.decided_at, one.unmarked_at, one.deleted_at].into_iter().flatten();
    let times = times.chain(one.evidence.timeline.iter().map(|step| step.at));
    times.fold(text.into(), |text, time| text.replace(&stamp(time), &reader.time(time)))
}

pub fn correction(one: &Termination) -> Option<String> {
    Some(format!(
        "The metrics counted its cause as {}, before later evidence corrected that.",
        one.corrected_from?
    ))
}

pub fn pods_heading(one: &Termination) -> &'static str {
    match (one.hit_pods(), one.pods_partial) {
        ([], _) => "It had no pods that had to move.",
        (_, true) => "Its pods (the exporter may have missed some):",
        (_, false) => "Its pods:",
    }
}

pub fn how_forced(pod: &HitPod) -> Option<String> {
    let force = match pod.forced_by? {
        Force::GracePeriod => "the deadline of its node's drain",
        Force::Repair => "node repair",
        Force::NodeLost => "the loss of its node",
        Force::Eviction => "an eviction that Karpenter itself would not have made",
        Force::Deletion => "a direct deletion of the pod",
    };
    Some(format!("It was protected by {}, but was removed by {force}.", protector(pod.protection?)))
}

pub fn hit_pod(pod: &HitPod) -> String {
    let forced = how_forced(pod).map(|how| format!(". {how}")).unwrap_or_default();
    format!("{}/{} ({}){forced}", pod.namespace, pod.name, pod.workload)
}
