//! A reason is limited at some hours and by no budget at others.

use itertools::Itertools;

use super::{Finding, Place, Rule, Severity, Timetables};
use crate::core::karpenter::budget::Reason;
use crate::core::review::plan;

pub fn check(pool: &Timetables) -> Vec<Finding> {
    let mut open = pool.reasons_where(|reason| {
        !pool.unlimited[reason].is_never()
            && !pool.unlimited[reason].is_always()
            && !pool.escapes_window(reason)
    });
    let mut findings = Vec::new();
    while let Some(&first) = open.first() {
        let reasons =
            open.extract_if(.., |reason| pool.unlimited[*reason] == pool.unlimited[first]).collect_vec();
        let (named, fixed) = (pool.named(&reasons), pool.for_fix(&reasons));
        let what = if reasons == [Reason::Unhealthy] { "node repair" } else { "disruption" };
        let title = format!("{what} has no limit for {}", pool.share(&pool.unlimited[first]));
        let Some(budget) = pool.budgets.covering(first).min_by_key(|budget| budget.limit.is_frozen()) else {
            continue;
        };
        let finding = Rule::OpenOutsideWindow.finding(
            Severity::Warning,
            Place::budget(budget.index, "schedule"),
            title,
        );
        findings.push(if fixed.is_empty() {
            // A fix never names Unhealthy by itself, and never freezes repair.
            finding
                .effect("Outside this schedule no budget applies to Unhealthy, so Karpenter may repair any number of nodes at once.")
                .advice("Add a budget with no schedule and no `reasons`. It limits node repair at all hours without stopping it.")
        } else if budget.limit.is_frozen() {
            finding
                .effect(format!(
                    "Karpenter's default budget of 10% no longer applies once you write your own. While this budget of 0 is not active, Karpenter may disrupt every node at once for {named}."
                ))
                .advice("Add a budget with no schedule for the other hours.")
                .fix(pool.plus(pool.default_budget(&reasons)))
        } else {
            let limited = pool.budgets.unlimited(first, plan::any_week()).complement();
            finding
                .effect(format!(
                    "A budget limits disruption only while it is active. Outside this schedule no budget applies, so Karpenter may disrupt every node at once for {named}."
                ))
                .advice("To allow disruption only during this schedule, add budgets of 0 for the other hours. `karpenter-audit plan` can write them, also for hours in local time.")
                .fix(pool.budgets.repeat_weekly().then(|| pool.plus(plan::shut_outside(limited, &fixed))))
        });
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    const ID: &str = "warning open-outside-window";

    #[test]
    fn a_window_read_as_permission_gets_the_freezes_around_it() {
        let office = pool("{nodes: 10%, schedule: 0 8 * * mon-fri, duration: 8h}");
        assert_only(
            &office,
            ID,
            &[
                "128 of 168 hours",
                "only while it is active",
                "\"0 16 * * mon-thu\"\n  duration: 16h",
                "\"0 16 * * fri\"\n  duration: 64h",
            ],
        );
    }

    #[test]
    fn a_lone_freeze_has_lost_the_default() {
        assert_only(
            &pool("{nodes: '0', schedule: '@daily', duration: 30m}"),
            ID,
            &["164.5 of 168", "10% no longer applies", "- nodes: \"10%\""],
        );
    }

    #[test]
    fn a_reason_that_cannot_occur_does_not_count() {
        let budgets =
            pool("{nodes: '1', reasons: [Empty, Drifted]}, {nodes: '1', schedule: '@daily', duration: 1h}");
        assert_only(&budgets, ID, &["for Underutilized"]);
        assert_clean(&with(budgets, &["spec", "disruption", "consolidationPolicy"], "WhenEmpty"));
    }
}
