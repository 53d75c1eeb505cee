//! A non-zero budget whose windows join up, so that its schedule does nothing.

use super::{Finding, Place, Rule, Severity, Timetables};

pub fn check(pool: &Timetables) -> Vec<Finding> {
    let endless = pool
        .scheduled()
        .filter(|(budget, ..)| !budget.limit.is_frozen() && pool.active[budget.index].is_always());
    let finding = |index, limit| {
        Rule::NotARateLimit
            .finding(Severity::Warning, Place::budget(index, "schedule"), "this schedule does nothing")
            .effect(format!(
                "Each active period lasts until the next one begins, so the budget is always active. A budget limits how many nodes are disrupted at the same time, not how many in a period. \
                 Karpenter can replace every node without a pause, {limit} at a time."
            ))
            .advice("Remove the schedule. To slow Karpenter down, add a budget of 0 that is active for most of each period.")
            .fix(pool.edited(index, |draft| (draft.schedule, draft.duration) = (None, None)))
    };
    endless.map(|(budget, ..)| finding(budget.index, budget.limit)).collect()
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    #[test]
    fn windows_that_touch_or_overlap_are_one_standing_budget() {
        for duration in ["3h", "4h"] {
            let budgets = pool(&format!("{{nodes: '2', schedule: 0 */3 * * *, duration: {duration}}}"));
            assert_only(&budgets, "warning not-a-rate-limit", &["2 nodes at a time"]);
        }
        assert_clean(&pool("{nodes: '2'}, {nodes: '0', schedule: 10 */3 * * *, duration: 2h50m}"));
    }
}
