//! GitHub Actions' workflow commands, which it shows as annotations on the lines of a pull request.

use std::fmt::Write;

use itertools::Itertools;

use super::Report;
use crate::core::lint::Severity;
use crate::core::words::printable;

/// As the runner reads a command's message. No text can end the command, or start another.
fn data(text: &str) -> String {
    text.lines().map(|line| printable(line).replace('%', "%25")).join("%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

pub fn render(report: &Report) -> String {
    let mut out = String::new();
    for note in report.notes() {
        let level = match note.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Note => "notice",
        };
        let place = [("line", note.line), ("col", note.column)];
        let place =
            place.iter().filter_map(|(name, number)| Some(format!(",{name}={}", (*number)?))).join("");
        let title = property(&format!("{}: {}", note.rule, note.title));
        _ = writeln!(
            out,
            "::{level} file={}{place},title={title}::{}",
            property(note.path()),
            data(&note.message)
        );
    }
    out + &report.summary() + "\n"
}
