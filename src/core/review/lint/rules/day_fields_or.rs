//! Both day fields are restricted, so either one fires.

use super::{Finding, Place, Rule, Severity, Subject};
use crate::core::karpenter::budget::schedule::Field;

pub fn check(pool: &Subject) -> Vec<Finding> {
    let either = pool.schedules().filter(|(.., schedule)| {
        schedule.either_day_field() && (schedule.restricts(Field::Day) || schedule.restricts(Field::Weekday))
    });
    let finding = |index, schedule: &crate::core::karpenter::budget::Schedule| {
        let days =
            pool.now.date_naive().iter_days().take(365).filter(|date| schedule.fires_on(*date)).count();
        Rule::DayFieldsOr
            .finding(Severity::Warning, Place::budget(index, "schedule"), "this schedule matches on the day of the month or on the weekday")
            .effect(format!("When a cron schedule sets both fields, only one of them has to match. This budget therefore starts on {days} days in the coming year."))
            .advice("Set one of them to `*`. For a day such as the first Monday of the month, give `karpenter-audit plan` a window such as \"1st mon 02:00-06:00 UTC\".")
    };
    either.map(|(index, _, schedule)| finding(index, &schedule)).collect()
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    #[test]
    fn a_star_or_a_question_mark_leaves_a_field_out() {
        let on =
            |days| pool(&format!("{{nodes: '3'}}, {{nodes: '0', schedule: '0 0 {days}', duration: 1h}}"));
        assert_only(&on("1-7 * mon"), "warning day-fields-or", &["124 days"]);
        assert_only(&on("1-31 * mon"), "warning day-fields-or", &["365 days"]);
        assert_clean(&on("? * mon"));
        assert_clean(&on("1-7 * */1"));
    }
}
