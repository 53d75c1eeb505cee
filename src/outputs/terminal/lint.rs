//! The text of `lint`: a caret under the source, what Karpenter will do, and the fix.

use std::fmt::Write;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use itertools::Itertools;

use super::{WIDTH, paragraph};
use crate::core::budget::Draft;
use crate::core::lint::Severity;
use crate::core::words::{count, list, printable};
use crate::outputs::findings::Located;

/// How much of a very long line, such as minified JSON, is kept on each side of the caret.
const CONTEXT: usize = 200;

pub fn render(findings: &[Located], pools: usize) -> String {
    let mut out: String = findings.iter().map(one).collect();
    let counts = findings.iter().counts_by(|located| located.finding.severity as u8);
    let severities = [Severity::Error, Severity::Warning, Severity::Note];
    let totals = severities
        .iter()
        .filter_map(|severity| Some(count(counts.get(&(*severity as u8))?, severity.into())));
    let totals = if findings.is_empty() { "No findings".into() } else { list(totals) };
    _ = writeln!(out, "{totals} in {}.", count(pools, "NodePool"));
    out
}

fn one(Located { finding, nodepool, source, span }: &Located) -> String {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let (number, line) = source.line_at(span.start);
    let text = &source.text;
    let shown = text.floor_char_boundary(span.start.saturating_sub(CONTEXT)).max(line.start)
        ..text.floor_char_boundary(span.start + CONTEXT).min(line.end);
    // A list or a map has no width of its own, so its caret takes the rest of the line.
    let end = if span.is_empty() { shown.end } else { span.end.min(shown.end) };
    let caret = span.start.min(shown.end) - shown.start..end - shown.start;
    let label = nodepool.as_ref().map(|name| format!("in NodePool {}", printable(name)));
    let snippet = Snippet::source(&text[shown]).line_start(number).path(printable(&source.name));
    let lead = finding.severity.to_string().len() + finding.rule.to_string().len() + 4;
    let title = textwrap::fill(&printable(&finding.title), WIDTH - lead);
    let report = level.primary_title(title.lines().next().unwrap_or_default()).id(<&str>::from(finding.rule));
    let report = report.element(snippet.annotation(AnnotationKind::Primary.span(caret).label(label)));

    let rendered = Renderer::styled().term_width(WIDTH).render(&[report]);
    let (first, rest) = rendered.split_once('\n').unwrap_or((&rendered, ""));
    let more: String = title.lines().skip(1).map(|line| format!("{:lead$}{line}\n", "")).collect();
    let mut out = format!("{first}\n{more}{rest}\n");
    let margin = " ".repeat(number.to_string().len() + 1);
    paragraph(&mut out, &format!("{margin}= "), &finding.effect);
    paragraph(&mut out, &format!("{margin}= fix: "), &finding.advice);
    if let Some(budgets) = &finding.fix {
        _ = writeln!(out, "\n{margin}  budgets:");
        Draft::yaml(budgets).iter().for_each(|line| _ = writeln!(out, "{margin}    {}", printable(line)));
    }
    out + "\n"
}
