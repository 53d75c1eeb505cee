//! What is missing at the start is named, and picked up when it comes.

use serde_json::json;

use crate::harness::{Cluster, tool};

#[test]
fn missing_rights_missing_crds_and_a_bad_object_are_named_and_outlived() {
    let cluster = Cluster::bare();
    cluster.grant_rights();
    tool(cluster.kubectl().args(["delete", "rolebinding", "karpenter-audit-events"]));
    let exporter = cluster.serve_unready(&["--karpenter-url", "none"]);
    exporter.wait_for_message("Install the CRDs of Karpenter 1.0 or later");
    exporter.wait_for_message(r#"cannot list resource "events""#);
    assert_eq!(exporter.get("/readyz").0, 503);

    cluster.install_crds();
    exporter.wait_until("readiness without Events", |exporter| exporter.get("/readyz").0 == 200);
    assert_eq!(exporter.value(r#"source_up{source="events"}"#), Some(0.0));
    assert_eq!(exporter.value(r#"source_up{source="karpenter"}"#), None);
    cluster.grant_rights();
    exporter.wait_for_watches(1.0);

    cluster.add_pool("good", json!([{"nodes": "100%"}]), &["a"]);
    cluster.add_pool("bad", json!([{"nodes": "100%"}]), &["b"]);
    cluster.patch_claim("b", json!({"spec": {"expireAfter": 7}}));
    let late = cluster.serve_unready(&["--karpenter-url", "none"]);
    let expected = |pool| format!("expected_allowed_disruptions{{nodepool=\"{pool}\",reason=\"Empty\"}}");
    for exporter in [&exporter, &late] {
        exporter.wait_for_message("NodeClaim b does not decode");
        exporter.wait_for(&expected("good"), 1.0);
        assert_eq!(exporter.value(r#"source_up{source="nodeclaims"}"#), Some(0.0));
        assert_eq!(exporter.value(&expected("bad")), None);
    }
    cluster.patch_claim("b", json!({"spec": {"expireAfter": "720h"}}));
    exporter.wait_for_watches(1.0);
    exporter.wait_for(&expected("bad"), 1.0);
}
