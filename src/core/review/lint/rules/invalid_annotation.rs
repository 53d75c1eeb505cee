//! A `karpenter-audit/` annotation that is unknown, misplaced or does not parse.

use serde_json::Value;
use strum::VariantNames;

use super::{Finding, Place, Rule, Severity, Subject, closest};
use crate::core::basics::text::list;
use crate::core::basics::typed;
use crate::core::karpenter::budget::{DatedFreeze, Reason, Window};
use crate::core::karpenter::pool::{
    ANNOTATION_PREFIX, BEFORE_FREEZE_ANNOTATION, FREEZE_ANNOTATION, Origin, REPAIR_THRESHOLD_ANNOTATION,
    TEST_ALERT_ANNOTATION, WINDOW_ANNOTATION, is_templated, parse_repair_threshold, window_annotation,
};
use crate::core::review::lint::waivers::{IGNORE_ANNOTATION, waivers};

/// Null is how a merge patch removes one.
fn ours(metadata: &Value) -> impl Iterator<Item = (&String, &Value)> {
    let annotations = metadata["annotations"].as_object().into_iter().flatten();
    annotations.filter(|(key, value)| key.to_lowercase().starts_with(ANNOTATION_PREFIX) && !value.is_null())
}

pub fn check(subject: &Subject) -> Vec<Finding> {
    let document = &subject.pool.document;
    let own = ours(&document["metadata"]).filter_map(|(key, value)| {
        let (on_key, title, advice) = problem(key, value, subject.pool.origin)?;
        let place = Place { on_key, ..Place::at(&["metadata", "annotations", key]) };
        Some(
            Rule::InvalidAnnotation
                .finding(Severity::Error, place, title)
                .effect("karpenter-audit ignores this annotation.")
                .advice(advice),
        )
    });
    let misplaced = ours(&document["spec"]["template"]["metadata"]).map(|(key, _)| {
        Rule::InvalidAnnotation
            .finding(Severity::Error, Place::at(&["spec", "template", "metadata", "annotations", key]).key(), "this annotation is on the node template")
            .effect("karpenter-audit does not read it there, and every change to it makes all of the NodePool's nodes drift.")
            .advice("Move it to the NodePool's own metadata.")
    });
    own.chain(misplaced).collect()
}

/// Whether the key is at fault, what is wrong, and the advice.
fn problem(key: &str, value: &Value, origin: Origin) -> Option<(bool, String, String)> {
    let windows = Reason::ALL.map(window_annotation);
    let known = || {
        [
            WINDOW_ANNOTATION,
            FREEZE_ANNOTATION,
            REPAIR_THRESHOLD_ANNOTATION,
            TEST_ALERT_ANNOTATION,
            IGNORE_ANNOTATION,
        ]
        .into_iter()
        .chain(windows.iter().map(String::as_str))
    };
    if key == BEFORE_FREEZE_ANNOTATION {
        return None;
    }
    if !known().any(|known| known == key) {
        let advice = closest(key, known()).map_or_else(
            || format!("The known annotations are {}.", list(known())),
            |meant| format!("Did you mean `{meant}`?"),
        );
        return Some((true, format!("there is no annotation {key:?}"), advice));
    }
    let (title, advice) = match (key, value.as_str()) {
        (_, None) => (
            "an annotation must be a string".into(),
            format!("Quote it: \"{value}\". The API server refuses it as it is."),
        ),
        (_, Some(text)) if is_templated(text) && origin == Origin::Manifest => return None,
        (FREEZE_ANNOTATION, Some(text)) => (
            DatedFreeze::parse_all(text).err()?.to_string(),
            "A freeze is FROM..TO ZONE, such as `2026-12-20..2027-01-04 Europe/Berlin`. Join several with `;`.".into(),
        ),
        (REPAIR_THRESHOLD_ANNOTATION, Some(text)) if parse_repair_threshold(text).is_some() => return None,
        (REPAIR_THRESHOLD_ANNOTATION, Some(text)) => (
            format!("{text:?} is not a number of nodes"),
            "Write a percentage such as `50%`, or a count such as \"2\".".into(),
        ),
        (TEST_ALERT_ANNOTATION, Some(text)) => (
            typed::instant(text).err()?.to_string(),
            "Write the time or the date until which the alert is to fire. A duration is not accepted, because it would start again whenever the exporter restarts.".into(),
        ),
        (IGNORE_ANNOTATION, Some(text)) => {
            let id = waivers(text).find(|id| id.parse::<Rule>().is_err())?;
            let meant = closest(id, Rule::VARIANTS.iter().copied());
            (
                format!("there is no rule {id:?}"),
                meant.map_or("List the names of lint rules, separated by commas.".into(), |meant| {
                    format!("Did you mean `{meant}`?")
                }),
            )
        }
        (_, Some(text)) => (
            Window::parse(text).err()?.to_string(),
            "A window is `always`, `never`, or DAYS HH:MM-HH:MM ZONE. Join several with `;`.".into(),
        ),
    };
    Some((false, title, advice))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::testing::*;

    #[test]
    fn each_annotation_is_checked_by_its_own_grammar() {
        let annotated = |key: &str, value| {
            with(pool("{nodes: '1'}"), &["metadata", "annotations", &format!("karpenter-audit/{key}")], value)
        };
        for (key, value, says) in [
            ("window", json!("mon-fri 08:00-16:00"), "has no time zone"),
            ("freeze", json!("2026-12-20..2027-01-04"), "has no time zone"),
            ("window.drift", json!("never"), "`karpenter-audit/window.drifted`?"),
            ("repair-threshold", json!("half"), "not a number of nodes"),
            ("repair-threshold", json!(2), "Quote it"),
            ("ignore", json!("always-closed, never-open"), "`never-opens`?"),
        ] {
            assert_only(&annotated(key, value), "error invalid-annotation", &[says]);
        }
        for (key, value) in
            [("window", json!("always")), ("window.empty", json!(null)), ("repair-threshold", json!("50%"))]
        {
            assert_clean(&annotated(key, value));
        }
    }

    #[test]
    fn the_node_template_is_the_wrong_place() {
        let misplaced = with(
            pool("{nodes: '1'}"),
            &["spec", "template", "metadata", "annotations", "karpenter-audit/window"],
            "never",
        );
        assert_only(&misplaced, "error invalid-annotation", &["nodes drift"]);
    }

    #[test]
    fn a_waived_rule_is_silent() {
        assert_clean(&with(
            pool(""),
            &["metadata", "annotations", "karpenter-audit/ignore"],
            "never-opens, reason-unbounded",
        ));
    }
}
