//! A standing 0 with no window: usually meant, sometimes forgotten.

use super::{Finding, Place, Rule, Severity, Timetables, never_opens};

pub fn check(pool: &Timetables) -> Vec<Finding> {
    let reasons =
        pool.reasons_where(|reason| pool.frozen[reason].is_always() && !never_opens::holds(pool, reason));
    let zero = reasons.first().and_then(|reason| {
        pool.budgets.covering(*reason).find(|budget| budget.limit.is_frozen() && budget.schedule.is_none())
    });
    let finding = zero.map(|zero| {
        Rule::AlwaysClosed
            .finding(Severity::Note, Place::budget(zero.index, "nodes"), format!("the budget is always 0 for {}", pool.named(&reasons)))
            .effect("This budget has no schedule, so Karpenter blocks that disruption until someone edits it.")
            .advice("If you raise it by hand for maintenance, `karpenter-audit plan --window` can write budgets that do so on a schedule.")
    });
    Vec::from_iter(finding)
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    #[test]
    fn a_standing_zero_is_a_note_even_beside_a_scheduled_freeze() {
        assert_only(&pool("{nodes: 0%}"), "note always-closed", &["every reason"]);
        let budgets = pool(
            "{nodes: 10%}, {nodes: '0', reasons: [Drifted]}, {nodes: '0', schedule: '@daily', duration: 1h}",
        );
        assert_only(&budgets, "note always-closed", &["for Drifted"]);
    }
}
