//! Text that is laid out for the width of a terminal. All that is added to it is made printable.

use std::fmt::Write;
use std::{env, io};

use anstyle::Style;
use itertools::Itertools;
use terminal_size::{Height, Width, terminal_size_of};
use textwrap::core::display_width;

use super::BOLD;
use crate::core::basics::text::printable;
use crate::core::karpenter::budget::Draft;

/// For a pipe or a file.
const USUAL_WIDTH: usize = 80;
const NARROWEST: usize = 30;
/// Longer lines are hard to read.
const WIDEST_PROSE: usize = 100;
/// A label that is longer than a bullet gets a line of its own if it would leave less than this.
const LEAST_BESIDE_LABEL: usize = 30;
const LONGEST_BULLET: usize = 10;
/// A cron schedule is usually shorter than this, and is hard to read across two lines.
const LONGEST_QUOTE: usize = 24;
/// A no-break space.
const GLUE: &str = "\u{a0}";

/// The default is for a file, whatever the terminal's width.
#[derive(Default)]
pub struct Screen {
    text: String,
    /// `None` for a pipe or a file.
    columns: Option<usize>,
}

impl Screen {
    pub fn stdout() -> Self {
        Self::of(terminal_size_of(io::stdout()))
    }

    pub fn stderr() -> Self {
        Self::of(terminal_size_of(io::stderr()))
    }

    fn of(size: Option<(Width, Height)>) -> Self {
        let stated = env::var("COLUMNS").ok().and_then(|columns| columns.trim().parse().ok());
        let columns =
            stated.filter(|columns| *columns > 0).or(size.map(|(Width(columns), _)| columns.into()));
        Self { text: String::new(), columns: columns.map(|columns: usize| columns.max(NARROWEST)) }
    }

    /// False for a pipe or a file, unless `COLUMNS` is set.
    pub fn is_sized(&self) -> bool {
        self.columns.is_some()
    }

    /// The width at which prose is wrapped.
    pub fn width(&self) -> usize {
        self.columns.map_or(USUAL_WIDTH, |columns| columns.min(WIDEST_PROSE))
    }

    /// Any line fits a pipe, so that `grep` finds each row of a table whole.
    pub(super) fn fits(&self, width: usize) -> bool {
        self.columns.is_none_or(|columns| width <= columns)
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn into_text(mut self) -> String {
        if self.text.ends_with("\n\n") {
            self.text.pop();
        }
        self.text
    }

    pub fn blank(&mut self) {
        self.text.push('\n');
    }

    /// A line that is meant to be copied, and so is never broken.
    pub fn verbatim(&mut self, line: &str) {
        self.painted(&printable(line));
    }

    /// They are not indented, since a shell would then not find the end of their YAML.
    pub(super) fn commands<'a>(&mut self, lines: impl Iterator<Item = &'a str>) {
        let mut lines = lines.peekable();
        if lines.peek().is_some() {
            self.blank();
            lines.for_each(|line| self.verbatim(line));
            self.blank();
        }
    }

    /// Text with colours of its own, which the caller has made printable.
    pub(super) fn painted(&mut self, text: &str) {
        _ = writeln!(self.text, "{text}");
    }

    pub fn heading(&mut self, text: &str) {
        if !self.text.ends_with("\n\n") {
            self.blank();
        }
        self.styled(BOLD, "", text);
    }

    /// The first line starts with `label`, and the others line up with the text after it.
    pub fn paragraph(&mut self, label: &str, text: &str) {
        self.styled(Style::new(), label, text);
    }

    pub fn styled(&mut self, style: Style, label: &str, text: &str) {
        let lines = self.labelled(label, text).join("\n");
        self.painted(&format!("{style}{lines}{style:#}"));
    }

    /// The lines of a paragraph.
    pub(super) fn labelled(&self, label: &str, text: &str) -> Vec<String> {
        let label = printable(label);
        let taken = display_width(&label);
        if taken <= LONGEST_BULLET || taken + LEAST_BESIDE_LABEL <= self.width() {
            return self.wrapped(&label, &" ".repeat(taken), text);
        }
        let indent = " ".repeat(label.len() - label.trim_start().len() + 2);
        [vec![label.trim_end().into()], self.wrapped(&indent, &indent, text)].concat()
    }

    /// A comment of YAML or a shell.
    pub fn comment(&mut self, indent: &str, text: &str) {
        let start = format!("{indent}# ");
        self.painted(&self.wrapped(&start, &start, text).join("\n"));
    }

    /// A YAML list, of which only the comments are wrapped.
    pub(super) fn budgets(&mut self, indent: &str, budgets: &[Draft]) {
        for line in Draft::yaml_within(budgets, self.width().saturating_sub(indent.len())) {
            self.verbatim(&format!("{indent}{line}"));
        }
    }

    /// The first row is the header. If the columns do not fit, it adds nothing and returns false.
    pub(super) fn columns(&mut self, indent: &str, rows: &[Vec<String>]) -> bool {
        let rows = rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect_vec()).collect_vec();
        let widest = |column: usize| {
            rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| display_width(cell)).max()
        };
        let widths = (0..).map_while(widest).collect_vec();
        let line = |row: &Vec<String>| {
            let cells = row.iter().zip(&widths).map(|(cell, width)| padded(cell, *width)).join("  ");
            format!("{indent}{}", cells.trim_end())
        };
        let lines = rows.iter().map(line).collect_vec();
        let fits = lines.iter().all(|line| self.fits(display_width(line)));
        if fits {
            lines.iter().for_each(|line| self.painted(line));
        }
        fits
    }

    /// The first row is the header. If the columns do not fit, each row becomes a list of fields.
    pub fn table(&mut self, indent: &str, rows: &[Vec<String>]) {
        if self.columns(indent, rows) {
            return;
        }
        let Some((header, records)) = rows.split_first() else { return };
        for (index, record) in records.iter().enumerate() {
            if index > 0 {
                self.blank();
            }
            let fields = header.iter().zip(record).map(|(name, value)| (name.as_str(), value.as_str()));
            self.fields(indent, &fields.filter(|(_, value)| !value.is_empty()).collect_vec());
        }
    }

    /// Each name with its value beside it, or below it if there is no room.
    pub(super) fn fields(&mut self, indent: &str, fields: &[(&str, &str)]) {
        let widest = fields.iter().map(|(name, _)| display_width(name)).max().unwrap_or(0);
        for (name, value) in fields {
            let line = printable(&format!("{indent}{}  {value}", padded(name, widest)));
            if self.fits(display_width(&line)) {
                self.painted(&line);
            } else {
                self.paragraph(indent, name);
                self.paragraph(&format!("{indent}  "), value);
            }
        }
    }

    /// Lines are broken only at spaces, and not inside backticks, so that names and commands can be copied.
    fn wrapped(&self, first: &str, others: &str, text: &str) -> Vec<String> {
        let options = textwrap::Options::new(self.width())
            .initial_indent(first)
            .subsequent_indent(others)
            .break_words(false)
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit);
        let text = glued(&glued(&printable(text), "`", usize::MAX), "\"", LONGEST_QUOTE);
        textwrap::wrap(&text, options).iter().map(|line| line.replace(GLUE, " ")).collect()
    }
}

/// Keeps the words between each pair of `quote`s on one line, unless they are longer than `longest`.
fn glued(text: &str, quote: &str, longest: usize) -> String {
    let quotes = text.matches(quote).count();
    let glue = |(index, part): (usize, &str)| {
        let is_quoted = index % 2 == 1 && index < quotes;
        if is_quoted && part.len() <= longest { part.replace(' ', GLUE) } else { part.into() }
    };
    text.split(quote).enumerate().map(glue).join(quote)
}

fn padded(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(display_width(text))))
}
