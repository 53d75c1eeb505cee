//! A week as a grid of characters, with its legend.

use std::fmt::Write;

use anstyle::AnsiColor;
use itertools::Itertools;

use super::paragraph;
use crate::core::explain::{State, Week};

/// `states` are all that need a mark, so that two weeks can share theirs.
pub fn grid(out: &mut String, week: &Week, states: &[State]) {
    let limited = states.iter().filter(|state| matches!(state, State::Limited(_))).collect_vec();
    let glyph = |state: State| match state {
        State::Frozen => ('█', AnsiColor::Blue),
        State::PartlyFrozen => ('▌', AnsiColor::Blue),
        State::Unlimited => ('·', AnsiColor::Yellow),
        State::Skipped => (' ', AnsiColor::White),
        State::Limited(_) => match limited.iter().position(|known| **known == state) {
            Some(index) if limited.len() > 2 => (char::from(b'a' + index.min(25) as u8), AnsiColor::Green),
            Some(0) => ('▒', AnsiColor::Green),
            _ => ('░', AnsiColor::Green),
        },
    };
    let paint = |state, width| {
        let (glyph, colour) = glyph(state);
        format!("{0}{1}{0:#}", colour.on_default(), glyph.to_string().repeat(width))
    };

    _ = writeln!(out, "{:14}{}", "", (0..=24).step_by(3).map(|hour| format!("{hour:02}")).join("    "));
    for day in &week.days {
        let runs = day.runs(|cell| cell.state).map(|(_, width, state)| paint(state, width)).join("");
        _ = writeln!(out, "  {}  {runs}", day.date.format("%a %e %b"));
        if day.cells.iter().any(|cell| cell.in_window) {
            let marks: String = day.cells.iter().map(|cell| if cell.in_window { '^' } else { ' ' }).collect();
            _ = writeln!(out, "{:14}{}", "", marks.trim_end());
        }
    }

    let mut used = usize::MAX;
    for state in week.states() {
        let Some(meaning) = state.meaning() else { continue };
        let width = meaning.len() + 5;
        if used.saturating_add(width) > super::WIDTH {
            _ = write!(out, "{}{:11}", if used == usize::MAX { "" } else { "\n" }, "");
            used = 11;
        }
        _ = write!(out, "   {} {meaning}", paint(state, 1));
        used += width;
    }
    out.push('\n');
    if let Some(window) = &week.window {
        paragraph(out, &format!("{:14}^ ", ""), &format!("declared window: {window}"));
    }
}
