//! The budgets allow disruption outside the pool's declared window.

use itertools::Itertools;

use super::{Finding, Place, Rule, Severity, Timetables};
use crate::core::budget::{Reason, Window};
use crate::core::plan::{self, Request};
use crate::core::pool::declared_window;
use crate::core::time::{hours, long, stamp};

pub fn check(pool: &Timetables) -> Vec<Finding> {
    let windows = &pool.pool.policy.windows;
    let mut declared =
        Reason::ALL.into_iter().filter_map(|reason| Some((reason, windows[reason].as_ref()?))).collect_vec();
    let mut findings = Vec::new();
    while let Some(&(_, window)) = declared.first() {
        let reasons =
            declared.extract_if(.., |(_, other)| *other == window).map(|(reason, _)| reason).collect_vec();
        findings.extend(unenforced(pool, window, &reasons));
    }
    findings
}

fn unenforced(pool: &Timetables, window: &Window, sharing: &[Reason]) -> Option<Finding> {
    let shut = window.timetable(pool.period).complement();
    let outside = |reason: Reason| shut.clone().without(&pool.frozen[reason]);
    let reasons = pool.reasons_where(|reason| sharing.contains(&reason) && !outside(reason).is_never());
    let all = reasons.iter().map(|reason| outside(*reason)).reduce(|all, one| all.union(&one))?;
    let first = all.spans().next()?;

    let (annotation, _) = declared_window(&pool.pool.document, reasons[0])?;
    let place = Place::at(&["metadata", "annotations", &annotation]);
    let open = pool.budgets.covering(reasons[0]).filter(|budget| !budget.limit.is_frozen());
    let allow = open.min_by_key(|budget| budget.schedule.is_some()).map_or("10%", |budget| &budget.nodes);
    let text = window.to_string();
    let request = Request {
        window,
        text: &text,
        allow,
        reasons: sharing,
        from: Some(pool.pool),
        release: pool.release,
        at: pool.now,
    };
    let only = if sharing == Reason::EXCEPT_REPAIR {
        String::new()
    } else {
        format!(" --reasons {} --from FILE", sharing.iter().join(","))
    };
    Some(
        Rule::WindowNotEnforced
            .finding(Severity::Error, place, "the budgets do not enforce the declared window")
            .effect(format!(
                "Karpenter reads only the budgets, and they allow disruption for {} outside it: {} hours in the coming year, first on {} ({}).",
                pool.named(&reasons),
                hours(all.length()),
                long(first.start, window.zone()),
                stamp(first.start),
            ))
            .advice(format!("Let `karpenter-audit plan` write the budgets, with `--window '{text}'` and `--allow {allow}{only}`."))
            .fix(plan::budgets(&request).ok().map(|(budgets, _)| budgets)),
    )
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    fn declared(budgets: &str, key: &str, window: &str) -> serde_json::Value {
        with(pool(budgets), &["metadata", "annotations", key], window)
    }

    #[test]
    fn it_names_the_first_summer_morning() {
        let winter = "{nodes: '2'}, {nodes: '0', schedule: 0 5 * * *, duration: 20h}";
        let slipping = declared(winter, "karpenter-audit/window", "daily 02:00-06:00 Europe/Berlin");
        assert_only(
            &slipping,
            "error window-not-enforced",
            &["Sun 29 Mar 2026 06:00 CEST", "`--window 'daily 02:00-06:00 Europe/Berlin'` and `--allow 2`"],
        );
        assert_clean(&declared(winter, "karpenter-audit/window", "daily 01:00-05:00 UTC"));
    }

    #[test]
    fn a_mistake_in_an_annotation_neither_hides_it_nor_switches_the_general_window_off() {
        let open = declared("{nodes: '2'}", "karpenter-audit/window", "daily 02:00-06:00 UTC");
        for (key, value) in
            [("window.drifted", "daly 02:00-06:00 UTC"), ("window.drift", "never"), ("ignore", "x")]
        {
            let pool =
                with(open.clone(), &["metadata", "annotations", &format!("karpenter-audit/{key}")], value);
            assert_eq!(ids(&pool), ["error invalid-annotation", "error window-not-enforced"], "{key}");
            let finding = findings(&pool).remove(1);
            assert!(finding.effect.contains("every reason"), "{}", finding.effect);
            assert_eq!(finding.place.path[2], "karpenter-audit/window");
        }
    }

    #[test]
    fn it_is_the_one_finding_for_a_window_read_as_permission() {
        let misread = declared(
            "{nodes: 10%}, {nodes: '1', reasons: [Drifted], schedule: '@daily', duration: 4h}",
            "karpenter-audit/window.drifted",
            "daily 00:00-04:00 UTC",
        );
        assert_only(&misread, "error window-not-enforced", &["--reasons Drifted"]);
    }
}
