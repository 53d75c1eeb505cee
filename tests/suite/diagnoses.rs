//! The drift backlog, blocked repair, churn and expiry.

use itertools::Itertools;
use serde_json::json;

use crate::recordings::{folders, path};
use crate::support::command::run;
use crate::support::objects;
use crate::support::scene::{KINDS, Played, Scene};
use crate::support::scrape::{raised, value};
use crate::why::assert_says;
use karpenter_audit::outputs::words;

/// What each recording ends with, by its scenario. Any other raises nothing.
const TRUE_AT_THE_END: [(&str, &str); 11] = [
    ("budget-lowered", "drifted_nodes general 3"),
    ("ci-churn", "churned_nodes_total eager 2"),
    ("crowd-v1.14.1", "drifted_nodes general 1"),
    (
        "drift-blocked",
        "drifted_nodes ailing 3, drifted_nodes frozen 3, drifted_nodes guarded 2, drifted_nodes pinned 2, expiring_in_freeze_nodes frozen 3, unhealthy_nodes ailing 1",
    ),
    ("drift-window", "drifted_nodes general 4"),
    ("forceful-v1.14.1", "expiring_in_freeze_nodes expiring 2"),
    ("forceful-v1.3.3", "expiring_in_freeze_nodes expiring 2, unhealthy_nodes steady 1"),
    ("freeze-v1.14.1-fault", ""),
    ("freeze", "drifted_nodes payments 5"),
    ("refused", "drifted_nodes fixed 2, drifted_nodes general 4"),
    (
        "showcase",
        "drifted_nodes general 8, expiring_in_freeze_nodes general 8, churned_nodes_total ci 2, unhealthy_nodes ingress 2, repair_blocked ingress 1",
    ),
];

fn metrics(name: &str, until: &[&str]) -> String {
    run(&[&["replay", &path(name), "--output", "metrics"], until].concat(), "").out
}

#[test]
fn each_recording_raises_what_is_true_and_nothing_else() {
    for name in folders().iter().map(|folder| folder.file_name().unwrap().to_str().unwrap()) {
        let metrics = metrics(name, &[]);
        // The soaks shrink and grow their pools at random, so their drift and churn are real.
        let names = ["drifted_nodes", "expiring_in", "churned", "unhealthy", "repair_blocked"];
        let names = names
            .iter()
            .filter(|series| !name.starts_with("soak") || !["drifted_nodes", "churned"].contains(series));
        let found = names
            .flat_map(|series| raised(&metrics, series))
            .join(", ")
            .replace("{nodepool=\"", " ")
            .replace("\"}", "");
        let wanted = TRUE_AT_THE_END
            .iter()
            .find(|(start, _)| name.starts_with(start))
            .map_or("", |(_, wanted)| wanted);
        assert_eq!(found, wanted, "{name}");
    }
}

/// A moment some seconds after the scenario's first action of this kind.
pub fn after_action(name: &str, action: &str, seconds: i64) -> String {
    let truth: serde_json::Value =
        serde_json::from_slice(&std::fs::read(format!("tests/fixtures/traces/{name}/truth.json")).unwrap())
            .unwrap();
    let at = truth["actions"].as_array().unwrap().iter().find(|one| one["action"] == action).unwrap()["at"]
        .as_str()
        .unwrap();
    (karpenter_audit::core::basics::time::parse(at).unwrap() + chrono::TimeDelta::seconds(seconds))
        .to_rfc3339()
}

#[test]
fn blocked_repair_shows_from_the_first_moment_until_a_node_recovers() {
    let name = "repair-blocked-v1.14.1";
    for (action, seconds, unhealthy, blocked) in
        [("break-node", -1, 0.0, 0.0), ("break-node", 1, 2.0, 1.0), ("heal-node", 1, 1.0, 0.0)]
    {
        let metrics = metrics(name, &["--until", &after_action(name, action, seconds)]);
        let found = ["unhealthy_nodes", "repair_limit_nodes", "repair_blocked"]
            .map(|series| value(&metrics, &format!("{series}{{nodepool=\"small\"}}")));
        assert_eq!(found, [unhealthy, 1.0, blocked].map(Some), "{seconds} s after {action}");
        assert_eq!(value(&metrics, "repair_enabled"), Some(1.0));
    }
    assert_eq!(value(&metrics("forceful-v1.3.3", &[]), "repair_enabled"), Some(0.0));
}

#[test]
fn each_provider_has_its_own_policies() {
    for (group, version, condition, status, minutes) in [
        ("karpenter.k8s.aws", "1.1.3", "Ready", "Unknown", None),
        ("karpenter.k8s.aws", "1.2.0", "Ready", "Unknown", Some(30)),
        ("karpenter.k8s.aws", "1.8.0", "AcceleratedHardwareReady", "False", Some(10)),
        ("karpenter.k8s.aws", "1.8.0", "KernelReady", "Unknown", None),
        ("karpenter.azure.com", "1.9.0-aks", "kubernetes.azure.com/NodeHealthy", "False", None),
        ("karpenter.azure.com", "1.13.0", "PreemptionScheduled", "True", Some(0)),
        ("karpenter.azure.com", "1.13.0", "KernelReady", "False", None),
    ] {
        let mut scene = Scene::with(json!([]));
        scene.edit("NodePool", "p", |pool| {
            pool["spec"]["template"]["spec"]["nodeClassRef"]["group"] = json!(group)
        });
        let metrics = scene.scrape(version, "").set("Node", "a", condition, status, "").play().metrics();
        let due = minutes.map(|minutes: i64| (scene.now.timestamp() + minutes * 60) as f64);
        assert_eq!(
            value(&metrics, r#"repair_due_timestamp_seconds{nodepool="p"}"#),
            due,
            "{group} {version} {condition}={status}"
        );
    }
}

#[test]
fn the_threshold_tells_a_small_failure_from_an_outage_and_the_commands_allow_for_a_shrinking_pool() {
    let mut scene = Scene::with(json!([]));
    scene
        .launch("p", &["e", "f"])
        .annotate("p", "repair-threshold", "50%")
        .not_ready("a")
        .not_ready("b")
        .not_ready("c");
    let repair = |scene: &Scene| scene.play().snapshot().pools.remove(0).repair.unwrap();
    assert_says(
        words::repair::summary(&repair(&scene)),
        &["unknown whether node repair is turned on", "up to 3 unhealthy nodes", "so these can be replaced"],
    );
    // Six nodes allow two unhealthy, but five only one.
    assert_eq!(repair(&scene).commands, ["kubectl delete nodeclaim/a", "kubectl delete nodeclaim/b"]);
    assert_says(
        words::repair::summary(&repair(scene.not_ready("d"))),
        &["may be a wider outage. Find the cause"],
    );
}

#[test]
fn churn_gets_the_wait_that_would_have_spanned_its_pauses() {
    let mut scene = Scene::with(json!([]));
    scene.mark("a", "Empty").delete("a").wait(99).launch("p", &["e"]).wait(5).launch("p", &["f"]);
    scene.wait(60).mark("b", "Underutilized").delete("b").wait(600).launch("p", &["g"]);
    let churn = scene.play().snapshot().pools.remove(0).churn;
    // `a` had been still for 5m, and was needed again after 100 s. `b` had been still for longer than 7m.
    let suggestion =
        json!({"consolidate_after": "7m", "launches_saved": 1, "idle_seconds": 100, "consolidations": 2});
    assert_eq!(json!(churn), json!({"churned_nodes": 1, "suggestion": suggestion}));

    let recorded = Played::of(std::fs::read(path("ci-churn-v1.14.1")).unwrap(), None);
    let summaries = recorded
        .snapshot()
        .pools
        .iter()
        .map(|pool| (pool.churn.churned_nodes > 0).then(|| words::trends::churn(&pool.churn)))
        .collect_vec();
    assert!(
        summaries[0].as_ref().unwrap().contains("`consolidateAfter: 1m` would have saved 2 launches")
            && summaries[1].is_none()
    );
}

#[test]
fn a_replacement_is_not_churn() {
    let mut scene = Scene::with(json!([]));
    scene
        .mark("a", "Empty")
        .delete("a")
        .wait(60)
        .mark("b", "Drifted")
        .launch("p", &["for-drift"])
        .wait(90)
        .delete("b");
    scene.wait(90).event("c", "TerminatingOnInterruption", "").drain("c").wait(3).launch("p", &["for-spot"]);
    assert_eq!(raised(&scene.play().metrics(), "churned"), [""; 0]);
    assert_eq!(raised(&scene.wait(5).launch("p", &["new"]).play().metrics(), "churned").len(), 1);
}

#[test]
fn the_backlog_knows_its_openings() {
    // Open from 12:00 to 12:10 each day.
    let mut scene =
        Scene::with(json!([{"nodes": "2"}, {"nodes": "0", "schedule": "10 12 * * *", "duration": "23h50m"}]));
    scene.drift("a").drift("b").drift("c").mark("a", "Drifted").wait(500).delete("a").wait(3_600);
    let backlog = json!(scene.play_so_far().snapshot().pools.remove(0).drift);
    let last = json!({"start": "2026-03-02T12:00:00Z", "end": "2026-03-02T12:10:00Z", "replaced": 1});
    let wanted = json!({"nodes": 2, "oldest": "2026-03-02T12:05:00Z", "open_seconds": 300, "frozen": true, "next_opening": "2026-03-03T12:00:00Z", "last_opening": last});
    assert_eq!(backlog, wanted);

    let unseen = Scene::with(json!([{"nodes": "0", "schedule": "0 9 * * *", "duration": "23h"}]))
        .play_so_far()
        .metrics();
    assert!(!unseen.contains("last_drift_opening"));
}

#[test]
fn expiry_counts_only_within_a_week_and_outside_the_window() {
    let mut scene = Scene::empty();
    scene
        .add(objects::pool("p", json!([])))
        .annotate("p", "window", "daily 12:00-14:00 UTC")
        .launch("p", &["a", "b", "c", "d"]);
    for (name, after) in [("a", "1h59m"), ("b", "2h"), ("c", "167h"), ("d", "171h")] {
        scene.edit("NodeClaim", name, |claim| claim["spec"]["expireAfter"] = json!(after));
    }
    let expiring = scene.play().snapshot().pools.remove(0).expiring.unwrap();
    assert_eq!(expiring.first.iter().map(|one| &*one.node).collect_vec(), ["node-b", "node-c"]);
}

#[test]
fn what_was_kept_up_to_date_equals_what_a_fresh_list_gives() {
    let gauges = |played: &Played| {
        let metrics = played.metrics();
        ["nodes", "drifted", "oldest_drift_time", "unhealthy", "repair", "expiring", "next_expiry"]
            .map(|series| raised(&metrics, series).join("; "))
    };
    for seed in 0..40 {
        let (mut random, mut scene) = (fastrand::Rng::with_seed(seed), Scene::with(json!([{"nodes": "0"}])));
        let mut names = ["a", "b", "c", "d"].map(String::from).to_vec();
        scene.add(objects::pool("q", json!([])));
        for step in 0..60 {
            let (name, pool) = (random.choice(&names).unwrap().clone(), random.choice(["p", "q"]).unwrap());
            match random.u8(..10) {
                0 => scene.drift(&name),
                1 => scene.set("NodeClaim", &name, "Drifted", "False", ""),
                2 => scene.not_ready(&name),
                3 => scene.set("Node", &name, "Ready", "True", ""),
                4 => scene.edit("Node", &name, |node| {
                    node["metadata"]["labels"]["karpenter.sh/nodepool"] = json!(pool)
                }),
                5 => scene.edit("NodeClaim", &name, |claim| {
                    claim["spec"]["expireAfter"] = json!(format!("{}h", 5 * step + 1))
                }),
                6 => {
                    let again = scene.get("Node", &name).clone();
                    scene.remove("Node", &name).add(again)
                }
                7 => scene.drain(&name),
                change => {
                    names.retain(|other| *other != name);
                    names.push(format!("n{step}"));
                    let unseen: &[&str] = if change == 8 { &KINDS } else { &[] };
                    scene.gap(unseen).delete(&name).launch(pool, &[&format!("n{step}")]).relist(unseen)
                }
            }
            .wait(random.i64(1..30));
        }
        let kept = gauges(&scene.play());
        scene.lines.clear();
        assert_eq!(kept, gauges(&scene.relist(&KINDS).play()), "seed {seed}");
        assert!(!kept[0].is_empty());
    }
}

#[test]
fn churn_gets_no_wait_if_the_new_node_was_for_the_evicted_pods() {
    let mut scene = Scene::with(json!([]));
    scene.wait(240).mark("a", "Underutilized").delete("a").wait(15).launch("p", &["e"]).wait(60);
    let churn = scene.play().snapshot().pools.remove(0).churn;
    assert_eq!(json!(churn), json!({"churned_nodes": 1, "suggestion": null}));
    assert_says(
        crate::why::why(&scene, "a")["aftermath"].clone(),
        &["saved nothing", "would only have put that off"],
    );
}
