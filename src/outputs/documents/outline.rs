//! What a report says, and in which order.

use chrono::TimeDelta;
use itertools::Itertools;
use serde_json::Value;
use strum::VariantArray;

use super::Block;
use crate::core::basics::text::{capitalized, count, list};
use crate::core::basics::time::{rough, stamp};
use crate::core::evidence::coverage::Coverage;
use crate::core::evidence::report::{
    Change, ClusterReport, Counts, FindingKind, FleetReport, PolicyChange, PoolReport, Record,
};
use crate::core::karpenter::budget::describe;
use crate::outputs::words::Reader;
use crate::outputs::words::coverage::{gap_length, of_outages};
use crate::outputs::words::loosening;
use crate::outputs::words::outages::summary;
use crate::outputs::words::report as words;

const UNKNOWN: &str = "unknown";
const TERMS: [&str; 5] = [
    "A gap is a time at which a disruption could not have been judged: the exporter was not running or could not show that its view of the cluster was current, it could not interpret a NodePool, or its records of that time are no longer kept. The report makes no claim about a gap, and counts only the terminations that are on record.",
    "A violation is a disruption that Karpenter provably began while the budgets allowed none (during_freeze), beyond the number that they allowed (over_budget), or at a time that the NodePool's window or freeze annotations rule out (out_of_window). A NodePool without those annotations is judged only by its budgets.",
    "A termination is unverifiable if the exporter did not see enough to judge it, and it is also suspected if it looked like a violation. A termination is exempt if budgets do not apply to its cause, as with expiry, an interruption or a manual deletion.",
    "An outage is a time in which a Deployment or a StatefulSet had no Ready pod, and which began when its last one left with a terminated node. The budgets may well have allowed that.",
    "All times are in UTC. The report's period includes its start time and excludes its end time.",
];

pub fn of(report: &FleetReport) -> Vec<Block> {
    let mut blocks = vec![Block::Lead(words::of_fleet(report))];
    let is_fleet = report.clusters.len() > 1;
    if is_fleet {
        blocks.push(counts_table(
            "Cluster",
            report.clusters.iter().map(|one| (&*one.name, &one.coverage, &one.counts)),
        ));
    }
    for one in &report.clusters {
        blocks.push(Block::Heading(format!("Cluster {}", one.name)));
        blocks.extend(is_fleet.then(|| Block::Paragraph(words::of_cluster(one))));
        cluster(one, &mut blocks);
    }
    blocks.push(Block::Heading("How to read this".into()));
    blocks.extend(TERMS.map(|text| Block::Paragraph(text.into())));
    blocks.push(Block::Paragraph(format!("Made by karpenter-audit {}.", env!("CARGO_PKG_VERSION"))));
    blocks
}

fn cluster(one: &ClusterReport, blocks: &mut Vec<Block>) {
    if let Some(error) = &one.error {
        return blocks.push(Block::Paragraph(format!("It could not be read: {error}.")));
    }
    blocks.push(Block::Paragraph(format!("The records were read from {}.", list(&one.sources))));
    blocks.extend(
        one.replica_errors.iter().map(|error| Block::Paragraph(format!("A replica was left out: {error}."))),
    );
    let none = if one.outages.is_empty() && !one.outage_coverage.is_unobserved() {
        " No outage was seen."
    } else {
        ""
    };
    blocks.push(Block::Paragraph(format!(
        "{}{none}",
        of_outages(&one.outage_coverage, Reader::at(one.coverage.until)).replace('`', "")
    )));
    // An empty section would read as "none", also of the time that was not observed.
    let mut section = |title: &str, content: Block, note: Option<String>| {
        if matches!(&content, Block::Table(rows) if rows.len() > 1)
            || matches!(&content, Block::Items(items) if !items.is_empty())
        {
            blocks.extend(
                [Block::Subheading(title.into()), content].into_iter().chain(note.map(Block::Paragraph)),
            );
        }
    };
    section(
        "NodePools",
        counts_table(
            "NodePool",
            one.nodepools.iter().map(|pool| (pool_name(&pool.name), &pool.coverage, &pool.counts)),
        ),
        None,
    );
    section("Gaps", gaps(one), None);
    let outcomes = one.nodepools.iter().flat_map(|pool| {
        pool.outcomes.iter().map(|one| {
            [
                pool_name(&pool.name).into(),
                one.cause.to_string(),
                one.verdict.to_string(),
                one.count.to_string(),
            ]
        })
    });
    section("Terminations", table(["NodePool", "Cause", "Verdict", "Nodes"], outcomes), None);
    for kind in FindingKind::VARIANTS {
        let title = match kind {
            FindingKind::Violation => "Violations",
            FindingKind::Suspicion => "Suspected violations",
            FindingKind::Unverifiable => "Disruptions that could not be judged",
            FindingKind::ManualDeletion => "Manual deletions",
            FindingKind::ExpiredInFreeze => "Nodes that expired in a freeze or outside the declared window",
        };
        section(
            title,
            Block::Items(
                one.findings.iter().filter(|one| one.kind == *kind).map(|one| finding(&one.record)).collect(),
            ),
            None,
        );
    }
    section("Outages, by namespace", outages(one), None);
    section(
        "Changes to budgets, windows and freezes",
        Block::Items(one.policy_changes.iter().map(change).collect()),
        None,
    );
    section(
        "Each NodePool's last budgets, windows and freezes in this period",
        Block::Items(one.nodepools.iter().filter_map(policy).collect()),
        None,
    );
    for alike in one.costs.chunk_by(|one, next| one.kind == next.kind) {
        let row = |pool: &str, instance_type: &str, nodes: f64, vcpus: Option<f64>| {
            [
                pool.into(),
                instance_type.into(),
                format!("{nodes:.2}"),
                vcpus.map_or(UNKNOWN.into(), |hours| format!("{hours:.2}")),
            ]
        };
        let rows = alike.iter().map(|one| {
            row(
                pool_name(&one.nodepool),
                one.instance_type.as_deref().unwrap_or(UNKNOWN),
                one.node_hours,
                one.vcpu_hours,
            )
        });
        let sum = (alike.len() > 1).then(|| {
            row(
                "Total",
                "",
                alike.iter().map(|one| one.node_hours).sum(),
                alike.iter().map(|one| one.vcpu_hours).sum(),
            )
        });
        let (header, kind) = (["NodePool", "Instance type", "Node-hours", "vCPU-hours"], alike[0].kind);
        section(
            &format!("Cost: {}", words::cost_title(kind)),
            table(header, rows.chain(sum)),
            Some(format!("Method: {}", words::cost_method(kind))),
        );
    }
    let records = one.records.iter().flatten().map(|one| {
        let deleted = match (one.details.deleted_at, one.details.unmarked_at) {
            (Some(at), _) => stamp(at),
            (None, Some(_)) => "no, mark taken back".into(),
            (None, None) => "not yet".into(),
        };
        let (claim, pool) = (one.details.nodeclaim.to_string(), pool_name(&one.nodepool).into());
        [stamp(one.time), claim, pool, one.cause.to_string(), one.verdict.to_string(), deleted]
    });
    section(
        "Every termination",
        table(["Time", "NodeClaim", "NodePool", "Cause", "Verdict", "Deleted"], records),
        None,
    );
}

fn outages(cluster: &ClusterReport) -> Block {
    let (period, reader) = (&cluster.coverage, Reader::at(cluster.coverage.until));
    let teams = cluster.outages.chunk_by(|one, next| one.namespace == next.namespace).map(|own| {
        let down: TimeDelta = own
            .iter()
            .map(|one| one.to.unwrap_or(period.until).min(period.until) - one.from.max(period.since))
            .sum();
        let title = format!("{}: {}, {} in all", own[0].namespace, count(own.len(), "outage"), rough(down));
        (title, own.iter().map(|one| summary(one, reader)).collect())
    });
    Block::Items(teams.collect())
}

fn pool_name(name: &str) -> &str {
    if name.is_empty() { "(no NodePool)" } else { name }
}

fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Block {
    Block::Table([header.map(String::from)].into_iter().chain(rows).map(Vec::from).collect())
}

fn counts_table<'a>(what: &str, rows: impl Iterator<Item = (&'a str, &'a Coverage, &'a Counts)>) -> Block {
    let rows = rows.map(|(name, coverage, counts)| {
        let is_known = !coverage.is_unobserved() || counts.terminations > Some(0);
        let number = |number: Option<usize>| {
            number.filter(|_| is_known).map_or(UNKNOWN.into(), |number| number.to_string())
        };
        let observed = if counts.terminations.is_some() {
            rough(TimeDelta::seconds(coverage.observed_seconds))
        } else {
            "not read".into()
        };
        let missed = gap_length(coverage.gaps.length());
        [
            name.into(),
            observed,
            missed,
            number(counts.terminations),
            number(counts.violations),
            number(counts.unverifiable),
        ]
    });
    table([what, "Observed", "Not observed", "Terminations", "Violations", "Unverifiable"], rows)
}

fn gaps(cluster: &ClusterReport) -> Block {
    let rows = cluster.coverage.gaps.iter().map(|gap| {
        let has_it = |pool: &&PoolReport| !pool.coverage.gaps.within(gap).is_empty();
        let pools = cluster.nodepools.iter().filter(has_it).map(|pool| pool_name(&pool.name)).collect_vec();
        let pools = if pools.len() == cluster.nodepools.len() { "all".into() } else { list(pools) };
        [stamp(gap.start), stamp(gap.end), gap_length(gap.length()), pools]
    });
    table(["From", "To", "Length", "NodePools"], rows)
}

fn finding(one: &Record) -> (String, Vec<String>) {
    let details = &one.details;
    let suspected = details.suspected.map(|violation| format!(", suspected {violation}")).unwrap_or_default();
    let title = format!(
        "{} {} in {}: {}, {}{suspected}",
        stamp(one.time),
        details.nodeclaim,
        pool_name(&one.nodepool),
        one.cause,
        one.verdict
    );
    (
        title,
        details.node.iter().map(|node| format!("Node {node}")).chain([details.explanation.clone()]).collect(),
    )
}

fn change(one: &PolicyChange) -> (String, Vec<String>) {
    let when = if one.exact {
        stamp(one.at)
    } else {
        format!("{} or earlier (not seen when it happened):", stamp(one.at))
    };
    let what = match (&one.field, one.change) {
        (Some(field), Change::Created) => format!("{} was created, with {field}", one.nodepool),
        _ if one.freeze_lifted => format!("{} had a freeze lifted that was in force", one.nodepool),
        _ if one.loosens => format!("{} had its budgets loosened", one.nodepool),
        (Some(field), _) => format!("{} had its {field} changed", one.nodepool),
        (None, change) => format!("{} was {change}", one.nodepool),
    };
    let manager = one
        .field
        .as_ref()
        .map(|_| format!("Field manager: {}", one.manager.as_deref().unwrap_or("not recorded")));
    let sides = [("before", &one.before), ("after", &one.after)]
        .into_iter()
        .filter(|(_, value)| value.is_some() || one.change == Change::Changed);
    let sides = sides.map(|(side, value)| {
        format!("{}: {}", capitalized(side), value.as_ref().map_or("not set".into(), written))
    });
    let opened = one.loosening.as_ref().map(|own| loosening::rises(own, one.at, Reader::at(one.at)));
    (format!("{when} {what}"), opened.into_iter().chain(manager).chain(sides).collect())
}

fn policy(pool: &PoolReport) -> Option<(String, Vec<String>)> {
    let fields = pool.policy.as_ref()?;
    let undeclared =
        fields.values().all(Value::is_array).then(|| "It declares no window and no dated freeze.".into());
    Some((
        pool.name.to_string(),
        fields
            .iter()
            .map(|(field, value)| format!("{field}: {}", written(value)))
            .chain(undeclared)
            .collect(),
    ))
}

/// A list of budgets, or an annotation.
pub fn written(value: &Value) -> String {
    match value {
        Value::Array(budgets) => {
            format!("[{}]", budgets.iter().map(|one| format!("{{{}}}", describe::as_written(one))).join(", "))
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
