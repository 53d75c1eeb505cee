//! Markdown, for a pull request's comment or a job's summary. Text from a file stays text.

use std::fmt::Write;

use itertools::Itertools;

use super::{Located, Remark, Report, WHERE_THE_FIX_GOES};
use crate::core::basics::text::{capitalized, count, printable};
use crate::core::karpenter::budget::Draft;
use crate::outputs::markdown::plain;
use crate::outputs::terminal::{self, Screen};

/// A comment on GitHub may have 65,536 characters. This leaves room for what a pipeline adds.
const LONGEST: usize = 60_000;

/// What stands in backticks stays code, where nothing is markup.
fn escaped(text: &str) -> String {
    let text = printable(text);
    let parts = text.split('`').collect_vec();
    let is_code = |index: usize| index % 2 == 1 && index + 1 < parts.len() && !parts[index].is_empty();
    parts
        .iter()
        .enumerate()
        .map(|(index, part)| if is_code(index) { code(part) } else { plain(part) })
        .join("")
}

fn code(text: &str) -> String {
    format!("`{}`", printable(text).replace('`', "'"))
}

fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n\n", text.trim_end())
}

/// What does not fit is left out: first the timetables, and then whole sections from the end.
pub fn render(report: &Report) -> String {
    let lines = report.overview().iter().map(|line| format!("- {}\n", escaped(line))).collect_vec();
    let mut out = String::from("## Karpenter disruption budgets\n\n");
    let unlisted = append_within(&mut out, lines, LONGEST / 3);
    if unlisted > 0 {
        _ = writeln!(out, "- {unlisted} more");
    }
    _ = write!(out, "{}{}\n\n", if out.ends_with("\n\n") { "" } else { "\n" }, escaped(&report.summary()));
    let whole = sections(report, true);
    let fits = out.len() + whole.iter().map(String::len).sum::<usize>() <= LONGEST;
    let left_out = append_within(&mut out, if fits { whole } else { sections(report, false) }, LONGEST);
    if left_out > 0 {
        _ = write!(
            out,
            "\n{} did not fit here. The text and the JSON have all of them.",
            count(left_out, "more item")
        );
    }
    out.trim_end().to_owned() + "\n"
}

/// Returns how many did not fit.
fn append_within(out: &mut String, parts: Vec<String>, length: usize) -> usize {
    let fitting = parts.iter().take_while(|part| {
        let fits = out.len() + part.len() <= length;
        out.push_str(if fits { part } else { "" });
        fits
    });
    parts.len() - fitting.count()
}

fn sections(report: &Report, has_timetables: bool) -> Vec<String> {
    let section = |headline: String, place: &str, sentences: Vec<String>| {
        let items = sentences.iter().map(|sentence| format!("- {}\n", escaped(sentence))).join("");
        format!("### {}\n\n{}\n\n{items}\n", escaped(&headline), code(place))
    };
    let pools = report.changed_pools().into_iter().map(|one| {
        let mut weeks = Screen::default();
        if has_timetables {
            terminal::report::weeks(&mut weeks, one.first);
        }
        let weeks = anstream::adapter::strip_str(&weeks.into_text()).to_string();
        let details = (!weeks.is_empty()).then(|| {
            format!(
                "<details><summary>The coming week</summary>\n\n{}</details>\n\n",
                fenced("text", weeks.trim_start_matches('\n'))
            )
        });
        let place = format!("{}:{}", one.first.spot.source.name, one.first.spot.line());
        (
            one.first.needs_review(),
            section(one.headline(), &place, one.sentences()) + &details.unwrap_or_default(),
        )
    });
    let (urgent, others): (Vec<_>, Vec<_>) = pools.partition(|(needs_review, _)| *needs_review);
    let [urgent, others] = [urgent, others].map(|all| all.into_iter().map(|(_, section)| section));
    let classes =
        report.changed_classes().into_iter().map(|one| section(one.headline(), one.file, one.sentences()));
    let doubts = remarks("Not checked", &report.unchecked).chain(remarks("Not read", &report.errors));
    urgent.chain(doubts).chain(others).chain(classes).chain(report.findings.iter().map(finding)).collect()
}

fn remarks(heading: &str, all: &[Remark]) -> impl Iterator<Item = String> {
    all.iter().enumerate().map(move |(index, Remark { file, line, message, .. })| {
        let heading = if index == 0 { format!("### {heading}\n\n") } else { String::new() };
        let place = code(&line.map_or(file.clone(), |line| format!("{file}:{line}")));
        format!(
            "{heading}- {place}: {}\n{}",
            escaped(message),
            if index + 1 == all.len() { "\n" } else { "" }
        )
    })
}

fn finding(one @ Located { finding, spot, .. }: &Located) -> String {
    let pool = one.subject(code).map(|subject| format!(", in {subject}")).unwrap_or_default();
    let place = code(&format!("{}:{}", spot.source.name, spot.line()));
    let mut out = format!("### {}: {}\n\n", capitalized(finding.severity.into()), escaped(&finding.title));
    _ = writeln!(out, "{} at {place}{pool}\n", code(finding.rule.into()));
    _ = writeln!(out, "{}\n\n**Fix:** {}\n", escaped(&finding.effect), escaped(&finding.whole_advice()));
    if let Some(budgets) = &finding.fix {
        out += &fenced(
            "yaml",
            &format!("# {WHERE_THE_FIX_GOES}\nbudgets:\n  {}", Draft::yaml(budgets).join("\n  ")),
        );
    }
    out
}
