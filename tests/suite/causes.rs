//! The causes that no recording holds, and those that look alike.

use serde_json::json;

use crate::support::objects;
use crate::support::scene::{KINDS, Scene};
use crate::support::scrape::raised;

fn scene() -> Scene {
    Scene::with(json!([{"nodes": "1"}]))
}

fn counted(reason: &str) -> String {
    format!(r#"karpenter_nodeclaims_disrupted_total{{nodepool="p",reason="{reason}"}} 1"#)
}

fn unlaunched(scene: &mut Scene) -> &mut Scene {
    let mut claim = objects::claim("p", "new", &scene.stamp());
    claim["status"] = json!({"conditions": []});
    scene.add(claim)
}

#[test]
fn an_interruption_wins_over_a_standing_mark() {
    for reason in ["TerminatingOnInterruption", "SpotInterrupted"] {
        let played = scene().mark("a", "Drifted").wait(30).event("a", reason, "").delete("a").play();
        assert_eq!(played.gists(), ["a interrupted exempt"], "{reason}");
    }
}

#[test]
fn a_rebalance_recommendation_or_a_late_notice_is_no_interruption() {
    assert_eq!(
        scene().event("a", "SpotRebalanceRecommendation", "").delete("a").play().gists(),
        ["a external exempt"]
    );
    let played = scene().mark("a", "Empty").drain("a").wait(5).event("a", "SpotInterrupted", "").play();
    assert_eq!(played.gists(), ["a empty within_budget"]);
}

#[test]
fn without_events_only_the_counter_tells_an_interruption_from_a_deletion_by_hand() {
    assert_eq!(scene().gap(&["Event"]).delete("a").play().gists(), ["a unknown unverifiable"]);
    let mut spot = scene();
    spot.gap(&["Event"])
        .scrape("1.8.0", "")
        .delete("a")
        .wait(3)
        .scrape("1.8.0", &counted("spot_interrupted"));
    assert_eq!(spot.play().gists(), ["a interrupted exempt"]);
    // No Event could make a Node that went first anything else.
    let played =
        scene().gap(&["Event"]).begin_deleting("Node", "a").wait(1).begin_deleting("NodeClaim", "a").play();
    assert_eq!(played.gists(), ["a external exempt"]);
}

#[test]
fn a_claim_that_never_got_a_node_is_a_failed_launch() {
    let mut refused = scene();
    unlaunched(&mut refused).event("new", "InsufficientCapacityError", "").remove("NodeClaim", "new");
    let played = refused.play();
    assert_eq!(played.gists(), ["new launch_failed exempt"]);
    assert_eq!((&played.terminations["new"].node, played.terminations["new"].decided_at), (&None, None));

    let mut timed_out = scene();
    unlaunched(&mut timed_out)
        .set("NodeClaim", "new", "Launched", "True", "")
        .wait(900)
        .begin_deleting("NodeClaim", "new");
    assert_eq!(timed_out.play().gists(), ["new launch_failed exempt"]);
}

#[test]
fn a_lost_node_is_a_gone_instance_unless_karpenters_counter_says_otherwise() {
    assert_eq!(scene().not_ready("a").wait(90).delete("a").play().gists(), ["a instance_gone exempt"]);
    let played = scene().remove("Node", "a").wait(90).begin_deleting("NodeClaim", "a").play();
    assert_eq!(played.gists(), ["a instance_gone exempt"]);
    for (series, gist) in
        [(counted("garbage_collected"), "a instance_gone exempt"), (String::new(), "a external exempt")]
    {
        let played = scene()
            .not_ready("a")
            .wait(90)
            .scrape("1.8.0", "")
            .delete("a")
            .wait(3)
            .scrape("1.8.0", &series)
            .play();
        assert_eq!(played.gists(), [gist]);
    }
}

#[test]
fn expiry_may_come_a_minute_early_but_not_for_a_marked_claim() {
    for (marked, age, gist) in [
        (false, 539, "a external exempt"),
        (false, 540, "a expired exempt"),
        (true, 599, "a drifted within_budget"),
        (true, 600, "a expired exempt"),
    ] {
        let mut scene = scene();
        scene.edit("NodeClaim", "a", |claim| claim["spec"]["expireAfter"] = json!("10m0s"));
        if marked {
            scene.mark("a", "Drifted");
        }
        assert_eq!(scene.wait(age - 300).delete("a").play().gists(), [gist], "at {age} s");
    }
}

#[test]
fn a_claim_that_went_during_a_gap_is_listed_once() {
    let mut scene = scene();
    scene.gap(&KINDS).wait(5).delete("a").mark("b", "Empty").drain("b");
    scene.event("c", "DisruptionTerminating", "Disrupting NodeClaim: Drifted").delete("c").wait(60);
    let played = scene.relist(&KINDS).wait(60).gap(&KINDS).relist(&KINDS).play();
    assert_eq!(played.gists(), ["a unknown unverifiable", "b empty unverifiable", "c drifted unverifiable"]);
    assert_eq!(played.announced.len(), 3);
    assert!(raised(&played.metrics(), "terminations").iter().all(|series| series.ends_with(" 1")));
}

#[test]
fn a_deleted_pools_gauges_go_at_once_and_its_counters_an_hour_after_its_last_node() {
    let mut scene = Scene::empty();
    scene
        .add(objects::pool("p", json!([])))
        .launch("p", &["a"])
        .wait(60)
        .remove("NodePool", "p")
        .drain("a")
        .wait(600);
    assert!(!scene.play_so_far().metrics().contains("expected_allowed"));
    let counter = [r#"terminations_total{nodepool="p",cause="nodepool_deleted",verdict="exempt"} 1"#];
    assert_eq!(raised(&scene.terminate("a").wait(3_599).play_so_far().metrics(), "terminations"), counter);
    assert!(!scene.wait(1).play_so_far().metrics().contains("nodepool="));
}
