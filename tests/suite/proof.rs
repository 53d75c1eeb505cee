//! What an accusation needs, and what is suspected without it.

use serde_json::{Value, json};

use crate::support::command::run;
use crate::support::scene::{KINDS, Scene, json_lines};
use crate::support::scrape::{raised, value};

const SUSPICION: &str = r#"last_suspicion_timestamp_seconds{nodepool="p"}"#;
const PAUSED: &str = "the process was paused or its clock jumped, so everything is listed again";

fn frozen() -> Scene {
    Scene::with(json!([{"nodes": "0"}]))
}

#[test]
fn a_trace_that_holds_proofs_accuses_only_with_one_that_fits() {
    type Steps = fn(&mut Scene) -> &mut Scene;
    let cases: [(&str, Steps, bool); 7] = [
        ("in time", |scene| scene.wait(2).proof("p", 1), true),
        ("at the last moment", |scene| scene.wait(10).proof("p", 9), true),
        ("too late", |scene| scene.wait(11).proof("p", 10), false),
        ("begun before the mark", |scene| scene.wait(2).proof("p", 3), false),
        ("of another pool", |scene| scene.wait(2).proof("q", 1), false),
        ("followed by a gap", |scene| scene.wait(2).proof("p", 1).gap(&["Node"]), false),
        ("none", |scene| scene, false),
    ];
    for (case, steps, accused) in cases {
        let played = steps(frozen().with_proofs().mark("a", "Empty")).wait(20).tick().play();
        let wanted =
            if accused { ("during_freeze", Value::Null) } else { ("unverifiable", json!("during_freeze")) };
        let record = json!(played.terminations["a"]);
        assert_eq!((record["verdict"].as_str().unwrap(), record["suspected"].clone()), wanted, "{case}");
        assert_eq!(played.metrics().contains("last_violation"), accused, "{case}");
        assert_eq!(value(&played.metrics(), SUSPICION).is_some(), !accused, "{case}");
    }
}

#[test]
fn in_a_recording_with_only_checks_a_lawful_mark_needs_none() {
    let played = Scene::with(json!([{"nodes": "1"}])).with_proofs().mark("a", "Empty").delete("a").play();
    assert_eq!((played.gists(), played.checks), (vec!["a empty within_budget".into()], vec![]));
}

/// The simulation found this one.
#[test]
fn a_check_is_asked_for_when_the_node_watch_has_yet_to_show_an_earlier_node_leave() {
    let mut scene = Scene::with(json!([{"nodes": "1"}]));
    scene
        .with_proofs()
        .mark("a", "Empty")
        .mark("b", "Empty")
        .begin_deleting("NodeClaim", "a")
        .remove("NodeClaim", "a");
    let played = scene.wait(2).proof("p", 1).wait(3).remove("Node", "a").wait(10).tick().play();
    assert_eq!((played.gists().pop(), played.checks), (Some("b empty over_budget".into()), vec!["p".into()]));
}

/// The simulation found this one.
#[test]
fn a_deletion_just_before_a_stop_is_blamed_on_nobody() {
    for (seconds, gist) in [(9, "a unknown unverifiable"), (10, "a external exempt")] {
        assert_eq!(frozen().with_proofs().drain("a").wait(seconds).tick().play_as_written().gists(), [gist]);
    }
}

#[test]
fn a_recording_without_its_first_line_still_shows_that_it_holds_proofs() {
    let failed = json!({"type": "PROOF_FAILED", "nodepool": "p", "error": "refused"});
    assert_eq!(
        frozen().mark("a", "Empty").wait(2).line(failed).wait(20).tick().play_as_written().suspicions(),
        ["a during_freeze"]
    );
}

#[test]
fn a_suspicion_is_no_violation_to_replay_but_is_named() {
    let ran = run(&["replay", "-"], json_lines(&frozen().with_proofs().mark("a", "Empty").delete("a").lines));
    let text = ran.out.replace('\n', " ");
    assert!(ran.status == 0 && text.contains("unverifiable (suspected during_freeze)"), "{ran:?}");
    assert!(
        text.contains("0 violations. 1 disruption looked like a violation, but that could not be proven."),
        "{ran:?}"
    );
}

#[test]
fn what_was_decided_in_a_gap_is_suspected_if_it_looks_unlawful() {
    for (budgets, suspected) in [("0", 3), ("1", 0)] {
        let mut scene = Scene::with(json!([{"nodes": budgets}]));
        scene.gap(&KINDS).wait(5).mark("a", "Empty").mark("b", "Empty").drain("b");
        scene.event("c", "DisruptionTerminating", "Disrupting NodeClaim: Empty").delete("c").wait(60);
        let played = scene.relist(&KINDS).play();
        assert_eq!(played.gists(), ["a", "b", "c"].map(|name| format!("{name} empty unverifiable")));
        assert_eq!(played.suspicions().len(), suspected, "nodes: {budgets}");
    }

    let mut opened = frozen();
    opened.gap(&KINDS).set_budgets("p", json!([{"nodes": "1"}])).mark("a", "Empty").wait(60).relist(&KINDS);
    assert_eq!(opened.play().suspicions(), [""; 0]);
}

#[test]
fn on_a_newer_release_only_the_count_is_in_doubt() {
    for (version, nodes, verdict) in [
        ("1.14.9", "1", "over_budget"),
        ("unspecified", "1", "over_budget"),
        ("1.99.0", "1", "unverifiable"),
        ("v2.0.0-aks", "1", "unverifiable"),
        ("1.99.0", "0", "during_freeze"),
    ] {
        let played = Scene::with(json!([{"nodes": nodes}]))
            .scrape(version, "")
            .mark("a", "Empty")
            .mark("b", "Empty")
            .play();
        assert_eq!(played.terminations["b"].verdict.to_string(), verdict, "{version}");
        assert_eq!(played.suspicions() == ["b over_budget"], verdict == "unverifiable", "{version}");
    }
    assert!(run(&["--version"], "").out.contains("knows Karpenter up to 1."));
}

#[test]
fn marks_for_another_reason_prove_an_excess_only_on_a_release_that_we_know() {
    for (version, other, verdict) in [
        ("1.14.1", "Drifted", "over_budget"),
        ("unspecified", "Empty", "over_budget"),
        ("unspecified", "Drifted", "unverifiable"),
    ] {
        let mut scene = Scene::with(json!([{"nodes": "1"}]));
        let played = scene.scrape(version, "").mark("a", other).wait(30).mark("b", "Empty").play();
        assert_eq!(played.terminations["b"].verdict.to_string(), verdict, "{version}, {other}");
        assert_eq!(played.suspicions() == ["b over_budget"], verdict == "unverifiable", "{version}, {other}");
    }
}

#[test]
fn a_schedule_that_does_not_parse_accuses_only_on_a_release_that_we_know() {
    for (version, verdict) in
        [(Some("1.14.1"), "during_freeze"), (Some("1.99.0"), "unverifiable"), (None, "unverifiable")]
    {
        let mut scene =
            Scene::with(json!([{"nodes": "1", "schedule": "CRON_TZ=UTC 0 0 * * *", "duration": "1h"}]));
        version.inspect(|version| _ = scene.scrape(version, ""));
        assert_eq!(scene.mark("a", "Empty").play().gists(), [format!("a empty {verdict}")], "{version:?}");
    }
}

#[test]
fn a_pool_with_an_unknown_key_under_disruption_is_not_judged() {
    let mut scene = frozen();
    scene.edit("NodePool", "p", |pool| pool["spec"]["disruption"]["timeZone"] = json!("Asia/Tokyo"));
    let played = scene.mark("a", "Empty").play();
    assert_eq!((played.gists(), played.suspicions()), (vec!["a empty unverifiable".into()], vec![]));
    assert!(played.terminations["a"].explanation.contains(r#"spec.disruption has the field "timeZone""#));
    assert_eq!(value(&played.metrics(), r#"budgets_understood{nodepool="p"}"#), Some(0.0));
}

/// Lists the kind again with a line put in after its second item, or without the items from there.
fn relist_broken(scene: &mut Scene, kind: &'static str, gap: Option<Value>) {
    let start = scene.gap(&[kind]).lines.len();
    let (now, lines) = (scene.now, &mut scene.relist(&[kind]).lines);
    match gap {
        Some(error) => {
            lines.insert(start + 2, json!({"at": now, "type": "GAP", "kind": kind, "error": error}))
        }
        None => _ = lines.drain(start + 2..lines.len() - 1),
    }
}

#[test]
fn the_pause_that_an_earlier_release_recorded_inside_a_list_leaves_it_whole() {
    for kind in ["Node", "NodeClaim"] {
        let mut scene = frozen();
        relist_broken(&mut scene, kind, Some(json!(PAUSED)));
        let played = scene.wait(130).mark("a", "Empty").play_as_written();
        assert_eq!(played.gists(), ["a empty during_freeze"], "{kind}");
        assert_eq!(raised(&played.metrics(), "nodes{"), [r#"nodes{nodepool="p"} 4"#], "{kind}");
    }
}

#[test]
fn what_a_list_lacked_and_is_seen_again_is_alive() {
    for (kind, seconds) in itertools::iproduct!(["Node", "NodeClaim"], [3, 15, 200]) {
        let mut scene = Scene::with(json!([{"nodes": "50%"}]));
        relist_broken(&mut scene, kind, None);
        let played = scene.wait(seconds).edit(kind, "c", |_| {}).edit(kind, "d", |_| {}).play();
        assert_eq!(played.gists(), [""; 0], "{kind} after {seconds} s");
        assert_eq!(
            raised(&played.metrics(), "nodes{"),
            [r#"nodes{nodepool="p"} 4"#],
            "{kind} after {seconds} s"
        );

        let played = scene.wait(130).mark("c", "Empty").mark("d", "Empty").delete("c").delete("d").play();
        assert_eq!(
            played.gists(),
            ["c empty within_budget", "d empty within_budget"],
            "{kind} after {seconds} s"
        );
    }
}
