//! Markdown, for a pull request's comment or a job's summary. Text from a file stays text.

use std::fmt::Write;

use itertools::Itertools;

use super::{Located, Remark, Report, WHERE_THE_FIX_GOES};
use crate::core::budget::Draft;
use crate::core::words::{capitalized, printable};
use crate::outputs::markdown::plain;
use crate::outputs::terminal::{self, Screen};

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

pub fn render(report: &Report) -> String {
    let mut out = format!("## Karpenter disruption budgets\n\n{}\n\n", escaped(&report.summary()));
    for one in report.changes() {
        _ = writeln!(
            out,
            "### {}\n\n{}\n",
            escaped(&one.headline()),
            code(&format!("{}:{}", one.spot.source.name, one.spot.line()))
        );
        one.sentences().iter().for_each(|sentence| _ = writeln!(out, "- {}", escaped(sentence)));
        out.push('\n');
        let mut weeks = Screen::default();
        terminal::report::weeks(&mut weeks, one);
        let weeks = anstream::adapter::strip_str(&weeks.into_text()).to_string();
        if !weeks.is_empty() {
            _ = write!(
                out,
                "<details><summary>The coming week</summary>\n\n{}</details>\n\n",
                fenced("text", weeks.trim_start_matches('\n'))
            );
        }
    }
    for Located { finding, nodepool, spot } in &report.findings {
        let pool = nodepool.as_ref().map(|name| format!(", in NodePool {}", code(name))).unwrap_or_default();
        _ = writeln!(out, "### {}: {}\n", capitalized(finding.severity.into()), escaped(&finding.title));
        _ = writeln!(
            out,
            "{} at {}{pool}\n",
            code(finding.rule.into()),
            code(&format!("{}:{}", spot.source.name, spot.line()))
        );
        _ = writeln!(out, "{}\n\n**Fix:** {}\n", escaped(&finding.effect), escaped(&finding.whole_advice()));
        if let Some(budgets) = &finding.fix {
            out += &fenced(
                "yaml",
                &format!("# {WHERE_THE_FIX_GOES}\nbudgets:\n  {}", Draft::yaml(budgets).join("\n  ")),
            );
        }
    }
    for (heading, remarks) in [("Not checked", &report.unchecked), ("Not read", &report.errors)] {
        if !remarks.is_empty() {
            let item = |Remark { file, line, message, .. }: &Remark| {
                format!(
                    "- {}: {}\n",
                    code(&line.map_or(file.clone(), |line| format!("{file}:{line}"))),
                    escaped(message)
                )
            };
            _ = writeln!(out, "### {heading}\n\n{}", remarks.iter().map(item).join(""));
        }
    }
    out.trim_end().to_owned() + "\n"
}
