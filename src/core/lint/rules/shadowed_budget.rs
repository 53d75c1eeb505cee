//! Whenever a budget is active, others are lower for each of its reasons.

use itertools::Itertools;

use super::{Finding, Place, Rule, Severity, Timetables, never_opens};
use crate::core::budget::{Budget, Draft, Reason, Timetable};

pub fn check(pool: &Timetables) -> Vec<Finding> {
    if pool.reasons.iter().any(|reason| never_opens::holds(pool, *reason)) {
        return Vec::new();
    }
    pool.budgets.all().iter().filter_map(|budget| shadowed(pool, budget)).collect()
}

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
            "Budgets do not override one another: the lowest active one wins, and {winner} is lower."
        ));
    let narrowed = Draft::from(*winner)
        .without(&reasons, pool.pool.policy.nameable_reasons())
        .filter(|_| winners.len() == 1 && budget.schedule.is_none() && budget.reasons.is_some());
    Some(match narrowed {
        Some(narrowed) => {
            let others = narrowed.reasons.iter().flatten().join(", ");
            finding
                .advice(format!("To let it count, put `reasons: [{others}]` on the {}.", winner.nodes))
                .fix(pool.edited(winner.index, |draft| *draft = narrowed))
        }
        None => finding.advice("Remove it, or keep the lower budget away from its hours and reasons."),
    })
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
            &["`reasons: [Drifted, Underutilized]` on the 5%"],
        );
        assert_only(
            &pool("{nodes: '1'}, {nodes: '5', schedule: '@weekly', duration: 24h}"),
            ID,
            &["budgets[0]"],
        );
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
