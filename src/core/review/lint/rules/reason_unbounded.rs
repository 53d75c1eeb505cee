//! No budget ever covers a reason.

use super::{Finding, Place, Rule, Severity, Timetables};
use crate::core::karpenter::budget::{Budget, Reason};
use crate::core::karpenter::release::first_with_budgeted_repair;

pub fn check(pool: &Timetables) -> Vec<Finding> {
    let reasons =
        pool.reasons_where(|reason| pool.unlimited[reason].is_always() && !pool.escapes_window(reason));
    // `empty-reasons` or `never-active` has already said why.
    let is_void = |budget: &Budget| {
        budget.reasons.as_ref().is_some_and(Vec::is_empty)
            || budget.active.scheduled().is_some_and(|(_, length)| length.is_zero())
    };
    if pool.budgets.all().iter().any(is_void) {
        return Vec::new();
    }
    if reasons.is_empty() {
        let is_alone = pool.reasons.iter().all(|reason| !pool.unlimited[*reason].is_always());
        return Vec::from_iter(repair_alone(pool).filter(|_| is_alone));
    }
    let severity = if reasons == [Reason::Empty] { Severity::Note } else { Severity::Warning };
    let named = pool.named(&reasons);
    let cause = match pool.budgets.all() {
        [] => "The default budget of 10% applies only if `budgets` is left out. An empty list limits nothing",
        _ => "The default budget of 10% no longer applies once you write your own",
    };
    let finding = Rule::ReasonUnbounded
        .finding(
            severity,
            Place::disruption("budgets").key(),
            format!("no budget ever limits {}", named.replace("every", "any")),
        )
        .effect(format!("{cause}, so Karpenter may disrupt every node at once for {named}."))
        .advice("Add a budget for this. If you do want no limit, say so with a budget of 100%.");
    vec![finding.fix(pool.plus(pool.default_budget(&reasons)))]
}

/// For a pool whose repair may obey budgets, although nothing says so.
fn repair_alone(pool: &Timetables) -> Option<Finding> {
    (pool.release.may_budget_repair() && pool.unlimited[Reason::Unhealthy].is_always()).then(|| {
        Rule::ReasonUnbounded
            .finding(Severity::Note, Place::disruption("budgets").key(), "no budget ever limits node repair")
            .effect(format!(
                "From Karpenter {}, node repair obeys budgets under the reason Unhealthy, but every budget here lists other reasons. The only limit left is that Karpenter stops repairing when more than 20% of the nodes are unhealthy.",
                first_with_budgeted_repair()
            ))
            .advice("Leave `reasons` out of one budget, so that it applies to node repair too.")
            .fix(pool.drafts())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::testing::*;
    use super::{Rule, Severity};
    use crate::core::karpenter::release::Release;

    #[test]
    fn it_is_a_warning_unless_only_empty_nodes_are_unlimited() {
        assert_only(&pool(""), "warning reason-unbounded", &["An empty list limits nothing"]);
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
    fn unlimited_repair_is_a_note_and_its_fix_changes_no_other_reason() {
        let named = pool("{nodes: '1', reasons: [Drifted]}, {nodes: '3', reasons: [Empty, Underutilized]}");
        let [finding] = &findings_under(&named, Release::default())[..] else { panic!() };
        assert_eq!((finding.rule, finding.severity), (Rule::ReasonUnbounded, Severity::Note));
        assert_eq!(json!(finding.fix), json!([{"nodes": "1", "reasons": ["Drifted"]}, {"nodes": "3"}]));
        assert!(findings_under(&named, Release::by_crd(false)).is_empty());
        assert_eq!(findings_under(&named, Release::with_repair_mark())[0].severity, Severity::Warning);
    }

    #[test]
    fn a_static_pool_needs_a_budget_only_for_drift() {
        assert_clean(&with(pool("{nodes: '1', reasons: [Drifted]}"), &["spec", "replicas"], 3));
    }
}
