//! `karpenter.sh/do-not-disrupt` does nothing on a NodePool, and on its template overrules every budget.

use super::{Finding, Place, Rule, Severity, Subject};
use crate::core::karpenter::pool::DO_NOT_DISRUPT;

pub fn check(subject: &Subject) -> Vec<Finding> {
    let pool = subject.pool;
    let on_template = Place::at(&["spec", "template", "metadata", "annotations", DO_NOT_DISRUPT]);
    let written = &pool.document["spec"]["template"]["metadata"]["annotations"][DO_NOT_DISRUPT];
    let is_meant = |text: &str| text.trim().eq_ignore_ascii_case("true");
    let finding = if pool.protects_nodes() {
        Rule::DoNotDisrupt
            .finding(Severity::Note, on_template, "every node of this NodePool has do-not-disrupt")
            .effect("Karpenter never replaces or consolidates such a node, whatever the budgets allow. Expiration and interruption can still remove it.")
            .advice("To block disruption only at certain times, use a scheduled budget of 0 instead. If you remove the annotation here, the existing nodes become drifted, but they keep the annotation until you remove it from them too.")
    } else if written.as_str().is_some_and(is_meant) {
        Rule::DoNotDisrupt
            .finding(
                Severity::Warning,
                on_template,
                format!("Karpenter ignores do-not-disrupt with the value {written}"),
            )
            .effect("The nodes are disrupted as the budgets allow.")
            .advice("Write exactly \"true\".")
    } else if pool.annotation(DO_NOT_DISRUPT).is_some_and(is_meant) {
        Rule::DoNotDisrupt
            .finding(Severity::Warning, Place::annotation(DO_NOT_DISRUPT).key(), "do-not-disrupt does nothing on a NodePool")
            .effect("Karpenter reads it only on Nodes and pods, so this NodePool's nodes are disrupted as the budgets allow.")
            .advice("To stop disruption, use a budget of 0. `karpenter-audit plan --window never` writes one.")
    } else {
        return Vec::new();
    };
    vec![finding]
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::DO_NOT_DISRUPT;

    #[test]
    fn it_counts_only_on_the_template_and_only_as_true() {
        let on = |path: &[&str], value| {
            with(pool("{nodes: '1'}"), &[path, &["metadata", "annotations", DO_NOT_DISRUPT]].concat(), value)
        };
        assert_only(
            &on(&["spec", "template"], "true"),
            "note do-not-disrupt",
            &["Expiration and interruption can still"],
        );
        assert_only(&on(&["spec", "template"], "True"), "warning do-not-disrupt", &["ignores"]);
        assert_only(&on(&[], "true"), "warning do-not-disrupt", &["does nothing on a NodePool"]);
        assert_clean(&on(&["spec", "template"], "false"));
    }
}
