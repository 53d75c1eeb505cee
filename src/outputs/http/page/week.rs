//! A week as an SVG picture: a row for each day, and half hours across.

use chrono_tz::Tz;
use maud::{Markup, html};

use crate::core::basics::text::capitalized;
use crate::core::basics::time::hours;
use crate::core::karpenter::budget::timetable::MINUTES_PER_DAY;
use crate::core::karpenter::budget::window::clock;
use crate::core::review::explain::{State, Week};

pub const TOP: usize = 15;
const ROW: usize = 15;

/// The picture stretches to its panel, and its text keeps its size.
pub fn across(minutes: i64) -> String {
    format!("{:.2}%", minutes as f32 * 100.0 / MINUTES_PER_DAY as f32)
}

fn x(cells: usize) -> String {
    across(cells as i64 * 30)
}

pub fn hour_marks() -> Markup {
    html! { @for hour in (0..=24).step_by(3) { text x=(across(hour * 60)) y="11" text-anchor="middle" { (format!("{hour:02}")) } } }
}

/// It stands in the picture's left margin.
pub fn day_name(name: &str, baseline: usize) -> Markup {
    html! { text x="-46" y=(baseline) { (name) } }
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
            svg role="img" aria-label=(label) height=(TOP + days.len() * ROW) {
                (hour_marks())
                @for (row, day) in days.iter().enumerate() {
                    @let y = TOP + row * ROW;
                    (day_name(&if days.len() == 1 { "Daily".into() } else { day.date.format("%a %-d").to_string() }, y + 10))
                    @for (first, length, state) in day.runs(|cell| cell.state) {
                        rect.(class(state)) x=(x(first)) y=(y) width=(x(length)) height=(ROW - 2) {
                            title { (clock(first as i64 * 30)) "–" (clock((first + length) as i64 * 30)) " " (state.meaning().unwrap_or_default()) }
                        }
                    }
                    @for (first, length, _) in day.runs(|cell| cell.in_window).filter(|(.., open)| *open) {
                        rect.window x=(x(first)) y=(y) width=(x(length)) height=(ROW - 2) {}
                    }
                    @if let Some(now) = day.cells.iter().position(|cell| cell.is_now) { circle.now cx=(across(now as i64 * 30 + 15)) cy=(y as f32 + 6.5) r="3.5" {} }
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
