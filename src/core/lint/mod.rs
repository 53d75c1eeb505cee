//! Finds budgets that do not do what they seem to. Each rule has a file in `rules`, and a section
//! in `docs/lint.md` under its id.

mod finding;
mod fix;
pub mod rules;
mod subject;

pub use self::finding::{Finding, Place, Rule, Severity};
use self::subject::{Subject, Timetables};
use super::pool::{NodePool, Origin};
use super::release::Release;
use super::time::Time;

pub const IGNORE_ANNOTATION: &str = "karpenter-audit/ignore";

type Check = fn(&Subject) -> Vec<Finding>;
type TimetableCheck = fn(&Timetables) -> Vec<Finding>;

/// What the API server has stored, it has accepted, even if only a later CRD than we know would.
const BEFORE_STORAGE: [Check; 4] = [
    rules::unrendered_template::check,
    rules::rejected_by_api::check,
    rules::unknown_field::check,
    rules::needs_newer_karpenter::check,
];

const AS_WRITTEN: [Check; 7] = [
    rules::invalid_schedule::check,
    rules::schedule_never_fires::check,
    rules::invalid_annotation::check,
    rules::empty_reasons::check,
    rules::day_fields_or::check,
    rules::instant_consolidation::check,
    rules::old_api_version::check,
];

/// One mistake gives one finding, so an error in the budgets silences all of these that come after it.
const OVER_TIME: [TimetableCheck; 10] = [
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
];

/// The most severe first.
pub fn lint(pool: &NodePool, release: Release, now: Time) -> Vec<Finding> {
    let subject = Subject { pool, release, now };
    let waived: Vec<Rule> = waivers(pool.annotation(IGNORE_ANNOTATION).unwrap_or_default())
        .filter_map(|id| id.parse().ok())
        .collect();
    let wanted = |finding: &Finding| !waived.contains(&finding.rule);
    let checks = BEFORE_STORAGE.iter().filter(|_| pool.origin == Origin::Manifest).chain(&AS_WRITTEN);
    let mut findings: Vec<Finding> = checks.flat_map(|check| check(&subject)).filter(wanted).collect();
    // Karpenter never reads our annotations, so a mistake in one changes nothing about the budgets.
    let has_error = |findings: &[Finding]| {
        findings.iter().any(|one| one.severity == Severity::Error && one.rule != Rule::InvalidAnnotation)
    };
    if let Some(timetables) = (!has_error(&findings)).then(|| Timetables::of(subject)).flatten() {
        for check in OVER_TIME {
            if !has_error(&findings) {
                findings.extend(check(&timetables).into_iter().filter(wanted));
            }
        }
    }
    findings.iter_mut().for_each(|finding| fix::finish(&subject, finding));
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    findings
}

fn waivers(annotation: &str) -> impl Iterator<Item = &str> {
    annotation
        .split(|character: char| character == ',' || character == ';' || character.is_whitespace())
        .filter(|id| !id.is_empty())
}
