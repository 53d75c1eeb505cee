//! Dated freezes: days on which the operator means no voluntary disruption to start, in their own zone.

use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use chrono::{Datelike, Month, NaiveDate, TimeDelta};
use chrono_tz::Tz;
use itertools::Itertools;
use regex_lite::Regex;

use super::timetable::{MINUTES_PER_DAY as DAY, Timetable};
use super::window::{clock, offsets, parse_zone};
use crate::core::basics::spans::Span;
use crate::core::basics::time::{Time, YEARS, start_of};

/// It has every day that a yearly freeze can name.
const LEAP_YEAR: i32 = 2028;

static EDGE: LazyLock<Regex> = LazyLock::new(|| {
    let date = r"(?:(\d{4})-(\d\d?)-(\d\d?)|([a-z]+) ?(\d\d?))";
    Regex::new(&format!(r"(?i)^{date}(?:[T ](\d\d?):([0-5]\d))?$")).expect("a valid pattern")
});

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DatedError {
    #[error("{0:?} has no time zone; end it with one, such as UTC or Europe/Berlin")]
    NoZone(String),
    #[error("{0:?} is not an IANA time zone such as UTC or Europe/Berlin")]
    Zone(String),
    #[error(
        "{0:?} is not a day such as 2026-12-20, 2026-12-20T18:00 or, for every year, dec 20; join two with `..`"
    )]
    Day(String),
    #[error("{0:?} has a year at only one end")]
    OneYear(String),
    #[error("{0:?} does not end after it starts")]
    Backwards(String),
    #[error("{0:?} is a moment; give its end after `..`, or leave out the time for the whole day")]
    Moment(String),
    #[error("it joins more than {} freezes", DatedFreeze::MAX_PARTS)]
    TooMany,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Edge {
    /// In `LEAP_YEAR`, if the freeze is yearly.
    date: NaiveDate,
    /// Minutes after midnight. An end without them includes its whole day.
    time: Option<i64>,
}

/// One `FROM..TO ZONE`. Like a window, it holds whenever that zone's wall clock is inside it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DatedFreeze {
    from: Edge,
    to: Edge,
    pub is_yearly: bool,
    pub zone: Tz,
}

impl Edge {
    /// With whether it is for every year.
    fn parse(text: &str) -> Result<(Self, bool), DatedError> {
        let read = || {
            let parts = EDGE.captures(text.trim())?;
            let number = |index| parts.get(index)?.as_str().parse::<u32>().ok();
            let date = match parts.get(4) {
                Some(month) => {
                    let month = month.as_str().parse::<Month>().ok()?.number_from_month();
                    NaiveDate::from_ymd_opt(LEAP_YEAR, month, number(5)?)?
                }
                None => NaiveDate::from_ymd_opt(number(1)? as i32, number(2)?, number(3)?)?,
            };
            let time = number(6).zip(number(7)).map(|(hour, minute)| i64::from(hour * 60 + minute));
            let is_sound = YEARS.contains(&date.year()) && time <= Some(DAY);
            is_sound.then_some((Self { date, time }, parts.get(4).is_some()))
        };
        read().ok_or_else(|| DatedError::Day(text.trim().into()))
    }

    /// In wall-clock minutes since 1970. In a common year, 29 February shrinks to the midnight before March.
    fn minute(self, year: i32, is_end: bool) -> i64 {
        let midnight = |date: NaiveDate| i64::from(date.to_epoch_days()) * DAY;
        match self.date.with_year(year) {
            Some(date) => midnight(date) + self.time.unwrap_or(if is_end { DAY } else { 0 }),
            None => NaiveDate::from_ymd_opt(year, 3, 1).map_or(0, midnight),
        }
    }
}

impl DatedFreeze {
    pub const MAX_PARTS: usize = 100;

    /// The whole minutes that cover this time.
    pub fn covering(Span { start, end }: Span) -> Result<Self, DatedError> {
        let end = end + TimeDelta::minutes(1) - TimeDelta::nanoseconds(1);
        Self::parse(&format!("{}..{} UTC", start.format("%FT%R"), end.format("%FT%R")))
    }

    /// The time for which it holds now, or else next.
    pub fn next_stretch(&self, now: Time) -> Option<Span> {
        match self.is_yearly {
            true => self.timetable(Span::days(now, 2 * 366)).spans().next(),
            false => self.stretches().into_iter().find(|stretch| stretch.end > now),
        }
    }

    /// Several are joined by `;`.
    pub fn parse_all(text: &str) -> Result<Vec<Self>, DatedError> {
        let parts = text.split(';').map(str::trim).filter(|part| !part.is_empty()).collect_vec();
        match parts.len() {
            0 => Err(DatedError::Day(text.into())),
            1..=Self::MAX_PARTS => parts.into_iter().map(Self::parse).collect(),
            _ => Err(DatedError::TooMany),
        }
    }

    fn parse(text: &str) -> Result<Self, DatedError> {
        let tidy = text.split_whitespace().join(" ");
        let is_zone = |word: &&str| word.starts_with(char::is_alphabetic) && !word.contains("..");
        let Some((days, zone)) = tidy.rsplit_once(' ').filter(|(_, zone)| is_zone(zone)) else {
            return Err(DatedError::NoZone(text.into()));
        };
        let zone = parse_zone(zone).map_err(|_| DatedError::Zone(zone.into()))?;
        let (first, last) = days.split_once("..").unwrap_or((days, days));
        let ((from, is_yearly), (to, ends_yearly)) = (Edge::parse(first)?, Edge::parse(last)?);
        let freeze = Self { from, to, is_yearly, zone };
        match () {
            () if from.time.is_some() && !days.contains("..") => Err(DatedError::Moment(text.into())),
            () if is_yearly != ends_yearly => Err(DatedError::OneYear(text.into())),
            () if freeze.starting_in(from.date.year()).is_empty() => Err(DatedError::Backwards(text.into())),
            () => Ok(freeze),
        }
    }

    /// Its wall-clock minutes. A yearly one whose end comes on an earlier day runs over New Year.
    fn starting_in(&self, year: i32) -> Range<i64> {
        let last = if self.is_yearly {
            year + i32::from(self.to.date < self.from.date)
        } else {
            self.to.date.year()
        };
        self.from.minute(year, false)..self.to.minute(last, true)
    }

    fn years(&self, period: Span) -> Range<i32> {
        let first = self.from.date.year();
        if self.is_yearly { period.start.year() - 2..period.end.year() + 2 } else { first..first + 1 }
    }

    pub fn timetable(&self, period: Span) -> Timetable {
        let mut table = Timetable::never(period);
        for (within, offset) in offsets(self.zone, period) {
            for Range { start, end } in self.years(period).map(|year| self.starting_in(year)) {
                table.insert((start - offset).max(within.start)..(end - offset).min(within.end));
            }
        }
        table
    }

    pub fn any_of(freezes: &[Self], period: Span) -> Timetable {
        freezes.iter().fold(Timetable::never(period), |all, freeze| all.union(&freeze.timetable(period)))
    }

    /// All of one that is not yearly. An end inside an hour that the clocks repeat makes two stretches.
    pub fn stretches(&self) -> Vec<Span> {
        let Range { start, end } = self.starting_in(self.from.date.year());
        let around =
            Span { start: start_of(start) - TimeDelta::days(1), end: start_of(end) + TimeDelta::days(1) };
        self.timetable(around).spans().collect()
    }

    pub fn is_over(&self, now: Time) -> bool {
        !self.is_yearly && self.stretches().last().is_none_or(|last| last.end <= now)
    }

    /// As the annotation has them; `None` for none.
    pub fn text_of(freezes: &[Self]) -> Option<String> {
        (!freezes.is_empty()).then(|| freezes.iter().join("; "))
    }
}

impl fmt::Display for DatedFreeze {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let edge = |edge: Edge| {
            let date =
                edge.date.format(if self.is_yearly { "%b %-d" } else { "%F" }).to_string().to_lowercase();
            date + &edge.time.map(|time| format!("T{}", clock(time))).unwrap_or_default()
        };
        match self.from == self.to {
            true => write!(f, "{} {}", edge(self.from), self.zone),
            false => write!(f, "{}..{} {}", edge(self.from), edge(self.to), self.zone),
        }
    }
}

#[cfg(test)]
mod tests {
    use chrono::NaiveTime;
    use chrono_tz::TZ_VARIANTS;

    use super::*;
    use crate::core::basics::time::{at, stamp};

    fn one(text: &str) -> DatedFreeze {
        DatedFreeze::parse(text).unwrap()
    }

    #[test]
    fn an_end_includes_its_day_unless_it_has_a_time() {
        for (text, start, end) in [
            ("2026-12-20..2027-01-04 Europe/Berlin", "2026-12-19T23:00:00Z", "2027-01-04T23:00:00Z"),
            ("2026-12-24 utc", "2026-12-24T00:00:00Z", "2026-12-25T00:00:00Z"),
            (
                "2026-12-24T18:30 .. 2026-12-27 06:00 Asia/Kolkata",
                "2026-12-24T13:00:00Z",
                "2026-12-27T00:30:00Z",
            ),
            ("2027-03-27..2027-03-28 Europe/Berlin", "2027-03-26T23:00:00Z", "2027-03-28T22:00:00Z"),
            ("December 20..Jan 4 UTC", "2026-12-20T00:00:00Z", "2027-01-05T00:00:00Z"),
            ("feb 27..feb 29 UTC", "2027-02-27T00:00:00Z", "2027-03-01T00:00:00Z"),
            ("feb 29 UTC", "2028-02-29T00:00:00Z", "2028-03-01T00:00:00Z"),
        ] {
            let first =
                one(text).timetable(Span::days(at("2026-06-01T00:00:00Z"), 800)).spans().next().unwrap();
            assert_eq!([first.start, first.end].map(stamp), [start, end], "{text}");
            assert_eq!(one(&one(text).to_string()), one(text));
        }
    }

    #[test]
    fn each_mistake_is_named() {
        for (text, says) in [
            ("2026-12-20..2027-01-04", "no time zone"),
            ("dec 20..jan 4", "no time zone"),
            ("2026-12-20 Berlin", "not an IANA time zone"),
            ("2026-02-30 UTC", "not a day"),
            ("20.12.2026 UTC", "not a day"),
            ("2026-12-20 - 2027-01-04 UTC", "join two with `..`"),
            ("9999-01-01 UTC", "not a day"),
            ("2026-12-20..2026-01-04 UTC", "does not end after"),
            ("2026-12-20..jan 4 UTC", "only one end"),
            ("2026-12-20T10:00 UTC", "is a moment"),
            (" ; ", "not a day"),
        ] {
            let error = DatedFreeze::parse_all(text).unwrap_err().to_string();
            assert!(error.contains(says), "{text}: {error}");
        }
    }

    #[test]
    fn it_holds_whenever_the_wall_clock_is_inside() {
        let mut random = fastrand::Rng::with_seed(13);
        for _ in 0..60 {
            let zone = random.choice(TZ_VARIANTS).unwrap();
            let march = NaiveDate::from_ymd_opt(2027, 3, 1).unwrap().and_time(NaiveTime::MIN);
            let from = march + TimeDelta::minutes(random.i64(0..250 * DAY));
            let to = from + TimeDelta::minutes(random.i64(1..40 * DAY));
            let format = if random.bool() { "%FT%R" } else { "%b %-dT%R" };
            let freeze = one(&format!("{}..{} {zone}", from.format(format), to.format(format)));
            let period = Span::days(from.and_utc() - TimeDelta::days(1), 43);
            let table = freeze.timetable(period);
            let edges = table.spans().flat_map(|span| [span.minutes().start, span.minutes().end]);
            for minute in edges.flat_map(|edge| [edge - 1, edge]).chain(period.minutes().step_by(37)) {
                let wall = start_of(minute).with_timezone(&zone).naive_local();
                assert_eq!(
                    table.contains(start_of(minute)),
                    (from..to).contains(&wall),
                    "{freeze} at {wall}"
                );
            }
        }
    }
}
