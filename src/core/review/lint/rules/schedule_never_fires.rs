//! A date that does not exist, which Karpenter treats as always active.

use super::{Finding, Place, Rule, Severity, Subject};

pub fn check(pool: &Subject) -> Vec<Finding> {
    let finding = |index| {
        Rule::ScheduleNeverFires
            .finding(Severity::Error, Place::budget(index, "schedule"), "this schedule never fires")
            .effect(
                "It names a date that does not exist. Karpenter treats such a schedule as always active, so this budget applies all year.",
            )
            .advice(
                "Name a date that exists. Cron cannot express the last day of a month, so for the end of February use `28,29`.",
            )
    };
    pool.schedules()
        .filter(|(.., schedule)| !schedule.ever_fires())
        .map(|(index, ..)| finding(index))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    #[test]
    fn a_rare_date_still_fires() {
        let on =
            |date| pool(&format!("{{nodes: '3'}}, {{nodes: '0', schedule: '0 0 {date} *', duration: 24h}}"));
        assert_only(&on("30 2"), "error schedule-never-fires", &["all year"]);
        assert_only(&on("31 4,6"), "error schedule-never-fires", &[]);
        assert_clean(&on("29 2"));
    }
}
