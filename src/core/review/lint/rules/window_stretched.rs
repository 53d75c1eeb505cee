//! The duration is longer than the gap between two firings, so the window ends later than it reads.

use chrono::TimeDelta;
use chrono_tz::Tz;
use itertools::Itertools;

use super::{Finding, Place, Rule, Severity, Timetables};
use crate::core::basics::duration;
use crate::core::basics::time::start_of;
use crate::core::karpenter::budget::timetable::days_of;
use crate::core::karpenter::budget::{Budget, Schedule};

pub fn check(pool: &Timetables) -> Vec<Finding> {
    // One that never ends is `never-opens` or `not-a-rate-limit`.
    let ending = pool.scheduled().filter(|(budget, ..)| !pool.active[budget.index].is_always());
    ending.filter_map(|(budget, schedule, length)| stretched(pool, budget, schedule, length)).collect()
}

fn stretched(pool: &Timetables, budget: &Budget, schedule: &Schedule, length: TimeDelta) -> Option<Finding> {
    let times = schedule.times_of_day().collect_vec();
    let (first, last) = (*times.first()?, *times.last()?);
    let midnights = days_of(pool.period.minutes())
        .filter(|(date, _)| schedule.fires_on(*date))
        .map(|(_, midnight)| midnight)
        .collect_vec();
    let overlaps = |(earlier, later): &(i64, i64)| later - earlier < length.num_minutes();
    let within_a_day = times.iter().copied().tuple_windows().filter(overlaps).collect_vec();
    let mut across_days =
        midnights.iter().rev().tuple_windows().map(|(later, earlier)| (earlier + last, later + first));
    // An example from the middle of the period, whose ends may cut one short.
    let example = match within_a_day.first() {
        Some((earlier, _)) => midnights.get(midnights.len() / 2)? + earlier,
        None => across_days.clone().filter(overlaps).nth(1).or_else(|| across_days.find(overlaps))?.0,
    };
    let real = pool.active[budget.index].spans().find(|span| span.end > start_of(example))?;
    let [start, end] = [real.start, real.end].map(|time| time.with_timezone(&Tz::UTC).format("%a %H:%M"));

    let finding = Rule::WindowStretched
        .finding(
            Severity::Warning,
            Place::budget(budget.index, "schedule"),
            format!("this budget stays active for longer than its duration of {}", duration::format(length)),
        )
        .effect(format!(
            "The duration starts again each time the schedule matches, so the budget is active from {start} until {end} UTC."
        ));
    let days = budget.schedule.as_deref()?.split_whitespace().skip(2).join(" ");
    Some(
        if within_a_day.len() == times.len() - 1
            && times.len() > 1
            && !days.is_empty()
            && length <= TimeDelta::days(1)
        {
            let once = format!("{} {} {days}", first % 60, first / 60);
            finding
                .advice(format!("Put only the start time in the schedule: `{once}`."))
                .fix(pool.edited(budget.index, |draft| draft.schedule = Some(once)))
        } else {
            finding.advice(
                "Put only the start time in the schedule, and let the duration say how long it lasts.",
            )
        },
    )
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    const ID: &str = "warning window-stretched";

    fn freeze(schedule: &str, duration: &str) -> serde_json::Value {
        pool(&format!("{{nodes: 10%}}, {{nodes: '0', schedule: '{schedule}', duration: {duration}}}"))
    }

    #[test]
    fn it_gives_the_real_end() {
        assert_only(
            &freeze("0 10-16 * * mon-fri", "6h"),
            ID,
            &["10:00 until", "22:00 UTC", "`0 10 * * mon-fri`"],
        );
        assert_only(&freeze("0 0 * * sat,sun", "48h"), ID, &["from Sat 00:00 until Tue 00:00 UTC"]);
    }

    #[test]
    fn firings_that_only_touch_are_fine() {
        assert_clean(&freeze("0 10-16 * * mon-fri", "1h"));
        assert_clean(&freeze("0 0 * * sat,sun", "24h"));
    }
}
