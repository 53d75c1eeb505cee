//! Our clock jumping, or differing from the cluster's.

use chrono::TimeDelta;
use serde_json::json;

use crate::support::objects::{condition, set_condition};
use crate::support::scene::{KINDS, Scene};
use crate::support::scrape::value;

/// Open until 12:10 by the cluster's clock, and again from 18:10.
fn scene() -> Scene {
    Scene::with(json!([{"nodes": "1"}, {"nodes": "0", "schedule": "10 12 * * *", "duration": "6h"}]))
}

fn jump(scene: &mut Scene, seconds: i64) -> &mut Scene {
    scene.skew -= TimeDelta::seconds(seconds);
    scene.wait(seconds)
}

/// As Karpenter 1.2 and later does it, or as the earlier releases do.
fn disrupt<'a>(scene: &'a mut Scene, name: &str, stated: bool) -> &'a mut Scene {
    if stated {
        scene.mark(name, "Empty")
    } else {
        scene.taint(name, true)
    };
    scene.event(name, "DisruptionTerminating", "Disrupting NodeClaim: Empty/Delete").delete(name)
}

#[test]
fn a_minute_either_way_accuses_nobody_at_the_edges_and_hides_nothing_between() {
    for (ahead, stated) in itertools::iproduct!([60, -60], [true, false]) {
        let mut scene = scene();
        disrupt(jump(&mut scene, ahead).wait(299), "a", stated);
        disrupt(scene.wait(600), "b", stated);
        disrupt(scene.wait(6 * 3_600 - 601), "c", stated);
        let wanted = ["a empty within_budget", "b empty during_freeze", "c empty within_budget"];
        assert_eq!(scene.play().gists(), wanted, "{ahead} s ahead, stated: {stated}");
    }
}

#[test]
fn a_jump_into_a_freeze_that_the_cluster_is_not_in_accuses_nobody() {
    for (seconds, stated) in itertools::iproduct!([4 * 3_600, -20 * 3_600], [true, false]) {
        let mut scene = scene();
        let played =
            disrupt(jump(&mut scene, seconds).line(json!({"type": "TICK"})).wait(200), "a", stated).play();
        assert_eq!(played.gists(), ["a empty unverifiable"], "{seconds} s, stated: {stated}");
        assert!(played.terminations["a"].explanation.contains("clock"));
    }
}

#[test]
fn after_a_jump_back_nothing_is_lost_counted_twice_or_kept_waiting() {
    let mut scene = Scene::with(json!([{"nodes": "0"}]));
    // Our clock was an hour fast, and is put right while a mark and a deletion wait.
    jump(&mut scene, 3_600).wait(100).mark("a", "Empty").drain("b").wait(3);
    jump(&mut scene, -3_600).terminate("b").delete("a").wait(70).mark("c", "Empty").wait(10);
    let played = scene.play();
    assert_eq!(played.gists(), ["a empty unverifiable", "b unknown unverifiable", "c empty during_freeze"]);
    assert_eq!(played.announced.len(), 3);
    assert!(played.audit.now() < scene.now + TimeDelta::minutes(1));
    assert_eq!(value(&played.metrics(), r#"source_up{source="nodes"}"#), Some(1.0));
}

#[test]
fn a_wrong_clock_does_not_hide_a_freeze_that_the_cluster_is_in() {
    for stated in [true, false] {
        let mut scene = scene();
        scene.skew = TimeDelta::hours(3);
        assert_eq!(
            disrupt(&mut scene, "a", stated).play().suspicions(),
            ["a during_freeze"],
            "stated: {stated}"
        );
    }
}

#[test]
fn a_condition_from_the_ends_of_the_calendar_accuses_nobody() {
    for (stated, in_a_gap) in itertools::iproduct!(
        ["0000-01-01T00:00:00Z", "1969-12-31T23:59:00Z", "9999-12-31T23:59:59Z"],
        [false, true]
    ) {
        let (mut scene, unseen) = (scene(), if in_a_gap { &KINDS[..] } else { &[] });
        scene
            .annotate("p", "window", "1st sat 22:00-02:00 Europe/Berlin")
            .wait(280)
            .gap(unseen)
            .taint("a", true);
        let condition = condition("DisruptionReason", "True", "Drifted", stated);
        scene.edit("NodeClaim", "a", |claim| set_condition(claim, "DisruptionReason", Some(condition)));
        let played = scene.relist(unseen).delete("a").play();
        assert_eq!(played.gists(), ["a drifted unverifiable"], "{stated}");
        assert!(!played.metrics().contains("last_violation"));
    }
}
