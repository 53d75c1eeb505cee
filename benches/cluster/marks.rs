//! How long a violation takes from its mark to its metric, while the cluster is busy.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use karpenter_audit::core::basics::time::stamp;
use serde_json::json;

use crate::NODES;
use crate::common::report;
use crate::harness::Cluster;
use crate::support::exporter::{Exporter, eventually};
use crate::support::objects::{TAINT, condition};

const UNDER_WAY: usize = 500;

pub fn node(index: usize) -> String {
    format!("/api/v1/nodes/node-{index:05}.eu-west-1.compute.internal")
}

pub fn claim(index: usize) -> String {
    format!("/apis/karpenter.sh/v1/nodeclaims/pool-{:03}-{index:05}", index % 50)
}

/// The nodes that are moved to `pool-001`, which then has about 600.
fn large_pool() -> impl Iterator<Item = usize> {
    (0..).filter(|index| index % 50 != 0).take(UNDER_WAY + 1)
}

pub fn prepare(cluster: &Cluster) {
    let budget = |nodes: usize| json!({"spec": {"disruption": {"budgets": [{"nodes": nodes.to_string()}]}}});
    cluster.patch_pool("pool-000", budget(0));
    cluster.patch_pool("pool-001", budget(UNDER_WAY));
    for path in large_pool().flat_map(|index| [node(index), claim(index)]) {
        cluster.must("PATCH", &path, json!({"metadata": {"labels": {"karpenter.sh/nodepool": "pool-001"}}}));
    }
}

pub fn mark(cluster: &Cluster, index: usize) {
    let condition = condition("DisruptionReason", "True", "Empty", &stamp(chrono::Utc::now()));
    cluster.must(
        "PATCH",
        &node(index),
        json!({"spec": {"taints": [{"key": TAINT, "effect": "NoSchedule"}]}}),
    );
    cluster.must(
        "PATCH",
        &format!("{}/status", claim(index)),
        json!({"status": {"conditions": [condition]}}),
    );
}

pub fn measure(cluster: &Cluster, exporter: &Exporter) {
    time_to_metric(
        cluster,
        exporter,
        "a violation's mark to its metric",
        3_900,
        r#"pool-000",verdict="during_freeze"#,
    );
    large_pool().take(UNDER_WAY).for_each(|index| mark(cluster, index));
    exporter.wait_for(r#"consuming_nodes{nodepool="pool-001"}"#, UNDER_WAY as f64);
    let one_more = large_pool().last().unwrap();
    time_to_metric(
        cluster,
        exporter,
        "the same with 500 nodes of its pool under way",
        one_more,
        r#"pool-001",verdict="over_budget"#,
    );
}

fn time_to_metric(cluster: &Cluster, exporter: &Exporter, measure: &str, index: usize, labels: &str) {
    let series = format!("last_violation_timestamp_seconds{{nodepool=\"{labels}\"}}");
    assert_eq!(exporter.value(&series), None);
    let (done, changes, started) = (AtomicBool::new(false), AtomicUsize::new(0), Instant::now());
    let change_nodes = || {
        while !done.load(Ordering::Relaxed) {
            let index = changes.fetch_add(1, Ordering::Relaxed);
            thread::sleep((Duration::from_millis(10) * index as u32).saturating_sub(started.elapsed()));
            let change = json!({"metadata": {"annotations": {"changed": measure}}});
            cluster.must("PATCH", &node(index % NODES), change);
        }
    };
    let seconds = thread::scope(|scope| {
        (0..8).for_each(|_| _ = scope.spawn(change_nodes));
        thread::sleep(Duration::from_secs(5));
        let marked = Instant::now();
        mark(cluster, index);
        let shown = eventually(|| exporter.value(&series).map(|_| marked.elapsed().as_secs_f64()));
        done.store(true, Ordering::Relaxed);
        shown
    });
    let rate = changes.into_inner() as f64 / started.elapsed().as_secs_f64();
    let took = seconds.map_or("never".into(), |seconds| format!("{seconds:.1} s"));
    let figures = format!("{took}, while {rate:.0} nodes changed each second");
    report(measure, &figures, seconds.is_some_and(|seconds| seconds < 12.0) && rate >= 95.0);
    if seconds.is_none() {
        print!("{}", exporter.messages());
    }
}
