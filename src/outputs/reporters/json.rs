//! The JSON of `lint` and `diff`. Fields are only ever added.

use itertools::Itertools;
use serde_json::{Value, json};

use super::changes::PoolChange;
use super::{Located, Remark, Report, Subject};

pub fn render(report: &Report) -> Value {
    let pools = match &report.subject {
        Subject::Pools { whole, parts } => json!(whole + parts),
        Subject::Changes(all) => all.iter().map(change).collect(),
    };
    let error = |one: &Remark| json!({"file": one.file, "line": one.line, "message": one.message});
    let unchecked = |one: &Remark| json!({"file": one.file, "line": one.line, "why": one.message, "command": one.command});
    json!({
        "findings": report.findings.iter().map(finding).collect_vec(),
        "nodepools": pools,
        "errors": report.errors.iter().map(error).collect_vec(),
        "unchecked": report.unchecked.iter().map(unchecked).collect_vec(),
    })
}

fn finding(Located { finding, nodepool, spot }: &Located) -> Value {
    json!({
        "rule": finding.rule,
        "severity": finding.severity,
        "nodepool": nodepool,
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
        "change": one.diff.change,
        "loosens": one.diff.may_loosen(),
        "file": one.spot.source.name,
        "nodes": one.pair.size,
        "reasons": one.diff.minutes(),
        "settings": one.diff.settings,
        "drift": one.diff.drift,
        "past_month": one.refused,
        "summary": if one.is_news() { one.sentences() } else { Vec::new() },
    })
}
