//! Whom a termination hit, and `why` for a pod or a workload.

use itertools::Itertools;
use karpenter_audit::core::auditor::KnownClaim;
use serde_json::json;

use crate::support::objects::pdb;
use crate::support::scene::{KINDS, Played, Scene, WORKLOADS, json_lines};
use crate::support::scrape::{raised, value};
use crate::why::{ask, assert_says};
use crate::workloads::watched;

/// `NAME` or `NAME FORCE` for each pod of `a`.
fn hit(played: &Played) -> Vec<String> {
    let pods = played.terminations["a"].hit_pods().iter();
    pods.map(|pod| {
        [pod.name.to_string()].into_iter().chain(pod.forced_by.map(|force| format!("{force:?}"))).join(" ")
    })
    .collect()
}

fn with_deadline() -> Scene {
    let mut scene = watched();
    scene.edit("NodeClaim", "a", |claim| claim["spec"]["terminationGracePeriod"] = json!("1h"));
    scene
        .add(pdb("cart", 0))
        .add(pdb("web", 1))
        .pod("cart-1", "cart", "a")
        .pod("web-1", "web", "a")
        .wait(120);
    scene
}

#[test]
fn a_pod_that_is_deleted_at_the_deadline_is_forced_and_logged_and_a_lawful_eviction_is_not() {
    let mut scene = with_deadline();
    scene.pod("earlier", "job", "a").delete_pod("earlier").wait(5).mark("a", "Drifted").wait(30).drain("a");
    scene
        .edit("PodDisruptionBudget", "web", |pdb| pdb["status"]["disruptionsAllowed"] = json!(0))
        .evict("web-1");
    let so_far = scene.wait(60).play_so_far();
    assert_eq!(
        (hit(&so_far), so_far.terminations["a"].leaving),
        (vec!["cart-1".into(), "web-1".into()], true)
    );
    assert_eq!(value(&so_far.metrics(), r#"forced_pods_total{nodepool="p",cause="drifted"}"#), Some(0.0));

    let played = scene.wait(3_540).delete_pod("cart-1").wait(5).terminate("a").wait(600).tick().play();
    assert_eq!(hit(&played), ["cart-1 GracePeriod", "web-1"]);
    assert_eq!(played.announced.iter().map(|one| one.forced_pods()).collect_vec(), [0, 1]);
    assert_eq!(
        raised(&played.metrics(), "forced_pods"),
        [r#"forced_pods_total{nodepool="p",cause="drifted"} 1"#]
    );
    assert_eq!(raised(&played.metrics(), "terminations_total").len(), 1);
    assert!(!played.terminations["a"].pods_partial && !played.terminations["a"].leaving);
}

#[test]
fn whatever_else_removes_a_protected_pod_is_named() {
    type Ending = fn(&mut Scene) -> &mut Scene;
    let endings: [(Ending, &str); 5] = [
        (|scene| scene.delete_pod("db-1"), "db-1 Deletion"),
        (|scene| scene.evict("db-1"), "db-1 Eviction"),
        (|scene| scene, "db-1 NodeLost"),
        (
            |scene| scene.edit("Pod", "db-1", |pod| pod["metadata"]["annotations"] = json!({})).evict("db-1"),
            "db-1",
        ),
        (|scene| scene.edit("Pod", "db-1", |pod| pod["status"]["phase"] = json!("Succeeded")), "db-1"),
    ];
    for (ending, expected) in endings {
        let mut scene = watched();
        ending(scene.annotated_pod("db-1", "db", "a", "true").wait(60).drain("a").wait(60));
        assert_eq!(hit(&scene.wait(5).terminate("a").wait(60).tick().play()), [expected]);
    }
}

#[test]
fn a_pod_watch_that_is_behind_forces_nobody() {
    let mut scene = watched();
    scene
        .add(pdb("web", 0))
        .pod("web-1", "web", "a")
        .wait(60)
        .mark("a", "Drifted")
        .wait(30)
        .drain("a")
        .wait(20);
    scene.terminate("a").wait(3).evict("web-1").wait(60).tick();
    assert_eq!(hit(&scene.play()), ["web-1"]);
}

#[test]
fn what_was_not_seen_is_never_an_empty_list() {
    let mut unwatched = Scene::with(json!([{"nodes": "1"}]));
    assert_eq!(unwatched.delete("a").play().terminations["a"].pods, None);

    let mut scene = with_deadline();
    scene.gap(&["Pod"]).drain("a").evict("web-1").wait(30);
    assert_eq!(scene.play().terminations["a"].pods, None);
    let played = scene.relist(&["Pod"]).wait(30).play();
    assert_eq!((hit(&played), played.terminations["a"].pods_partial), (vec!["cart-1".into()], true));
}

#[test]
fn a_restart_keeps_the_pods_that_had_gone_and_ends_the_record() {
    let mut scene = with_deadline();
    let before = scene.drain("a").evict("web-1").wait(60).play().terminations["a"].clone();
    let known =
        KnownClaim { uid: before.uid.clone(), name: "a".into(), node: before.node.clone(), pool: "p".into() };
    for is_gone_meanwhile in [false, true] {
        if is_gone_meanwhile {
            scene.delete_pod("cart-1").terminate("a");
        }
        scene.lines.clear();
        scene.wait(60).relist(&KINDS).relist(&WORKLOADS).wait(60).tick();
        let played =
            Played::after(vec![(known.clone(), Some((*before).clone()))], json_lines(&scene.lines), None);
        let after = &played.terminations["a"];
        assert_eq!(hit(&played), ["cart-1", "web-1"]);
        assert_eq!((after.leaving, after.pods_partial, after.gone_at), (!is_gone_meanwhile, true, None));
        assert_eq!(raised(&played.metrics(), "terminations_total"), [""; 0]);
    }
}

#[test]
fn why_of_a_workload_tells_what_happened_and_what_can_next() {
    let mut scene = watched();
    scene.pod("web-1", "web", "a").wait(60).mark("a", "Drifted").wait(30).drain("a").evict("web-1");
    scene.pod("web-2", "web", "b").pod("web-3", "web", "elsewhere").wait(20).terminate("a");
    scene
        .set_budgets("p", json!([{"nodes": "1"}, {"nodes": "0", "schedule": "0 9 * * *", "duration": "8h"}]))
        .wait(60);
    for name in ["pod/web-1", "deployment.apps/web", "deploy/web"] {
        assert_says(
            ask(&scene, &["why", name, "-n", "shop"]).out,
            &[
                "a was deleted: drifted, within_budget shop/web-1 (Deployment/web)",
                "shop/web-2 on node-b (NodePool p) If its node drifts, it may be replaced from 2026-03-02T17:00:00Z",
                "shop/web-3 on node-elsewhere Karpenter does not manage its node.",
            ],
        );
    }
    // Karpenter cannot take its other pod.
    assert_eq!(ask(&scene, &["why", "deploy/web", "-o", "json"]).json()["advice"], json!([]));
    for arguments in [
        &["why", "deployment/web", "-n", "other"][..],
        &["why", "statefulset/web"],
        &["why", "web", "-n", "shop"],
    ] {
        let ran = ask(&scene, arguments);
        assert!(ran.status == 2 && ran.out.is_empty(), "{ran:?}");
    }
    let unwatched = ask(&Scene::with(json!([])), &["why", "pod/web-1"]);
    assert_eq!(unwatched.status, 2);
    assert_says(unwatched.out, &["pods are not being watched"]);
}
