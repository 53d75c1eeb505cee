//! A template that has not been rendered, where the real value should be.

use serde_json::Value;

use super::{Finding, Place, Rule, Severity, Subject};
use crate::core::karpenter::pool::is_templated;

/// For a file that a template keeps from parsing at all.
pub fn finding(place: Place) -> Finding {
    Rule::UnrenderedTemplate
        .finding(Severity::Error, place, "this is a template, not a manifest")
        .effect("Karpenter never sees this text, so its budgets cannot be checked as it stands.")
        .advice("Check the rendered manifest instead, as in `helm template . | karpenter-audit lint -`. The same works with the output of kustomize, envsubst or Terraform.")
}

pub(in crate::core::review::lint) fn check(subject: &Subject) -> Vec<Finding> {
    let roots: [&[&str]; 2] = [&["spec", "disruption"], &["spec", "template", "spec", "expireAfter"]];
    let first = roots.into_iter().find_map(|root| {
        let mut place = Place::at(root);
        find(root.iter().fold(&subject.pool.document, |value, key| &value[key]), &mut place.path)
            .then_some(place)
    });
    Vec::from_iter(first.map(finding))
}

/// Leaves `path` at the first template.
fn find(value: &Value, path: &mut Vec<String>) -> bool {
    let mut within = |step: String, value| {
        path.push(step);
        find(value, path) || path.pop().is_none()
    };
    match value {
        Value::String(text) => is_templated(text),
        Value::Array(items) => items.iter().enumerate().any(|(index, item)| within(index.to_string(), item)),
        Value::Object(fields) => fields.iter().any(|(key, value)| within(key.clone(), value)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    #[test]
    fn only_a_template_in_the_disruption_settings_counts_and_only_once() {
        let budgets = pool(
            "{nodes: '1'}, {nodes: '${NODES}', schedule: '{{ .Values.a | default \"0 0 * * *\" }}', duration: '%{x}'}",
        );
        assert_only(&budgets, "error unrendered-template", &["helm template"]);
        assert_eq!(findings(&budgets)[0].place.path.join("/"), "spec/disruption/budgets/1/nodes");
        assert_clean(&with(pool("{nodes: '1'}"), &["metadata", "name"], "${CLUSTER}-default"));
    }
}
