//! Declared windows: when the operator means voluntary disruption to start, in their own zone.

use std::fmt;
use std::ops::Range;

use chrono::{Datelike, NaiveDate, Offset, TimeZone, Weekday, WeekdaySet};
use chrono_tz::{TZ_VARIANTS, Tz};
use itertools::Itertools;

use super::timetable::{MINUTES_PER_DAY, Timetable, days_of};
use crate::core::basics::spans::Span;
use crate::core::basics::time::{Time, start_of};

const ORDINALS: [&str; 4] = ["1st", "2nd", "3rd", "4th"];
const MAX_PARTS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WindowError {
    #[error("{0:?} is not DAYS HH:MM-HH:MM ZONE, such as \"mon-fri 08:00-16:00 Europe/Berlin\"")]
    Shape(String),
    #[error("{0:?} has no time zone; end it with one, such as UTC or Europe/Berlin")]
    NoZone(String),
    #[error("{0:?} is not a day; write daily, or mon to sun as in \"mon-fri,sun\" or \"1st,3rd tue\"")]
    Day(String),
    #[error("{0:?} is not a week of the month; write 1st, 2nd, 3rd or 4th")]
    Week(String),
    #[error("{0:?} is not a range of times such as 08:00-16:00, on the 24-hour clock")]
    Times(String),
    #[error("{0:?} starts when it ends; for a whole day write 00:00-24:00")]
    EqualTimes(String),
    #[error("{0:?} is not an IANA time zone such as UTC or Europe/Berlin")]
    Zone(String),
    #[error("it joins more than {MAX_PARTS} windows")]
    TooMany,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Window {
    Always,
    Never,
    During(Vec<Opening>),
}

/// One `DAYS HH:MM-HH:MM ZONE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Opening {
    /// Which of a month's Mondays, Tuesdays and so on, from 1; all of them if empty.
    pub weeks: Vec<u32>,
    pub days: WeekdaySet,
    /// Wall-clock minutes after the midnight of the starting day; the end may be on the next.
    pub minutes: Range<i64>,
    pub zone: Tz,
}

impl Window {
    pub fn parse(text: &str) -> Result<Self, WindowError> {
        match text.trim().to_lowercase().as_str() {
            "always" => return Ok(Self::Always),
            "never" => return Ok(Self::Never),
            _ => {}
        }
        let parts = text.split(';').map(str::trim).filter(|part| !part.is_empty()).collect_vec();
        match parts.len() {
            0 => Err(WindowError::Shape(text.into())),
            1..=MAX_PARTS => parts.into_iter().map(Opening::parse).try_collect().map(Self::During),
            _ => Err(WindowError::TooMany),
        }
    }

    pub fn timetable(&self, period: Span) -> Timetable {
        match self {
            Self::Always => Timetable::always(period),
            Self::Never => Timetable::never(period),
            Self::During(openings) => {
                let mut table = Timetable::never(period);
                for opening in openings {
                    for (minutes, offset) in offsets(opening.zone, period) {
                        opening.insert_into(&mut table, minutes, offset);
                    }
                }
                table
            }
        }
    }

    /// The zone in which its author thinks.
    pub fn zone(&self) -> Tz {
        match self {
            Self::During(openings) => openings.first().map_or(Tz::UTC, |opening| opening.zone),
            _ => Tz::UTC,
        }
    }

    pub fn is_always(&self) -> bool {
        *self == Self::Always
    }

    pub fn is_open(&self, now: Time) -> bool {
        self.timetable(Span::covering(now, now)).is_always()
    }
}

impl Opening {
    fn parse(text: &str) -> Result<Self, WindowError> {
        // People put spaces around commas and hyphens.
        let tight = text.split(',').map(str::trim).join(",").split('-').map(str::trim).join("-");
        let (weeks, days, times, zone) = match tight.split_whitespace().collect_vec()[..] {
            [.., last] if last.contains(':') && last.starts_with(|c: char| c.is_ascii_digit()) => {
                return Err(WindowError::NoZone(text.into()));
            }
            [days, times, zone] => (Vec::new(), days, times, zone),
            [weeks, days, times, zone] if !days.eq_ignore_ascii_case("daily") && !days.contains(':') => {
                (parse_weeks(weeks)?, days, times, zone)
            }
            _ => return Err(WindowError::Shape(text.into())),
        };
        Ok(Self { weeks, days: parse_days(days)?, minutes: parse_times(times)?, zone: parse_zone(zone)? })
    }

    pub fn starts_on(&self, date: NaiveDate) -> bool {
        self.days.contains(date.weekday())
            && (self.weeks.is_empty() || self.weeks.contains(&date.day().div_ceil(7)))
    }

    /// Adds the open minutes of a stretch in which the wall clock is `offset` minutes ahead of UTC.
    pub fn insert_into(&self, table: &mut Timetable, within: Range<i64>, offset: i64) {
        let local = within.start + offset - MINUTES_PER_DAY..within.end + offset;
        for (_, midnight) in days_of(local).filter(|(date, _)| self.starts_on(*date)) {
            let (start, end) = (midnight + self.minutes.start - offset, midnight + self.minutes.end - offset);
            table.insert(start.max(within.start)..end.min(within.end));
        }
    }
}

/// Cuts a period at the zone's clock changes, and gives each piece's minutes ahead of UTC.
pub fn offsets(zone: Tz, period: Span) -> Vec<(Range<i64>, i64)> {
    let offset = |minute| {
        let offset = zone.offset_from_utc_datetime(&start_of(minute).naive_utc());
        i64::from(offset.fix().local_minus_utc() / 60)
    };
    let Range { start, end } = period.minutes();
    let mut pieces = Vec::new();
    let (mut from, mut known, mut current) = (start, start, offset(start));
    while known < end - 1 {
        // Since 1980, no zone has changed its clocks twice within six days.
        let mut probe = (known + 5 * MINUTES_PER_DAY).min(end - 1);
        if offset(probe) != current {
            while probe - known > 1 {
                let middle = known.midpoint(probe);
                *(if offset(middle) == current { &mut known } else { &mut probe }) = middle;
            }
            pieces.push((from..probe, current));
            (from, current) = (probe, offset(probe));
        }
        known = probe;
    }
    pieces.push((from..end, current));
    pieces
}

pub fn parse_zone(text: &str) -> Result<Tz, WindowError> {
    let zone = TZ_VARIANTS.iter().find(|zone| zone.name().eq_ignore_ascii_case(text));
    zone.copied().ok_or_else(|| WindowError::Zone(text.into()))
}

fn parse_weeks(text: &str) -> Result<Vec<u32>, WindowError> {
    let week = |word: &str| {
        let found = (1..).zip(ORDINALS).find(|(_, ordinal)| ordinal.eq_ignore_ascii_case(word));
        found.map(|(week, _)| week).ok_or_else(|| WindowError::Week(word.into()))
    };
    let weeks: Vec<u32> = text.split(',').map(week).try_collect()?;
    Ok(weeks.into_iter().sorted().dedup().collect())
}

fn parse_days(text: &str) -> Result<WeekdaySet, WindowError> {
    if text.eq_ignore_ascii_case("daily") {
        return Ok(WeekdaySet::ALL);
    }
    let mut days = WeekdaySet::EMPTY;
    for term in text.split(',') {
        let day = |word: &str| word.parse::<Weekday>().map_err(|_| WindowError::Day(term.into()));
        let (first, last) = term.split_once('-').unwrap_or((term, term));
        let (first, last) = (day(first)?, day(last)?);
        let range = WeekdaySet::ALL.iter(first).take_while_inclusive(|day| *day != last);
        days = days.union(range.collect());
    }
    Ok(days)
}

fn parse_times(text: &str) -> Result<Range<i64>, WindowError> {
    let minute = |clock: &str| {
        let (hour, minute) = clock.split_once(':')?;
        let digits = clock.bytes().all(|byte| byte == b':' || byte.is_ascii_digit());
        let (hour, minute) =
            (hour.parse::<u8>().ok()?, minute.parse::<u8>().ok().filter(|_| minute.len() == 2)?);
        Some(i64::from(hour) * 60 + i64::from(minute)).filter(|_| digits && minute < 60)
    };
    let (start, end) = text
        .split_once('-')
        .and_then(|(start, end)| Some((minute(start)?, minute(end)?)))
        .filter(|(start, end)| *start < MINUTES_PER_DAY && *end <= MINUTES_PER_DAY)
        .ok_or_else(|| WindowError::Times(text.into()))?;
    if start == end {
        return Err(WindowError::EqualTimes(text.into()));
    }
    Ok(start..if end < start { end + MINUTES_PER_DAY } else { end })
}

/// `HH:MM`, for minutes after midnight.
pub fn clock(minute: i64) -> String {
    format!("{:02}:{:02}", minute / 60, minute % 60)
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Always => f.write_str("always"),
            Self::Never => f.write_str("never"),
            Self::During(openings) => write!(f, "{}", openings.iter().format("; ")),
        }
    }
}

impl fmt::Display for Opening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.weeks.is_empty() {
            write!(f, "{} ", self.weeks.iter().map(|week| ORDINALS[*week as usize - 1]).format(","))?;
        }
        let runs = self.days.iter(Weekday::Mon).map(|day| (day, day)).coalesce(|run, next| {
            if run.1.succ() == next.0 { Ok((run.0, next.1)) } else { Err((run, next)) }
        });
        let mut runs = runs.map(|(first, last)| match last.days_since(first) {
            0 => first.to_string(),
            1 => format!("{first},{last}"),
            6 if self.weeks.is_empty() => "daily".into(),
            _ => format!("{first}-{last}"),
        });
        let Range { start, end } = self.minutes;
        let end = if end > MINUTES_PER_DAY { end - MINUTES_PER_DAY } else { end };
        write!(f, "{} {}-{} {}", runs.join(",").to_lowercase(), clock(start), clock(end), self.zone)
    }
}
