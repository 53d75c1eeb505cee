//! Translates a window in local time into freezes in UTC.
//!
//! A freeze can name weekdays or dates, never both. So for each month and each slice of the UTC
//! day, what stays open is some weekdays on some dates, and only those on which the window is open
//! under every offset that the month can have.

use std::collections::BTreeSet;
use std::ops::Range;

use chrono::{Datelike, NaiveDate, TimeDelta, Weekday};
use itertools::Itertools;

use super::freeze::{Days, Freeze};
use super::weekly;
use crate::core::basics::spans::Span;
use crate::core::karpenter::budget::Timetable;
use crate::core::karpenter::budget::timetable::{MINUTES_PER_DAY as DAY, days_of};
use crate::core::karpenter::budget::window::{Opening, offsets};

/// A common and a leap year: near a month's end they differ in the dates around a day.
const YEARS: [i32; 2] = [2027, 2028];

/// Each opening's minutes ahead of UTC, at one time.
type Clocks = Vec<i64>;

/// Which dates must be shut, among those that it matters for.
#[derive(Clone, Copy, Debug, Default)]
struct Dates {
    shut: u32,
    matter: u32,
}

impl Dates {
    fn merge(self, other: Self) -> Option<Self> {
        ((self.shut ^ other.shut) & self.matter & other.matter == 0)
            .then_some(Self { shut: self.shut | other.shut, matter: self.matter | other.matter })
    }
}

/// At most `room` freezes, and whether open time was given up for that: first the hours that differ by
/// season, and then the shortest openings.
pub fn fitting(openings: &[Opening], horizon: Span, room: usize) -> Option<(Vec<Freeze>, bool)> {
    attempts(openings, horizon)
        .enumerate()
        .find_map(|(attempt, freezes)| (freezes.len() <= room).then_some((freezes, attempt > 0)))
}

/// The most exact first.
pub fn attempts(openings: &[Opening], horizon: Span) -> impl Iterator<Item = Vec<Freeze>> {
    let weight = |opening: &Opening| {
        let weeks = if opening.weeks.is_empty() { 5 } else { opening.weeks.len() as i64 };
        (opening.minutes.end - opening.minutes.start) * i64::from(opening.days.len()) * weeks
    };
    let longest_first = openings.iter().cloned().sorted_by_key(|opening| -weight(opening)).collect_vec();
    let counts =
        std::iter::successors(Some(openings.len()), |count| Some(count * 9 / 10).filter(|count| *count > 0));
    counts
        .cartesian_product([true, false])
        .map(move |(count, seasonal)| freezes(&longest_first[..count], horizon, seasonal))
}

/// Unless `seasonal`, every month gets the hours that are safe all year, which takes fewer freezes.
fn freezes(openings: &[Opening], horizon: Span, seasonal: bool) -> Vec<Freeze> {
    let mut clocks = clocks_by_month(openings, horizon);
    if !seasonal {
        clocks = vec![clocks.into_iter().flatten().collect(); 12];
    }
    let edges = clocks.iter().flatten().flat_map(|clocks| openings.iter().zip(clocks)).flat_map(
        |(opening, offset)| {
            [opening.minutes.start, opening.minutes.end].map(|minute| (minute - offset).rem_euclid(DAY))
        },
    );
    let slices = edges.chain([0, DAY]).sorted().dedup().tuple_windows().map(|(start, end)| start..end);

    let mut weeks = vec![Timetable::never(weekly::any_week()); 12];
    let mut dated = Vec::new();
    for slice in slices {
        let mut by_month = Vec::new();
        for ((month, week), clocks) in (1..).zip(&mut weeks).zip(&clocks) {
            let (weekdays, dates) = best_open(&safe_weekdays(openings, clocks, month, slice.start));
            (0..7)
                .filter(|day| weekdays >> day & 1 == 1)
                .for_each(|day| week.insert(weekly::on(day, &slice)));
            by_month.push(dates);
        }
        dated.push((slice, by_month));
    }
    weekly::freezes(&weeks).into_iter().chain(by_date(dated)).collect()
}

fn clocks_by_month(openings: &[Opening], horizon: Span) -> Vec<BTreeSet<Clocks>> {
    let zones =
        openings.iter().map(|opening| opening.zone).unique().map(|zone| (zone, offsets(zone, horizon)));
    let zones: std::collections::HashMap<_, _> = zones.collect();
    let changes =
        zones.values().flatten().flat_map(|(minutes, _)| [minutes.start, minutes.end]).sorted().dedup();
    let mut by_month = vec![BTreeSet::new(); 12];
    for (start, end) in changes.tuple_windows() {
        let offset = |opening: &Opening| {
            zones[&opening.zone]
                .iter()
                .find(|(minutes, _)| minutes.contains(&start))
                .map(|(_, offset)| *offset)
        };
        let clocks: Clocks = openings.iter().filter_map(offset).collect();
        for month in days_of(start..end).map(|(date, _)| date.month0()).dedup() {
            by_month[month as usize].insert(clocks.clone());
        }
    }
    by_month
}

/// For each date of the month, the weekdays on which the window would be open at this UTC minute.
fn safe_weekdays(openings: &[Opening], clocks: &BTreeSet<Clocks>, month: u32, minute: i64) -> Vec<u32> {
    // Under each set of clocks: the openings that cover this minute, and on which day they began.
    let covering = |clocks: &Clocks| {
        let began = itertools::iproduct!(openings.iter().zip(clocks), -2..=1i64);
        began
            .filter(|((opening, offset), shift)| opening.minutes.contains(&(minute + *offset - shift * DAY)))
            .map(|((opening, _), shift)| {
                let days = opening
                    .days
                    .iter(Weekday::Sun)
                    .map(|day| (i64::from(day.num_days_from_sunday()) - shift).rem_euclid(7));
                (opening.weeks.clone(), shift, days.fold(0u32, |bits, day| bits | 1 << day))
            })
            .collect_vec()
    };
    let cases = clocks.iter().map(covering).collect_vec();
    let dates = (1..=31).map(|day| YEARS.map(|year| NaiveDate::from_ymd_opt(year, month, day)));
    let safe = |dates: [Option<NaiveDate>; 2]| {
        let open = itertools::iproduct!(dates.into_iter().flatten(), &cases).map(|(date, covering)| {
            let in_week = |weeks: &Vec<u32>, shift| {
                weeks.is_empty() || weeks.contains(&(date + TimeDelta::days(shift)).day().div_ceil(7))
            };
            covering
                .iter()
                .filter(|(weeks, shift, _)| in_week(weeks, *shift))
                .fold(0, |bits, (.., weekdays)| bits | weekdays)
        });
        open.reduce(|all, weekdays| all & weekdays)
    };
    dates.map_while(safe).collect()
}

/// The weekdays and dates that together keep the most days open.
fn best_open(safe: &[u32]) -> (u32, Dates) {
    let open_on = |weekdays: u32| safe.iter().filter(|safe| *safe & weekdays == weekdays).count() as u32;
    let distinct = safe.iter().copied().unique().collect_vec();
    let candidates =
        distinct.iter().powerset().filter_map(|some| some.into_iter().copied().reduce(|all, one| all & one));
    let weekdays = candidates
        .take(1_024)
        .max_by_key(|weekdays| (weekdays.count_ones() * open_on(*weekdays), *weekdays))
        .unwrap_or(0);
    let mut dates = Dates::default();
    for (day, safe) in (1..).zip(safe).filter(|_| weekdays != 0) {
        dates.matter |= 1 << day;
        dates.shut |= u32::from(safe & weekdays != weekdays) << day;
    }
    (weekdays, dates)
}

/// Slices and months that agree wherever it matters share a freeze.
fn by_date(slices: Vec<(Range<i64>, Vec<Dates>)>) -> Vec<Freeze> {
    let joined = slices.into_iter().coalesce(|first, next| {
        match first.1.iter().zip(&next.1).map(|(a, b)| a.merge(*b)).collect() {
            Some(merged) => Ok((first.0.start..next.0.end, merged)),
            None => Err((first, next)),
        }
    });
    let mut freezes = Vec::new();
    for (slice, by_month) in joined {
        let mut groups = Vec::<(u32, Dates)>::new();
        for (month, dates) in (1..).zip(by_month) {
            match groups.iter_mut().find_map(|group| Some((group.1.merge(dates)?, group))) {
                Some((merged, group)) => *group = (group.0 | 1 << month, merged),
                None => groups.push((1 << month, dates)),
            }
        }
        freezes.extend(groups.into_iter().filter(|(_, dates)| dates.shut != 0).map(|(months, dates)| {
            Freeze {
                months,
                days: Days::Dates(dates.shut),
                starts: vec![slice.start],
                minutes: slice.end - slice.start,
            }
        }));
    }
    Freeze::join_hours(freezes)
}
