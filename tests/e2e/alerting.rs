//! The whole chain: API server, two exporters, Prometheus, Alertmanager and a webhook.

use std::process::Command;

use serde_json::json;

use crate::harness::{Alertmanager, Cluster, Prometheus, tool};
use crate::support::objects;

#[test]
fn a_node_disrupted_outside_its_window_pages_once_and_a_lawful_one_not_at_all() {
    let (cluster, alertmanager) = (Cluster::start(), Alertmanager::start());
    let replicas = [(); 2].map(|()| cluster.serve(&["--karpenter-url", "none"]));
    let prometheus = Prometheus::start(
        &[("audit", json!({"cluster": "prod"}), &replicas.each_ref())],
        Some(&alertmanager),
    );
    let in_six_hours = chrono::Utc::now() + chrono::TimeDelta::hours(6);
    for (name, window, claim) in [
        ("lawful", "always".into(), "a"),
        ("payments", in_six_hours.format("daily %H:00-%H:30 UTC").to_string(), "b"),
    ] {
        let mut pool = objects::pool(name, json!([{"nodes": "1"}]));
        pool["metadata"]["annotations"] = json!({"karpenter-audit/window": window});
        cluster.create_pool(pool, &[claim]);
    }

    cluster.disrupt("a", "Drifted");
    prometheus.wait_for(r#"sum(karpenter_audit_terminations_total{verdict="within_budget"}) == 2"#);
    assert_eq!(
        prometheus.query(r#"ALERTS{nodepool="lawful"} or ALERTS{alertstate="firing"}"#),
        Vec::<serde_json::Value>::new()
    );

    cluster.disrupt("b", "Drifted");
    let page = alertmanager.notifications(1).remove(0);
    let alert = &page["alerts"][0];
    assert_eq!((&page["receiver"], page["alerts"].as_array().unwrap().len()), (&json!("pager"), 1));
    let labels = json!({"alertname": "KarpenterAuditDisruptedOutsideWindow", "cluster": "prod", "nodepool": "payments", "severity": "critical", "verdict": "out_of_window"});
    assert_eq!(alert["labels"], labels);
    let follow = |key: &str| {
        replicas[0]
            .get(alert["annotations"][key].as_str().unwrap().trim_start_matches("http://localhost:9810"))
            .1
    };
    assert!(
        follow("runbook_url").contains("KarpenterAuditDisruptedOutsideWindow")
            && follow("status_url").contains(">b</a>")
    );

    // The documented test alert comes after whatever the second replica could have added.
    prometheus.wait_for("count(karpenter_audit_last_violation_timestamp_seconds offset 5s) == 2");
    let guide = std::fs::read_to_string("docs/install.md")
        .unwrap()
        .replace("http://localhost:9093", &alertmanager.url);
    tool(
        Command::new("amtool")
            .args(guide.lines().find_map(|line| line.strip_prefix("amtool ")).unwrap().split(' ')),
    );
    let pools: Vec<_> =
        alertmanager.notifications(2).iter().map(|one| one["commonLabels"]["nodepool"].clone()).collect();
    assert_eq!(pools, ["payments", "test"]);
}
