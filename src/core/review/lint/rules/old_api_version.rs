//! The pool is written in v1beta1.

use super::{Finding, Place, Rule, Severity, Subject};
use crate::core::karpenter::release::first;

pub fn check(pool: &Subject) -> Vec<Finding> {
    let (v1, unserved) = (first(|rules| rules.has_v1_api), first(|rules| !rules.serves_v1beta1));
    let finding = Rule::OldApiVersion
        .finding(Severity::Note, Place::at(&["apiVersion"]), format!("v1beta1 is not served from Karpenter {unserved}"))
        .effect(format!("v1beta1 has no `reasons`, so each budget applies to every reason. Expiration obeys the budgets before Karpenter {v1}, and ignores them from {v1} on."))
        .advice("Move to karpenter.sh/v1, and check `expireAfter` as you do.");
    Vec::from_iter(pool.pool.is_v1beta1().then_some(finding))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::testing::*;

    #[test]
    fn its_expiry_obeys_budgets_and_its_default_policy_is_instant() {
        let old = with(
            pool("{nodes: '1'}, {nodes: '0', schedule: 0 8 * * sat, duration: 164h}"),
            &["apiVersion"],
            "karpenter.sh/v1beta1",
        );
        let old = with(
            with(old, &["spec", "template", "spec"], json!({})),
            &["spec", "disruption", "expireAfter"],
            "1h",
        );
        assert_only(
            &with(old.clone(), &["spec", "disruption", "consolidationPolicy"], "WhenEmpty"),
            "note old-api-version",
            &["1.1"],
        );
        assert_eq!(
            ids(&with(old, &["spec", "disruption", "consolidateAfter"], ())),
            ["note instant-consolidation", "note old-api-version"]
        );
    }
}
