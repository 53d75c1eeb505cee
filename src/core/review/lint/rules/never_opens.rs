//! A reason is at 0 all year although its author scheduled something.

use itertools::Itertools;

use super::{Finding, Place, Rule, Severity, Timetables};
use crate::core::karpenter::budget::{Active, Budget, Draft, Reason, Timetable};
use crate::core::review::plan;

fn is_standing_zero(budget: &Budget) -> bool {
    budget.limit.is_frozen() && matches!(budget.active, Active::Always)
}

fn windows<'a>(pool: &Timetables<'a>, reason: Reason) -> impl Iterator<Item = &'a Budget> {
    pool.scheduled()
        .map(|(budget, ..)| budget)
        .filter(move |budget| budget.covers(reason) && !budget.limit.is_frozen())
}

/// A standing 0 with no window beside it is `always-closed` instead.
pub fn holds(pool: &Timetables, reason: Reason) -> bool {
    pool.frozen[reason].is_always()
        && (!pool.budgets.covering(reason).any(is_standing_zero) || windows(pool, reason).next().is_some())
}

pub fn check(pool: &Timetables) -> Vec<Finding> {
    let reasons = pool.reasons_where(|reason| holds(pool, reason));
    let zeroes = reasons
        .iter()
        .flat_map(|reason| pool.budgets.covering(*reason))
        .filter(|budget| budget.limit.is_frozen());
    let Some(zero) = zeroes.min_by_key(|budget| !is_standing_zero(budget)) else { return Vec::new() };
    let title =
        format!("the budgets never allow disruption for {}", pool.named(&reasons).replace("every", "any"));
    vec![if is_standing_zero(zero) {
        Rule::NeverOpens
            .finding(Severity::Warning, Place::budget(zero.index, "nodes"), title)
            .effect("Karpenter applies the lowest of the active budgets. This budget of 0 is always active, so the scheduled budget never takes effect.")
            .advice("Give the budget of 0 a schedule that covers only the hours outside the window.")
            .fix(reopened(pool, &reasons))
    } else {
        Rule::NeverOpens
            .finding(Severity::Warning, Place::budget(zero.index, "duration"), title)
            .effect("Each period with a budget of 0 lasts until the next one begins, so Karpenter allows 0 disruptions all year.")
            .advice("Shorten a duration to leave a gap, or let `karpenter-audit plan` write the budgets for the hours in which you want to allow disruption.")
    }]
}

fn reopened(pool: &Timetables, reasons: &[Reason]) -> Option<Vec<Draft>> {
    let week = plan::any_week();
    let open = |reason: &Reason| {
        windows(pool, *reason)
            .fold(Timetable::never(week), |all, budget| all.union(&budget.active.timetable(week)))
    };
    let open = reasons
        .iter()
        .map(open)
        .all_equal_value()
        .ok()
        .filter(|open| pool.budgets.repeat_weekly() && !open.is_never())?;
    let fixed = pool.for_fix(reasons);
    let kept = pool.budgets.all().iter().filter_map(|budget| match is_standing_zero(budget) {
        true => Draft::from(budget).without(&fixed, pool.pool.policy.nameable_reasons()),
        false => Some(budget.into()),
    });
    Some(kept.chain(plan::shut_outside(open, &fixed)).collect())
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    const ID: &str = "warning never-opens";

    #[test]
    fn a_standing_zero_beside_a_window_becomes_a_freeze_around_it() {
        let budgets = pool("{nodes: '0'}, {nodes: '3', schedule: 0 3 * * sun, duration: 6h}");
        assert_only(&budgets, ID, &["schedule: \"0 9 * * sun\"\n  duration: 162h"]);
    }

    #[test]
    fn freezes_that_join_up_are_one_finding() {
        assert_only(
            &pool("{nodes: 10%}, {nodes: '0', schedule: 0 9 * * *, duration: 25h}"),
            ID,
            &["until the next one begins"],
        );
        assert_clean(&pool("{nodes: 10%}, {nodes: '0', schedule: 0 9 * * *, duration: 23h59m}"));
    }
}
