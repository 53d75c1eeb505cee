//! Time is observed, and a mark is cleared, only as far as the watches have been shown to be current.

use chrono::TimeDelta;
use itertools::Itertools;
use karpenter_audit::core::auditor::attention::concerns;
use serde_json::{Value, json};

use crate::report::{gap, report_on};
use crate::support::scene::{KINDS, Played, Scene, json_lines};
use crate::support::scrape::value;
use karpenter_audit::core::auditor::attention::About;

const CURRENT: &str = "watches_current_timestamp_seconds";
const NONE: [&str; 0] = [];

fn allowing(nodes: &str) -> Scene {
    Scene::with(json!([{"nodes": nodes}]))
}

/// The exit status and the cluster.
fn report(lines: &[Value], flags: &[&str]) -> (i32, Value) {
    let ran = report_on(&[lines], &[flags, &["-o", "json"]].concat());
    (ran.status, ran.json()["clusters"][0].take())
}

/// As Karpenter does it before 1.2, once the node has its taint.
fn delete_unstated<'a>(scene: &'a mut Scene, name: &str) -> &'a mut Scene {
    scene.event(name, "DisruptionTerminating", "Disrupting NodeClaim: Empty/Delete").delete(name)
}

#[test]
fn conditions_that_come_late_do_not_clear_a_burst() {
    for (seconds, first) in [(12, "within_budget"), (40, "unverifiable")] {
        let mut scene = allowing("1");
        let late = scene
            .stop_probing("NodeClaim")
            .withhold("NodeClaim", |scene| scene.mark("a", "Empty").mark("b", "Empty").mark("c", "Empty"));
        scene.wait(seconds).release(late).wait(30).tick();
        let released_format = scene.play_as_written();
        assert_eq!(released_format.terminations["a"].verdict.to_string(), first, "{seconds} s");
        assert_eq!(released_format.suspicions(), ["b over_budget", "c over_budget"], "{seconds} s");
        assert_eq!(
            scene.play().gists()[1..],
            ["b empty unverifiable", "c empty unverifiable"],
            "{seconds} s"
        );
    }
}

#[test]
fn a_lawful_verdict_waits_for_the_nodepool_watch_and_is_not_in_doubt_meanwhile() {
    let mut scene = allowing("1");
    scene.stop_probing("NodePool").wait(1).mark("a", "Empty").delete("a").wait(100);
    let waiting = scene.play_so_far();
    assert_eq!(waiting.gists(), NONE);
    assert!(waiting.why("a").staying.unwrap().standing.summary.contains("verdict"));

    let played = scene.current("NodePool", 90).wait(3).play_so_far();
    assert_eq!(played.gists(), ["a empty within_budget"]);
    assert!(played.terminations["a"].watches_current && played.terminations["a"].counted);
}

#[test]
fn a_lawful_verdict_that_never_gets_its_evidence_is_unverifiable() {
    type Steps = fn(&mut Scene) -> &mut Scene;
    let cases: [(&str, Steps); 3] = [
        ("a stop", |scene| scene),
        ("a new list", |scene| scene.gap(&["NodePool"]).relist(&["NodePool"]).wait(10)),
        ("a long wait", |scene| scene.wait(300).current("NodePool", 0)),
    ];
    for (case, steps) in cases {
        let mut scene = allowing("1");
        scene.stop_probing("NodePool").wait(1).mark("a", "Empty").delete("a").wait(30);
        assert_eq!(steps(&mut scene).play().gists(), ["a empty unverifiable"], "{case}");
    }
}

#[test]
fn a_freeze_that_the_watch_delivers_late_clears_nothing() {
    let mut scene = allowing("1");
    let freeze = scene
        .stop_probing("NodePool")
        .withhold("NodePool", |scene| scene.set_budgets("p", json!([{"nodes": "0"}])));
    scene.wait(78).mark("a", "Empty").delete("a").wait(21).release(freeze);
    scene.wait(60).current("NodePool", 0);
    assert_eq!(scene.play().gists(), ["a empty unverifiable"]);
    let (status, cluster) = report(&scene.recording(), &[]);
    assert_eq!((status, &cluster["gaps"]), (1, &json!([gap("12:04:44", "12:06:41")])));
}

#[test]
fn in_an_earlier_recording_an_edits_own_time_shows_that_it_came_late() {
    for (late, gaps) in [(15, json!([])), (100, json!([gap("12:05:00", "12:06:40")]))] {
        let mut scene = allowing("1");
        let managers = json!([{"manager": "kubectl", "time": scene.stamp(), "fieldsV1": {}}]);
        scene.wait(late).edit("NodePool", "p", |pool| {
            (pool["spec"]["disruption"]["budgets"], pool["metadata"]["managedFields"]) =
                (json!([]), managers);
        });
        assert_eq!(report(&scene.wait(60).tick().lines, &[]).1["gaps"], gaps, "{late} s");
    }
}

#[test]
fn a_taint_that_was_delivered_late_accuses_nobody_although_its_watch_is_current_again() {
    let mut scene =
        Scene::with(json!([{"nodes": "1"}, {"nodes": "0", "schedule": "6 12 * * *", "duration": "1h"}]));
    let taint =
        scene.scrape("1.0.8", "").stop_probing("Node").withhold("Node", |scene| scene.taint("a", true));
    scene.wait(191).release(taint).wait(1).proof("p", 0).current("Node", 0).wait(12);
    let played = delete_unstated(&mut scene, "a").play();
    assert_eq!((played.gists(), played.suspicions()), (vec!["a empty unverifiable".into()], vec![]));
}

#[test]
fn a_dead_connection_is_a_gap_from_when_it_was_last_shown_alive() {
    let mut scene = allowing("1");
    scene.stop_probing("Node").wait(49).gap(&["Node"]).wait(1).relist(&["Node"]).wait(60).current("Node", 0);
    assert_eq!(report(&scene.recording(), &[]).1["gaps"], json!([gap("12:04:44", "12:05:51")]));
}

#[test]
fn a_quiet_watch_makes_time_pending_and_a_late_bookmark_makes_it_observed() {
    let mut scene = allowing("1");
    scene.stop_probing("NodeClaim").wait(1_200);
    let shown = scene.now - TimeDelta::seconds(1_206);
    assert_eq!(value(&scene.play_so_far().metrics(), CURRENT), Some(shown.timestamp() as f64));
    let (status, cluster) = report(&scene.recording(), &[]);
    assert_eq!(
        (status, &cluster["until"], &cluster["gaps"]),
        (0, &json!("2026-03-02T12:04:44Z"), &json!([]))
    );

    let (status, cluster) = report(&scene.current("NodeClaim", 20).recording(), &[]);
    assert_eq!(
        (status, &cluster["until"], &cluster["gaps"]),
        (0, &json!("2026-03-02T12:24:30Z"), &json!([]))
    );
}

#[test]
fn a_report_does_not_end_before_a_violation_that_is_already_proven() {
    let mut scene = allowing("0");
    scene.stop_probing("NodeClaim").wait(5).mark("a", "Empty").wait(2).proof("p", 1).wait(100);
    let (status, cluster) = report(&scene.recording(), &[]);
    assert_eq!(
        (status, &cluster["violations"], &cluster["until"]),
        (1, &json!(1), &json!("2026-03-02T12:05:06Z"))
    );
}

#[test]
fn a_report_on_nothing_but_pending_time_says_so() {
    let lines = allowing("1").stop_probing("Node").wait(600).recording();
    let ran = report_on(&[&lines], &["--since", "5m"]);
    assert!(ran.status == 2 && ran.err.contains("have yet to be shown current"), "{ran:?}");
}

#[test]
fn evidence_that_comes_late_proves_a_suspicion() {
    let mut scene = allowing("0");
    scene.stop_probing("NodeClaim").wait(1).mark("a", "Empty").wait(30);
    assert_eq!(scene.play_so_far().suspicions(), ["a during_freeze"]);
    let played = scene.current("NodeClaim", 25).wait(3).play_so_far();
    assert_eq!((played.gists(), played.announced.len()), (vec!["a empty during_freeze".into()], 1));
}

#[test]
fn after_a_gap_a_mark_is_cleared_only_by_what_was_seen_since() {
    type Steps = fn(&mut Scene) -> &mut Scene;
    let cases: [(&str, Steps, &str); 3] = [
        ("nothing changed", |scene| scene, "within_budget"),
        ("frozen in the gap", |scene| scene.set_budgets("p", json!([{"nodes": "0"}])), "unverifiable"),
        ("a node failed in the gap", |scene| scene.not_ready("b"), "unverifiable"),
    ];
    for (case, steps, verdict) in cases {
        for later in [TimeDelta::milliseconds(5), TimeDelta::seconds(20)] {
            let mut scene = allowing("1");
            steps(scene.gap(&KINDS)).wait(600).relist(&KINDS).now += later;
            let gists = scene.mark("a", "Empty").play().gists();
            assert_eq!(gists, [format!("a empty {verdict}")], "{case}, {later} later");
        }
    }
}

#[test]
fn a_mark_that_a_list_finds_in_its_own_second_is_in_the_gap() {
    let mut scene = allowing("0");
    scene.gap(&KINDS).wait(60).withhold("Node", |scene| {
        scene.withhold("NodeClaim", |scene| scene.mark("a", "Empty"));
        scene
    });
    let lines = scene.relist(&KINDS).wait(60).recording();
    let second = ["--since", "2026-03-02T12:06:00", "--until", "2026-03-02T12:06:01"];
    assert_eq!(report(&lines, &second).1["gaps"], json!([gap("12:06:00", "12:06:01")]));
}

#[test]
fn without_counters_an_unconfirmed_taint_may_fill_the_budget() {
    for (nodes, verdict) in [("1", "unverifiable"), ("2", "within_budget")] {
        let mut scene = allowing(nodes);
        let played = delete_unstated(scene.taint("b", true).wait(30).taint("a", true).wait(1), "a").play();
        assert_eq!((played.gists(), played.suspicions()), (vec![format!("a empty {verdict}")], vec![]));
    }
}

#[test]
fn time_is_pending_from_a_taint_that_karpenter_may_yet_confirm() {
    for (version, seconds, until) in
        [("1.0.8", 300, "12:05:00"), ("1.0.8", 901, "12:19:47"), ("1.14.1", 300, "12:09:45")]
    {
        let lines = allowing("0").scrape(version, "").taint("a", true).wait(seconds).recording();
        let cluster = report(&lines, &[]).1;
        assert_eq!(cluster["until"].as_str().unwrap()[11..19], *until, "{version} after {seconds} s");
    }
}

fn with_clock_offset(lines: &[Value], seconds: i64) -> Vec<Value> {
    let mut lines = lines.to_vec();
    for line in lines.iter_mut().filter(|line| line["type"] == "CURRENT") {
        line["clock_offset_ms"] = json!(seconds * 1_000);
    }
    lines
}

#[test]
fn a_time_is_observed_only_if_it_was_watched_by_both_clocks() {
    let (lines, span) =
        (allowing("1").recording(), ["--since", "2026-03-02T12:00", "--until", "2026-03-02T12:10"]);
    for (offset, gaps) in [
        (0, vec![("12:00:00", "12:00:01"), ("12:04:44", "12:10:00")]),
        (-60, vec![("12:00:00", "12:00:01"), ("12:03:44", "12:10:00")]),
        (60, vec![("12:00:00", "12:01:01"), ("12:04:44", "12:10:00")]),
        (-3_600, vec![("12:00:00", "12:10:00")]),
    ] {
        let gaps = gaps.into_iter().map(|(from, to)| gap(from, to)).collect_vec();
        assert_eq!(report(&with_clock_offset(&lines, offset), &span).1["gaps"], json!(gaps), "{offset} s");
    }
}

#[test]
fn clocks_that_are_far_apart_need_attention_and_show_no_watch_current() {
    let played = Played::of(json_lines(&with_clock_offset(&allowing("1").recording(), 3_600)), None);
    assert!(matches!(concerns(&played.snapshot(), &[])[0].about, About::Clocks));
    assert_eq!(value(&played.metrics(), CURRENT), None);
}

#[test]
fn a_clock_that_ran_ahead_does_not_vouch_for_the_downtime_after_it() {
    let mut scene = allowing("1");
    scene.wait(3_600).tick().wait(600).tick().wait(-3_600).tick().wait(60).tick();
    let later = ["--since", "2026-03-02T12:00", "--until", "2026-03-02T14:00"];
    assert_eq!(report(&scene.lines, &later).1["gaps"], json!([gap("12:16:00", "14:00:00")]));
}
