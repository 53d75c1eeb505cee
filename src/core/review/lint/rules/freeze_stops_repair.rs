//! A budget of 0 without `reasons` also stops node repair, where that obeys budgets.

use super::{Finding, Place, Rule, Severity, Timetables};
use crate::core::karpenter::budget::{Reason, Timetable};
use crate::core::karpenter::release::{RepairMode, first_with_budgeted_repair};

pub fn check(pool: &Timetables) -> Vec<Finding> {
    if pool.pool.is_v1beta1() || pool.pool.policy.has_repair_window() {
        return Vec::new();
    }
    let mut freezes = pool.budgets.all().iter().filter(|budget| budget.freezes_everything());
    let frozen = freezes
        .clone()
        .map(|budget| &pool.active[budget.index])
        .fold(Timetable::never(pool.period), Timetable::union);
    let Some(first) = freezes.find(|budget| !pool.active[budget.index].is_never()) else { return Vec::new() };

    let (release, since) = (pool.release, first_with_budgeted_repair());
    let (severity, title) = match release.repair {
        _ if pool.governed().contains(&Reason::Unhealthy) => {
            (Severity::Warning, "a budget of 0 also stops node repair".into())
        }
        _ if !release.rules().has_budgeted_repair => (
            Severity::Note,
            format!("after an upgrade to Karpenter {since}, this freeze will also stop node repair"),
        ),
        Some(RepairMode::IgnoresBudgets) => {
            (Severity::Note, "without --legacy-node-repair, this freeze will also stop node repair".into())
        }
        _ => (Severity::Note, "if node repair is enabled, this freeze also stops it".into()),
    };
    let wait = if frozen.is_always() {
        "is then never repaired".into()
    } else {
        format!("then waits for the end of the freeze, which is active for {}", pool.share(&frozen))
    };
    let finding = Rule::FreezeStopsRepair
        .finding(severity, Place::budget(first.index, "nodes"), title)
        .effect(format!(
            "From Karpenter {since}, node repair obeys budgets under the reason Unhealthy, and a budget without `reasons` applies to it too. An unhealthy node {wait}."
        ))
        .advice("List Empty, Drifted and Underutilized under `reasons`, which every v1 release accepts. If repair is meant to wait, list Unhealthy too.")
        .fix(pool.drafts());
    vec![finding]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::testing::*;
    use super::*;
    use crate::core::karpenter::provider::Provider;
    use crate::core::karpenter::release::Release;

    const FREEZE: &str = "{nodes: '2'}, {nodes: '0', schedule: 0 9 * * mon-fri, duration: 8h}";

    fn found(pool: &serde_json::Value, release: Release) -> Option<Finding> {
        findings_under(pool, release).into_iter().find(|finding| finding.rule == Rule::FreezeStopsRepair)
    }

    #[test]
    fn it_is_a_note_unless_repair_is_known_to_obey_budgets() {
        let stated = |version: &str| Release::stated(version.parse().unwrap(), Provider::of(""));
        for (release, severity, says) in [
            (Release::default(), Severity::Note, "after an upgrade"),
            (stated("1.14").with_repair_settings(true, false), Severity::Note, "after an upgrade"),
            (stated("1.15"), Severity::Note, "if node repair is enabled"),
            (stated("1.15").with_repair_settings(true, true), Severity::Note, "--legacy-node-repair"),
            (stated("1.15").with_repair_settings(true, false), Severity::Warning, "40 of 168 hours"),
        ] {
            let finding = found(&pool(FREEZE), release).unwrap();
            assert!(finding.severity == severity && finding.message().contains(says), "{finding:?}");
        }
        let named = pool(&format!("{FREEZE}, {{nodes: '1', reasons: [Unhealthy]}}"));
        assert_eq!(found(&named, Release::default()).unwrap().severity, Severity::Warning);
    }

    #[test]
    fn the_fix_names_the_other_reasons_and_keeps_a_limit_on_repair() {
        let fix = found(&pool("{nodes: '0'}"), Release::default()).unwrap().fix;
        let others = ["Empty", "Drifted", "Underutilized"];
        assert_eq!(json!(fix), json!([{"nodes": "0", "reasons": others}, {"nodes": "10%"}]));
    }

    #[test]
    fn a_freeze_that_is_meant_for_repair_is_no_finding() {
        let window = ["metadata", "annotations", "karpenter-audit/window.unhealthy"];
        for pool in [
            pool("{nodes: '0', reasons: [Drifted, Unhealthy]}"),
            with(pool("{nodes: '0'}"), &window, "never"),
        ] {
            assert!(found(&pool, Release::default()).is_none(), "{pool}");
        }
    }
}
