//! Which rules are asked about a pool, and in what order.

use serde_json::Value;

use super::finding::{Finding, Rule, Severity};
use super::subject::{Subject, Timetables};
use super::waivers::waives;
use super::{partial, rules};
use crate::core::karpenter::budget::Budget;
use crate::core::karpenter::pool::{DISRUPTION_FIELDS, Extent, NodePool, Origin};

type Check = fn(&Subject) -> Vec<Finding>;
type TimetableCheck = fn(&Timetables) -> Vec<Finding>;

/// What the API server has stored, it has accepted, even if only a later CRD than we know would.
const BEFORE_STORAGE: [Check; 4] = [
    rules::unrendered_template::check,
    rules::rejected_by_api::check,
    rules::unknown_field::check,
    rules::needs_newer_karpenter::check,
];

const AS_WRITTEN: [Check; 10] = [
    rules::invalid_schedule::check,
    rules::schedule_never_fires::check,
    rules::invalid_annotation::check,
    rules::empty_reasons::check,
    rules::day_fields_or::check,
    rules::instant_consolidation::check,
    rules::old_api_version::check,
    rules::never_active::check,
    rules::do_not_disrupt::check,
    rules::static_pool_at_limit::check,
];

const OVER_TIME: [TimetableCheck; 13] = [
    rules::window_not_enforced::check,
    rules::open_outside_window::check,
    rules::reason_unbounded::check,
    rules::never_opens::check,
    rules::shadowed_budget::check,
    rules::window_stretched::check,
    rules::not_a_rate_limit::check,
    rules::expiry_ignores_budgets::check,
    rules::always_closed::check,
    rules::freeze_stops_repair::check,
    rules::freeze_over::check,
    rules::drain_outlasts_window::check,
    rules::floating_image::check,
];

/// With each rule's own fix, which may not be whole.
pub fn as_found(subject: &Subject) -> Vec<Finding> {
    let pool = subject.pool;
    let wanted = |finding: &Finding| !waives(pool, finding.rule);
    let checks = BEFORE_STORAGE.iter().filter(|_| pool.origin == Origin::Manifest).chain(&AS_WRITTEN);
    let mut findings: Vec<Finding> = checks.flat_map(|check| check(subject)).filter(wanted).collect();
    if !findings.iter().any(|finding| obscures_timetables(finding, pool))
        && (pool.extent == Extent::Whole || pool.states_budgets())
    {
        let mut later = over_time(*subject);
        if let Some(calmest) =
            (!later.is_empty()).then(|| partial::at_its_calmest(pool, subject.release.newest())).flatten()
        {
            let certain = over_time(Subject { pool: &calmest, ..*subject });
            later.retain(|one| {
                certain.iter().any(|other| {
                    (other.rule, other.severity, &other.place) == (one.rule, one.severity, &one.place)
                })
            });
        }
        findings.extend(later.into_iter().filter(wanted));
    }
    findings
}

fn over_time(subject: Subject) -> Vec<Finding> {
    Timetables::of(subject)
        .iter()
        .flat_map(|timetables| OVER_TIME.map(|check| check(timetables)))
        .flatten()
        .collect()
}

/// One mistake gives one finding, so the timetables are left alone if they are not what their author meant.
fn obscures_timetables(finding: &Finding, pool: &NodePool) -> bool {
    let key = finding.place.path.last().map_or("", String::as_str);
    match finding.rule {
        _ if finding.severity < Severity::Error => false,
        // A number without its quotes means what it says.
        Rule::RejectedByApi => {
            let pointer = format!("/{}", finding.place.path.join("/"));
            finding.place.is_in_budgets()
                && !(key == "nodes" && pool.document.pointer(&pointer).is_some_and(Value::is_u64))
        }
        Rule::UnknownField => {
            let meant = rules::closest(
                key,
                DISRUPTION_FIELDS.into_iter().chain(["disruption"]).chain(Budget::FIELDS),
            );
            let in_node = finding.place.path.len() > 4
                || finding.place.path.iter().any(|key| key == "metadata" || key == "limits");
            finding.place.is_in_budgets() || meant.is_some() && !in_node
        }
        Rule::InvalidSchedule | Rule::ScheduleNeverFires => true,
        _ => false,
    }
}
