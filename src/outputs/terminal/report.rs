//! The text of `lint` and `diff`. A finding has a caret under the source, what Karpenter will do, and the fix.

use std::fmt::Write;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anstyle::AnsiColor;
use itertools::Itertools;

use super::{BOLD, WIDTH, heading, paragraph, styled_paragraph, week};
use crate::core::budget::Draft;
use crate::core::lint::Severity;
use crate::core::words::{capitalized, count, printable};
use crate::outputs::reporters::changes::PoolChange;
use crate::outputs::reporters::{Located, Remark, Report, Spot};

/// How much of a very long line, such as minified JSON, is kept on each side of the caret.
const CONTEXT: usize = 200;

pub fn render(report: &Report) -> String {
    let mut out: String = report.changes().map(change).chain(report.findings.iter().map(finding)).collect();
    for Remark { file, line, message, .. } in &report.unchecked {
        let place = line.map_or(file.clone(), |line| format!("{file}:{line}"));
        styled_paragraph(&mut out, BOLD, "unchecked: ", &place);
        paragraph(&mut out, "  ", &capitalized(message));
        out.push('\n');
    }
    paragraph(&mut out, "", &report.summary());
    out
}

fn change(one: &PoolChange) -> String {
    let mut out = String::new();
    let style = if one.diff.may_loosen() { AnsiColor::Yellow.on_default().bold() } else { BOLD };
    let size = one.pair.size.map(|size| format!("{}, ", count(size, "node"))).unwrap_or_default();
    let headline = format!("{} ({size}{}:{})", one.headline(), one.spot.source.name, one.spot.line());
    styled_paragraph(&mut out, style, "", &headline);
    one.sentences().iter().for_each(|sentence| paragraph(&mut out, "  - ", sentence));
    out + &weeks(one) + "\n"
}

/// The coming week before and after, in the same marks.
pub fn weeks(one: &PoolChange) -> String {
    let mut out = String::new();
    for (reasons, weeks) in one.weeks() {
        let states = weeks.iter().flatten().flat_map(|week| week.states()).sorted().dedup().collect_vec();
        for (when, week) in
            ["before", "after"].into_iter().zip(&weeks).skip(usize::from(one.pair.old.is_none()))
        {
            heading(&mut out, &format!("{reasons} {when}, in {}", one.zone));
            match week {
                Some(week) => week::grid(&mut out, week, &states),
                None => paragraph(&mut out, "  ", "It never happens under the pool's other settings."),
            }
        }
    }
    out
}

fn finding(Located { finding, nodepool, spot: Spot { source, span } }: &Located) -> String {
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
    paragraph(&mut out, &format!("{margin}= fix: "), &finding.whole_advice());
    if let Some(budgets) = &finding.fix {
        _ = writeln!(out, "\n{margin}  budgets:");
        Draft::yaml(budgets).iter().for_each(|line| _ = writeln!(out, "{margin}    {}", printable(line)));
    }
    out + "\n"
}
