//! The budgets that enforce a dated freeze.

use chrono::{Datelike, NaiveDate, NaiveTime, TimeDelta, Timelike};
use itertools::Itertools;

use super::PlanError;
use crate::core::basics::duration;
use crate::core::basics::spans::Span;
use crate::core::basics::time::{Time, minute_of};
use crate::core::karpenter::budget::schedule::Field;
use crate::core::karpenter::budget::timetable::{MINUTES_PER_DAY as DAY, days_of};
use crate::core::karpenter::budget::{DatedFreeze, Draft, Reason, Timetable};

/// Cron has no year, so they come back every year, and a longer one would never end.
const LONGEST: TimeDelta = TimeDelta::days(364);

pub fn drafts(freeze: &DatedFreeze, horizon: Span) -> Result<Vec<Draft>, PlanError> {
    let stretches = if freeze.is_yearly { in_any_year(freeze, horizon) } else { freeze.stretches() };
    if stretches.iter().map(|span| span.length()).sum::<TimeDelta>() > LONGEST {
        return Err(PlanError::FreezeTooLong(freeze.to_string()));
    }
    let draft = |span: Span| {
        let (start, month) = (span.start, Field::Month.names()[span.start.month0() as usize]);
        let frozen = Draft {
            schedule: Some(format!("{} {} {} {month} *", start.minute(), start.hour(), start.day())),
            duration: Some(duration::format(span.length())),
            ..Draft::standing("0", &Reason::EXCEPT_REPAIR)
        };
        frozen.commented(format!("Frozen for {freeze}."))
    };
    Ok(stretches.into_iter().map(draft).collect())
}

/// The UTC dates and times at which a yearly freeze holds in any year, as stretches of a leap year.
/// None runs into or out of 29 February, so that each is as long in every year.
fn in_any_year(freeze: &DatedFreeze, horizon: Span) -> Vec<Span> {
    const LEAP_YEAR: i32 = 2028;
    let midnight = |year, month, day| -> Time {
        NaiveDate::from_ymd_opt(year, month, day).unwrap_or_default().and_time(NaiveTime::MIN).and_utc()
    };
    let year = Span { start: midnight(LEAP_YEAR, 1, 1), end: midnight(LEAP_YEAR + 1, 1, 1) };
    let mut table = Timetable::never(year);
    for minutes in freeze.timetable(horizon).spans().map(Span::minutes) {
        for (date, first) in days_of(minutes.clone()) {
            let shift = minute_of(midnight(LEAP_YEAR, date.month(), date.day())) - first;
            table.insert(minutes.start.max(first) + shift..minutes.end.min(first + DAY) + shift);
        }
    }
    let cuts = [midnight(LEAP_YEAR, 2, 29), midnight(LEAP_YEAR, 3, 1)];
    let pieces = table.spans().flat_map(|span| {
        let inside = cuts.into_iter().filter(move |cut| span.start < *cut && *cut < span.end);
        [span.start].into_iter().chain(inside).chain([span.end]).tuple_windows()
    });
    let mut pieces = pieces.map(|(start, end)| Span { start, end }).collect_vec();
    if let [first, .., last] = &mut pieces[..]
        && (first.start, last.end) == (year.start, year.end)
    {
        last.end += first.length();
        pieces.remove(0);
    }
    pieces
}
