//! Instants, and how times and lengths of time are written for people.

use chrono::{DateTime, Datelike, SecondsFormat, TimeDelta, Utc};
use chrono_tz::Tz;

pub type Time = DateTime<Utc>;

/// The cron crate knows 1970 to 2100, and a timetable looks up to nine years either way.
pub const YEARS: std::ops::RangeInclusive<i32> = 1980..=2090;

#[derive(Debug, thiserror::Error)]
pub enum TimeError {
    #[error("{0:?} is not an RFC 3339 time such as 2026-03-02T09:00:00Z")]
    Syntax(String),
    #[error("{0:?} is outside the years 1980 to 2090")]
    Range(String),
}

/// Reads a time at which budgets can be evaluated.
pub fn parse(text: &str) -> Result<Time, TimeError> {
    let time = DateTime::parse_from_rfc3339(text).map_err(|_| TimeError::Syntax(text.into()))?;
    if !YEARS.contains(&time.year()) {
        return Err(TimeError::Range(text.into()));
    }
    Ok(time.to_utc())
}

/// Minutes since 1970.
pub fn minute_of(time: Time) -> i64 {
    time.timestamp().div_euclid(60)
}

pub fn start_of(minute: i64) -> Time {
    DateTime::UNIX_EPOCH + TimeDelta::minutes(minute)
}

/// RFC 3339, to the second.
pub fn stamp(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// A length of time in its two largest units: `45s`, `5m`, `2h 30m`, `6d 20h`.
pub fn rough(length: TimeDelta) -> String {
    let seconds = length.num_seconds().abs();
    let (major, minor) = match seconds {
        0..60 => return format!("{seconds}s"),
        60..3_600 => ((seconds / 60, 'm'), (seconds % 60, 's')),
        3_600..86_400 => ((seconds / 3_600, 'h'), (seconds % 3_600 / 60, 'm')),
        _ => ((seconds / 86_400, 'd'), (seconds % 86_400 / 3_600, 'h')),
    };
    match minor.0 {
        0 => format!("{}{}", major.0, major.1),
        _ => format!("{}{} {}{}", major.0, major.1, minor.0, minor.1),
    }
}

/// A number of hours, with decimals only where it has them: `128`, `1.5`, `0.17`.
pub fn hours(length: TimeDelta) -> String {
    let text = format!("{:.2}", length.num_minutes() as f64 / 60.0);
    text.trim_end_matches('0').trim_end_matches('.').into()
}

/// `Mon 2 Mar 2026 09:00 CET`.
pub fn long(time: Time, zone: Tz) -> String {
    time.with_timezone(&zone).format("%a %-d %b %Y %H:%M %Z").to_string()
}

/// As short as is clear from `now`: `17:00`, `Sat 04:00`, `Thu 24 Dec 00:00`, or with the year.
pub fn near(time: Time, now: Time, zone: Tz) -> String {
    let [time, now] = [time, now].map(|time| time.with_timezone(&zone));
    let format = match (time.date_naive() - now.date_naive()).num_days() {
        0 => "%H:%M",
        1..7 => "%a %H:%M",
        -300..300 => "%a %-d %b %H:%M",
        _ => "%a %-d %b %Y %H:%M",
    };
    time.format(format).to_string()
}

#[cfg(test)]
pub fn at(text: &str) -> Time {
    parse(text).unwrap()
}
