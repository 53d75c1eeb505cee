//! SARIF 2.1.0, as code scanning takes it.

use std::sync::LazyLock;

use itertools::Itertools;
use pulldown_cmark::{Event, Options, Parser, TagEnd};
use regex_lite::Regex;
use serde_json::{Value, json};

use super::{Note, Report};
use crate::core::basics::text::url_segment;

const RULES: &str = include_str!("../../../docs/lint.md");
static LINK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[([^\]]*)\]\([^)]*\)").expect("a valid pattern"));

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
    let rule = |id: &&String| {
        let (markdown, text) = help(id);
        json!({
            "id": id,
            "shortDescription": {"text": id.replace('-', " ")},
            "fullDescription": {"text": text.lines().next()},
            "help": {"text": text, "markdown": markdown},
        })
    };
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

/// As Markdown and as text. A rule has its section of the manual, without the links to other pages.
fn help(id: &str) -> (String, String) {
    let section = match id {
        "loosened" => {
            "The change lets Karpenter remove more of this NodePool's nodes. If that is intended, give `diff` the flag `--accept` with the NodePool's name."
        }
        "changed" => "The change affects how this NodePool's nodes are disrupted or replaced.",
        "unchecked" => {
            "This file may bear on a NodePool's budgets, and could not be evaluated. The message says why, and what would check it."
        }
        "unreadable" => {
            "This file could not be read, so its NodePools were not checked. The message has the cause."
        }
        rule => RULES
            .split(&format!("### {rule}\n"))
            .nth(1)
            .and_then(|rest| rest.split("\n##").next())
            .unwrap_or_default(),
    };
    let markdown = LINK.replace_all(section.trim(), "$1").into_owned();
    let parts = Parser::new_ext(&markdown, Options::ENABLE_TABLES).map(|event| match event {
        Event::Text(text) | Event::Code(text) => text,
        Event::SoftBreak | Event::End(TagEnd::TableCell) => " ".into(),
        Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::TableHead | TagEnd::TableRow) => "\n".into(),
        _ => "".into(),
    });
    let text = parts.collect_vec().iter().join("").trim_end().to_owned();
    (markdown, text)
}
