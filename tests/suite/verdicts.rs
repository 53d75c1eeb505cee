//! How a mark is judged, on both sides of each boundary.

use karpenter_audit::core::audit::history::Policies;
use karpenter_audit::core::audit::judge::{Grace, judge};
use karpenter_audit::core::karpenter::pool::{NodePool, Origin};
use serde_json::{Value, json};

use crate::support::objects;
use crate::support::scene::{KINDS, Scene};
use crate::support::scrape::{raised, value};

fn frozen() -> Value {
    json!([{"nodes": "0"}])
}

/// A freeze from 12:10 to 12:20, five minutes after `Scene::with` leaves off.
fn coming_freeze() -> Value {
    json!([{"nodes": "2"}, {"nodes": "0", "schedule": "10 12 * * *", "duration": "10m"}])
}

#[test]
fn a_freeze_has_a_grace_at_its_start_and_a_minute_of_skew_at_its_end() {
    for (reason, seconds_in, verdict) in [
        ("Empty", 59, "within_budget"),
        ("Empty", 60, "during_freeze"),
        ("Drifted", 119, "within_budget"),
        ("Drifted", 120, "during_freeze"),
        ("Drifted", 539, "during_freeze"),
        ("Drifted", 540, "within_budget"),
    ] {
        let played = Scene::with(coming_freeze()).wait(300 + seconds_in).mark("a", reason).delete("a").play();
        assert_eq!(played.terminations["a"].verdict.to_string(), verdict, "{reason}, {seconds_in} s in");
    }
}

#[test]
fn each_drifted_node_lengthens_the_drift_grace() {
    for (seconds_in, verdict) in [(123, "a drifted within_budget"), (124, "a drifted during_freeze")] {
        let played = Scene::with(coming_freeze())
            .drift("a")
            .drift("b")
            .wait(300 + seconds_in)
            .mark("a", "Drifted")
            .play();
        assert_eq!(played.gists(), [verdict]);
    }
}

#[test]
fn the_grace_of_one_consolidation_command_runs_from_its_first_taint() {
    let mut scene = Scene::with(coming_freeze());
    scene
        .wait(355)
        .mark("a", "Empty")
        .wait(9)
        .mark("b", "Empty")
        .delete("a")
        .delete("b")
        .wait(10)
        .mark("c", "Empty");
    assert_eq!(
        scene.play().gists(),
        ["a empty within_budget", "b empty within_budget", "c empty during_freeze"]
    );
}

#[test]
fn an_edit_gets_the_same_grace_as_a_schedule() {
    for (seconds, verdict) in [(60, "a empty within_budget"), (61, "a empty during_freeze")] {
        let played = Scene::with(json!([{"nodes": "1"}]))
            .set_budgets("p", frozen())
            .wait(seconds)
            .mark("a", "Empty")
            .play();
        assert_eq!(played.gists(), [verdict]);
    }
}

#[test]
fn a_violation_is_announced_once_ten_seconds_after_the_mark_and_counted_after_the_deletion() {
    let mut scene = Scene::with(frozen());
    let marked_at = scene.now.timestamp() as f64;
    let last = r#"last_violation_timestamp_seconds{nodepool="p",verdict="during_freeze"}"#;
    assert_eq!(value(&scene.mark("a", "Drifted").wait(9).play_so_far().metrics(), last), None);

    let played = scene.wait(1).play_so_far();
    assert_eq!(value(&played.metrics(), last), Some(marked_at));
    assert_eq!(played.announced[0].deleted_at, None);

    assert_eq!(raised(&scene.wait(60).drain("a").wait(9).play_so_far().metrics(), "terminations"), [""; 0]);
    let played = scene.wait(1).terminate("a").wait(600).play_so_far();
    assert_eq!(
        raised(&played.metrics(), "terminations"),
        [r#"terminations_total{nodepool="p",cause="drifted",verdict="during_freeze"} 1"#]
    );
    assert_eq!(played.announced.len(), 1);
}

#[test]
fn a_removed_mark_is_withdrawn_unless_it_was_a_violation() {
    let mut lawful = Scene::with(json!([{"nodes": "1"}]));
    assert_eq!(lawful.mark("a", "Drifted").wait(30).play().gists(), ["a drifted within_budget"]);
    assert_eq!(lawful.unmark("a").play().gists(), [""; 0]);
    assert_eq!(lawful.wait(30).delete("a").play().gists(), ["a external exempt"]);

    let mut unlawful = Scene::with(frozen());
    assert_eq!(
        unlawful.mark("a", "Drifted").wait(30).unmark("a").play().gists(),
        ["a drifted during_freeze"]
    );
    assert_eq!(
        unlawful.wait(30).delete("a").play().gists(),
        ["a drifted during_freeze", "a external exempt"]
    );
}

#[test]
fn only_nodes_that_certainly_used_the_budget_put_a_mark_over_it() {
    type Step = fn(&mut Scene) -> &mut Scene;
    let cases: [(&str, Step, &str); 8] = [
        ("marked for another reason", |scene| scene.scrape("1.14.1", "").mark("b", "Drifted"), "over_budget"),
        ("NotReady throughout", |scene| scene.not_ready("b").wait(60), "over_budget"),
        ("deleting throughout", |scene| scene.drain("b").wait(60), "over_budget"),
        ("NotReady only lately", |scene| scene.not_ready("b").wait(59), "within_budget"),
        ("tainted by a person", |scene| scene.taint("b", true).wait(5), "within_budget"),
        ("mark removed", |scene| scene.mark("b", "Drifted").wait(30).unmark("b"), "within_budget"),
        ("already gone", |scene| scene.mark("b", "Empty").delete("b"), "within_budget"),
        (
            "instance terminating",
            |scene| {
                scene.mark("b", "Empty").drain("b").wait(90).set(
                    "NodeClaim",
                    "b",
                    "InstanceTerminating",
                    "True",
                    "",
                )
            },
            "within_budget",
        ),
    ];
    for (case, other, verdict) in cases {
        let played = other(&mut Scene::with(json!([{"nodes": "1"}]))).mark("a", "Empty").wait(20).play();
        let termination = &played.terminations["a"];
        assert_eq!(termination.verdict.to_string(), verdict, "{case}");
        assert_eq!(termination.explanation.contains("node-b ("), verdict == "over_budget", "{case}");
        assert!(termination.explanation.contains(r#"budgets[0] (nodes "1")"#), "{case}");
    }
}

#[test]
fn a_percentage_takes_the_largest_size_of_the_span() {
    let mut scene = Scene::with(json!([{"nodes": "25%"}]));
    scene
        .launch("p", &["e"])
        .wait(90)
        .delete("e")
        .wait(30)
        .mark("a", "Empty")
        .mark("b", "Empty")
        .mark("c", "Empty");
    assert_eq!(
        scene.play().gists()[..3],
        ["a empty within_budget", "b empty within_budget", "c empty over_budget"]
    );
}

#[test]
fn a_persons_taint_is_not_the_time_of_karpenters_later_decision() {
    let mut scene = Scene::with(frozen());
    scene.taint("a", true).wait(200).set_budgets("p", json!([{"nodes": "1"}])).wait(5);
    let played = scene.set("NodeClaim", "a", "DisruptionReason", "True", "Empty").play();
    assert_eq!(played.gists(), ["a empty within_budget"]);
    assert_eq!(played.terminations["a"].decided_at, Some(scene.now));
}

#[test]
fn a_taint_that_is_put_back_long_after_its_condition_accuses_nobody() {
    let mut scene = Scene::with(json!([{"nodes": "1"}]));
    scene.mark("a", "Drifted").wait(30).taint("a", false).not_ready("b").wait(400).taint("a", true);
    assert_eq!(scene.play().gists(), ["a drifted unverifiable"]);
}

#[test]
fn a_gap_in_any_watch_but_events_prevents_an_accusation() {
    for kind in KINDS {
        let played =
            Scene::with(frozen()).gap(&[kind]).wait(5).relist(&[kind]).wait(59).mark("a", "Empty").play();
        let verdict = if kind == "Event" { "during_freeze" } else { "unverifiable" };
        assert_eq!(played.terminations["a"].verdict.to_string(), verdict, "{kind} before");

        let played = Scene::with(frozen()).mark("a", "Empty").wait(9).gap(&[kind]).play();
        assert_eq!(played.terminations["a"].verdict.to_string(), verdict, "{kind} while it waits");
    }
}

#[test]
fn a_new_pools_span_starts_at_its_creation_even_if_karpenters_clock_says_earlier() {
    let mut scene = Scene::empty();
    scene.skew = chrono::TimeDelta::seconds(-5);
    scene.wait(1).add(objects::pool("p", frozen())).launch("p", &["a"]).mark("a", "Drifted");
    assert_eq!(scene.play().gists(), ["a drifted during_freeze"]);
}

#[test]
fn the_reasons_own_window_wins_over_the_general_one() {
    let mut scene = Scene::with(json!([{"nodes": "3", "reasons": ["Drifted", "Empty"]}]));
    scene.annotate("p", "window", "mon 14:00-16:00 Europe/Berlin").annotate("p", "window.empty", "always");
    scene.annotate("p", "window.underutilized", "mon 13:00-14:00 Europe/Berlin").wait(130);
    let played = scene.mark("a", "Drifted").mark("b", "Empty").mark("c", "Underutilized").play();
    assert_eq!(
        played.gists(),
        ["a drifted out_of_window", "b empty within_budget", "c underutilized unlimited"]
    );
}

#[test]
fn what_we_do_not_understand_is_not_judged() {
    let played = Scene::with(json!([{"nodes": "0", "timeZone": "Asia/Tokyo"}])).mark("a", "Empty").play();
    assert_eq!(played.gists(), ["a empty unverifiable"]);
    assert!(played.terminations["a"].explanation.contains("timeZone"));
    assert_eq!(value(&played.metrics(), r#"budgets_understood{nodepool="p"}"#), Some(0.0));
    assert!(!played.metrics().contains("expected_allowed"));

    assert_eq!(
        Scene::with(frozen()).mark("a", "Overpriced").delete("a").play().gists(),
        ["a unknown unverifiable"]
    );
}

#[test]
fn a_stored_pool_without_budgets_has_no_limit() {
    assert_eq!(
        Scene::with(Value::Null).mark("a", "Empty").mark("b", "Empty").play().gists(),
        ["a empty unlimited", "b empty unlimited"]
    );
}

#[test]
fn an_object_that_does_not_decode_blinds_only_its_own_pool() {
    let mut scene = Scene::with(frozen());
    scene.add(objects::pool("q", frozen())).launch("q", &["x"]).wait(200);
    scene.edit("NodeClaim", "b", |claim| claim["status"]["conditions"] = json!("garbage"));
    let played = scene.mark("a", "Empty").mark("x", "Empty").play();
    assert_eq!(played.gists(), ["a empty unverifiable", "x empty during_freeze"]);
    let metrics = played.metrics();
    assert_eq!(value(&metrics, r#"source_up{source="nodeclaims"}"#), Some(0.0));
    assert_eq!(
        (value(&metrics, r#"nodes{nodepool="p"}"#), value(&metrics, r#"nodes{nodepool="q"}"#)),
        (None, Some(1.0))
    );
    assert_eq!(
        scene.wait(30).remove("NodeClaim", "b").play().terminations["b"].verdict.to_string(),
        "unverifiable"
    );
}

/// The simulation found these. Under 25%, five nodes allow two and four only one.
#[test]
fn a_peak_of_the_pools_size_that_a_late_watch_hides_still_counts() {
    type Steps = fn(&mut Scene) -> &mut Scene;
    let cases: [(&str, Steps); 3] = [
        ("a join is seen after a later departure", |scene| {
            scene.drain("d").terminate("d").wait(8).launch("p", &["e"])
        }),
        ("a claim is seen half a minute after its Node, and a departure in between", |scene| {
            let (claim, node) =
                (objects::claim("p", "e", &scene.stamp()), objects::node("p", "e", &scene.stamp()));
            scene.add(node).wait(5).remove("Node", "d").wait(25).add(claim)
        }),
        ("a claim is seen to go before its Node is seen to come", |scene| {
            let (claim, node) =
                (objects::claim("p", "e", &scene.stamp()), objects::node("p", "e", &scene.stamp()));
            scene
                .add(claim)
                .begin_deleting("NodeClaim", "e")
                .remove("NodeClaim", "e")
                .wait(8)
                .add(node)
                .remove("Node", "e")
        }),
    ];
    for (case, steps) in cases {
        let played = steps(&mut Scene::with(json!([{"nodes": "25%"}])))
            .wait(5)
            .mark("a", "Empty")
            .mark("b", "Empty")
            .play();
        assert_eq!(played.gists()[..2], ["a empty within_budget", "b empty within_budget"], "{case}");
    }
}

#[test]
fn a_typo_in_a_reasons_own_window_leaves_the_general_one_in_force() {
    let mut scene = Scene::with(json!([{"nodes": "1"}]));
    scene.annotate("p", "window", "mon 14:00-16:00 UTC").annotate("p", "window.drifted", "mon 14:00-18:00");
    let played = scene.wait(130).mark("a", "Drifted").play();
    assert_eq!(played.gists(), ["a drifted out_of_window"]);
    assert_eq!(
        raised(&played.metrics(), "lint_findings"),
        ["window-not-enforced", "invalid-annotation"]
            .map(|rule| format!(r#"lint_findings{{nodepool="p",rule="{rule}",severity="error"}} 1"#))
    );
}

#[test]
fn a_past_mark_can_be_judged_by_another_policy() {
    let played =
        Scene::with(json!([{"nodes": "2"}])).mark("a", "Empty").mark("b", "Empty").wait(60).play_so_far();
    let history = played.audit.history();
    let mark = history.claim(&played.terminations["b"].uid).unwrap().standing_mark().unwrap();
    for (nodes, verdict) in [("2", "within_budget"), ("1", "over_budget"), ("0", "during_freeze")] {
        let other = NodePool::read(objects::pool("p", json!([{"nodes": nodes}])), Origin::Stored);
        assert_eq!(
            judge(history, mark, &Policies::constant(other.policy), Grace::default()).verdict.to_string(),
            verdict
        );
    }
}
