//! Where one list of budgets allows more or less than another.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use chrono_tz::Tz;
use itertools::Itertools;

use super::{Budget, Budgets, Limit, Reason, Timetable};
use crate::core::basics::spans::Span;
use crate::core::basics::text::list;
use crate::core::basics::time::{hours, long, near};

/// A period, split by the limit in force.
pub type Levels = BTreeMap<Limit, Timetable>;

/// The minutes at which one limit gives way to another, for some reasons.
#[derive(Clone, Debug)]
pub struct Shift {
    pub reasons: Vec<Reason>,
    pub from: Limit,
    pub to: Limit,
    pub when: Timetable,
    /// More nodes may go. Without a pool size, that and its opposite can both hold, at different sizes.
    pub is_looser: bool,
    pub is_tighter: bool,
}

/// An allowance counts as at most the pool's size.
fn exceeds(one: Limit, other: Limit, size: Option<u32>) -> bool {
    let exceeds_at = |size| one.of(size).within(size) > other.of(size).within(size);
    match size {
        Some(size) => exceeds_at(size),
        None => one.and(other) != one && (1..1_000).chain((10..31).map(|power| 1 << power)).any(exceeds_at),
    }
}

impl Shift {
    /// `levels` gives a reason's limits before and after. Those that loosen come first.
    pub fn all(
        reasons: &[Reason],
        size: Option<u32>,
        mut levels: impl FnMut(Reason) -> (Levels, Levels),
    ) -> Vec<Self> {
        let mut shifts = Vec::<Self>::new();
        for &reason in reasons {
            let (before, after) = levels(reason);
            for ((&from, then), (&to, now)) in before.iter().cartesian_product(&after) {
                let (is_looser, is_tighter) = (exceeds(to, from, size), exceeds(from, to, size));
                if !(is_looser || is_tighter) || !then.overlaps(now) {
                    continue;
                }
                let when = then.clone().intersection(now);
                match shifts.iter_mut().find(|known| (known.from, known.to, &known.when) == (from, to, &when))
                {
                    Some(known) => known.reasons.push(reason),
                    None => {
                        shifts.push(Self { reasons: vec![reason], from, to, when, is_looser, is_tighter })
                    }
                }
            }
        }
        shifts.sort_by_key(|shift| !shift.is_looser);
        shifts
    }

    /// Those in which `after` allows more, at any pool size.
    pub fn loosening(before: &Budgets, after: &Budgets, reasons: &[Reason], period: Span) -> Vec<Self> {
        let stays = |old: &Budget, reason| {
            let is_as_low = |new: &Budget| new.limit.and(old.limit) == new.limit;
            let is_as_long =
                |new: &Budget| new.active.scheduled().is_none_or(|when| Some(when) == old.active.scheduled());
            after.covering(reason).any(|new| is_as_low(new) && is_as_long(new))
        };
        let in_doubt =
            reasons.iter().copied().filter(|reason| !before.covering(*reason).all(|old| stays(old, *reason)));
        let mut shifts = Self::all(&in_doubt.collect_vec(), None, |reason| {
            (before.levels(reason, None, period), after.levels(reason, None, period))
        });
        shifts.retain(|shift| shift.is_looser);
        shifts
    }

    /// A whole sentence, with its first time in this zone.
    pub fn describe(&self, zone: Tz) -> String {
        let (verb, depends) = match (self.is_looser, self.is_tighter) {
            (true, true) => ("changes", ", which is more at some NodePool sizes"),
            (true, false) => ("rises", ""),
            (false, _) => ("falls", ""),
        };
        let [from, to] = [self.from, self.to].map(|limit| match limit {
            Limit::NONE => "unlimited".into(),
            _ if limit.is_frozen() => "0 (frozen)".into(),
            _ => limit.at_a_time(),
        });
        format!(
            "The limit for {} {verb} from {from} to {to}{depends}. That applies {}.",
            list(&self.reasons),
            how_often(&self.when, zone)
        )
    }
}

/// `at all hours`, or `for 28h a week, first on Mon 4 Jan 2027 02:00 CET until 06:00`.
pub fn how_often(table: &Timetable, zone: Tz) -> String {
    let Some(first) = table.spans().next().filter(|_| !table.is_always()) else {
        return if table.is_never() { "never" } else { "at all hours" }.into();
    };
    let period = table.period();
    let weeks = (0..period.length().num_weeks().min(52))
        .map(|week| Span::days(period.start + TimeDelta::weeks(week), 7));
    let in_a_year = table.length_within(Span::days(period.start, 365));
    let amount = match weeks.map(|week| table.length_within(week)).all_equal_value() {
        _ if in_a_year.is_zero() => format!("{}h after the coming year", hours(table.length())),
        Ok(weekly) if !weekly.is_zero() => format!("{}h a week", hours(weekly)),
        _ => format!("{}h in the coming year", hours(in_a_year)),
    };
    format!("for {amount}, first on {} until {}", long(first.start, zone), near(first.end, first.start, zone))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_size_a_limit_is_higher_if_it_is_at_any() {
        for (one, other, size, higher) in [
            ("2", "1", None, true),
            ("2", "1", Some(1), false),
            ("1", "10%", None, false),
            ("2", "10%", None, true),
            ("10%", "2", None, true),
            ("10%", "2", Some(20), false),
            ("10%", "2", Some(21), true),
            ("1%", "50000", None, true),
            ("2147483647", "100%", None, false),
        ] {
            let [a, b] = [one, other].map(|nodes| Limit::parse(nodes).unwrap());
            assert_eq!(exceeds(a, b, size), higher, "{one} against {other} at {size:?}");
        }
    }
}
