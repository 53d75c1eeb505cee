//! SARIF 2.1.0, as code scanning takes it.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Note, Report};
use crate::core::words::url_segment;

pub fn render(report: &Report) -> Value {
    let notes = report.notes();
    let rules = notes.iter().map(|note| &note.rule).unique().collect_vec();
    let result = |note: &Note| {
        let mut location =
            json!({"artifactLocation": {"uri": note.path().split('/').map(url_segment).join("/")}});
        for (name, number) in [("startLine", note.line.or(Some(1))), ("startColumn", note.column)] {
            number.into_iter().for_each(|number| location["region"][name] = number.into());
        }
        json!({
            "ruleId": note.rule,
            "ruleIndex": rules.iter().position(|rule| **rule == note.rule),
            "level": note.severity,
            "message": {"text": plain(&note.message)},
            "locations": [{"physicalLocation": location}],
        })
    };
    let rule = |id: &&String| json!({"id": id, "shortDescription": {"text": id.replace('-', " ")}});
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "karpenter-audit", "version": env!("CARGO_PKG_VERSION"), "rules": rules.iter().map(rule).collect_vec()}},
            "invocations": [{"executionSuccessful": report.errors.is_empty()}],
            "columnKind": "unicodeCodePoints",
            "results": notes.iter().map(result).collect_vec(),
        }],
    })
}

/// In a message, `[text](target)` is a link.
fn plain(text: &str) -> String {
    text.replace("](", "] (")
}
