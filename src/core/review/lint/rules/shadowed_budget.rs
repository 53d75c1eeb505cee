//! Whenever a budget is active, others are lower for each of its reasons.

use itertools::Itertools;

use super::{Finding, Place, Rule, Severity, Timetables, never_opens};
use crate::core::karpenter::budget::{Budget, Draft, Reason, Timetable};
use crate::core::review::plan;

pub fn check(pool: &Timetables) -> Vec<Finding> {
    if pool.reasons.iter().any(|reason| never_opens::holds(pool, *reason)) {
        return Vec::new();
    }
    let found = pool
        .budgets
        .all()
        .iter()
        .filter_map(|budget| Some((budget.index, shadowed(pool, budget)?)))
        .collect_vec();
    // Each is hidden by lower ones, so all can go at once. One by one, the fix would be linted again for each.
    let removable =
        found.iter().filter(|(_, finding)| finding.fix.is_none()).map(|(index, _)| *index).collect_vec();
    let kept = pool
        .budgets
        .all()
        .iter()
        .filter(|budget| !removable.contains(&budget.index))
        .map(Draft::from)
        .collect_vec();
    found
        .into_iter()
        .map(|(_, finding)| Finding { fix: finding.fix.or_else(|| Some(kept.clone())), ..finding })
        .collect()
}

/// It has no fix yet if that is to remove the budget.
fn shadowed(pool: &Timetables, budget: &Budget) -> Option<Finding> {
    let (reasons, active) = (pool.reasons_of(budget), &pool.active[budget.index]);
    let lower = |reason| {
        pool.budgets
            .covering(reason)
            .filter(|other| other.limit.is_below(budget.limit) && pool.active[other.index].overlaps(active))
    };
    let hidden = |reason| {
        lower(reason)
            .map(|other| &pool.active[other.index])
            .fold(active.clone(), Timetable::without)
            .is_never()
    };
    let winners =
        reasons.iter().flat_map(|reason| lower(*reason)).unique_by(|other| other.index).collect_vec();
    // One without `reasons` may be there for repair alone, which no earlier release lets it name.
    let limits_repair = budget.reasons.is_none() && !pool.pool.is_v1beta1() && !hidden(Reason::Unhealthy);
    let winner =
        winners.first().filter(|_| !limits_repair && reasons.iter().all(|reason| hidden(*reason)))?;

    let finding = Rule::ShadowedBudget
        .finding(
            Severity::Warning,
            Place::budget(budget.index, "nodes"),
            format!("this budget of {} never takes effect", budget.nodes),
        )
        .effect(format!(
            "Budgets do not override one another. Karpenter applies the lowest of those that are active, and {winner} is lower."
        ));
    let others = Draft::from(*winner).without(&reasons, pool.pool.policy.nameable_reasons());
    // A freeze is never given up for the sake of a higher budget.
    let may_yield = winners.len() == 1 && !winner.limit.is_frozen();
    let is_weekly = budget.active.scheduled().is_some_and(|(schedule, _)| schedule.repeats_weekly());
    Some(match others {
        Some(narrowed) if may_yield && budget.schedule.is_none() && budget.reasons.is_some() => {
            let others = narrowed.reasons.iter().flatten().join(", ");
            finding
                .advice(format!("To make it take effect, put `reasons: [{others}]` on the budget of {}.", winner.nodes))
                .fix(pool.edited(winner.index, |draft| *draft = narrowed))
        }
        _ if may_yield && is_weekly && winner.schedule.is_none() && !active.is_always() => finding
            .advice(format!("To make it take effect, give the budget of {} a schedule for the other hours.", winner.nodes))
            .fix(outside_its_hours(pool, winner, budget)),
        _ => finding.advice(
            "Remove this budget, which changes nothing. Or change the lower budget so that it does not apply at the same hours and for the same reasons.",
        ),
    })
}

/// The list with the standing `lower` held back while `higher` is active, for the reasons that they share.
fn outside_its_hours(pool: &Timetables, lower: &Budget, higher: &Budget) -> Vec<Draft> {
    let nameable = pool.pool.policy.nameable_reasons();
    let (shared, apart): (Vec<_>, Vec<_>) =
        nameable.iter().copied().partition(|reason| higher.covers(*reason));
    let scheduled = Draft::from(lower);
    let scheduled = if apart.is_empty() { Some(scheduled) } else { scheduled.without(&apart, nameable) };
    let hours = plan::shut_outside(higher.active.timetable(plan::any_week()), &Reason::EXCEPT_REPAIR);
    let scheduled = scheduled.into_iter().cartesian_product(hours);
    let scheduled =
        scheduled.map(|(draft, hours)| Draft { schedule: hours.schedule, duration: hours.duration, ..draft });
    let mut drafts = pool.plus([]);
    drafts.splice(
        lower.index..=lower.index,
        Draft::from(lower).without(&shared, nameable).into_iter().chain(scheduled),
    );
    drafts
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    const ID: &str = "warning shadowed-budget";

    #[test]
    fn a_higher_budget_for_one_reason_or_some_hours_does_nothing() {
        assert_only(
            &pool("{nodes: 5%}, {nodes: 100%, reasons: [Empty]}"),
            ID,
            &["`reasons: [Drifted, Underutilized]` on the budget of 5%"],
        );
        assert_only(
            &pool("{nodes: '1'}, {nodes: '5', schedule: '@weekly', duration: 24h}"),
            ID,
            &["budgets[0]", "- nodes: \"1\"\n  schedule: \"0 0 * * mon\"\n  duration: 144h"],
        );
    }

    #[test]
    fn its_fix_says_what_it_loosens_and_never_gives_up_a_freeze() {
        let nightly =
            pool("{nodes: 15%}, {nodes: 60%, reasons: [Empty], schedule: 0 23 * * *, duration: 6h}");
        assert_only(&nightly, ID, &["reasons: [Drifted, Underutilized]", "duration: 18h"]);
        let [loosens] = &findings(&nightly)[0].loosens[..] else { panic!() };
        assert!(
            loosens.starts_with(
                "The limit for Empty rises from 15% of nodes at a time to 60% of nodes at a time. That applies for 42h a week"
            ),
            "{loosens}"
        );

        let frozen = pool(
            "{nodes: '2'}, {nodes: '0', schedule: '@daily', duration: 9h}, {nodes: '1', schedule: '@daily', duration: 1h}",
        );
        assert_only(&frozen, ID, &["Remove this budget", "duration: 9h"]);
        assert_eq!(findings(&frozen)[0].loosens, [""; 0]);
    }

    #[test]
    fn a_cap_an_equal_budget_and_one_that_wins_at_times_are_not_shadowed() {
        for budgets in [
            "{nodes: 25%}, {nodes: '1'}",
            "{nodes: 25%}, {nodes: 5%, reasons: [Empty, Drifted, Underutilized]}",
            "{nodes: '2'}, {nodes: '2', reasons: [Empty]}",
            "{nodes: '5'}, {nodes: '1', reasons: [Empty]}",
            "{nodes: '5'}, {nodes: '1', schedule: '@daily', duration: 23h}",
        ] {
            assert_clean(&pool(budgets));
        }
    }
}
