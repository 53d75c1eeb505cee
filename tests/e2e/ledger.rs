//! The ledger across `kill -9`, and on a full disk.

use std::process::Command;

use itertools::Itertools;
use serde_json::json;

use crate::harness::Cluster;
use crate::support::exporter::{BINARY, Exporter, gists};

#[test]
fn after_a_kill_in_the_midst_of_terminations_each_is_in_the_ledger_once() {
    let cluster = Cluster::start();
    let folder = cluster.path("data");
    let arguments = ["--karpenter-url", "none", "--data-dir", &folder];
    let first = cluster.serve(&arguments);
    let [early, late] =
        ["early", "late"].map(|group| (0..10).map(|index| format!("{group}-{index}")).collect_vec());
    cluster.add_pool("frozen", json!([{"nodes": "0"}]), &["frozen-0"]);
    cluster.add_pool("open", json!([{"nodes": "100"}]), &["draining", "marked", "unseen"]);
    early.iter().chain(&late).for_each(|name| cluster.launch("open", name));

    cluster.mark("frozen-0", "Drifted");
    cluster.mark("marked", "Drifted");
    cluster.mark("draining", "Drifted");
    cluster.drain("draining");
    early.iter().for_each(|name| cluster.disrupt(name, "Empty"));
    first.wait_for(r#"terminations_total{nodepool="open",cause="empty",verdict="within_budget"}"#, 10.0);
    let last = r#"last_violation_timestamp_seconds{nodepool="frozen",verdict="during_freeze"}"#;
    let violated_at = first.value(last).unwrap();
    assert_eq!(first.history().len(), 13);

    for (index, name) in late.iter().enumerate() {
        cluster.disrupt(name, "Empty");
        if index == 4 {
            first.signal("KILL");
        }
    }
    cluster.delete("unseen");

    let mut second = cluster.serve(&arguments);
    assert_eq!(second.value(last), Some(violated_at));
    cluster.delete("frozen-0");
    cluster.delete("marked");
    second.wait_for(r#"terminations_total{nodepool="open",cause="drifted",verdict="within_budget"}"#, 1.0);
    second.wait_for(r#"terminations_total{nodepool="open",cause="unknown",verdict="unverifiable"}"#, 11.0);

    let fixed = [
        "draining drifted within_budget",
        "frozen-0 drifted during_freeze",
        "marked drifted within_budget",
        "unseen unknown unverifiable",
    ];
    let groups = early
        .iter()
        .map(|name| format!("{name} empty within_budget"))
        .chain(late.iter().map(|name| format!("{name} unknown unverifiable")));
    let wanted = groups.chain(fixed.map(String::from)).sorted().collect_vec();
    assert_eq!(second.history(), wanted);
    assert_eq!(gists(&[first.terminations(), second.terminations()].concat()), wanted);
    assert_eq!(
        second.value(r#"terminations_total{nodepool="open",cause="empty",verdict="within_budget"}"#),
        Some(0.0)
    );
    assert!(second.stop().success());
}

#[test]
fn a_full_disk_stops_the_ledger_and_the_recording_but_not_the_audit() {
    let cluster = Cluster::start();
    cluster.add_pool("p", json!([{"nodes": "100"}]), &[]);
    let (folder, trace) = (cluster.path("data"), cluster.path("trace.jsonl"));
    // No file may grow past 112 KiB, most of which the empty ledger has taken.
    let mut limited = Command::new("prlimit");
    limited.args([
        "--fsize=114688:",
        BINARY,
        "serve",
        "--listen=127.0.0.1:0",
        "--karpenter-url=none",
        "--kubeconfig",
        &cluster.path("admin"),
    ]);
    let exporter = Exporter::spawn(limited.args(["--data-dir", &folder, "--record", &trace]));
    exporter.wait_for_watches(1.0);
    for name in (0..40).map(|index| format!("node-{index}")) {
        cluster.launch("p", &name);
        cluster.disrupt(&name, "Empty");
    }
    exporter.wait_for(r#"terminations_total{nodepool="p",cause="empty",verdict="within_budget"}"#, 40.0);
    exporter.wait_for("ledger_up", 0.0);
    exporter.wait_for("recording_up", 0.0);
    assert_eq!(exporter.history().len(), 40);

    crate::harness::tool(Command::new("prlimit").args([
        "--fsize=unlimited:",
        "--pid",
        &exporter.process.id().to_string(),
    ]));
    exporter.wait_for("ledger_up", 1.0);
    assert_eq!(exporter.history().len(), 40);
    let replayed = crate::support::command::run(&["replay", &trace], "");
    assert!(replayed.status == 0 && replayed.out.contains("0 violations"), "{replayed:?}");
}
