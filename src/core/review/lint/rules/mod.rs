//! One file for each rule, with its tests.

pub(super) mod always_closed;
pub(super) mod day_fields_or;
pub(super) mod do_not_disrupt;
pub(super) mod drain_outlasts_window;
pub(super) mod empty_reasons;
pub(super) mod expiry_ignores_budgets;
pub(super) mod floating_image;
pub(super) mod freeze_over;
pub(super) mod freeze_stops_repair;
pub(super) mod instant_consolidation;
pub(super) mod invalid_annotation;
pub(super) mod invalid_schedule;
pub(super) mod needs_newer_karpenter;
pub(super) mod never_active;
pub(super) mod never_opens;
pub(super) mod not_a_rate_limit;
pub(super) mod old_api_version;
pub(super) mod open_outside_window;
pub(super) mod reason_unbounded;
pub(super) mod rejected_by_api;
pub(super) mod schedule_never_fires;
pub(super) mod shadowed_budget;
pub(super) mod static_pool_at_limit;
pub(super) mod unknown_field;
pub mod unrendered_template;
pub(super) mod window_not_enforced;
pub(super) mod window_stretched;

use super::subject::{Subject, Timetables};
use super::{Finding, Place, Rule, Severity};

/// The known word that `written` is most likely a slip for.
pub(super) fn closest<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let written = written.chars().take(100).collect::<String>().to_lowercase();
    let distances =
        known.into_iter().map(|word| (strsim::osa_distance(&written, &word.to_lowercase()), word));
    distances.min().filter(|(distance, _)| *distance <= 2).map(|(_, word)| word)
}

#[cfg(test)]
mod testing {
    use serde_json::Value;

    use crate::core::basics::time::at;
    use crate::core::karpenter::budget::Draft;
    use crate::core::karpenter::pool::{NodePool, Origin};
    use crate::core::karpenter::release::Release;
    use crate::core::review::lint::{Finding, Rule, Severity, lint};

    pub const NOW: &str = "2026-03-02T12:00:00Z";

    /// A whole pool with nothing to remark on, and these budgets in YAML's flow style.
    pub fn pool(budgets: &str) -> Value {
        let text = format!(
            "{{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {{name: p}}, \
             spec: {{disruption: {{consolidateAfter: 1m, budgets: [{budgets}]}}, template: {{spec: {{expireAfter: Never}}}}}}}}"
        );
        serde_saphyr::from_str(&text).unwrap()
    }

    pub fn with(mut pool: Value, path: &[&str], value: impl Into<Value>) -> Value {
        *path.iter().fold(&mut pool, |part, key| &mut part[key]) = value.into();
        pool
    }

    pub fn findings_under(pool: &Value, release: Release) -> Vec<Finding> {
        lint(&NodePool::read(pool.clone(), Origin::Manifest), release, at(NOW))
    }

    /// Without the notes on repair that nearly every short example would get.
    pub fn findings(pool: &Value) -> Vec<Finding> {
        let mut all = findings_under(pool, Release::default());
        all.retain(|one| one.severity > Severity::Note || !one.title.contains("repair"));
        all
    }

    pub fn ids(pool: &Value) -> Vec<String> {
        findings(pool).iter().map(|finding| format!("{} {}", finding.severity, finding.rule)).collect()
    }

    #[track_caller]
    pub fn assert_clean(pool: &Value) {
        assert_eq!(ids(pool), [""; 0], "{pool}");
    }

    /// The pool has just this finding, it says these things, and its fix leaves no warning,
    /// stops no repair, and suits every v1 release.
    #[track_caller]
    pub fn assert_only(pool: &Value, id: &str, says: &[&str]) {
        assert_eq!(ids(pool), [id], "{pool}");
        let finding = findings(pool).remove(0);
        let text = format!(
            "{} {}",
            finding.message(),
            Draft::yaml(finding.fix.as_deref().unwrap_or_default()).join("\n")
        );
        says.iter().for_each(|words| assert!(text.contains(words), "{words:?} is not in: {text}"));
        if let Some(fix) = finding.fix {
            let fixed =
                NodePool::read(pool.clone(), Origin::Manifest).edited(&fix, &finding.annotations).document;
            assert!(
                findings_under(&fixed, Release::default()).iter().all(|left| {
                    left.severity == Severity::Note
                        && ![Rule::FreezeStopsRepair, Rule::NeedsNewerKarpenter].contains(&left.rule)
                }),
                "{:?} after {text}",
                ids(&fixed)
            );
        }
    }
}
