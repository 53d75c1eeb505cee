//! The budgets allow disruption outside the pool's declared window, or in its dated freeze.

use itertools::Itertools;

use super::{Finding, Place, Rule, Severity, Timetables};
use crate::core::basics::time::{hours, long, stamp};
use crate::core::karpenter::budget::{DatedFreeze, Reason, Timetable, Window};
use crate::core::karpenter::pool::{FREEZE_ANNOTATION, declared_window};
use crate::core::review::plan::{self, Request};

pub fn check(pool: &Timetables) -> Vec<Finding> {
    let windows = &pool.pool.policy.windows;
    let mut declared =
        Reason::ALL.into_iter().filter_map(|reason| Some((reason, windows[reason].as_ref()?))).collect_vec();
    let mut findings = Vec::new();
    while let Some(&(_, window)) = declared.first() {
        let reasons =
            declared.extract_if(.., |(_, other)| *other == window).map(|(reason, _)| reason).collect_vec();
        findings.extend(of_window(pool, window, &reasons));
    }
    findings.extend(of_freezes(pool));
    findings
}

fn of_window(pool: &Timetables, window: &Window, sharing: &[Reason]) -> Option<Finding> {
    let (annotation, _) = declared_window(&pool.pool.document, sharing[0])?;
    let finding =
        unenforced(pool, window.timetable(pool.period).complement(), sharing, ("window", "outside"))?;
    Some(Finding { place: Place::annotation(&annotation), ..finding })
}

fn of_freezes(pool: &Timetables) -> Option<Finding> {
    let freezes = Some(&pool.pool.policy.freezes).filter(|freezes| !freezes.is_empty())?;
    let shut = DatedFreeze::any_of(freezes, pool.period);
    let finding = unenforced(pool, shut, &Reason::EXCEPT_REPAIR, ("freeze", "during"))?;
    Some(Finding { place: Place::annotation(FREEZE_ANNOTATION), ..finding })
}

fn unenforced(
    pool: &Timetables,
    shut: Timetable,
    sharing: &[Reason],
    (what, side): (&str, &str),
) -> Option<Finding> {
    let escaping = |reason: Reason| shut.clone().without(&pool.frozen[reason]);
    let reasons = pool.reasons_where(|reason| sharing.contains(&reason) && !escaping(reason).is_never());
    let all = reasons.iter().map(|reason| escaping(*reason)).reduce(|all, one| all.union(&one))?;
    let first = all.spans().next()?;

    // The plan is for all that the pool declares, so that one fix mends every such finding.
    let planned = Reason::ALL
        .into_iter()
        .filter(|reason| *reason != Reason::Unhealthy || pool.pool.policy.has_repair_window());
    let planned = planned.collect_vec();
    let only = if planned.contains(&Reason::Unhealthy) {
        format!(" --reasons {}", planned.iter().join(","))
    } else {
        String::new()
    };
    let (fix, annotations) =
        plan::unchecked(&Request::as_declared(pool.pool, &planned, pool.release, pool.now)).ok().unzip();
    let amount = format!("for {} hours in the coming year", hours(all.length()));
    let when = match all.contains(pool.now) {
        true => format!("right now, and {amount}"),
        false => format!("{amount}, first on {} ({})", long(first.start, pool.zone), stamp(first.start)),
    };
    let finding = Rule::WindowNotEnforced
        .finding(Severity::Error, Place::default(), format!("the budgets do not enforce the declared {what}"))
        .effect(format!(
            "Karpenter obeys only the budgets, and they allow disruption for {} {side} the {what}. That is so {when}.", pool.named(&reasons)))
        .advice(format!("Let `karpenter-audit plan --from FILE{only}` write the budgets."))
        .fix(fix);
    Some(Finding { annotations: annotations.unwrap_or_default(), ..finding })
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
            &["Sun 29 Mar 2026 06:00 CEST", "plan --from FILE", "- nodes: \"2\""],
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
        assert_only(&misread, "error window-not-enforced", &["for Drifted outside the window"]);
    }

    #[test]
    fn its_fix_keeps_the_pools_own_freeze_and_limit() {
        let december = "{nodes: '1'}, {nodes: '0', reasons: [Drifted], schedule: 0 0 1 12 *, duration: 744h}";
        let open = declared(december, "karpenter-audit/window.drifted", "daily 02:00-06:00 UTC");
        assert_only(
            &open,
            "error window-not-enforced",
            &["- nodes: \"1\"", "duration: 744h", "duration: 20h"],
        );
        assert_eq!(findings(&open)[0].loosens, [""; 0]);
    }

    #[test]
    fn a_dated_freeze_needs_its_budget_too() {
        let open = declared("{nodes: '1'}", "karpenter-audit/freeze", "2026-12-20..2027-01-04 Europe/Berlin");
        assert_only(
            &open,
            "error window-not-enforced",
            &["declared freeze", "384 hours", "\"0 23 19 dec *\""],
        );
    }
}
