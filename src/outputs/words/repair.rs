//! A pool's unhealthy nodes, and whether Karpenter repairs them, in words.

use itertools::Itertools;

use super::reader::Reader;
use crate::core::answers::trends::repair::Repair;
use crate::core::basics::text::{count, list_some};
use crate::core::karpenter::pool::REPAIR_THRESHOLD_ANNOTATION;

pub fn summary(repair: &Repair) -> String {
    let (state, limit) = (state(repair), repair.limit);
    let rule = format!("while more than {} unhealthy (20% of the pool, rounded up)", nodes_are(limit));
    let lead = match (repair.enabled, repair.blocked) {
        (Some(false), false) => format!("{state}, and Karpenter's node repair is off."),
        (Some(false), true) => {
            format!("{state}. Karpenter's node repair is off. If it were on, it would do nothing {rule}.")
        }
        (_, false) if repair.unhealthy > limit => {
            format!("{state}. Repair resumes once the nodes being replaced or rebooted are done.")
        }
        (_, false) => format!("{state}. That does not block node repair, which stops only {rule}."),
        (_, true) => format!("Repair is blocked: {state}, and Karpenter repairs nothing {rule}."),
    };
    let doubt =
        repair.enabled.is_none().then(|| "It is unknown whether node repair is turned on at all.".into());
    [Some(lead), doubt, against_threshold(repair), way_out(repair)].into_iter().flatten().join(" ")
}

/// `2 of 4 nodes are unhealthy (1 still booting)`.
fn state(repair: &Repair) -> String {
    let unhealthy = repair.unhealthy;
    let harmless =
        [(repair.booting, "still booting"), (repair.under_way, "already being replaced or rebooted")];
    let harmless = harmless
        .iter()
        .filter(|(nodes, _)| *nodes > 0)
        .map(|(nodes, what)| format!("{nodes} {what}"))
        .join(", ");
    let harmless = if harmless.is_empty() { harmless } else { format!(" ({harmless})") };
    let verb = if unhealthy == 1 { "is" } else { "are" };
    format!("{unhealthy} of {} {verb} unhealthy{harmless}", count(repair.nodes, "node"))
}

fn against_threshold(repair: &Repair) -> Option<String> {
    let (threshold, is_within) = repair.threshold.zip(repair.within_threshold).filter(|_| repair.blocked)?;
    let meaning = match is_within {
        true => "so these can be replaced",
        false => "so this may be a wider outage. Find the cause before you delete any node",
    };
    Some(format!(
        "The NodePool's `{REPAIR_THRESHOLD_ANNOTATION}` annotation treats up to {} as isolated failures, {meaning}.",
        count(threshold, "unhealthy node")
    ))
}

/// How a blocked repair can resume. This says why `commands` does not name every unhealthy node.
fn way_out(repair: &Repair) -> Option<String> {
    let after_boot = if repair.booting > 0 { " once the booting nodes are Ready" } else { "" };
    let then = match (repair.held_by_budget, repair.enabled) {
        (Some(1..), _) => "The budgets must also allow repair before Karpenter repairs the rest.",
        (_, Some(true)) => "Karpenter can then repair the rest.",
        _ => "If node repair is turned on, Karpenter can then repair the rest.",
    };
    Some(match repair.to_delete.as_deref() {
            _ if !repair.blocked || repair.enabled == Some(false) => return None,
            None => "Too many of the unhealthy nodes have the annotation `karpenter.sh/do-not-repair` for deleting the others to help.".into(),
            Some([]) => format!("No node needs deleting: the pool will be within Karpenter's limit{after_boot}."),
            Some(nodes) => format!(
                "Deleting just {} of the unhealthy nodes ({}, due for repair first) brings the pool within Karpenter's limit{after_boot}. {then}",
                nodes.len(),
                list_some(nodes.iter().take(3), nodes.len())
            ),
        })
}

pub fn held(repair: &Repair, reader: Reader) -> Option<String> {
    let held = count(repair.held_by_budget.filter(|nodes| *nodes > 0)?, "node");
    let certainty = if repair.obeys_budgets.is_some() { "are" } else { "seem to be" };
    Some(format!(
        "The budgets {certainty} delaying the repair of {held}. The first repair was due {} ago.",
        reader.away(repair.due?)
    ))
}

/// `1 node is`, `2 nodes are`.
fn nodes_are(nodes: usize) -> String {
    format!("{} {}", count(nodes, "node"), if nodes == 1 { "is" } else { "are" })
}
