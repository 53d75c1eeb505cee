//! `reasons: []` matches no reason.

use super::{Finding, Place, Rule, Severity, Subject};

pub fn check(pool: &Subject) -> Vec<Finding> {
    let finding = |index| {
        Rule::EmptyReasons
            .finding(Severity::Warning, Place::budget(index, "reasons").key(), "this budget applies to no disruption reason")
            .effect("A budget without `reasons` applies to every reason, but an empty list matches none, so Karpenter ignores this budget.")
            .advice("Remove `reasons`, or list the reasons that the budget is for.")
            .fix(pool.edited(index, |draft| draft.reasons = None))
    };
    let empty =
        pool.raw_budgets().filter(|(_, budget)| budget["reasons"].as_array().is_some_and(Vec::is_empty));
    empty.filter(|_| !pool.pool.is_v1beta1()).map(|(index, _)| finding(index)).collect()
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    #[test]
    fn an_empty_list_is_one_finding_and_null_is_none() {
        assert_only(&pool("{nodes: '2', reasons: []}"), "warning empty-reasons", &["ignores this budget"]);
        assert_clean(&pool("{nodes: '2', reasons: null}"));
    }
}
