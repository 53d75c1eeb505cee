//! Text for people, made to be read without colour and at 80 columns.

pub mod explain;
pub mod plan;
pub mod replay;
pub mod report;
pub mod rollout;
mod week;
pub mod why;
pub mod workload;

use std::fmt::Write;

use anstyle::Style;
use itertools::Itertools;

use crate::core::terminations::Termination;
use crate::core::words::printable;

pub const WIDTH: usize = 80;
/// A no-break space.
const GLUE: &str = "\u{a0}";
pub const BOLD: Style = Style::new().bold();

/// Appends a wrapped paragraph whose first line starts with `lead` and whose others line up with it.
pub fn paragraph(out: &mut String, lead: &str, text: &str) {
    styled_paragraph(out, Style::new(), lead, text);
}

pub fn styled_paragraph(out: &mut String, style: Style, lead: &str, text: &str) {
    let indent = " ".repeat(lead.chars().count());
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(lead)
        .subsequent_indent(&indent)
        .break_words(false)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit);
    // What stands in backticks is to be copied, so it is never broken.
    let text = printable(text)
        .split('`')
        .enumerate()
        .map(|(index, part)| if index % 2 == 1 { part.replace(' ', GLUE) } else { part.into() })
        .join("`");
    let filled = textwrap::fill(&text, options).replace(GLUE, " ");
    _ = writeln!(out, "{style}{filled}{style:#}");
}

pub fn heading(out: &mut String, text: &str) {
    out.push('\n');
    styled_paragraph(out, BOLD, "", text);
}

/// Lines whose cells are padded into columns.
pub fn columns(rows: &[Vec<String>]) -> Vec<String> {
    let rows = rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect_vec()).collect_vec();
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect_vec();
    let line = |row: &Vec<String>| {
        row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).join("  ").trim_end().into()
    };
    rows.iter().map(line).collect()
}

fn verdict(termination: &Termination) -> String {
    match termination.suspected {
        Some(violation) => format!("{} (suspected {violation})", termination.verdict),
        None => termination.verdict.to_string(),
    }
}
