//! One scheduled budget of 0, as sets, and its cron spelling.

use chrono::TimeDelta;
use itertools::Itertools;

use crate::core::basics::duration;
use crate::core::karpenter::budget::describe::{self, runs};
use crate::core::karpenter::budget::schedule::Field;
use crate::core::karpenter::budget::{Draft, Reason, Schedule};

/// A bit for each month, from bit 1.
pub const EVERY_MONTH: u32 = 0b1_1111_1111_1110;

/// Cron fires when either day field matches, so a freeze uses only one of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Days {
    /// A bit for each, from Sunday.
    Weekdays(u32),
    /// A bit for each, from bit 1.
    Dates(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Freeze {
    pub months: u32,
    pub days: Days,
    /// Minutes after midnight UTC, which all share their minute of the hour.
    pub starts: Vec<i64>,
    pub minutes: i64,
}

impl Freeze {
    pub fn draft(&self, reasons: &[Reason]) -> Draft {
        let (dates, weekdays) = match self.days {
            Days::Weekdays(bits) => ("*".into(), field(Field::Weekday, bits)),
            Days::Dates(bits) => (field(Field::Day, bits), "*".into()),
        };
        let hours = field(Field::Hour, self.starts.iter().fold(0, |bits, start| bits | 1 << (start / 60)));
        let schedule = format!(
            "{} {hours} {dates} {} {weekdays}",
            self.starts[0] % 60,
            field(Field::Month, self.months)
        );
        let length = TimeDelta::minutes(self.minutes);
        let purpose = match self.days {
            Days::Dates(_) => ", which covers the weeks of the month that have no window",
            Days::Weekdays(_) if self.months != EVERY_MONTH => {
                ", because daylight saving time moves the window in UTC"
            }
            Days::Weekdays(_) => "",
        };
        let when = Schedule::parse(&schedule)
            .map(|schedule| describe::during(&schedule, length))
            .unwrap_or_default();
        let frozen = Draft {
            schedule: Some(schedule),
            duration: Some(duration::format(length)),
            ..Draft::standing("0", reasons)
        };
        frozen.commented(format!("Frozen {when}{purpose}."))
    }

    /// Makes one of those that differ only in their hour. All-year freezes come first.
    pub fn join_hours(freezes: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let key = |freeze: &Self| {
            (
                std::cmp::Reverse(freeze.months == EVERY_MONTH),
                freeze.days,
                freeze.months,
                freeze.minutes,
                freeze.starts[0] % 60,
            )
        };
        let sorted = freezes.into_iter().sorted_by_key(|freeze| (key(freeze), freeze.starts[0]));
        let joined = sorted.coalesce(|mut first, next| {
            if key(&first) != key(&next) {
                return Err((first, next));
            }
            first.starts.extend(next.starts);
            Ok(first)
        });
        joined.collect()
    }
}

fn field(field: Field, bits: u32) -> String {
    let (min, max) = field.bounds();
    let values = (min..=max).filter(|value| bits >> value & 1 == 1).collect_vec();
    if values.len() as u32 > max - min {
        return "*".into();
    }
    let name = |value: u32| {
        field.names().get((value - min) as usize).map_or_else(|| value.to_string(), ToString::to_string)
    };
    let terms = runs(values).map(|(first, last)| match last - first {
        0 => name(first),
        1 => format!("{},{}", name(first), name(last)),
        _ => format!("{}-{}", name(first), name(last)),
    });
    terms.collect_vec().join(",")
}
