//! The audit of a live cluster.

use std::process::Command;

use serde_json::json;

use crate::harness::{Cluster, FakeKarpenter, tool};
use crate::support::command::run;
use crate::support::exporter::gists;
use crate::support::scrape::raised;

#[test]
fn a_broken_freeze_shows_in_the_metrics_the_log_and_the_recording() {
    let (cluster, karpenter) = (Cluster::start(), FakeKarpenter::start());
    karpenter.lead("frozen", 2);
    let trace = cluster.path("trace.jsonl.gz");
    let mut exporter = cluster.serve(&["--karpenter-url", &karpenter.url(), "--record", &trace]);
    cluster.add_pool(
        "frozen",
        json!([{"nodes": "2"}, {"nodes": "0", "schedule": "* * * * *", "duration": "1h"}]),
        &["a"],
    );
    cluster.add_pool("open", json!([{"nodes": "50%"}]), &["b", "c", "d"]);
    exporter.wait_for(r#"expected_allowed_disruptions{nodepool="open",reason="Drifted"}"#, 2.0);

    cluster.mark("a", "Drifted");
    cluster.disrupt("b", "Empty");
    cluster.event("c", "TerminatingOnInterruption", "Interruption triggered termination for the NodeClaim");
    cluster.delete("c");
    let last = r#"last_violation_timestamp_seconds{nodepool="frozen",verdict="during_freeze"}"#;
    exporter.wait_until("the violation, before any deletion", |exporter| exporter.value(last).is_some());
    cluster.delete("a");
    exporter
        .wait_for(r#"terminations_total{nodepool="frozen",cause="drifted",verdict="during_freeze"}"#, 1.0);
    exporter.wait_for(r#"allowed_disruptions_mismatch{nodepool="frozen",reason="Empty",kind="stale"}"#, 1.0);

    std::fs::write(cluster.path("scrape"), exporter.metrics()).unwrap();
    tool(
        Command::new("promtool")
            .args(["check", "metrics"])
            .stdin(std::fs::File::open(cluster.path("scrape")).unwrap()),
    );
    assert!(exporter.stop().success());
    let logged = gists(&exporter.terminations());
    assert_eq!(logged, ["a drifted during_freeze", "b empty within_budget", "c interrupted exempt"]);
    let replayed = run(&["replay", &trace, "--output", "json"], "");
    assert_eq!((replayed.status, &*replayed.err), (1, ""));
    assert_eq!(gists(replayed.json()["terminations"].as_array().unwrap()), logged);
}

#[test]
fn a_restart_of_the_api_server_loses_nothing_and_counts_nothing_twice() {
    let mut cluster = Cluster::start();
    let exporter = cluster.serve(&["--karpenter-url", "none"]);
    cluster.add_pool("p", json!([{"nodes": "3"}]), &["before", "during", "after"]);
    cluster.mark("before", "Drifted");
    cluster.drain("before");
    exporter.wait_for(r#"terminations_total{nodepool="p",cause="drifted",verdict="within_budget"}"#, 1.0);

    cluster.restart_around(|hidden| {
        exporter.wait_for_watches(0.0);
        assert!(!exporter.metrics().contains("expected_allowed"));
        assert_eq!((exporter.get("/healthz").0, exporter.get("/readyz").0), (200, 503));
        hidden.disrupt("during", "Empty");
    });
    exporter.wait_for_watches(1.0);
    cluster.terminate("before");
    cluster.disrupt("after", "Empty");

    exporter.wait_for(r#"terminations_total{nodepool="p",cause="empty",verdict="within_budget"}"#, 1.0);
    let wanted = ["after empty within_budget", "before drifted within_budget", "during unknown unverifiable"];
    assert_eq!(gists(&exporter.terminations()), wanted);
    let metrics = exporter.metrics();
    assert!(raised(&metrics, "terminations_total").iter().all(|series| series.ends_with(" 1")), "{metrics}");
    assert!(exporter.messages().contains("cannot reach the API server"));
}
