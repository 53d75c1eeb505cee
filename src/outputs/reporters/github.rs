//! GitHub Actions' workflow commands, which it shows as annotations on the lines of a pull request.

use std::collections::HashMap;
use std::fmt::Write;

use itertools::Itertools;

use super::Report;
use crate::core::basics::text::printable;
use crate::core::review::lint::Severity;

/// GitHub shows no more for one step, so the rest are plain lines of the log.
const MOST_OF_A_LEVEL: usize = 10;
/// The runner cuts a message at 4,096 characters.
const LONGEST_MESSAGE: usize = 4_000;

/// As the runner reads a command's message. No text can end the command, or start another.
fn data(text: &str) -> String {
    text.lines().map(|line| printable(line).replace('%', "%25")).join("%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

pub fn render(report: &Report) -> String {
    let mut out = String::new();
    let (notes, mut shown) = (report.notes(), HashMap::<_, usize>::new());
    for note in &notes {
        let earlier = shown.entry(note.severity).and_modify(|count| *count += 1).or_default();
        if *earlier >= MOST_OF_A_LEVEL {
            let line = format!("{}: {}: {}", note.severity, note.path(), note.message.replace('\n', " "));
            // The runner takes its older form of a command anywhere in a line.
            _ = writeln!(out, "{}", printable(&line).replace("##[", "## ["));
            continue;
        }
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
            data(&note.message[..note.message.floor_char_boundary(LONGEST_MESSAGE)])
        );
    }
    out + &report.summary() + "\n"
}
