//! The pods that hold a node.

use std::collections::BTreeMap;
use std::fs::read_to_string;

use itertools::Itertools;
use karpenter_audit::core::basics::time;
use serde_json::{Value, json};

use crate::recordings::gunzip;
use crate::support::command::run;
use crate::support::objects::{self, pdb};
use crate::support::scene::{Scene, WORKLOADS};
use crate::support::scrape::{raised, value};
use crate::why::{ask, assert_says, kinds, why};

/// `a` has drifted in an open pool, and pods are watched.
pub fn watched() -> Scene {
    let mut scene = Scene::with(json!([{"nodes": "1"}]));
    scene.relist(&WORKLOADS).drift("a").wait(30);
    scene
}

fn holding_pods(answer: &Value) -> Value {
    let present = if answer["leaving"].is_null() { &answer["staying"] } else { &answer["leaving"] };
    let holds = present["holds"].as_array().unwrap().iter();
    let pods = holds.flat_map(|hold| {
        hold["pods"].as_array().unwrap().iter().map(|pod| (pod.as_str().unwrap(), &hold["kind"]))
    });
    json!(pods.collect::<BTreeMap<_, _>>())
}

#[test]
fn the_pods_that_hold_a_node_are_those_that_karpenters_own_code_names() {
    for line in gunzip("tests/fixtures/pods.jsonl.gz").lines() {
        let vector: Value = serde_json::from_str(line).unwrap();
        let mut scene = Scene::empty();
        scene.now = time::parse(vector["at"].as_str().unwrap()).unwrap();
        scene.add(objects::pool("p", json!([{"nodes": "1"}]))).launch("p", &["a"]).drift("a");
        for (kind, list) in [("Pod", "pods"), ("PodDisruptionBudget", "pdbs")] {
            for mut object in vector[list].as_array().unwrap().clone() {
                (object["kind"], object["spec"]["nodeName"]) = (json!(kind), json!("node-a"));
                scene.line(json!({"type": "ADDED", "object": object}));
            }
            scene.line(json!({"type": "SYNCED", "kind": kind}));
        }
        assert_eq!(holding_pods(&json!(scene.play_so_far().why("a"))), vector["holds"], "{line}");
    }
}

#[test]
fn the_recordings_hit_and_hold_the_pods_of_their_truth() {
    for name in ["protections-v1.14.1", "stuck-drain-v1.14.1"] {
        let folder = format!("tests/fixtures/workloads/{name}");
        let truth: Value =
            serde_json::from_str(&read_to_string(format!("{folder}/truth.json")).unwrap()).unwrap();
        let trace = format!("{folder}/trace.jsonl.gz");
        let replayed = run(&["replay", &trace, "-o", "json"], "").json();
        let hit = replayed["terminations"].as_array().unwrap().iter().map(|one| {
            let pods = one["pods"].as_array().unwrap().iter().map(|pod| {
                let name = [&pod["namespace"], &pod["name"]].map(|part| part.as_str().unwrap()).join("/");
                (name, json!({"workload": pod["workload"], "forced": pod["forced"]}))
            });
            (one["nodeclaim"].as_str().unwrap(), Value::from_iter(pods))
        });
        assert_eq!(Value::from_iter(hit), truth["hit"], "{name}");
        for (claim, pods) in truth["held"].as_object().unwrap() {
            assert_eq!(
                &holding_pods(&run(&["why", claim, "--trace", &trace, "-o", "json"], "").json()),
                pods,
                "{claim}"
            );
        }
    }
}

#[test]
fn each_hold_says_whether_it_can_ever_clear() {
    let blocking = |setting: Value, pods: [u32; 3], minutes: i64| {
        let mut scene = watched();
        let mut budget = pdb("cart", 0);
        budget["spec"] = json!({"selector": {}});
        budget["spec"].as_object_mut().unwrap().extend(setting.as_object().unwrap().clone());
        let since = objects::condition("DisruptionAllowed", "False", "InsufficientPods", &scene.stamp());
        budget["status"] = json!({"expectedPods": pods[0], "currentHealthy": pods[1], "desiredHealthy": pods[2], "conditions": [since]});
        scene.add(budget).pod("cart-1", "cart", "a").wait(minutes * 60);
        why(&scene, "a")["staying"]["holds"][0]["pod_details"][0].clone()
    };
    for (setting, pods, minutes, clears, says) in [
        (json!({"maxUnavailable": 0}), [3, 3, 3], 1, "never", "(maxUnavailable: 0)"),
        (json!({"minAvailable": 1}), [1, 1, 1], 1, "never", "It will never allow one: it covers 1 pod"),
        (json!({"minAvailable": "50%"}), [4, 2, 2], 1, "soon", "So far 2 of 4 pods are"),
        (json!({"minAvailable": "50%"}), [4, 2, 2], 120, "when_ready", "no disruption for 2h"),
    ] {
        let pod = blocking(setting, pods, minutes);
        assert_eq!(
            [&pod["clears"], &pod["workload"], &pod["pdbs"][0]],
            [clears, "Deployment/cart", "cart"],
            "{pod}"
        );
        assert_says(&pod["explanation"], &[says]);
    }
}

#[test]
fn a_duration_protects_only_from_the_release_that_reads_it_and_an_ignored_value_is_named() {
    for (version, annotation, holds, note) in [
        ("1.12.0", "4h", true, None),
        ("1.11.0", "4h", false, Some("a duration needs Karpenter 1.12")),
        ("1.14.1", "True", false, Some("Karpenter ignores `karpenter.sh/do-not-disrupt")),
        ("1.14.1", "false", false, None),
    ] {
        let mut scene = watched();
        scene.annotated_pod("job-1", "job", "a", annotation).scrape(version, "");
        let answer = why(&scene, "a");
        assert_eq!(kinds(&answer).contains(&"do_not_disrupt"), holds, "{answer}");
        assert_eq!(
            answer["staying"]["notes"].as_array().unwrap().len(),
            usize::from(note.is_some()),
            "{answer}"
        );
        assert_says(&answer["staying"]["notes"], note.as_slice());
    }
}

#[test]
fn daemons_and_finished_pods_do_not_keep_a_node_from_being_empty() {
    let mut scene = watched();
    scene.pod("cart-1", "cart", "b").pod("done", "job", "b").pod("agent", "agent", "b");
    scene.edit("Pod", "done", |pod| pod["status"]["phase"] = json!("Succeeded"));
    scene.edit("Pod", "agent", |pod| pod["metadata"]["ownerReferences"][0]["kind"] = json!("DaemonSet"));
    assert_eq!(why(&scene, "b")["staying"]["occupants"], json!(["shop/cart-1"]));
    assert_eq!(why(scene.gap(&["Pod"]), "b")["staying"]["occupants"], Value::Null);
}

#[test]
fn pods_overrule_an_event_that_is_out_of_date_and_events_stand_in_while_they_are_not_seen() {
    let mut scene = watched();
    scene.event("a", "DisruptionBlocked", "Pdb prevents pod evictions (PodDisruptionBudget=[shop/cart])");
    assert_eq!(kinds(&why(&scene, "a"))[0], "unknown");
    assert_eq!(kinds(&why(scene.gap(&["PodDisruptionBudget"]), "a"))[0], "pod_disruption_budget");
    let blocking = r#"blocking_nodes{workload_namespace="shop",kind="pod_disruption_budget"}"#;
    assert_eq!(value(&scene.play_so_far().metrics(), blocking), Some(1.0));
    assert_eq!(value(&scene.wait(3_600).play_so_far().metrics(), blocking), None);
}

#[test]
fn a_node_counts_once_for_each_kind_of_hold_and_a_deadline_lets_drift_pass_its_pods() {
    let mut scene = watched();
    scene.add(pdb("cart", 0)).drift("b").drift("c");
    scene.pod("cart-1", "cart", "a").pod("cart-2", "cart", "a").annotated_pod("db-1", "db", "a", "true");
    scene.pod("cart-3", "cart", "b").pod("cart-4", "cart", "c").pod("cart-5", "cart", "d");
    scene.edit("NodeClaim", "c", |claim| claim["spec"]["terminationGracePeriod"] = json!("1h"));
    let metrics = scene.play_so_far().metrics();
    assert_eq!(
        raised(&metrics, "held_nodes"),
        [
            r#"held_nodes{nodepool="p",kind="do_not_disrupt"} 1"#,
            r#"held_nodes{nodepool="p",kind="pod_disruption_budget"} 2"#
        ]
    );
    assert_eq!(why(&scene, "c")["staying"]["holds"][0]["holds"], "drain");
    let blockers = ask(&scene, &["rollout", "-o", "json"]).json()["blockers"].clone();
    let gists = blockers
        .as_array()
        .unwrap()
        .iter()
        .map(|one| format!("{} {} {}", one["nodes"], one["namespace"], one["name"]));
    assert_eq!(gists.collect_vec(), [r#"2 "shop" "Deployment/cart""#, r#"1 "shop" "Deployment/db""#]);
}
