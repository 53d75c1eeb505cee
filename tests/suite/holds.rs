//! What holds a node: every output tells the same, and promises nothing that its own data contradicts.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use karpenter_audit::core::answers::holds::{HoldKind, Stops};
use karpenter_audit::core::answers::rollout::Request;
use karpenter_audit::outputs::words::Reader;
use karpenter_audit::outputs::words::node::ToldNode;
use serde_json::{Value, json};

use crate::support::objects::{self, pdb};
use crate::support::scene::{Scene, WORKLOADS};
use crate::support::scrape::raised;
use crate::why::{ask, assert_says, kinds, why};
use crate::workloads::watched;

fn set_spec<'a>(scene: &'a mut Scene, name: &str, field: &str, value: &str) -> &'a mut Scene {
    scene.edit("NodeClaim", name, |claim| claim["spec"][field] = json!(value))
}

/// The first hold of this kind, whatever the node's stage.
fn hold(scene: &Scene, name: &str, kind: &str) -> Value {
    let answer = json!(scene.play_so_far().why(name).stage().unwrap().1);
    let found = answer["holds"].as_array().unwrap().iter().find(|hold| hold["kind"] == kind);
    found.unwrap_or_else(|| panic!("no {kind} in {answer}")).clone()
}

/// The nodes `a` to `d`, with any mix of what can hold them.
fn random_scene(random: &mut fastrand::Rng) -> Scene {
    let mut scene = Scene::with(json!([{"nodes": random.choice(["0", "1", "2", "100%"]).unwrap()}]));
    if random.bool() {
        scene.relist(&WORKLOADS);
    }
    scene.add(pdb("strict", 0)).add(pdb("loose", 1));
    if random.u8(..8) == 0 {
        scene.edit("NodePool", "p", |pool| pool["status"] = json!({"conditions": []}));
        scene.set("NodePool", "p", "NodeClassReady", "False", "SubnetsNotFound");
    }
    for name in ["a", "b", "c", "d"] {
        for step in 0..random.u8(..5) {
            let pod = format!("{name}-{step}");
            match random.u8(..11) {
                0..3 => scene.drift(name),
                3 => scene.pod(&pod, random.choice(["strict", "loose"]).unwrap(), name),
                4 => scene.annotated_pod(&pod, "job", name, random.choice(["true", "10m"]).unwrap()),
                5 => set_spec(&mut scene, name, "terminationGracePeriod", "1h"),
                6 => scene.not_ready(name),
                7 => scene.event(name, "DisruptionBlocked", "Pdb \"shop/strict\" prevents pod evictions"),
                8 => scene.event(name, "DisruptionBlocked", "not all pods would schedule"),
                9 => scene.event(
                    name,
                    "AwaitingVolumeDetachment",
                    "Awaiting deletion of bound volumeattachments",
                ),
                _ => scene.edit("Node", name, |node| {
                    node["metadata"]["annotations"] = json!({"karpenter.sh/do-not-disrupt": "true"})
                }),
            };
        }
        match random.u8(..6) {
            0 => scene.drift(name).mark(name, "Drifted"),
            1 => scene.drain(name),
            _ => &mut scene,
        };
    }
    scene.wait(random.choice([30, 1_000, 5_000]).unwrap()).tick();
    scene
}

/// What `why` says that a drifted or leaving node is waiting for now. `None` for any other node.
fn waiting_for(answer: &ToldNode) -> Option<BTreeSet<HoldKind>> {
    let staying = answer.only_staying();
    if staying.is_some_and(|staying| staying.drifted_since.is_none()) {
        return None;
    }
    let holds = answer.stage()?.1.holds.iter().filter(|hold| hold.kind != HoldKind::Unknown);
    let now =
        holds.filter(|hold| staying.is_none() || matches!(hold.holds, Stops::Drift | Stops::Disruption));
    Some(now.map(|hold| hold.kind).collect())
}

#[test]
fn why_the_metrics_and_the_rollout_give_the_same_holds_for_any_node() {
    let mut seen = BTreeSet::new();
    for seed in 0..400 {
        let played = random_scene(&mut fastrand::Rng::with_seed(seed)).play_so_far();
        let told = ["a", "b", "c", "d"]
            .into_iter()
            .filter_map(|name| Some((name.to_owned(), waiting_for(&played.why(name))?)));
        let told = BTreeMap::from_iter(told);

        let named = played.audit.view().rollout(Request::default()).pools.remove(0).forecast.nodes;
        let named =
            named.into_iter().map(|node| (node.nodeclaim.to_string(), BTreeSet::from_iter(node.held_by)));
        assert_eq!(BTreeMap::from_iter(named), told, "seed {seed}");

        let counted = told.values().flatten().sorted().dedup_with_count();
        let series =
            counted.map(|(nodes, kind)| format!(r#"held_nodes{{nodepool="p",kind="{kind}"}} {nodes}"#));
        assert_eq!(raised(&played.metrics(), "held_nodes"), series.collect_vec(), "seed {seed}");
        seen.extend(told.into_values().flatten());
    }
    assert!(seen.len() >= 8, "{seen:?}");
}

#[test]
fn a_protection_is_told_with_whatever_ends_it() {
    type Change = fn(&mut Scene) -> &mut Scene;
    let cases: [(Change, &str); 4] = [
        (
            |scene| set_spec(set_spec(scene, "b", "expireAfter", "1h"), "b", "terminationGracePeriod", "90m"),
            "No protection lasts beyond 2026-03-02T14:30:00Z",
        ),
        (
            |scene| set_spec(scene, "b", "terminationGracePeriod", "90m"),
            "replaces it for drift whatever protects its pods",
        ),
        (|scene| scene.not_ready("b"), "node repair may remove a pod whatever protects it"),
        (
            |scene| scene.event("b", "SpotInterrupted", "Spot interruption warning was triggered").drain("b"),
            "dies with it",
        ),
    ];
    for (change, says) in cases {
        let mut scene = watched();
        change(scene.annotated_pod("job-1", "job", "b", "true")).wait(30);
        assert_says(ask(&scene, &["why", "pod/job-1"]).out, &[says]);
        assert_says(ask(&scene, &["why", "b"]).out, &[says]);
    }
}

#[test]
fn a_drain_that_expiry_will_begin_is_said_never_to_finish_if_nothing_forces_it() {
    let mut scene = watched();
    set_spec(scene.add(pdb("cart", 0)).pod("cart-1", "cart", "b"), "b", "expireAfter", "4h");
    let is_stuck =
        |scene: &Scene| why(scene, "b")["staying"]["expiry"].to_string().contains("will not finish");
    assert!(is_stuck(&scene));
    assert!(!is_stuck(set_spec(&mut scene, "b", "terminationGracePeriod", "1h")));
}

#[test]
fn a_drain_waits_only_for_the_pods_that_the_eviction_api_refuses() {
    let unready = json!([objects::condition("Ready", "False", "", "2026-03-02T12:00:00Z")]);
    for (field, value, blocks) in [
        ("phase", json!("Running"), true),
        ("phase", json!("Pending"), false),
        ("conditions", unready, false),
    ] {
        let mut scene = watched();
        scene
            .add(pdb("cart", 0))
            .pod("cart-1", "cart", "a")
            .edit("Pod", "cart-1", |pod| pod["status"][field] = value.clone());
        assert!(
            kinds(&why(&scene, "a")).contains(&"pod_disruption_budget"),
            "Karpenter marks no such node: {value}"
        );
        let leaving = why(scene.drain("a").wait(30), "a");
        assert_eq!(leaving["leaving"]["holds"][0]["kind"] == "pod_disruption_budget", blocks, "{value}");
    }
}

#[test]
fn a_toleration_that_keeps_restarting_has_no_end() {
    let mut scene = watched();
    scene.not_ready("b").wait(240);
    assert!(hold(&scene, "b", "repair_toleration")["until"].is_string());
    for _ in 0..20 {
        scene.not_ready("b").wait(240);
    }
    let held = hold(&scene, "b", "repair_toleration");
    assert_eq!(held["until"], Value::Null);
    assert_says(&held["explanation"], &["has been reset", "about every 4m"]);
}

#[test]
fn a_relay_of_protected_pods_does_not_clear_by_waiting_unless_it_has_a_break_or_the_node_is_cordoned() {
    let relay = |pause: i64| {
        let mut scene = watched();
        scene.annotated_pod("job-0", "job", "a", "2h");
        for number in 1..6 {
            scene.wait(3_000).delete_pod(&format!("job-{}", number - 1)).wait(pause);
            scene.annotated_pod(&format!("job-{number}"), "job", "a", "2h");
        }
        scene
    };
    let clears = |scene: &Scene| hold(scene, "a", "do_not_disrupt")["pod_details"][0]["clears"].clone();
    assert_eq!(clears(&relay(1)), "never");
    assert_eq!(clears(&relay(120)), "at");
    assert_eq!(clears(relay(1).edit("Node", "a", |node| node["spec"]["unschedulable"] = json!(true))), "at");
}

#[test]
fn the_drain_of_a_dead_node_waits_out_the_grace_period_of_its_pods() {
    let mut scene = watched();
    scene.pod("slow-1", "slow", "b").not_ready("b").drain("b");
    scene
        .edit("Pod", "slow-1", |pod| pod["metadata"]["deletionTimestamp"] = json!("2026-03-02T16:00:00Z"))
        .wait(600);
    let held = hold(&scene, "b", "draining");
    assert_eq!(held["until"], "2026-03-02T16:01:00Z");
    assert_says(&held["explanation"], &["NotReady for 10m", "kubelet"]);
}

#[test]
fn what_keeps_a_node_from_being_consolidated_is_named_also_without_an_event() {
    let scene = || Scene::with(json!([{"nodes": "1"}]));
    let has = |scene: &Scene, kind| kinds(&why(scene, "a")).contains(&kind);
    assert!(has(scene().event("a", "Unconsolidatable", "Node has buffer pods"), "capacity_buffer"));
    let balanced = |pool: &mut Value| pool["spec"]["disruption"]["consolidationPolicy"] = json!("Balanced");
    assert!(has(scene().edit("NodePool", "p", balanced), "balanced"));
    for (rise, times_out) in [(0, false), (1, true)] {
        let mut scene = scene();
        for round in 0..4 {
            let total = 7 + round * rise;
            let series = format!(
                r#"karpenter_voluntary_disruption_consolidation_timeouts_total{{consolidation_type="single"}} {total}"#
            );
            scene.wait(200).scrape(
                "1.14.1",
                &format!("leader_election_master_status{{name=\"karpenter-leader-election\"}} 1\n{series}"),
            );
        }
        assert_eq!(has(&scene, "consolidation_times_out"), times_out);
    }
}

#[test]
fn a_time_in_which_pods_were_not_watched_is_a_gap_for_a_workload() {
    let mut scene = watched();
    scene.pod("cart-1", "cart", "a").wait(600).gap(&["Pod"]).wait(1_200).relist(&["Pod"]).wait(600);
    let answer = ask(&scene, &["why", "deployment/cart", "-o", "json"]).json();
    assert_eq!(answer["coverage"]["gaps"].as_array().unwrap().len(), 1, "{}", answer["coverage"]);
}

#[test]
fn a_view_does_not_change_when_the_audit_goes_on() {
    use karpenter_audit::core::audit::observation::{Fact, Kind, Observation};
    let mut scene = watched();
    let mut played = scene.annotated_pod("job-1", "job", "a", "true").play_so_far();
    let (view, at) = (played.audit.view(), played.audit.now());
    let told = || json!(ToldNode::of(view.node("a", None).unwrap(), Reader::at(at)));
    let before = told();
    for fact in [Fact::Gap(Kind::Pod, None), Fact::Synced(Kind::Pod)] {
        played.audit.observe(Observation { at, fact });
    }
    assert_ne!(json!(played.why("a")), before);
    assert_eq!(told(), before);
}

#[test]
fn a_fresh_read_of_the_cluster_knows_what_an_exporter_remembers() {
    let mut scene = watched();
    for _ in 0..3 {
        scene.mark("a", "Drifted").wait(100).unmark("a").wait(100);
    }
    let memory = json!(scene.play_so_far().audit.view().memory());
    let mut fresh = Scene::empty();
    fresh.now = scene.now;
    for (kind, name) in [("NodePool", "p"), ("NodeClaim", "a"), ("Node", "a")] {
        fresh.line(json!({"type": "ADDED", "object": scene.get(kind, name)}));
    }
    let mut view = fresh.play_so_far().audit.view();
    view.recall(serde_json::from_value(memory).unwrap());
    let holds = view.node("a", None).unwrap().node.unwrap().holds;
    assert!(holds.iter().any(|hold| hold.kind() == HoldKind::ReplacementFailing), "{holds:?}");
}
