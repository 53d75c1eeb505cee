//! A static pool launches a replacement first, and has no room for one.

use super::{Finding, Place, Rule, Severity, Subject};

pub fn check(subject: &Subject) -> Vec<Finding> {
    let written = &subject.pool.document["spec"]["limits"]["nodes"];
    let limit = written.as_u64().or_else(|| written.as_str()?.parse().ok());
    let full =
        subject.pool.replicas().zip(limit).filter(|(replicas, limit)| *replicas > 0 && limit <= replicas);
    Vec::from_iter(full.map(|(replicas, limit)| {
        Rule::StaticPoolAtLimit
            .finding(Severity::Warning, Place::at(&["spec", "limits", "nodes"]), format!("limits.nodes of {limit} leaves no room for a replacement beside the {replicas} replicas"))
            .effect("Karpenter launches the replacement before it deletes a drifted node, so drifted nodes are never replaced, whatever the budgets allow.")
            .advice(format!("Raise it to at least {}, or higher to replace several nodes at a time.", replicas.saturating_add(1)))
    }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::testing::*;

    #[test]
    fn one_node_of_room_is_enough() {
        let limited = |nodes| {
            with(with(pool("{nodes: '1'}"), &["spec", "replicas"], 3), &["spec", "limits", "nodes"], nodes)
        };
        assert_only(&limited(json!(3)), "warning static-pool-at-limit", &["at least 4"]);
        assert_only(&limited(json!("2")), "warning static-pool-at-limit", &["at least 4"]);
        assert_clean(&limited(json!(4)));
    }
}
