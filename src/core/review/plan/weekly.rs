//! Freezes that shut the rest of the week around some open hours.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;

use super::freeze::{Days, EVERY_MONTH, Freeze};
use crate::core::basics::spans::Span;
use crate::core::basics::time::start_of;
use crate::core::karpenter::budget::Timetable;
use crate::core::karpenter::budget::timetable::MINUTES_PER_DAY as DAY;

/// The first Sunday of 1970, and the week from it, stand for every week.
const SUNDAY: i64 = 3 * DAY;
const WEEK: i64 = 7 * DAY;

pub fn any_week() -> Span {
    Span::days(start_of(SUNDAY), 7)
}

/// The minutes of `any_week` for these minutes of a weekday, counted from Sunday.
pub fn on(weekday: u32, minutes: &Range<i64>) -> Range<i64> {
    let midnight = SUNDAY + i64::from(weekday) * DAY;
    midnight + minutes.start..midnight + minutes.end
}

/// `open` has a week for each month, or one for the whole year.
///
/// Long freezes shut what is never open. What is open only in other months is shut in pieces that
/// end by midnight, so that none reaches into a month that does not need it.
pub fn freezes(open: &[Timetable]) -> Vec<Freeze> {
    let ever = open.iter().fold(Timetable::never(any_week()), Timetable::union);
    let mut shut = stretches(&ever.clone().complement());
    if let [first, .., last] = &mut shut[..]
        && first.start == 0
        && last.end == WEEK
    {
        last.end += first.end;
        shut.remove(0);
    }
    let mut months = BTreeMap::<(i64, i64), u32>::from_iter(
        shut.into_iter().map(|range| ((range.start, range.end), EVERY_MONTH)),
    );
    for (month, open) in (1..).zip(open) {
        for range in stretches(&ever.clone().without(open)) {
            let cuts = (range.start + 1..range.end).filter(|minute| minute % DAY == 0);
            for piece in [range.start].into_iter().chain(cuts).chain([range.end]).tuple_windows() {
                *months.entry(piece).or_default() |= 1 << month;
            }
        }
    }
    let mut weekdays = BTreeMap::<_, u32>::new();
    for ((start, end), months) in months {
        *weekdays.entry((months, start % DAY, end - start)).or_default() |= 1 << (start / DAY);
    }
    let freeze = |((months, start, minutes), days)| Freeze {
        months,
        days: Days::Weekdays(days),
        starts: vec![start],
        minutes,
    };
    Freeze::join_hours(weekdays.into_iter().map(freeze))
}

fn stretches(week: &Timetable) -> Vec<Range<i64>> {
    week.spans().map(Span::minutes).map(|minutes| minutes.start - SUNDAY..minutes.end - SUNDAY).collect()
}
