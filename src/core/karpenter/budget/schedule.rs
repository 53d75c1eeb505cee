//! Cron schedules in Karpenter's dialect, which is robfig/cron v3.0.1 in UTC.

use std::iter::successors;
use std::ops::Range;
use std::sync::OnceLock;

use chrono::{Datelike, NaiveDate, TimeDelta};
use itertools::Itertools;

use super::timetable::{Timetable, days_of};
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;

pub const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
pub const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// No schedule that fires at all waits longer: 29 February comes every four years.
pub const LONGEST_WAIT_DAYS: i64 = 4 * 366;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScheduleError {
    #[error("it names a time zone, but schedules are UTC only")]
    Zoned,
    #[error("it has {0} fields instead of five (minute, hour, day of month, month, weekday)")]
    FieldCount(usize),
    #[error("{0:?} is not one of @yearly, @annually, @monthly, @weekly, @daily, @midnight and @hourly")]
    Descriptor(String),
    #[error("the {field} range {term:?} runs backwards")]
    Reversed { field: Field, term: String },
    #[error("the {field} {term:?} is outside {}-{}", field.bounds().0, field.bounds().1)]
    OutOfRange { field: Field, term: String },
    #[error("{term:?} is not a {field} that Karpenter can read")]
    Unreadable { field: Field, term: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Field {
    Minute,
    Hour,
    #[strum(to_string = "day of month")]
    Day,
    Month,
    Weekday,
}

impl Field {
    pub const ALL: [Self; 5] = [Self::Minute, Self::Hour, Self::Day, Self::Month, Self::Weekday];

    pub fn bounds(self) -> (u32, u32) {
        match self {
            Self::Minute => (0, 59),
            Self::Hour => (0, 23),
            Self::Day => (1, 31),
            Self::Month => (1, 12),
            Self::Weekday => (0, 6),
        }
    }

    pub fn names(self) -> &'static [&'static str] {
        match self {
            Self::Month => &MONTHS,
            Self::Weekday => &WEEKDAYS,
            _ => &[],
        }
    }

    /// A name or a number, not yet checked against the bounds.
    pub fn value(self, text: &str) -> Option<u64> {
        match self.names().iter().position(|name| name.eq_ignore_ascii_case(text)) {
            Some(index) => Some(index as u64 + u64::from(self.bounds().0)),
            None => number(text),
        }
    }

    fn parse(self, text: &str) -> Result<Values, ScheduleError> {
        let mut terms = text.split(',').filter(|term| !term.is_empty());
        terms.try_fold(Values::default(), |all, term| {
            let Values { bits, star } = self.parse_term(term)?;
            Ok(Values { bits: all.bits | bits, star: all.star || star })
        })
    }

    fn parse_term(self, term: &str) -> Result<Values, ScheduleError> {
        let unreadable = || ScheduleError::Unreadable { field: self, term: term.into() };
        let value = |text| self.value(text).ok_or_else(unreadable);
        let (min, max) = (u64::from(self.bounds().0), u64::from(self.bounds().1));
        let (range, step) = match term.split_once('/') {
            Some((range, step)) => {
                (range, Some(number(step).filter(|step| *step > 0).ok_or_else(unreadable)?))
            }
            None => (term, None),
        };
        let (start, end, star) = match range.split('-').collect_vec()[..] {
            // Whatever follows a star is ignored, and a step above 1 makes it a plain range.
            ["*" | "?", ..] => (min, max, step.is_none_or(|step| step == 1)),
            [start] if step.is_some() => (value(start)?, max, false),
            [only] => (value(only)?, value(only)?, false),
            [start, end] => (value(start)?, value(end)?, false),
            _ => return Err(unreadable()),
        };
        if start < min || start.max(end) > max {
            return Err(ScheduleError::OutOfRange { field: self, term: term.into() });
        }
        if start > end {
            return Err(ScheduleError::Reversed { field: self, term: term.into() });
        }
        let values = (start..=end).step_by(step.unwrap_or(1).min(64) as usize);
        Ok(Values { bits: values.fold(0, |bits, value| bits | 1 << value), star })
    }
}

/// Go's `strconv.Atoi`, less the negative numbers that robfig refuses.
fn number(text: &str) -> Option<u64> {
    text.parse::<i64>().ok()?.try_into().ok()
}

#[derive(Clone, Copy, Debug, Default)]
struct Values {
    bits: u64,
    /// Written as `*` or `?`, which decides how the two day fields combine.
    star: bool,
}

impl Values {
    fn has(self, value: u32) -> bool {
        self.bits >> value & 1 == 1
    }
}

#[derive(Clone, Debug)]
pub struct Schedule {
    fields: [Values; 5],
    ever_fires: OnceLock<bool>,
    translated: OnceLock<Vec<cron::Schedule>>,
}

/// However they are spelt.
impl PartialEq for Schedule {
    fn eq(&self, other: &Self) -> bool {
        let bits = |schedule: &Self| schedule.fields.map(|values| values.bits);
        bits(self) == bits(other) && self.either_day_field() == other.either_day_field()
    }
}

impl Schedule {
    pub fn parse(text: &str) -> Result<Self, ScheduleError> {
        let text = match text.trim() {
            "@yearly" | "@annually" => "0 0 1 1 *",
            "@monthly" => "0 0 1 * *",
            "@weekly" => "0 0 * * 0",
            "@daily" | "@midnight" => "0 0 * * *",
            "@hourly" => "0 * * * *",
            text if text.starts_with('@') => return Err(ScheduleError::Descriptor(text.into())),
            // Karpenter puts its own `TZ=UTC` in front, so a second prefix is read as a field.
            text if text.starts_with("TZ=") || text.starts_with("CRON_TZ=") => {
                return Err(ScheduleError::Zoned);
            }
            text => text,
        };
        let written = text.split_whitespace().collect_vec();
        if written.len() != 5 {
            return Err(ScheduleError::FieldCount(written.len()));
        }
        let mut fields = [Values::default(); 5];
        for (field, text) in Field::ALL.into_iter().zip(written) {
            fields[field as usize] = field.parse(text)?;
        }
        Ok(Self { fields, ever_fires: OnceLock::new(), translated: OnceLock::new() })
    }

    pub fn values(&self, field: Field) -> impl Iterator<Item = u32> + Clone + use<> {
        let left =
            successors(Some(self.fields[field as usize].bits), |bits| Some(bits & bits.wrapping_sub(1)));
        left.take_while(|bits| *bits != 0).map(u64::trailing_zeros)
    }

    pub fn restricts(&self, field: Field) -> bool {
        let (min, max) = field.bounds();
        self.fields[field as usize].bits.count_ones() <= max - min
    }

    /// With neither day field a star, a day needs to match only one of them.
    pub fn either_day_field(&self) -> bool {
        !self.fields[Field::Day as usize].star && !self.fields[Field::Weekday as usize].star
    }

    pub fn repeats_weekly(&self) -> bool {
        !self.restricts(Field::Day) && !self.restricts(Field::Month)
    }

    /// It names one date.
    pub fn is_yearly(&self) -> bool {
        [Field::Day, Field::Month].iter().all(|field| self.values(*field).count() == 1)
            && !self.either_day_field()
    }

    pub fn fires_on(&self, date: NaiveDate) -> bool {
        let [_, _, days, months, weekdays] = self.fields;
        let day = days.has(date.day());
        let weekday = weekdays.has(date.weekday().num_days_from_sunday());
        months.has(date.month()) && if self.either_day_field() { day || weekday } else { day && weekday }
    }

    /// The minutes after midnight at which it fires, in order.
    pub fn times_of_day(&self) -> impl Iterator<Item = i64> + use<> {
        self.times_in(|_| true)
    }

    fn times_in<F: Fn(&i64) -> bool>(&self, hours: F) -> impl Iterator<Item = i64> + use<F> {
        let minutes = self.values(Field::Minute);
        let hours = self.values(Field::Hour).map(i64::from).filter(hours);
        hours.flat_map(move |hour| minutes.clone().map(move |minute| hour * 60 + i64::from(minute)))
    }

    pub fn ever_fires(&self) -> bool {
        *self.ever_fires.get_or_init(|| {
            let leap_year = NaiveDate::from_ymd_opt(2028, 1, 1).expect("a valid date");
            self.times_of_day().next().is_some()
                && leap_year.iter_days().take(366).any(|date| self.fires_on(date))
        })
    }

    /// The first firing strictly after `time`.
    pub fn next_after(&self, time: Time) -> Option<Time> {
        let schedules = self.translated.get_or_init(|| self.translate());
        schedules.iter().filter_map(|schedule| schedule.after(&time).next()).min()
    }

    /// The cron crate numbers weekdays from 1 and wants both day fields to match, so it gets
    /// explicit sets, and two schedules where either field is enough.
    fn translate(&self) -> Vec<cron::Schedule> {
        if !self.ever_fires() {
            return Vec::new();
        }
        let set = |field| self.values(field).join(",");
        let (minutes, hours, months) = (set(Field::Minute), set(Field::Hour), set(Field::Month));
        let (days, weekdays) = (set(Field::Day), self.values(Field::Weekday).map(|day| day + 1).join(","));
        let day_fields = if self.either_day_field() {
            vec![(days.as_str(), "*"), ("*", weekdays.as_str())]
        } else {
            vec![(days.as_str(), weekdays.as_str())]
        };
        day_fields
            .into_iter()
            .filter(|(days, weekdays)| !days.is_empty() && !weekdays.is_empty())
            .map(|(days, weekdays)| format!("0 {minutes} {hours} {days} {months} {weekdays}"))
            .map(|text| text.parse().expect("explicit sets within their bounds"))
            .collect()
    }

    /// The minutes of `period` that are less than `duration` after a firing.
    pub fn timetable(&self, duration: TimeDelta, period: Span) -> Timetable {
        let length = duration.num_minutes();
        let Range { start, end } = period.minutes();
        // Most questions are about a few minutes, which few hours' firings can reach.
        let (first, last) = ((start - length).div_euclid(60), end.div_euclid(60));
        let times = self.times_in(|hour| (hour - first).rem_euclid(24) <= last - first);
        let daily: Vec<Range<i64>> = times.map(|start| start..start + length).coalesce(join).collect();
        let spans = days_of(start - length..end).filter(|(date, _)| self.fires_on(*date)).flat_map(
            |(_, midnight)| daily.iter().map(move |span| midnight + span.start..midnight + span.end),
        );
        let mut table = Timetable::never(period);
        spans.coalesce(join).for_each(|span| table.insert(span));
        table
    }
}

fn join(first: Range<i64>, next: Range<i64>) -> Result<Range<i64>, (Range<i64>, Range<i64>)> {
    if next.start <= first.end { Ok(first.start..next.end) } else { Err((first, next)) }
}
