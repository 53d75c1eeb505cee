//! A week as a grid of characters, with its legend.

use anstyle::AnsiColor;
use itertools::Itertools;

use super::Screen;
use crate::core::review::explain::{CELLS_PER_DAY, State, Week};

/// The width of the date before each row.
const MARGIN: usize = 14;
const LEGEND_GAP: &str = "   ";

struct Scale {
    half_hours: usize,
    hours_between_labels: usize,
    note: Option<&'static str>,
}

/// The finest first. The last fits the narrowest screen.
const SCALES: [Scale; 3] = [
    Scale { half_hours: 1, hours_between_labels: 3, note: None },
    Scale { half_hours: 2, hours_between_labels: 3, note: Some("Each mark is one hour.") },
    Scale { half_hours: 4, hours_between_labels: 6, note: Some("Each mark is two hours.") },
];

/// `compared` are all the weeks whose marks must mean the same, this one among them.
pub fn grid(out: &mut Screen, week: &Week, compared: &[&Week]) {
    let fits = |scale: &&Scale| out.fits(MARGIN + CELLS_PER_DAY / scale.half_hours + "24".len());
    let scale = SCALES.iter().find(fits).unwrap_or(&SCALES[2]);
    let states = |week: &Week| {
        let days = week.days.iter().map(|day| day.coarser(scale.half_hours));
        days.flat_map(|day| day.cells).map(|cell| cell.state).sorted().dedup().collect_vec()
    };
    let all = compared.iter().flat_map(|week| states(week)).sorted().dedup();
    let limited = all.filter(|state| matches!(state, State::Limited(_))).collect_vec();
    let paint = |state, width| {
        let (glyph, colour) = glyph(state, &limited);
        format!("{0}{1}{0:#}", colour.on_default(), glyph.to_string().repeat(width))
    };

    let gap = " ".repeat(scale.hours_between_labels * 2 / scale.half_hours - 2);
    let labels = (0..=24).step_by(scale.hours_between_labels).map(|hour| format!("{hour:02}")).join(&gap);
    out.verbatim(&format!("{:MARGIN$}{labels}", ""));
    for day in week.days.iter().map(|day| day.coarser(scale.half_hours)) {
        let runs = day.runs(|cell| cell.state).map(|(_, width, state)| paint(state, width)).join("");
        out.painted(&format!("  {}  {runs}", day.date.format("%a %e %b")));
        if day.cells.iter().any(|cell| cell.in_window) {
            let marks: String = day.cells.iter().map(|cell| if cell.in_window { '^' } else { ' ' }).collect();
            out.verbatim(&format!("{:MARGIN$}{}", "", marks.trim_end()));
        }
    }

    let indent = " ".repeat(if scale.half_hours == 1 { MARGIN } else { 2 });
    let entries = states(week).into_iter().filter_map(|state| Some((paint(state, 1), state.meaning()?)));
    legend(out, &indent, entries);
    if let Some(window) = &week.window {
        out.paragraph(&format!("{indent}^ "), &format!("declared window: {window}"));
    }
    scale.note.iter().for_each(|note| out.paragraph(&indent, note));
}

fn glyph(state: State, limited: &[State]) -> (char, AnsiColor) {
    match state {
        State::Frozen => ('█', AnsiColor::Blue),
        State::PartlyFrozen => ('▌', AnsiColor::Blue),
        State::Unlimited => ('·', AnsiColor::Yellow),
        State::Skipped => (' ', AnsiColor::White),
        State::Limited(_) => match limited.iter().position(|known| *known == state) {
            Some(index) if limited.len() > 2 => (char::from(b'a' + index.min(25) as u8), AnsiColor::Green),
            Some(0) => ('▒', AnsiColor::Green),
            _ => ('░', AnsiColor::Green),
        },
    }
}

/// Each entry is a mark and its meaning. As many share a line as fit.
fn legend(out: &mut Screen, indent: &str, entries: impl Iterator<Item = (String, String)>) {
    let room = out.width() - indent.len();
    let entries = entries.map(|(mark, meaning)| (format!("{mark} {meaning}"), meaning.len() + 2));
    let lines = entries.coalesce(|line, next| match line.1 + LEGEND_GAP.len() + next.1 {
        width if width <= room => Ok((format!("{}{LEGEND_GAP}{}", line.0, next.0), width)),
        _ => Err((line, next)),
    });
    lines.for_each(|(line, _)| out.painted(&format!("{indent}{line}")));
}
