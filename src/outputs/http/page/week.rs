//! A week as an SVG picture: a row for each day, and half hours across.

use chrono_tz::Tz;
use maud::{Markup, html};

use crate::core::budget::window::clock;
use crate::core::explain::{CELLS_PER_DAY, State, Week};
use crate::core::time::hours;
use crate::core::words::capitalized;

pub const LEFT: usize = 50;
pub const TOP: usize = 13;
/// The width of half an hour.
pub const CELL: usize = 9;
const ROW: usize = 13;

fn x(cell: usize) -> usize {
    LEFT + cell * CELL
}

pub fn view_box(rows_height: usize) -> String {
    format!("0 0 {} {}", x(CELLS_PER_DAY) + 8, TOP + rows_height)
}

pub fn hour_marks() -> Markup {
    html! { @for hour in (0..=24).step_by(3) { text x=(x(hour * 2)) y="10" text-anchor="middle" { (format!("{hour:02}")) } } }
}

pub fn picture(week: &Week, zone: Tz, in_words: Markup) -> Markup {
    let states = week.states();
    let strictest = states.iter().find(|state| matches!(state, State::Limited(_)));
    let class = |state: State| {
        if matches!(state, State::Limited(_)) && Some(&state) != strictest { "looser" } else { state.name() }
    };
    let days = &week.days[..if week.is_uniform() { 1 } else { week.days.len() }];
    let label = format!(
        "Of the next 168 hours, {} are frozen and {} have no limit",
        hours(week.frozen),
        hours(week.unlimited)
    );
    html! {
        figure {
            figcaption { (capitalized(&week.name)) span.quiet { ", in " (zone) } }
            svg role="img" aria-label=(label) viewBox=(view_box(days.len() * ROW)) {
                (hour_marks())
                @for (row, day) in days.iter().enumerate() {
                    @let y = TOP + row * ROW;
                    text x="0" y=(y + 9) { @if days.len() == 1 { "Daily" } @else { (day.date.format("%a %-d")) } }
                    @for (first, length, state) in day.runs(|cell| cell.state) {
                        rect.(class(state)) x=(x(first)) y=(y) width=(length * CELL) height=(ROW - 2) {
                            title { (clock(first as i64 * 30)) "–" (clock((first + length) as i64 * 30)) " " (state.meaning().unwrap_or_default()) }
                        }
                    }
                    @for (first, length, _) in day.runs(|cell| cell.in_window).filter(|(.., open)| *open) {
                        rect.window x=(x(first)) y=(y) width=(length * CELL) height=(ROW - 2) {}
                    }
                    @if let Some(now) = day.cells.iter().position(|cell| cell.is_now) { circle.now cx=(x(now) + CELL / 2) cy=(y as f32 + 5.5) r="3.5" {} }
                }
            }
            p.legend {
                @for (state, meaning) in states.iter().filter_map(|state| Some((*state, state.meaning()?))) { span { i.(class(state)) {} (meaning) } }
                @if let Some(window) = &week.window { span { i.window {} "declared as " (window) } }
                span { i.now {} "now" }
            }
            (in_words)
        }
    }
}
