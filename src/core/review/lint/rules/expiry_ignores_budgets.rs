//! In v1, nodes expire in the middle of a freeze.

use super::{Finding, Place, Rule, Severity, Timetables};
use crate::core::basics::duration;
use crate::core::basics::spans::Span;
use crate::core::karpenter::budget::Reason;

pub fn check(pool: &Timetables) -> Vec<Finding> {
    let Some(expiry) = pool.pool.expire_after().filter(|_| !pool.pool.is_v1beta1()) else {
        return Vec::new();
    };
    // Two years hold a yearly freeze whole, wherever they begin.
    let period = if pool.budgets.repeat_weekly() { pool.period } else { Span::days(pool.now, 732) };
    let frozen = pool.budgets.frozen(Reason::Drifted, period);
    let Some(longest) = frozen.spans().map(Span::length).max().filter(|_| !frozen.is_always()) else {
        return Vec::new();
    };

    let written = pool.pool.written_expire_after().is_some();
    let freeze =
        pool.budgets.covering(Reason::Drifted).find(|budget| budget.limit.is_frozen()).filter(|_| !written);
    let place = freeze.map_or_else(
        || Place::at(&["spec", "template", "spec", "expireAfter"]),
        |budget| Place::budget(budget.index, "schedule"),
    );
    let after = format!("{}{}", duration::format(expiry), if written { "" } else { ", the default" });
    let finding = if expiry <= longest {
        Rule::ExpiryIgnoresBudgets
            .finding(Severity::Warning, place, format!("nodes will expire in the middle of a {} freeze", duration::format(longest)))
            .effect(format!(
                "Budgets do not apply to expiration. The freeze lasts at least as long as expireAfter ({after}), so every node that was launched before it expires during it. Nodes that were launched together expire together."
            ))
    } else {
        Rule::ExpiryIgnoresBudgets.finding(Severity::Note, place, "nodes may expire during a freeze").effect(
            format!(
                "Budgets do not apply to expiration. Karpenter deletes a node when it reaches its expireAfter ({after}), even while a budget of 0 is active."
            ),
        )
    };
    vec![finding.advice(match pool.pool.life_limit() {
        Some(limit) => format!("{limit} Allow disruption often enough for drift to replace nodes before then."),
        None => "To replace nodes only when the budgets allow, set `expireAfter: Never` and rely on drift. Changing expireAfter makes every node drift once.".into(),
    })]
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    #[test]
    fn it_is_a_warning_when_a_freeze_outlasts_a_node() {
        let weekly = pool("{nodes: '1'}, {nodes: '0', schedule: 0 8 * * sat, duration: 164h}");
        let expiring =
            |after: &str| with(weekly.clone(), &["spec", "template", "spec", "expireAfter"], after);
        assert_only(&expiring("164h"), "warning expiry-ignores-budgets", &["164h freeze"]);
        assert_only(&expiring("164h1m"), "note expiry-ignores-budgets", &["(164h1m)"]);
        assert_clean(&expiring("Never"));
    }

    #[test]
    fn auto_mode_has_its_own_default_and_no_way_to_switch_expiry_off() {
        let monthly = pool("{nodes: '1'}, {nodes: '0', schedule: 0 0 1 * *, duration: 400h}");
        let node = serde_json::json!({"nodeClassRef": {"group": "eks.amazonaws.com"}, "terminationGracePeriod": "1h"});
        let managed = with(monthly, &["spec", "template", "spec"], node);
        assert_only(
            &managed,
            "warning expiry-ignores-budgets",
            &["336h, the default", "21 days", "up to 503h"],
        );
        assert!(!findings(&managed)[0].message().contains("Never"));
    }

    #[test]
    fn a_freeze_that_spares_drift_does_not_count() {
        let budgets =
            pool("{nodes: '1'}, {nodes: '0', reasons: [Empty], schedule: 0 8 * * sat, duration: 164h}");
        assert_clean(&with(budgets, &["spec", "template", "spec", "expireAfter"], "1h"));
    }
}
