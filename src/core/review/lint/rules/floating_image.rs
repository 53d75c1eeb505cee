//! Each release of an image replaces every node, at an hour that nobody chose.

use chrono::TimeDelta;

use super::{Finding, Place, Rule, Severity, Timetables};
use crate::core::karpenter::budget::Reason;

pub fn check(subject: &Timetables) -> Vec<Finding> {
    let Some(class) = subject.pool.class.as_deref() else { return Vec::new() };
    let Some(image) = class.floating_image() else { return Vec::new() };
    // A freeze for the holidays is no window.
    let open = subject.frozen[Reason::Drifted].clone().complement();
    if subject.pool.protects_nodes() || open.spans().all(|span| span.length() < TimeDelta::weeks(1)) {
        return Vec::new();
    }
    let place = Place::at(&["spec", "template", "spec", "nodeClassRef"]).key();
    let finding = Rule::FloatingImage
        .finding(Severity::Note, place, "a new image can replace every node at any hour")
        .effect(format!(
            "{class} follows the latest image, through {image}. Each release of that image makes every node drift, and no budget confines drift to a window."
        ))
        .advice("Pin the image to a version, or give drift a window, as with `karpenter-audit plan --reasons Drifted --window 'tue 02:00-06:00 UTC'`.");
    vec![finding]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::testing::*;
    use crate::core::basics::time::at;
    use crate::core::karpenter::node_class::NodeClass;
    use crate::core::karpenter::pool::{NodePool, Origin};
    use crate::core::karpenter::release::Release;
    use crate::core::review::lint::{Rule, lint};

    #[test]
    fn it_takes_a_floating_image_and_drift_without_a_window() {
        let nightly = "{nodes: '1'}, {nodes: '0', schedule: 0 6 * * *, duration: 20h}";
        for (case, alias, budgets, is_found) in [
            ("always open", "al2023@latest", "{nodes: '1'}", true),
            ("pinned", "al2023@v20260915", "{nodes: '1'}", false),
            ("a window", "al2023@latest", nightly, false),
            (
                "a window for another reason",
                "al2023@latest",
                &nightly.replace("20h", "20h, reasons: [Empty]"),
                true,
            ),
            ("a yearly freeze", "al2023@latest", &nightly.replace("* * *", "24 12 *"), true),
            ("never open", "al2023@latest", "{nodes: '0'}", false),
        ] {
            let class = json!({"apiVersion": "karpenter.k8s.aws/v1", "spec": {"amiSelectorTerms": [{"alias": alias}]}});
            let class = Some(NodeClass::read(&class).into());
            let pool = NodePool { class, ..NodePool::read(pool(budgets), Origin::Manifest) };
            let findings = lint(&pool, Release::default(), at(NOW));
            assert_eq!(findings.iter().any(|one| one.rule == Rule::FloatingImage), is_found, "{case}");
        }
    }
}
