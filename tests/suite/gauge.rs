//! The comparison with Karpenter's own gauge.

use serde_json::json;

use crate::support::objects;
use crate::support::scene::Scene;
use crate::support::scrape::{raised, value};

/// A scrape in which the Empty method has run `runs` times and reports `allowed` for the pool `p`.
fn series(allowed: i64, candidates: u32, runs: u32, more: &str) -> String {
    format!(
        "karpenter_nodepools_allowed_disruptions{{nodepool=\"p\",reason=\"Empty\"}} {allowed}
karpenter_voluntary_disruption_eligible_nodes{{reason=\"empty\"}} {candidates}
karpenter_voluntary_disruption_decision_evaluation_duration_seconds_count{{reason=\"empty\"}} {runs}
{more}"
    )
}

fn scraped(scene: &mut Scene, version: &str, body: impl Fn(u32) -> String) -> String {
    (0..12).for_each(|run| _ = scene.wait(10).scrape(version, &body(run)));
    scene.play().metrics()
}

fn empty_mismatch(metrics: &str) -> Option<&str> {
    let found = raised(metrics, r#"allowed_disruptions_mismatch{nodepool="p",reason="Empty""#);
    found.first().map(|series| series.rsplit('"').nth(1).unwrap())
}

#[test]
fn a_value_is_wrong_only_when_karpenter_provably_wrote_it() {
    type Body = fn(u32) -> String;
    let cases: [(&str, Body, Option<&str>); 6] = [
        ("agrees", |run| series(2, 1, run, ""), None),
        ("refreshed", |run| series(3, 1, run, ""), Some("wrong")),
        ("no candidates", |run| series(3, 0, run, ""), Some("stale")),
        ("no runs", |_| series(3, 1, 7, ""), Some("stale")),
        (
            "runs fail",
            |run| {
                series(
                    3,
                    1,
                    run,
                    &format!(
                        r#"controller_runtime_reconcile_total{{controller="disruption",result="error"}} {run}"#
                    ),
                )
            },
            Some("stale"),
        ),
        (
            "restarts",
            |run| series(3, 1, run, &format!("process_start_time_seconds {}", run / 4)),
            Some("stale"),
        ),
    ];
    for (case, body, kind) in cases {
        assert_eq!(
            empty_mismatch(&scraped(&mut Scene::with(json!([{"nodes": "2"}])), "1.3.3", body)),
            kind,
            "{case}"
        );
    }
}

#[test]
fn wrong_lasts_until_the_value_fits_or_the_process_changes() {
    let mut scene = Scene::with(json!([{"nodes": "2"}]));
    scraped(&mut scene, "1.3.3", |run| series(3, 1, run, ""));
    assert_eq!(
        empty_mismatch(&scraped(&mut scene, "1.3.3", |run| series(3, 0, 12 + run, ""))),
        Some("wrong")
    );
    assert_eq!(empty_mismatch(&scraped(&mut scene, "1.3.3", |run| series(3, 0, run, ""))), Some("stale"));
}

#[test]
fn the_gauge_of_1_0_is_net_of_the_nodes_that_use_the_budget() {
    for (version, reported, kind) in [
        ("1.0.8", 2_147_483_646, None),
        ("1.0.8", 2_147_483_647, Some("wrong")),
        ("1.1.0", 2_147_483_647, None),
        ("1.1.0", 2_147_483_646, Some("wrong")),
    ] {
        let metrics =
            scraped(Scene::with(json!([])).not_ready("a"), version, |run| series(reported, 1, run, ""));
        assert_eq!(empty_mismatch(&metrics), kind, "{version} reports {reported}");
        assert_eq!(value(&metrics, r#"remaining_disruptions{nodepool="p",reason="Empty"}"#), Some(4.0));
    }
}

#[test]
fn a_standby_is_up_and_its_missing_series_are_no_fault() {
    let standby = r#"leader_election_master_status{name="karpenter-leader-election"} 0"#;
    let metrics = scraped(&mut Scene::with(json!([{"nodes": "2"}])), "1.3.3", |_| standby.into());
    assert_eq!(value(&metrics, r#"source_up{source="karpenter"}"#), Some(1.0));
    assert_eq!(value(&metrics, "karpenter_leader"), Some(0.0));
    assert!(!metrics.contains("mismatch") && !metrics.contains("reported"));
}

#[test]
fn another_providers_pool_gets_no_mismatch() {
    let mut scene = Scene::with(json!([{"nodes": "2"}]));
    let mut foreign = objects::pool("auto", json!([]));
    foreign["spec"]["template"]["spec"]["nodeClassRef"] =
        json!({"group": "eks.amazonaws.com", "kind": "NodeClass"});
    let metrics = scraped(scene.add(foreign).add(objects::pool("own", json!([]))), "1.3.3", |run| {
        series(2, 0, run, "")
    });
    assert_eq!(
        value(&metrics, r#"allowed_disruptions_mismatch{nodepool="own",reason="Empty",kind="absent"}"#),
        Some(1.0)
    );
    assert!(!metrics.contains(r#"mismatch{nodepool="auto""#));
}

#[test]
fn what_cannot_be_read_is_left_out() {
    let mut scene = Scene::with(json!([{"nodes": "50%"}, {"nodes": "0", "reasons": ["Drifted"]}]));
    assert!(!scene.play().metrics().contains(r#"source="karpenter""#));
    scraped(&mut scene, "1.3.3", |run| series(3, 0, run, ""));

    let metrics = scene.line(json!({"type": "SCRAPE_FAILED", "error": "refused"})).play_so_far().metrics();
    assert_eq!(value(&metrics, r#"source_up{source="karpenter"}"#), Some(0.0));
    assert!(!metrics.contains("mismatch") && !metrics.contains("reported"));

    let metrics = scene.gap(&["Node"]).play_so_far().metrics();
    assert_eq!(value(&metrics, r#"expected_allowed_disruptions{nodepool="p",reason="Empty"}"#), None);
    assert_eq!(value(&metrics, r#"expected_allowed_disruptions{nodepool="p",reason="Drifted"}"#), Some(0.0));
    assert!(!metrics.contains("remaining"));
    assert!(!scene.gap(&["NodePool"]).play_so_far().metrics().contains("expected"));
}

#[test]
fn a_value_is_not_wrong_by_a_clock_or_a_model_that_may_be_wrong_itself() {
    let scheduled =
        |schedule| json!([{"nodes": "3"}, {"nodes": "0", "schedule": schedule, "duration": "2h"}]);
    for (case, schedule, version, hours_off, kind) in [
        ("all is known", "0 11 * * *", "1.14.1", 0, "wrong"),
        ("our clock is off", "0 11 * * *", "1.14.1", 5, "stale"),
        ("a newer release", "0 11 * * *", "1.99.0", 0, "stale"),
        ("a schedule that this release cannot parse", "CRON_TZ=UTC 0 3 * * *", "1.14.1", 0, "wrong"),
        ("a schedule that an unknown release may parse", "CRON_TZ=UTC 0 3 * * *", "unspecified", 0, "stale"),
    ] {
        let mut scene = Scene::with(scheduled(schedule));
        scene.skew = chrono::TimeDelta::hours(hours_off);
        let body = |run| series(3, 1, run, "karpenter_cluster_state_unsynced_time_seconds 0");
        assert_eq!(empty_mismatch(&scraped(scene.launch("p", &["e"]), version, body)), Some(kind), "{case}");
    }
}
