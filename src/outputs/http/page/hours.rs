//! The open hours of the coming week, in words.

use chrono::{Datelike, TimeDelta, Weekday};
use chrono_tz::Tz;
use itertools::Itertools;
use maud::{Markup, html};

use super::frame::Frame;
use crate::core::basics::spans::Span;
use crate::core::basics::text::list_some;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::{Reason, Timetable};
use crate::core::karpenter::pool::NodePool;

const NAMED: usize = 6;

pub fn sentences(frame: &Frame, pool: &NodePool, reason: Reason, now: Time, zone: Tz) -> Markup {
    let Ok(budgets) = &pool.policy.budgets else { return html! {} };
    // It reaches back past midnight, and on to the end of an opening that starts on the seventh day.
    let period = Span::days(now - TimeDelta::days(2), 17);
    let open = budgets.frozen(reason, period).complement();
    let declared = pool.policy.open_in_window(reason, period);
    let closes =
        open.spans().find(|span| span.end > now).map(|span| span.end).filter(|end| *end < period.end);
    html! {
        p.hours {
            @if open.length_within(Span::days(now, 7)).is_zero() { "The budgets allow no disruption in the next 7 days. " }
            @else { "The budgets allow disruption " (in_words(&open, now, zone)) ". " }
            @if let Some(declared) = declared { "The declared window is open " (in_words(&declared, now, zone)) ". " }
            @if !open.contains(now) {
                @match budgets.next_opening(reason, now) {
                    Some(at) => { b { "Frozen now" } ", until " (frame.time_and_distance(at)) "." },
                    None => { b { "Frozen now" } ", and no opening is ahead." },
                }
            } @else if let Some(at) = closes { b { "Open now" } ", until " (frame.time_and_distance(at)) "." }
        }
    }
}

/// `Mon–Fri 09:00–17:00 and Sat 22:00–04:00 in the next 7 days`.
fn in_words(open: &Timetable, now: Time, zone: Tz) -> String {
    let week = Span::days(now, 7);
    if open.length_within(week) == week.length() {
        return "at all hours of the next 7 days".into();
    }
    let local = |time: Time| time.with_timezone(&zone);
    let day_of = |time: Time| (local(time).date_naive() - local(now).date_naive()).num_days();
    let all = open.spans().collect_vec();
    let repeats = |one: &Span, other: &Span| {
        (other.start - one.start).abs() == TimeDelta::days(7) && other.length() == one.length()
    };
    // A weekday names one of the seven dates that begin today. What is over today counts only if it recurs.
    let (starting, others): (Vec<&Span>, Vec<_>) = all.iter().partition(|span| {
        (0..7).contains(&day_of(span.start))
            && (span.end > now || all.iter().any(|other| repeats(span, other)))
    });
    let dated = others.into_iter().filter(|span| {
        span.end > now && span.start < week.end && !starting.iter().any(|other| repeats(span, other))
    });
    let end_of = |span: &Span| match span.length().num_days() {
        _ if span.end == open.period().end => " onwards".into(),
        0 => format!("–{}", local(span.end).format("%H:%M")).replace("00:00", "24:00"),
        1..6 => format!(" to {}", local(span.end).format("%a %H:%M")),
        _ => format!(" to {}", local(span.end).format("%a %-d %b %H:%M")),
    };
    let dated = dated.map(|span| match span.start <= now {
        true => format!("from now to {}", local(span.end).format("%a %H:%M")),
        false => format!("{}{}", local(span.start).format("%a %-d %b %H:%M"), end_of(span)),
    });
    let by_hours = starting
        .iter()
        .map(|span| {
            (format!("{}{}", local(span.start).format("%H:%M"), end_of(span)), local(span.start).weekday())
        })
        .into_group_map();
    let groups = by_hours
        .into_iter()
        .map(|(hours, days)| {
            (days.iter().map(Weekday::num_days_from_monday).sorted().dedup().collect_vec(), hours)
        })
        .sorted()
        .map(|(days, hours)| format!("{} {hours}", weekdays(&days)));
    let all = groups.chain(dated).collect_vec();
    match all.len() {
        _ if open.length_within(week).is_zero() => "at no time in the next 7 days".into(),
        total => format!("{} in the next 7 days", list_some(all.iter().take(NAMED), total)),
    }
}

/// `daily`, `Mon–Fri` or `Mon, Thu–Sat`, from days counted from Monday.
fn weekdays(days: &[u32]) -> String {
    let name = |day: u32| Weekday::try_from(day as u8).unwrap_or(Weekday::Sun);
    let mut runs = days.chunk_by(|one, next| one + 1 == *next).map(|run| match *run {
        [_, _, _, _, _, _, _] => "daily".into(),
        [first, .., last] => format!("{}–{}", name(first), name(last)),
        _ => name(run[0]).to_string(),
    });
    runs.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::karpenter::budget::Window;

    #[test]
    fn open_hours_are_written_on_the_readers_clock() {
        let wednesday = "2026-03-04T12:00:00Z".parse::<Time>().unwrap();
        for (window, zone, words) in [
            ("always", Tz::UTC, "at all hours of"),
            ("mon-fri 09:00-17:00 UTC", Tz::UTC, "Mon–Fri 09:00–17:00 in"),
            ("mon-fri 16:00-18:00 UTC", Tz::Asia__Tokyo, "Tue–Sat 01:00–03:00 in"),
            ("daily 22:00-04:00 UTC", Tz::UTC, "daily 22:00–04:00 in"),
            (
                "sat,sun 00:00-24:00 UTC; tue,thu 20:00-24:00 UTC",
                Tz::UTC,
                "Tue, Thu 20:00–24:00 and Sat 00:00 to Mon 00:00 in",
            ),
            ("tue,wed 00:00-24:00 UTC", Tz::UTC, "Tue 00:00 to Thu 00:00 in"),
            ("3rd sat 02:00-06:00 UTC", Tz::UTC, "at no time in"),
            ("1st wed 02:00-06:00 UTC; fri 10:00-12:00 UTC", Tz::UTC, "Fri 10:00–12:00 in"),
            ("2nd wed 02:00-06:00 UTC", Tz::UTC, "Wed 11 Mar 02:00–06:00 in"),
            // New York's clocks go forward on Sunday 8 March.
            (
                "mon-fri 14:00-15:00 UTC",
                Tz::America__New_York,
                "Mon–Tue 10:00–11:00 and Wed–Fri 09:00–10:00 in",
            ),
        ] {
            let open =
                Window::parse(window).unwrap().timetable(Span::days(wednesday - TimeDelta::days(2), 17));
            assert_eq!(in_words(&open, wednesday, zone), format!("{words} the next 7 days"), "{window}");
        }
    }
}
