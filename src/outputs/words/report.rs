//! The sentence with which a report opens, and what its costs mean. It claims nothing of a time that was not observed.

use chrono::TimeDelta;

use super::coverage::gap_length;
use crate::core::answers::trends::churn::SOON;
use crate::core::basics::spans::Span;
use crate::core::basics::text::{count, list};
use crate::core::basics::time::{rough, stamp};
use crate::core::evidence::journal::{CostKind, STUCK_AFTER};
use crate::core::evidence::report::{ClusterReport, Counts, FleetReport};

pub fn of_fleet(report: &FleetReport) -> String {
    sentence(&report.clusters, Span { start: report.since, end: report.until })
}

pub fn of_cluster(one: &ClusterReport) -> String {
    sentence(std::slice::from_ref(one), Span { start: one.coverage.since, end: one.coverage.until })
}

fn sentence(clusters: &[ClusterReport], span: Span) -> String {
    let sum = |field: fn(&Counts) -> Option<usize>| {
        clusters.iter().filter_map(|one| field(&one.counts)).sum::<usize>()
    };
    let (terminations, violations) = (sum(|all| all.terminations), sum(|all| all.violations));
    let (unverifiable, suspicions) = (sum(|all| all.unverifiable), sum(|all| all.suspicions));
    let lead = format!("From {} to {}, {}", stamp(span.start), stamp(span.end), observation(clusters));
    if terminations == 0 && clusters.iter().all(|one| one.coverage.is_unobserved()) {
        return format!("{lead}, so nothing can be said about the nodes that were terminated.");
    }
    let rules = "the budgets, declared windows and freezes";
    let total = count(terminations, "termination");
    let finding = match violations {
        0 if clusters.iter().all(ClusterReport::is_clean) && unverifiable == 0 => {
            format!(", and Karpenter disrupted no node in violation of {rules} ({total})")
        }
        0 => format!("; of the {total} on record, none is a proven violation of {rules}"),
        1 => format!("; of the {total} on record, 1 is a proven violation of {rules}"),
        _ => format!("; of the {total} on record, {violations} are proven violations of {rules}"),
    };
    let suspected =
        if suspicions > 0 { format!(" ({suspicions} suspected of a violation)") } else { String::new() };
    let doubt = (unverifiable > 0).then(|| format!(", and {unverifiable} could not be judged{suspected}"));
    let beyond = [
        (sum(|all| all.manual_deletions), "manual deletion", ""),
        (sum(|all| all.expired_in_freeze), "node", " that expired in a freeze"),
        (sum(|all| all.unlimited), "disruption", " that began while no budget was active"),
    ];
    let beyond = list(
        beyond
            .iter()
            .filter(|(number, ..)| *number > 0)
            .map(|(number, noun, rest)| count(number, noun) + rest),
    );
    let beyond = (!beyond.is_empty()).then(|| format!("; budgets did not limit {beyond}"));
    let outages = clusters.iter().map(|one| one.outages.len()).sum::<usize>();
    let outages =
        (outages > 0).then(|| format!("; the removal of nodes caused {}", count(outages, "outage")));
    format!("{lead}{finding}{}.", String::from_iter([doubt, beyond, outages].into_iter().flatten()))
}

fn observation(clusters: &[ClusterReport]) -> String {
    let unread = clusters.iter().filter(|one| one.error.is_some()).count();
    let with_gaps = clusters.iter().filter(|one| one.error.is_none() && !one.coverage.gaps.is_empty());
    let missed = gap_length(with_gaps.clone().map(|one| one.coverage.gaps.length()).sum::<TimeDelta>());
    match (clusters, with_gaps.count()) {
        ([one], _) if unread > 0 => format!("the record of the cluster {} could not be read", one.name),
        ([one], _) if one.coverage.is_unobserved() => format!("the cluster {} was not observed", one.name),
        ([one], 0) => format!("the cluster {} was observed without a gap", one.name),
        ([one], _) => format!(
            "the record of the cluster {} is incomplete, since {missed} of that time was not observed",
            one.name
        ),
        (all, 0) if unread == 0 => format!("all {} clusters were observed without a gap", all.len()),
        (all, with_gaps) => {
            let unread = (unread > 0).then(|| format!("{unread} of them could not be read"));
            let gaps = (with_gaps > 0)
                .then(|| format!("{with_gaps} of them went unobserved for a total of {missed}"));
            format!(
                "the record of the {} clusters is incomplete, since {}",
                all.len(),
                list(unread.into_iter().chain(gaps))
            )
        }
    }
}

pub fn cost_title(kind: CostKind) -> &'static str {
    match kind {
        CostKind::DriftedInFreeze => "Drifted nodes that a freeze kept waiting",
        CostKind::EmptyInFreeze => "Empty nodes that a freeze kept waiting",
        CostKind::StuckDraining => "Nodes that were stuck draining",
        CostKind::Churn => "Churn",
    }
}

/// Every figure is shown with this.
pub fn cost_method(kind: CostKind) -> String {
    let method = match kind {
            CostKind::DriftedInFreeze => "This is the time that drifted nodes spent waiting while their NodePool's budgets allowed no disruption for Drifted. Such nodes still run their pods.".into(),
            CostKind::EmptyInFreeze => "For each node that Karpenter removed as empty, this is the time in which the budgets allowed no disruption for Empty, counted from when its last pod had left and consolidateAfter had passed. Nodes that are still waiting, and freezes before the exporter's last start, are left out.".into(),
            CostKind::StuckDraining => format!("This is the time for which a NodeClaim still existed, counted from {} after its deletion began.", rough(STUCK_AFTER)),
            CostKind::Churn => format!("For each node that was launched within {} of a consolidation in its pool and replaced no other, this is the time from its creation until it could take pods.", rough(SOON)),
        };
    format!(
        "{method} Only observed time counts, to the minute, and vCPUs are those of the NodeClaim's capacity."
    )
}
