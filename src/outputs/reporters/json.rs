//! The JSON of `lint` and `diff`. Fields are only ever added.

use itertools::Itertools;
use serde_json::{Value, json};

use super::changes::{ClassChange, PoolChange};
use super::{Located, Remark, Report, Subject};
use crate::core::karpenter::drift::{Drift, Reach};

pub fn render(report: &Report) -> Value {
    let pools = match &report.subject {
        Subject::Pools { whole, parts } => json!(whole + parts),
        Subject::Changes(all) => all.pools.iter().map(change).collect(),
    };
    let error = |one: &Remark| json!({"file": one.file, "line": one.line, "message": one.message});
    let unchecked = |one: &Remark| json!({"file": one.file, "line": one.line, "why": one.message, "command": one.command});
    let mut all = json!({
        "findings": report.findings.iter().map(finding).collect_vec(),
        "nodepools": pools,
        "errors": report.errors.iter().map(error).collect_vec(),
        "unchecked": report.unchecked.iter().map(unchecked).collect_vec(),
    });
    if let Subject::Changes(changes) = &report.subject {
        let class = |one: &ClassChange| json!({"name": one.name, "target": one.target, "file": one.file, "drift": drift(&one.drift)});
        all["nodeclasses"] = changes.classes.iter().map(class).collect();
        all["untouched_targets"] = changes.untouched.into();
    }
    all
}

fn drift(drift: &Drift) -> Value {
    json!({
        "fields": drift.0.iter().map(|field| &field.name).collect_vec(),
        "every_node": drift.reach() == Reach::EveryNode,
        "certain": drift.reach() != Reach::Possible,
        "nodeclass": drift.0.iter().find_map(|field| field.class.as_ref()),
    })
}

fn finding(Located { finding, nodepool, targets, spot }: &Located) -> Value {
    json!({
        "rule": finding.rule,
        "severity": finding.severity,
        "nodepool": nodepool,
        "targets": targets,
        "file": spot.source.name,
        "line": spot.line(),
        "column": spot.column(),
        "message": finding.message(),
        "fix": finding.fix,
        "fix_annotations": Value::from_iter(finding.annotations.iter().cloned()),
        "loosens": finding.loosens,
    })
}

fn change(one: &PoolChange) -> Value {
    json!({
        "name": one.name,
        "target": one.target,
        "change": one.diff.change,
        "loosens": one.diff.may_loosen(),
        "accepted": one.is_accepted,
        "rejected": one.diff.is_rejected(),
        "file": one.spot.source.name,
        "nodes": one.pair.size,
        "reasons": one.diff.minutes(),
        "settings": one.diff.settings,
        "drift": one.diff.drift.as_ref().map(drift),
        "past_month": one.refused,
        "impact": one.impact,
        "summary": if one.is_news() { one.sentences() } else { Vec::new() },
    })
}
