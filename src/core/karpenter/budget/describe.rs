//! Budgets and their schedules in words.

use chrono::{Month, TimeDelta};
use itertools::Itertools;
use serde_json::Value;

use super::schedule::Field;
use super::window::clock;
use super::{Active, Budget, Reason, Schedule};
use crate::core::basics::duration;
use crate::core::basics::text::list;

const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// Each unbroken run of the values, as its first and last.
pub fn runs(values: impl IntoIterator<Item = u32>) -> impl Iterator<Item = (u32, u32)> {
    let single = values.into_iter().map(|value| (value, value));
    single.coalesce(|run, next| if run.1 + 1 == next.0 { Ok((run.0, next.1)) } else { Err((run, next)) })
}

fn ranges(values: impl IntoIterator<Item = u32>, name: impl Fn(u32) -> String) -> String {
    list(runs(values).flat_map(|(first, last)| match last - first {
        0 | 1 => (first..=last).map(&name).collect(),
        _ => vec![format!("{} to {}", name(first), name(last))],
    }))
}

/// `January to March and October`, for months from 1.
pub fn months(values: impl IntoIterator<Item = u32>) -> String {
    ranges(values, |month| Month::try_from(month as u8).map_or("", |month| month.name()).into())
}

/// `every reason`, `Empty and Drifted`. `all` are those that budgets govern here.
pub fn reasons(reasons: &[Reason], all: &[Reason]) -> String {
    if reasons.len() == all.len() { "every reason".into() } else { list(reasons) }
}

/// `for 8h from 09:00 UTC on Monday to Friday`.
pub fn during(schedule: &Schedule, length: TimeDelta) -> String {
    let length = duration::format(length);
    let times = schedule.times_of_day().collect_vec();
    let hours = || format!("hours {}", ranges(schedule.values(Field::Hour), |hour| format!("{hour:02}")));
    let step = times
        .iter()
        .circular_tuple_windows()
        .map(|(time, next)| (next - time).rem_euclid(1_440))
        .all_equal_value();
    let starts = match (times.len(), step) {
        (..=4, _) => format!("from {} UTC", list(times.iter().map(|time| clock(*time)))),
        (_, Ok(step)) => format!(
            "starting every {} from {} UTC",
            duration::format(TimeDelta::minutes(step)),
            clock(times[0])
        ),
        _ if !schedule.restricts(Field::Minute) => format!("from every minute of the UTC {}", hours()),
        _ => format!(
            "from minute {} of the UTC {}",
            ranges(schedule.values(Field::Minute), |minute| minute.to_string()),
            hours()
        ),
    };
    format!("for {length} {starts} {}", days(schedule))
}

fn days(schedule: &Schedule) -> String {
    let from_monday = schedule.values(Field::Weekday).map(|day| (day + 6) % 7).sorted();
    let weekdays = ranges(from_monday, |day| WEEKDAYS[day as usize].into());
    let plural = if schedule.values(Field::Day).count() == 1 { "" } else { "s" };
    let dates = format!("day{plural} {}", ranges(schedule.values(Field::Day), |day| day.to_string()));
    let months = schedule.restricts(Field::Month).then(|| months(schedule.values(Field::Month)));
    let in_months = months.as_ref().map(|months| format!(" in {months}")).unwrap_or_default();
    match (schedule.restricts(Field::Day), schedule.restricts(Field::Weekday)) {
        (true, true) => format!("on {dates} of the month and also on every {weekdays}{in_months}"),
        (true, false) if !schedule.either_day_field() => {
            format!("on {dates} of {}", months.as_deref().unwrap_or("each month"))
        }
        (false, true) if !schedule.either_day_field() => format!("on {weekdays}{in_months}"),
        _ => format!("every day{in_months}"),
    }
}

/// When a budget is active.
pub fn activity(budget: &Budget) -> String {
    match &budget.active {
        Active::Always => "always".into(),
        Active::Invalid(error) => format!("unknown, because Karpenter cannot parse the schedule ({error})"),
        Active::During { schedule, .. } if !schedule.ever_fires() => {
            "always, because its schedule never fires".into()
        }
        Active::During { duration, .. } if duration.is_zero() => "never, because its duration is 0".into(),
        Active::During { schedule, duration } => during(schedule, *duration),
    }
}

/// One stored budget on one line: `nodes: "0", schedule: "0 9 * * *", duration: "8h"`.
pub fn as_written(budget: &Value) -> String {
    let Some(fields) = budget.as_object() else { return budget.to_string() };
    fields
        .iter()
        .sorted_by_key(|(key, _)| ["nodes", "reasons", "schedule"].map(|first| first != *key))
        .map(|(key, value)| format!("{key}: {value}"))
        .join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schedule_reads_as_what_karpenter_does() {
        for (schedule, words) in [
            ("0 0,16 * * mon-fri", "from 00:00 and 16:00 UTC on Monday to Friday"),
            ("30 8 * * 0,6", "from 08:30 UTC on Saturday and Sunday"),
            ("@monthly", "from 00:00 UTC on day 1 of each month"),
            (
                "15 */3 * jan-mar,oct *",
                "starting every 3h from 00:15 UTC every day in January to March and October",
            ),
            ("0 10-16 24-26 12 *", "from minute 0 of the UTC hours 10 to 16 on days 24 to 26 of December"),
            ("* 9,10 * * *", "from every minute of the UTC hours 09 and 10 every day"),
            ("0 0 1-7 * mon", "from 00:00 UTC on days 1 to 7 of the month and also on every Monday"),
            ("0 0 1-31 * mon", "from 00:00 UTC every day"),
        ] {
            assert_eq!(
                during(&Schedule::parse(schedule).unwrap(), TimeDelta::minutes(90)),
                format!("for 1h30m {words}")
            );
        }
    }
}
