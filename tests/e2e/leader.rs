//! Finding Karpenter through its Lease.

use serde_json::json;

use crate::harness::{Cluster, FakeKarpenter};

const REPORTED: &str = r#"reported_allowed_disruptions{nodepool="p",reason="Empty"}"#;
const UP: &str = r#"source_up{source="karpenter"}"#;

#[test]
fn it_follows_the_lease_from_one_pod_to_the_next() {
    let (cluster, first, second) = (Cluster::start(), FakeKarpenter::start(), FakeKarpenter::start());
    cluster.add_pool("p", json!([{"nodes": "2"}]), &[]);
    let exporter = cluster.serve(&[]);
    exporter.wait_for_message("--karpenter-url none");
    assert_eq!((exporter.value(UP), exporter.get("/readyz").0), (Some(0.0), 200));

    first.lead("p", 2);
    second.stand_by();
    cluster.elect("karpenter-a");
    cluster.add_karpenter_pod("karpenter-a", "ip-10-0-0-1.ec2.internal", first.port);
    cluster.add_karpenter_pod("karpenter-b", "ip-10-0-0-2.ec2.internal", second.port);
    exporter.wait_for(REPORTED, 2.0);

    // The old leader still answers, so only the Lease can tell.
    second.lead("p", 5);
    cluster.elect("karpenter-b");
    exporter.wait_for(REPORTED, 5.0);

    second.answer(|_| Ok(()));
    exporter.wait_for(UP, 0.0);
    assert!(!exporter.metrics().contains("reported_allowed") && !exporter.metrics().contains("mismatch"));

    // Under hostNetwork the holder is named for the node.
    cluster.elect("ip-10-0-0-1");
    exporter.wait_for(REPORTED, 2.0);
}
