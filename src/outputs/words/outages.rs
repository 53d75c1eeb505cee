//! Outages, and what else terminations did to a workload, in words.

use super::reader::Reader;
use crate::core::answers::impact::{End, Outage, Pattern};
use crate::core::audit::terminations::Cause;
use crate::core::basics::text::{count, list_some};
use crate::core::basics::time::rough;

pub fn summary(outage: &Outage, reader: Reader) -> String {
    let from = reader.time(outage.from);
    let length = outage.to.map(|to| rough(to - outage.from)).unwrap_or_default();
    let (when, end) = match outage.end {
        None => (format!("has had no Ready pod since {from}"), ""),
        Some(End::Ready) => (format!("had no Ready pod from {from} for {length}"), ""),
        Some(End::Unseen) => {
            (format!("had no Ready pod from {from} for at most {length}"), " Its end was not seen.")
        }
        Some(End::NoPods) => (
            format!("had no Ready pod from {from} for {length}"),
            " It then had no pod at all, so it was scaled to zero or deleted, or its pods cannot be created.",
        ),
    };
    let (last, earlier) =
        outage.nodeclaims.split_last().map(|(last, earlier)| (&**last, earlier)).unwrap_or_default();
    let pods = match (outage.pods, earlier) {
        (1, _) => format!("its only Ready pod was on {last}"),
        (2, []) => format!("both of its Ready pods were on {last}"),
        (pods, []) => format!("its last {pods} Ready pods were all on {last}"),
        _ => format!(
            "its pods on {} had not been replaced yet, and the last was on {last}",
            list_some(earlier.iter().take(3), earlier.len())
        ),
    };
    format!(
        "{} in {} {when}, because {pods}, which {}.{end}",
        outage.workload,
        outage.namespace,
        went(outage.cause)
    )
}

/// What can follow "the node, which".
fn went(cause: Cause) -> &'static str {
    match cause {
        Cause::Empty => "was removed as empty",
        Cause::Underutilized => "was consolidated",
        Cause::Drifted => "drifted",
        Cause::Expired => "expired",
        Cause::Repaired => "was unhealthy and was repaired",
        Cause::Interrupted => "the cloud provider interrupted",
        Cause::InstanceGone => "lost its instance",
        Cause::LaunchFailed => "never became a working node",
        Cause::ScaledDown => "went as its static NodePool scaled down",
        Cause::NodepoolDeleted => "was deleted with its NodePool",
        Cause::External => "something other than Karpenter deleted",
        Cause::Unknown => "was deleted for an unknown cause",
    }
}

pub fn pattern(pattern: &Pattern, reader: Reader) -> String {
    match pattern {
        Pattern::StayedUp(fewest) => format!(
            "Each time that one of these took a Ready pod, at least {} stayed Ready.",
            count(fewest, "other")
        ),
        Pattern::KeepsMoving { times, span } => format!(
            "It keeps being moved: its pods had to leave {times} times in {}, from {}.",
            rough(span.length()),
            reader.time(span.start)
        ),
        Pattern::LandsOnDrifted(pods) => format!(
            "{pods} of its pods landed on a node that had already drifted, which means another move. Karpenter does not cordon such nodes, so cordon them yourself when a rollout begins."
        ),
        Pattern::TwoZones(one, other) => format!(
            "Its nodes in {one} and {other} were disrupted at the same time, since budgets know nothing of zones. Only a PodDisruptionBudget keeps that from taking too many of its pods."
        ),
    }
}
