//! No budget ever covers a reason.

use super::{Finding, Place, Rule, Severity, Timetables};
use crate::core::budget::{Draft, Reason, describe};

pub fn check(pool: &Timetables) -> Vec<Finding> {
    let reasons = pool.reasons_where(|reason| pool.unlimited[reason].is_always());
    // `empty-reasons` has already said why.
    if reasons.is_empty()
        || pool.budgets.all().iter().any(|budget| budget.reasons.as_ref().is_some_and(Vec::is_empty))
    {
        return Vec::new();
    }
    let severity = if reasons == [Reason::Empty] { Severity::Note } else { Severity::Warning };
    let named = describe::reasons(&reasons);
    let cause = match pool.budgets.all() {
        [] => "Only a missing `budgets` gets the default 10%; an empty list limits nothing",
        _ => "Writing any budget removes the default 10%",
    };
    let finding = Rule::ReasonUnbounded
        .finding(
            severity,
            Place::disruption("budgets").key(),
            format!("no budget ever limits {}", named.replace("every", "any")),
        )
        .effect(format!("{cause}, so Karpenter may disrupt every node at once for {named}."))
        .advice("Add a budget, of 100% if that is what you mean.");
    vec![finding.fix(pool.plus([Draft::standing("10%", &pool.for_fix(&reasons))]))]
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    #[test]
    fn it_is_a_warning_unless_only_empty_nodes_are_unlimited() {
        assert_only(&pool(""), "warning reason-unbounded", &["an empty list limits nothing"]);
        assert_only(
            &pool("{nodes: '1', reasons: [Drifted]}"),
            "warning reason-unbounded",
            &["reasons: [Empty, Underutilized]"],
        );
        assert_only(
            &pool("{nodes: '1', reasons: [Drifted, Underutilized]}"),
            "note reason-unbounded",
            &["limits Empty"],
        );
    }

    #[test]
    fn a_static_pool_needs_a_budget_only_for_drift() {
        assert_clean(&with(pool("{nodes: '1', reasons: [Drifted]}"), &["spec", "replicas"], 3));
    }
}
