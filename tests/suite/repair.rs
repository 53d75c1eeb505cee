//! Repair as the fourth budgeted reason, and reboots.

use serde_json::{Value, json};

use crate::support::scene::Scene;
use crate::support::scrape::{raised, value};
use crate::why::{kinds, why};

const BUDGETED: &str = r#"karpenter_voluntary_disruption_eligible_nodes{reason="unhealthy"} 0"#;
const LEGACY: &str = r#"controller_runtime_reconcile_total{controller="node.health",result="success"} 1"#;

fn of_pool(scene: &Scene, series: &str) -> Option<f64> {
    value(&scene.play_so_far().metrics(), &format!(r#"{series}{{nodepool="p"}}"#))
}

fn allowing(nodes: &str) -> Scene {
    Scene::with(json!([{"nodes": nodes}]))
}

fn repair<'a>(scene: &'a mut Scene, name: &str) -> &'a mut Scene {
    scene.not_ready(name).mark(name, "Unhealthy")
}

#[test]
fn a_repair_is_judged_by_the_budgets_that_cover_it() {
    let others = ["Empty", "Drifted", "Underutilized"];
    for (budgets, verdict) in [
        (json!([{"nodes": "0"}]), "during_freeze"),
        (json!([{"nodes": "0", "reasons": ["Unhealthy"]}]), "during_freeze"),
        (json!([{"nodes": "0", "reasons": others}, {"nodes": "10%"}]), "within_budget"),
        (json!([{"nodes": "0", "reasons": others}]), "unlimited"),
    ] {
        let played = repair(&mut Scene::with(budgets.clone()), "a").wait(30).delete("a").play();
        assert_eq!(played.gists(), [format!("a repaired {verdict}")], "{budgets}");
        assert_eq!(played.terminations["a"].detail.as_deref(), Some("Ready=False: KubeletNotReady"));
    }
}

#[test]
fn a_not_ready_node_uses_every_budget_but_that_of_repair() {
    for (reason, gist) in [("Unhealthy", "a repaired within_budget"), ("Drifted", "a drifted over_budget")] {
        assert_eq!(allowing("1").not_ready("b").wait(200).mark("a", reason).play().gists(), [gist]);
    }
    let mut scene = allowing("1");
    let metrics = scene.scrape("1.15.3", BUDGETED).not_ready("b").play().metrics();
    let remaining =
        |reason| value(&metrics, &format!(r#"remaining_disruptions{{nodepool="p",reason="{reason}"}}"#));
    assert_eq!(["Unhealthy", "Drifted"].map(remaining), [Some(1.0), Some(0.0)]);
}

#[test]
fn marked_and_deleting_nodes_use_the_budget_of_repair() {
    let played = repair(allowing("1").scrape("1.15.3", BUDGETED).mark("b", "Drifted").wait(5), "a").play();
    assert_eq!(played.gists(), ["a repaired over_budget", "b drifted within_budget"]);
    for (draining_for, verdict) in [(200, "over_budget"), (20, "within_budget")] {
        let played = repair(allowing("1").not_ready("b").wait(200).drain("b").wait(draining_for), "a").play();
        assert_eq!(played.gists()[0], format!("a repaired {verdict}"), "after {draining_for} s");
    }
}

#[test]
fn a_node_that_never_initialized_needs_and_uses_no_budget() {
    assert_eq!(repair(allowing("0").boot("p", "new"), "new").play().gists(), ["new repaired exempt"]);
    let played = repair(allowing("1").boot("p", "new"), "new").wait(30).mark("a", "Drifted").play();
    assert_eq!(played.gists(), ["a drifted within_budget", "new repaired exempt"]);

    // Karpenter may have decided before it initialized.
    let played = repair(allowing("0").launch("p", &["new"]).wait(30), "new").play();
    assert_eq!(played.suspicions(), ["new during_freeze"]);
}

#[test]
fn only_its_own_window_covers_repair() {
    for (key, verdict) in [("window", "within_budget"), ("window.unhealthy", "out_of_window")] {
        let played = repair(allowing("1").annotate("p", key, "never").wait(200), "a").play();
        assert_eq!(played.gists(), [format!("a repaired {verdict}")], "{key}");
    }
}

#[test]
fn a_reboot_is_shown_and_uses_every_budget_but_is_no_termination() {
    let mut scene = allowing("1");
    scene.scrape("1.15.3", BUDGETED).begin_reboot("b").wait(60);
    let shown = ["nodes", "consuming_nodes", "rebooting_nodes"].map(|series| of_pool(&scene, series));
    assert_eq!(shown, [4.0, 1.0, 1.0].map(Some));
    assert!(why(&scene, "b")["staying"]["summary"].as_str().unwrap().contains("reboot"));
    assert_eq!(scene.play().gists(), [""; 0]);
    assert_eq!(repair(&mut scene, "a").play().gists(), ["a repaired over_budget"]);
}

#[test]
fn the_condition_that_a_reboot_leaves_behind_confirms_no_mark() {
    let mut scene = allowing("0");
    scene.begin_reboot("a").wait(60).end_reboot("a").wait(200);
    assert_eq!(["consuming_nodes", "rebooting_nodes"].map(|series| of_pool(&scene, series)), [Some(0.0); 2]);
    assert_eq!(scene.taint("a", true).wait(30).delete("a").play().gists(), ["a external exempt"]);
}

#[test]
fn a_reboot_that_fails_ends_in_a_repair_that_needs_no_budget() {
    let mut scene = allowing("0");
    let played = scene.begin_reboot("a").wait(60).event("a", "RebootFailed", "timed out").delete("a").play();
    assert_eq!(played.gists(), ["a repaired exempt"]);
    assert!(played.terminations["a"].explanation.contains("timed out"));
}

#[test]
fn the_series_of_unhealthy_appear_only_where_repair_obeys_budgets() {
    for (version, series, enabled, has_series) in [
        ("1.15.3", BUDGETED, 1.0, true),
        ("1.15.3", LEGACY, 1.0, false),
        ("1.15.3", r#"karpenter_voluntary_disruption_eligible_nodes{reason="empty"} 0"#, 0.0, false),
        ("1.14.1", LEGACY, 1.0, false),
    ] {
        let metrics = allowing("1").scrape(version, series).play().metrics();
        let found = (value(&metrics, "repair_enabled"), metrics.contains(r#"reason="Unhealthy""#));
        assert_eq!(found, (Some(enabled), has_series), "{version} {series}");
    }
}

fn on_repair(answer: &Value) -> Vec<&str> {
    let holds = answer["staying"]["holds"].as_array().unwrap();
    kinds(answer)
        .into_iter()
        .zip(holds)
        .filter(|(_, hold)| hold["holds"] == "repair")
        .map(|one| one.0)
        .collect()
}

#[test]
fn a_freeze_holds_up_a_repair_once_it_is_due_unless_repair_ignores_budgets() {
    for (series, seconds, held, holds) in [
        (BUDGETED, 1_799, 0.0, &["repair_toleration", "frozen"][..]),
        (BUDGETED, 1_800, 1.0, &["frozen"]),
        (LEGACY, 1_800, 0.0, &["repair_toleration"]),
    ] {
        let mut scene = allowing("0");
        scene.not_ready("a").wait(seconds).scrape("1.15.3", series);
        assert_eq!(of_pool(&scene, "repair_held_by_budget_nodes"), Some(held), "{series} after {seconds} s");
        assert_eq!(on_repair(&why(&scene, "a")), holds, "{series} after {seconds} s");
    }

    let mut unscraped = allowing("0");
    unscraped.not_ready("a").wait(1_800).tick();
    assert_eq!(of_pool(&unscraped, "repair_held_by_budget_nodes"), None, "0 would be an all-clear");
}

#[test]
fn do_not_repair_is_named_and_is_no_repair_that_waits() {
    let mut scene = allowing("0");
    scene.edit("Node", "a", |node| {
        node["metadata"]["annotations"] = json!({"karpenter.sh/do-not-repair": "true"})
    });
    scene.not_ready("a").wait(1_800).scrape("1.15.3", BUDGETED);
    assert_eq!(on_repair(&why(&scene, "a")), ["do_not_repair", "frozen"]);
    assert_eq!(of_pool(&scene, "repair_held_by_budget_nodes"), Some(0.0));
    assert_eq!(of_pool(&scene, "repair_due_timestamp_seconds"), None);
}

#[test]
fn repair_is_not_blocked_by_nodes_that_are_going_and_no_booting_node_is_offered_for_deletion() {
    let mut going = allowing("2");
    going.not_ready("a").not_ready("b");
    assert_eq!(of_pool(&going, "repair_blocked"), Some(1.0));
    assert_eq!(raised(&going.drain("b").play_so_far().metrics(), "repair_blocked"), [""; 0]);

    let mut booting = allowing("2");
    booting.boot("p", "x").boot("p", "y").boot("p", "z").wait(5).not_ready("a");
    let answer = why(&booting, "a");
    assert_eq!(on_repair(&answer), ["repair_blocked"]);
    assert_eq!(answer["staying"]["holds"][0]["commands"], json!([]));
}

#[test]
fn aws_tolerates_a_broken_accelerator_by_its_release_and_its_code() {
    for (version, series, reason, minutes) in [
        ("1.15.3", BUDGETED, "NvidiaXID79Error", 10),
        ("1.15.3", BUDGETED, "NvidiaXID13Error", 30),
        ("1.14.1", LEGACY, "NvidiaXID13Error", 10),
    ] {
        let mut scene = allowing("1");
        scene.scrape(version, series).set("Node", "a", "AcceleratedHardwareReady", "False", reason);
        let due = scene.now.timestamp() + minutes * 60;
        assert_eq!(of_pool(&scene, "repair_due_timestamp_seconds"), Some(due as f64), "{version} {reason}");
    }
}
