//! A dated freeze has ended. Cron has no year, so its budget would hold again.

use super::{Finding, Place, Rule, Severity, Timetables};
use crate::core::basics::text::list;
use crate::core::basics::time::long;
use crate::core::karpenter::budget::{DatedFreeze, Draft};
use crate::core::karpenter::pool::FREEZE_ANNOTATION;
use crate::core::review::plan::{enforcing, horizon};

pub fn check(pool: &Timetables) -> Vec<Finding> {
    let (over, left): (Vec<_>, Vec<_>) =
        pool.pool.policy.freezes.iter().cloned().partition(|freeze| freeze.is_over(pool.now));
    let Some(_first) = over.first() else { return Vec::new() };
    let budgets_of = |freezes: &[DatedFreeze]| {
        Vec::from_iter(
            freezes.iter().flat_map(|freeze| enforcing::of_dated(pool.budgets, freeze, horizon(pool.now))),
        )
    };
    let (mut spent, wanted) = (budgets_of(&over), budgets_of(&left));
    spent.retain(|index| !wanted.contains(index));
    let again =
        spent.iter().filter_map(|index| pool.active[*index].spans().next()).map(|span| span.start).min();
    let kept = pool.budgets.all().iter().filter(|budget| !spent.contains(&budget.index));
    let finding = Rule::FreezeOver
        .finding(Severity::Warning, Place::annotation(FREEZE_ANNOTATION), format!("the freeze {} is over", list(&over)))
        .effect(match again {
            Some(again) => format!("A cron schedule has no year, so the freeze's budget will be active again from {}.", long(again, pool.zone)),
            None => "A cron schedule has no year, so any budget that was written for the freeze by hand will be active again next year.".into(),
        })
        .advice("Remove the freeze and its budget, which `karpenter-audit plan --from FILE --write` does for you. To repeat the freeze every year, write its days like `dec 20..jan 4`.")
        .fix(Vec::from_iter(kept.map(Draft::from)));
    vec![Finding { annotations: vec![(FREEZE_ANNOTATION.into(), DatedFreeze::text_of(&left))], ..finding }]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::testing::*;

    #[test]
    fn it_warns_from_the_minute_that_a_freeze_ends_and_the_fix_takes_out_only_that_one() {
        let declared = |end: &str, length: &str| {
            let others = "reasons: [Empty, Drifted, Underutilized], nodes: '0'";
            let budgets = format!(
                "{{nodes: '1'}}, {{{others}, schedule: 0 0 1 3 *, duration: {length}}}, {{{others}, schedule: 0 0 24 dec *, duration: 24h}}"
            );
            let text = format!("2026-03-01..2026-03-02T{end} UTC; dec 24 UTC");
            with(pool(&budgets), &["metadata", "annotations", "karpenter-audit/freeze"], text)
        };
        assert_clean(&declared("12:01", "36h1m"));
        let over = declared("12:00", "36h");
        assert_only(&over, "warning freeze-over", &["again from Mon 1 Mar 2027"]);
        let finding = findings(&over).remove(0);
        assert_eq!(json!(finding.annotations), json!([["karpenter-audit/freeze", "dec 24 UTC"]]));
        assert_eq!(finding.fix.unwrap().len(), 2);
    }
}
