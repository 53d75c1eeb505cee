//! Budgets govern only the start of a disruption, and a long drain carries it far into a freeze.

use super::{Finding, Place, Rule, Severity, Timetables};
use crate::core::karpenter::budget::Reason;
use crate::core::karpenter::drain;

pub fn check(pool: &Timetables) -> Vec<Finding> {
    let grace_period = pool.pool.grace_period();
    let drain =
        grace_period.and_then(|period| drain::outlasting(period, &pool.frozen[Reason::Drifted], pool.zone));
    Vec::from_iter(drain.map(|drain| {
        Rule::DrainOutlastsWindow
            .finding(Severity::Note, Place::at(&["spec", "template", "spec", "terminationGracePeriod"]), "pods can be killed long after the budgets stop allowing drift")
            .effect(format!("{drain} {}", drain::PASSES_PROTECTION))
            .advice("End the window earlier by the length of the terminationGracePeriod, or shorten that period. Changing it makes every node drift once.")
    }))
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    #[test]
    fn a_grace_period_counts_if_it_is_over_an_hour_or_longer_than_the_opening() {
        let draining = |frozen: &str, grace: &str| {
            let budgets = pool(&format!(
                "{{nodes: '1'}}, {{nodes: '0', reasons: [Drifted], schedule: 0 5 * * *, duration: {frozen}}}"
            ));
            with(budgets, &["spec", "template", "spec", "terminationGracePeriod"], grace)
        };
        assert_only(
            &draining("22h", "9h"),
            "note drain-outlasts-window",
            &["Tue 3 Mar 2026 05:00 UTC", "until 14:00"],
        );
        assert_only(&draining("23h30m", "31m"), "note drain-outlasts-window", &["until 05:31"]);
        assert_clean(&draining("22h", "1h"));
        assert_clean(&with(
            pool("{nodes: '1'}"),
            &["spec", "template", "spec", "terminationGracePeriod"],
            "9h",
        ));
    }
}
