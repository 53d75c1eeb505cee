//! Drains that do not end, a Karpenter that is stuck, loops, and what caused a drift.

use serde_json::{Value, json};

use crate::support::objects;
use crate::support::scene::{Scene, WORKLOADS};
use crate::support::scrape::{raised, value};
use crate::why::{ask, assert_says, kinds, why};

fn drifted() -> Scene {
    let mut scene = Scene::with(json!([{"nodes": "1"}]));
    scene.drift("a").wait(30);
    scene
}

fn stalls(scene: &Scene) -> Vec<String> {
    let metrics = scene.play_so_far().metrics();
    raised(&metrics, "stalled").iter().map(|line| line.split('"').nth(3).unwrap().into()).collect()
}

#[test]
fn a_node_that_is_still_there_never_went() {
    let mut scene = drifted();
    scene.drain("b").wait(172_800).event(
        "b",
        "FailedDraining",
        "Failed to drain node, 3 pods are waiting to be evicted",
    );
    let text = ask(&scene, &["why", "b"]).out;
    assert_says(
        &text,
        &[
            "began 2d ago",
            "no terminationGracePeriod",
            "3 pods",
            "no room to replace a for drift",
            "b is being deleted",
        ],
    );
    assert!(!text.contains("was deleted"), "{text}");
    let metrics = scene.play_so_far().metrics();
    assert_eq!(
        value(&metrics, r#"oldest_drain_timestamp_seconds{nodepool="p"}"#),
        Some((scene.now.timestamp() - 172_800) as f64)
    );
    assert_eq!(
        raised(&metrics, "held_nodes"),
        [
            r#"held_nodes{nodepool="p",kind="budget_used_up"} 1"#,
            r#"held_nodes{nodepool="p",kind="draining"} 1"#
        ]
    );

    let waits_for = |scene: &Scene| why(scene, "b")["leaving"]["holds"][0]["kind"].clone();
    assert_eq!(
        waits_for(scene.set("NodeClaim", "b", "VolumesDetached", "Unknown", "AwaitingVolumeDetachment")),
        "volumes_attached"
    );
    // False is how Karpenter says that it has given up on the volumes.
    for detached in ["False", "True"] {
        assert_eq!(
            waits_for(scene.set("NodeClaim", "b", "VolumesDetached", detached, "")),
            "instance_terminating"
        );
        assert!(why(&scene, "b")["leaving"].to_string().contains("has not yet accepted"));
    }
    assert_eq!(
        waits_for(scene.set("NodeClaim", "b", "InstanceTerminating", "True", "")),
        "instance_terminating"
    );
    assert!(why(&scene, "b")["leaving"].to_string().contains("waiting for the cloud provider"));
    let answer = why(scene.wait(60).terminate("b").wait(5), "b");
    assert_eq!((&answer["leaving"], &answer["termination"]["leaving"]), (&Value::Null, &json!(false)));
    assert_eq!(
        answer["termination"]["evidence"]["timeline"].as_array().unwrap().last().unwrap()["what"],
        "NodeClaim gone"
    );
}

#[test]
fn the_deadline_of_a_drain_is_the_claims_own() {
    let mut scene = drifted();
    scene
        .edit("NodeClaim", "a", |claim| claim["spec"]["terminationGracePeriod"] = json!("2h"))
        .drain("a")
        .wait(60);
    assert_eq!(why(&scene, "a")["leaving"]["deadline"], "2026-03-02T14:05:30Z");
}

#[test]
fn a_claim_without_an_instance_stalls_karpenter_unless_its_metrics_say_otherwise() {
    let mut scene = drifted();
    let mut unlaunched = objects::claim("p", "new", &scene.stamp());
    unlaunched["status"] =
        json!({"conditions": [objects::condition("Launched", "Unknown", "Unauthorized", &scene.stamp())]});
    assert_eq!(stalls(scene.add(unlaunched).wait(30)), [""; 0]);
    assert_eq!(stalls(scene.wait(600)), ["controller_unsynced"]);
    assert_says(why(&scene, "a"), &["controller_unsynced", "NodeClaim new to get an instance (Unauthorized"]);
    assert_eq!(stalls(scene.scrape("1.14.1", "karpenter_cluster_state_unsynced_time_seconds 0")), [""; 0]);
    assert_says(
        why(scene.scrape("1.14.1", "karpenter_cluster_state_unsynced_time_seconds 7200"), "a"),
        &["unsynced for 2h"],
    );
}

#[test]
fn marks_that_are_taken_back_again_and_again_are_failing_replacements() {
    let mut scene = drifted();
    assert_eq!(stalls(scene.mark("a", "Drifted").wait(60).unmark("a").wait(20)), [""; 0]);
    assert_eq!(stalls(scene.mark("a", "Drifted").wait(60).unmark("a").wait(20)), ["replacement_failing"]);
    assert_eq!(kinds(&why(&scene, "a"))[0], "replacement_failing");
    assert_eq!(stalls(scene.wait(3_600)), [""; 0]);
}

#[test]
fn a_marked_node_names_the_replacement_that_it_waits_for() {
    let mut scene = drifted();
    scene.boot("p", "before").wait(60).mark("a", "Drifted").boot("p", "new").wait(60).boot("p", "after");
    scene.set("NodeClaim", "new", "Initialized", "Unknown", "StartupTaintsExist").wait(240);
    let answer = why(&scene, "a");
    assert_eq!((&answer["staying"], &answer["termination"]["cause"]), (&Value::Null, &json!("drifted")));
    assert_eq!(answer["marked"]["holds"].as_array().unwrap().len(), 1, "{answer}");
    let text = ask(&scene, &["why", "a"]).out;
    assert_says(
        &text,
        &[
            "a is marked, but still there",
            "marked it 5m ago",
            "new has waited 5m to initialize (StartupTaintsExist",
        ],
    );
    assert!(!text.contains("Earlier") && text.matches("NodePool  p").count() == 1, "{text}");

    scene.unmark("a").wait(20).mark("a", "Drifted").wait(60).unmark("a").wait(20);
    assert_eq!(why(&scene, "a")["marked"], Value::Null);
    let holds = &why(scene.mark("a", "Drifted").wait(60), "a")["marked"]["holds"];
    assert_eq!(holds[0]["kind"], "replacement_failing");
    assert_eq!(why(scene.drain("a").wait(20), "a")["marked"], Value::Null);
}

#[test]
fn a_pool_is_stalled_by_its_limits_only_when_no_replacement_can_launch() {
    for (spec, cpu, is_stalled) in [
        (json!({"limits": {"cpu": "1k"}}), "1001", true),
        (json!({"limits": {"cpu": 1000}}), "1k", false),
        (json!({"limits": {"nodes": 4}, "replicas": 4}), "8", true),
        (json!({"limits": {"nodes": "5"}, "replicas": 4}), "8", false),
    ] {
        let mut scene = drifted();
        scene.edit("NodePool", "p", |pool| {
            pool["spec"].as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
            pool["status"] = json!({"resources": {"cpu": cpu}});
        });
        assert_eq!(stalls(&scene) == ["at_limit"], is_stalled, "{spec}");
        assert_eq!(kinds(&why(&scene, "a"))[0] == "at_limit", is_stalled, "{spec}");
    }
}

#[test]
fn a_node_class_that_is_not_ready_and_a_node_that_never_initializes_say_why() {
    let mut scene = drifted();
    scene.edit("NodePool", "p", |pool| pool["status"] = json!({"conditions": []}));
    scene.set("NodePool", "p", "NodeClassReady", "False", "SubnetsNotFound");
    scene.boot("p", "e").set("NodeClaim", "e", "Initialized", "Unknown", "StartupTaintsExist");
    assert_eq!(stalls(scene.wait(300)), ["node_class_not_ready"]);
    assert_eq!(stalls(scene.wait(3_300)), ["node_class_not_ready", "not_initialized"]);
    assert_says(why(&scene, "a"), &["NodeClass has not been ready for 1h", "SubnetsNotFound"]);
    assert_says(why(&scene, "e"), &["waited 1h to initialize (StartupTaintsExist"]);
}

/// Replaces `a`, and then each replacement after it has run for `life` seconds.
fn generations(reason: &str, life: i64, types: &[&str]) -> Option<f64> {
    let (mut scene, mut old) = (Scene::with(json!([{"nodes": "1"}])), "a".to_owned());
    for (index, instance_type) in types.iter().enumerate() {
        let new = format!("new-{index}");
        if reason == "Drifted" {
            scene.drift(&old);
        }
        scene.mark(&old, reason).launch("p", &[&new]).edit("NodeClaim", &new, |claim| {
            claim["metadata"]["labels"]["node.kubernetes.io/instance-type"] = json!(instance_type);
            claim["metadata"]["labels"]["karpenter.sh/capacity-type"] = json!("spot");
        });
        scene.wait(40).delete(&old).wait(life);
        old = new;
    }
    value(&scene.play_so_far().metrics(), r#"replacement_loop{nodepool="p"}"#)
}

#[test]
fn a_loop_is_three_replacements_in_a_row_that_were_as_wrong_or_as_dear() {
    for (reason, life, types, expected) in [
        ("Drifted", 20, &["m"; 4][..], 1.0),
        ("Drifted", 20, &["m"; 3], 0.0),
        ("Drifted", 600, &["m"; 4], 0.0),
        ("Drifted", 600, &["m"; 6], 1.0),
        ("Drifted", 86_400, &["m"; 6], 0.0),
        ("Underutilized", 600, &["m"; 4], 1.0),
        ("Underutilized", 600, &["xl", "l", "m", "s", "xs"], 0.0),
    ] {
        assert_eq!(generations(reason, life, types), Some(expected), "{reason} {life} {types:?}");
    }
}

#[test]
fn a_timer_that_keeps_being_reset_has_no_end() {
    let mut scene = Scene::with(json!([{"nodes": "1"}]));
    scene.edit("NodePool", "p", |pool| pool["spec"]["disruption"]["consolidateAfter"] = json!("1h"));
    for reset in 1..=8 {
        let now = scene.wait(900).stamp();
        scene.edit("NodeClaim", "a", |claim| claim["status"]["lastPodEventTime"] = json!(now));
        let hold = &why(&scene, "a")["staying"]["holds"][0];
        assert_eq!(
            (hold["until"].is_null(), hold.to_string().contains("has been reset")),
            (reset >= 4, reset >= 4),
            "{hold}"
        );
    }
}

#[test]
fn what_caused_a_drift_is_told_as_far_as_the_objects_show_it() {
    let cause = |reason, change: fn(&mut Value)| {
        let mut scene = Scene::with(json!([{"nodes": "0"}]));
        scene
            .launch("p", &["new"])
            .edit("NodeClaim", "new", |claim| claim["status"]["imageID"] = json!("ami-new"));
        scene.edit("NodeClaim", "a", |claim| {
            claim["status"]["imageID"] = json!("ami-old");
            claim["metadata"]["labels"]["topology.kubernetes.io/zone"] = json!("east");
        });
        scene.edit("NodePool", "p", |pool| change(&mut pool["spec"]["template"]));
        why(scene.set("NodeClaim", "a", "Drifted", "True", reason), "a")["staying"]["summary"].clone()
    };
    assert_says(
        cause("AMIDrift", |_| {}),
        &["it runs ami-old, while the NodePool's newest node runs ami-new"],
    );
    assert_says(cause("NodePoolDrifted", |_| {}), &["(NodePoolDrifted)"]);
    assert_says(
        cause("NodePoolDrifted", |template| template["metadata"] = json!({"labels": {"team": "x"}})),
        &["template's labels changed"],
    );
    assert_says(
        cause("NodePoolDrifted", |template| template["spec"]["expireAfter"] = json!("24h")),
        &["expireAfter was Never and is now 24h"],
    );
    let west = |template: &mut Value| {
        template["spec"]["requirements"] =
            json!([{"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["west"]}])
    };
    assert_says(
        cause("RequirementsDrifted", west),
        &["no longer allow its topology.kubernetes.io/zone=east"],
    );
}

#[test]
fn a_replacement_that_is_still_starting_blocks_no_rollout() {
    let starting = "shop/a => would schedule against uninitialized nodeclaim/p-1, node/n-1";
    for (why_not, blocked) in
        [(starting.to_owned(), 0), (format!("{starting} shop/b => no instance type"), 1)]
    {
        let mut scene = drifted();
        scene.event("a", "DisruptionBlocked", &format!("Not all pods would schedule, {why_not}")).wait(5);
        let pool = &ask(&scene, &["rollout", "-o", "json"]).json()["nodepools"][0];
        assert_eq!((&pool["blocked"], pool["finish"].is_null()), (&json!(blocked), blocked == 1));
    }
}

#[test]
fn a_drift_is_put_down_only_to_edits_since_the_node_was_made() {
    let mut scene = Scene::with(json!([{"nodes": "1"}]));
    scene.edit("NodePool", "p", |pool| {
        pool["spec"]["template"]["spec"]["nodeClassRef"]["name"] = json!("new")
    });
    scene.wait(2).launch("p", &["young"]).wait(15);
    scene.edit("NodePool", "p", |pool| {
        pool["spec"]["template"]["metadata"] = json!({"annotations": {"revision": "2"}})
    });
    scene.set("NodeClaim", "young", "Drifted", "True", "NodePoolDrifted").wait(5);
    assert_says(
        &why(&scene, "young")["staying"]["summary"],
        &["the NodePool template's annotations changed at"],
    );
}

#[test]
fn a_deadline_ends_the_hold_of_a_pod_and_one_that_does_not_parse_stops_the_drain() {
    let mut scene = drifted();
    scene.relist(&WORKLOADS).annotated_pod("db-1", "db", "b", "true").drain("b").wait(30);
    let mut hold_with = |deadline: &str| {
        let annotations = json!({"karpenter.sh/nodeclaim-termination-timestamp": deadline});
        scene.edit("NodeClaim", "b", |claim| claim["metadata"]["annotations"] = annotations);
        why(&scene, "b")["leaving"]["holds"][0].take()
    };
    let hold = hold_with("2026-03-02T14:00:00Z");
    assert_eq!(
        (&hold["until"], &hold["pod_details"][0]["clears"]),
        (&json!("2026-03-02T14:00:00Z"), &json!("at"))
    );
    assert_says(&hold_with("2026-03-02 14:00")["explanation"], &["is not an RFC 3339 time"]);
}

#[test]
fn consolidation_cannot_hit_a_pod_before_consolidate_after_is_over() {
    let mut scene = Scene::with(json!([{"nodes": "1"}]));
    scene.relist(&WORKLOADS).pod("cart-1", "cart", "a");
    let now = scene.stamp();
    scene.edit("NodeClaim", "a", |claim| claim["status"]["lastPodEventTime"] = json!(now));
    let outlook = &why(&scene, "deployment/cart")["pods"][0]["outlook"];
    assert_says(outlook, &["Consolidation may remove the node from 2026-03-02T12:06:00Z"]);
}

#[test]
fn an_unhealthy_node_that_does_not_finish_going_blocks_repair_as_well_as_using_the_budget() {
    let mut scene = Scene::with(json!([{"nodes": "1"}]));
    scene.not_ready("a").not_ready("b").drain("b").wait(3_600);
    let repair_is_on = r#"karpenter_voluntary_disruption_eligible_nodes{reason="unhealthy"} 1"#;
    assert_eq!(
        kinds(&why(scene.scrape("1.15.2", repair_is_on), "a"))[..2],
        ["budget_used_up", "repair_blocked"]
    );
}
