//! Nothing is cleared through a watch that is silent or late, and nothing is doubted on a quiet one.

use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};
use karpenter_audit::core::basics::time::{self, Time};
use serde_json::{Value, json};

use crate::harness::{Cluster, Proxy, once_observed};
use crate::support::command::run;
use crate::support::exporter::Exporter;

/// The exit status, and the cluster if there was a time to report on.
fn report(exporter: &Exporter, since: Time) -> (i32, Value) {
    let ran = run(&["report", "--url", &exporter.url, "--since", &since.to_rfc3339(), "-o", "json"], "");
    (ran.status, if ran.out.is_empty() { Value::Null } else { ran.json()["clusters"][0].take() })
}

fn reaches(cluster: &Value, time: Time) -> bool {
    cluster["until"].as_str().is_some_and(|until| time::parse(until).unwrap() > time)
}

/// Asks again and again, until a report covers a time well after the violation.
fn assert_never_clean(exporter: &Exporter, since: Time, violated_at: Time) {
    exporter.wait_until("a report that covers the violation", |exporter| {
        let (status, cluster) = report(exporter, since);
        assert!(
            status == 1 || !reaches(&cluster, violated_at),
            "{status}: {cluster}\n{}",
            exporter.messages()
        );
        std::thread::sleep(Duration::from_millis(500));
        reaches(&cluster, violated_at + TimeDelta::seconds(30))
    });
}

/// A pool of three nodes with a budget of 1, and a time from which it has been observed.
fn observed() -> (Cluster, Proxy, Exporter, Time) {
    let cluster = Cluster::start();
    let proxy = Proxy::start(&cluster);
    let (exporter, since) = (proxy.serve(&cluster), once_observed());
    cluster.add_pool("p", json!([{"nodes": "1"}]), &["a", "b", "c"]);
    exporter.wait_until("a clean report", |exporter| report(exporter, since).0 == 0);
    (cluster, proxy, exporter, since)
}

fn a_burst_is_not_cleared(resource: &str, delay: Duration) {
    let (cluster, proxy, exporter, since) = observed();
    proxy.delay_every_watch(resource, delay);
    ["a", "b", "c"].iter().for_each(|name| cluster.mark(name, "Empty"));
    assert_never_clean(&exporter, since, Utc::now());
    let cleared = exporter.history().into_iter().filter(|gist| gist.ends_with("within_budget"));
    assert!(cleared.count() <= 1, "{:?}", exporter.history());
}

#[test]
fn a_late_nodeclaim_watch_clears_no_burst() {
    a_burst_is_not_cleared("nodeclaims", Duration::from_secs(12));
}

#[test]
fn a_silent_nodeclaim_watch_clears_no_burst() {
    a_burst_is_not_cleared("nodeclaims", Duration::MAX);
}

#[test]
fn a_late_node_watch_clears_no_burst() {
    a_burst_is_not_cleared("nodes", Duration::from_secs(12));
}

#[test]
fn a_silent_node_watch_clears_no_burst() {
    a_burst_is_not_cleared("nodes", Duration::MAX);
}

/// The mark comes after the grace.
fn a_freeze_is_not_missed(delay: Duration) {
    let (cluster, proxy, exporter, since) = observed();
    proxy.delay_every_watch("nodepools", delay);
    cluster.patch_pool("p", json!({"spec": {"disruption": {"budgets": [{"nodes": "0"}]}}}));
    std::thread::sleep(Duration::from_secs(78));
    cluster.disrupt("a", "Empty");
    assert_never_clean(&exporter, since, Utc::now());
    assert_ne!(exporter.history(), ["a empty within_budget"]);
}

#[test]
fn a_late_nodepool_watch_hides_no_freeze() {
    a_freeze_is_not_missed(Duration::from_secs(12));
}

#[test]
fn a_silent_nodepool_watch_hides_no_freeze() {
    a_freeze_is_not_missed(Duration::MAX);
}

#[test]
fn an_idle_cluster_whose_etcd_reports_progress_every_ten_minutes_has_no_doubt() {
    let cluster = Cluster::with_progress_every("10m");
    cluster.add_pool("p", json!([{"nodes": "1"}]), &["a", "b"]);
    let proxy = Proxy::start(&cluster);
    let (exporter, started, since) = (proxy.serve(&cluster), Instant::now(), once_observed());
    exporter.wait_until("an idle minute", |exporter| {
        reaches(&report(exporter, since).1, since + TimeDelta::minutes(1))
    });
    let first_minute = started..started + Duration::from_secs(60);
    let requests = proxy.requests().into_iter().filter(|one| first_minute.contains(&one.at));
    let reads = requests.filter(|one| !one.target.contains("watch=true")).count();
    assert!((20..=30).contains(&reads), "{reads}");

    cluster.disrupt("a", "Empty");
    let disrupted_at = Utc::now();
    exporter.wait_until("the disruption", |exporter| reaches(&report(exporter, since).1, disrupted_at));
    let (status, own) = report(&exporter, since);
    assert_eq!(
        (status, &own["gaps"], exporter.history()),
        (0, &json!([]), vec!["a empty within_budget".into()])
    );
}
