//! A node is removed the moment that it is idle.

use super::{Finding, Place, Rule, Severity, Subject};
use crate::core::karpenter::budget::Reason;

pub fn check(subject: &Subject) -> Vec<Finding> {
    let (pool, disruption) = (subject.pool, subject.pool.disruption());
    let (field, instant, advice) = if pool.is_v1beta1() {
        let advice = "To keep an idle node for a while, use `WhenEmpty` with a `consolidateAfter`, or move to karpenter.sh/v1, where both policies accept a `consolidateAfter`.";
        let eager =
            disruption["consolidationPolicy"] != "WhenEmpty" || disruption["consolidateAfter"] == "0s";
        ("consolidationPolicy", eager, advice)
    } else {
        let stated = disruption["consolidateAfter"].is_string()
            || subject.is_whole()
                && !disruption.is_string()
                && (disruption.is_null() || subject.release.newest().defaults_consolidate_after);
        let advice =
            "If work comes in bursts, set `consolidateAfter` to more than the usual pause between them.";
        ("consolidateAfter", stated && pool.consolidate_after().is_some_and(|after| after.is_zero()), advice)
    };
    let finding = Rule::InstantConsolidation
        .finding(Severity::Note, Place::disruption(field), "idle nodes are removed at once")
        .effect("Karpenter removes a node as soon as its last pod ends, and has to launch a new one for the next pod.")
        .advice(advice);
    Vec::from_iter((instant && pool.rules_out(Reason::Empty).is_none()).then_some(finding))
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    #[test]
    fn no_wait_is_a_note_unless_the_pool_is_never_consolidated() {
        let eager = with(pool("{nodes: '1'}"), &["spec", "disruption", "consolidateAfter"], "0m");
        assert_only(&eager, "note instant-consolidation", &["consolidateAfter"]);
        assert_only(&with(pool(""), &["spec", "disruption"], ()), "note instant-consolidation", &[]);
        assert_clean(&with(eager, &["spec", "replicas"], 2));
    }
}
