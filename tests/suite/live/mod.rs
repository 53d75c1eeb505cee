//! List, watch, relist and proof, against a scripted API server on paused time.

mod currency;
mod server;
mod stage;
mod workloads;

use std::time::Duration;

use itertools::Itertools;
use serde_json::json;

use self::server::Fault;
use self::stage::{Stage, run};
use crate::support::objects::pool;

const NONE: [&str; 0] = [];

/// The frozen pools `p` and `q`, watched for longer than any grace.
async fn frozen(stage: &Stage) {
    stage.act(|scene| scene.add(pool("p", json!([{"nodes": "0"}]))).launch("p", &["a", "b"]));
    stage.act(|scene| scene.add(pool("q", json!([{"nodes": "0"}]))).launch("q", &["x"]));
    stage.wait(130).await;
}

fn launch_many(stage: &Stage, budgets: serde_json::Value, count: usize) -> Vec<String> {
    let names = (0..count).map(|index| format!("n{index:03}")).collect_vec();
    stage.act(|scene| {
        scene.add(pool("p", budgets)).launch("p", &names.iter().map(String::as_str).collect_vec())
    });
    names
}

#[test]
fn a_violation_is_accused_ten_seconds_after_its_mark_once_a_check_has_passed() {
    let ran = run(async |stage| {
        frozen(stage).await;
        stage.act(|scene| scene.mark("a", "Empty"));
        stage.wait(10).await;
        assert!(stage.snapshot().await.pools[0].totals.last_violations.is_empty());
        stage.wait(1).await;
        assert_eq!(stage.snapshot().await.pools[0].totals.last_violations.len(), 1);
    });
    assert_eq!(ran.played.gists(), ["a empty during_freeze"]);
    assert_eq!((ran.lines("PROOF"), ran.lines("GAP")), (vec!["p ".to_owned()], vec![]));
}

#[test]
fn only_a_mark_that_looks_unlawful_starts_a_check() {
    let ran = run(async |stage| {
        let budgets = json!([{"nodes": "2"}, {"nodes": "0", "reasons": ["Drifted"]}]);
        stage.act(|scene| scene.add(pool("p", budgets)).launch("p", &["a", "b", "c", "d", "e"]));
        stage.wait(130).await;
        // Another reason is frozen, a node has only just gone, and a person taints one.
        stage.act(|scene| scene.mark("a", "Empty").delete("a").mark("b", "Empty").mark("c", "Empty"));
        stage.wait(3).await;
        stage.act(|scene| scene.taint("d", true));
        stage.wait(20).await;
        assert_eq!(stage.count(|request| request.reads_pool("p")), 0);
        stage.act(|scene| scene.mark("e", "Empty"));
        stage.wait(11).await;
    });
    assert_eq!(ran.lines("PROOF").len(), 1);
    assert_eq!(ran.played.gists().last().unwrap(), "e empty over_budget");
}

#[test]
fn a_check_that_fails_hangs_comes_late_or_panics_accuses_nobody_and_blinds_no_other_pool() {
    for (fault, says) in [
        (Fault::Status(504), "answered 504"),
        (Fault::Delay(Duration::from_secs(600)), "did not answer within 9 s"),
        (Fault::Delay(Duration::from_secs(12)), "did not answer within 9 s"),
        (Fault::Panic, "panicked"),
    ] {
        let ran = run(async |stage| {
            frozen(stage).await;
            // The probes of Nodes would prove it as well.
            stage.answer(move |request| match request {
                _ if request.reads_pool("p") => Some(fault),
                _ => (request.kind == "Node" && request.get("limit") == "500").then_some(Fault::Status(504)),
            });
            stage.act(|scene| scene.mark("a", "Empty").mark("b", "Empty").mark("x", "Empty"));
            stage.wait(30).await;
            assert!(stage.snapshot().await.pools[0].totals.last_suspicion.is_some());
        });
        assert_eq!(ran.played.gists()[..2], ["a empty unverifiable", "b empty unverifiable"], "{says}");
        assert_eq!(ran.played.suspicions(), ["a during_freeze", "b during_freeze"], "{says}");
        assert_eq!(ran.played.gists()[2], "x empty during_freeze", "{says}");
        assert!(
            ran.lines("PROOF_FAILED").iter().any(|line| line.contains(says)),
            "{:?}",
            ran.lines("PROOF_FAILED")
        );
        assert_eq!(ran.lines("GAP"), NONE, "{says}");
    }
}

#[test]
fn a_stop_before_the_mark_has_settled_accuses_nobody_even_after_a_check() {
    let ran = run(async |stage| {
        frozen(stage).await;
        stage.act(|scene| scene.mark("a", "Empty"));
        stage.wait(9).await;
    });
    assert_eq!((ran.lines("PROOF").len(), ran.played.suspicions()), (1, vec!["a during_freeze".to_owned()]));
    assert!(ran.played.terminations["a"].explanation.contains("stopped"));
}

#[test]
fn a_watch_that_lags_is_found_out_and_listed_again() {
    let ran = run(async |stage| {
        frozen(stage).await;
        stage.server.state().lags.insert("NodePool", Duration::from_secs(600));
        stage.act(|scene| scene.set_budgets("p", json!([{"nodes": "1"}])).mark("a", "Empty"));
        stage.wait(20).await;
        assert_eq!(
            stage.snapshot().await.pools[0].reasons.values().next().unwrap().expected.unwrap().gauge(),
            1
        );
    });
    assert_eq!(ran.played.gists(), ["a empty unverifiable"]);
    let gaps = ran.lines("GAP");
    assert!(gaps.len() == 1 && gaps[0].starts_with("NodePool the watch is behind"), "{gaps:?}");
}

#[test]
fn a_lagging_watch_that_hides_only_a_deletion_is_found_out_too() {
    let ran = run(async |stage| {
        stage.act(|scene| {
            scene.add(pool("p", json!([{"nodes": "1"}]))).launch("p", &["a", "b"]).not_ready("b")
        });
        stage.wait(130).await;
        stage.act(|scene| scene.taint("a", true));
        stage.wait(1).await;
        stage.server.state().lags.insert("Node", Duration::from_secs(600));
        stage.act(|scene| {
            scene.remove("Node", "b").set("NodeClaim", "a", "DisruptionReason", "True", "Empty")
        });
        stage.wait(20).await;
    });
    assert_eq!(ran.played.suspicions(), ["a over_budget"]);
    assert!(ran.lines("GAP")[0].starts_with("Node the watch is behind"));
}

#[test]
fn the_marks_of_one_command_share_one_check() {
    let ran = run(async |stage| {
        let names = launch_many(stage, json!([{"nodes": "100"}]), 200);
        stage.wait(130).await;
        stage.act(|scene| names.iter().fold(scene, |scene, name| scene.mark(name, "Empty")));
        stage.wait(11).await;
    });
    let accused = ran.played.gists().into_iter().filter(|gist| gist.ends_with("over_budget")).count();
    assert_eq!((accused, ran.lines("PROOF").len()), (100, 1));
}

#[test]
fn a_pause_during_a_paged_list_changes_nothing() {
    for kind in ["Node", "NodeClaim"] {
        let ran = run(async |stage| {
            let names = launch_many(stage, json!([{"nodes": "10%"}]), 60);
            stage.answer(move |request| {
                (request.kind == kind && !request.get("continue").is_empty())
                    .then_some(Fault::Delay(Duration::from_secs(3)))
            });
            stage.wait(1).await;
            stage.pause(5);
            stage.wait(130).await;
            assert_eq!(stage.snapshot().await.pools[0].size, Some(60), "{kind}");
            stage.act(|scene| names[..7].iter().fold(scene, |scene, name| scene.mark(name, "Empty")));
            stage.wait(11).await;
        });
        let verdicts = ran.played.terminations.values().map(|one| one.verdict.to_string()).dedup_with_count();
        assert_eq!(
            verdicts.collect_vec(),
            [(6, "within_budget".into()), (1, "over_budget".into())],
            "{kind}"
        );
        assert!(ran.lines("GAP").iter().all(|gap| !gap.starts_with(&format!("{kind} "))), "{kind}");
    }
}

#[test]
fn half_a_list_takes_no_effect_and_what_went_meanwhile_is_listed_once() {
    let ran = run(async |stage| {
        launch_many(stage, json!([{"nodes": "10%"}]), 60);
        stage.wait(5).await;
        stage.answer(|request| (!request.get("continue").is_empty()).then_some(Fault::Status(500)));
        stage.server.state().connection += 1;
        stage.wait(60).await;
        assert_eq!(stage.snapshot().await.pools[0].size, None);
        stage.act(|scene| scene.delete("n003"));
        stage.answer(|_| None);
        stage.wait(60).await;
        assert_eq!(stage.snapshot().await.pools[0].size, Some(59));
    });
    assert_eq!(ran.played.gists(), ["n003 unknown unverifiable"]);
}

#[test]
fn a_mark_that_piled_up_in_a_pause_is_only_suspected() {
    let ran = run(async |stage| {
        frozen(stage).await;
        stage.act(|scene| scene.mark("a", "Empty"));
        stage.pause(30);
        stage.wait(30).await;
    });
    assert_eq!(ran.played.suspicions(), ["a during_freeze"]);
}

#[test]
fn a_quiet_watch_of_events_outlives_a_compaction_and_misses_nothing() {
    let ran = run(async |stage| {
        frozen(stage).await;
        stage.act(|scene| scene.launch("p", &["c"]));
        stage.server.state().compact();
        stage.answer(|request| {
            (request.kind == "Event" && !request.is_watch()).then_some(Fault::Delay(Duration::from_secs(3)))
        });
        // The watch ends 160 s after the start, and this Event comes while the kind is listed.
        stage.wait(32).await;
        assert_eq!(stage.count(|request| request.kind == "Event" && !request.is_watch()), 2);
        stage.act(|scene| scene.event("a", "TerminatingOnInterruption", "").delete("a").delete("b"));
        stage.wait(11).await;
    });
    assert_eq!(ran.played.gists(), ["a interrupted exempt", "b external exempt"]);
    assert_eq!(ran.lines("GAP"), NONE);
}

#[test]
fn another_cluster_at_the_same_address_is_not_listed() {
    let ran = run(async |stage| {
        frozen(stage).await;
        stage.answer(|_| Some(Fault::Status(503)));
        stage.server.state().connection += 1;
        stage.wait(1).await;
        stage.act(|scene| {
            scene.remove("NodePool", "p").remove("NodePool", "q").delete("a").delete("b").delete("x")
        });
        stage.act(|scene| scene.add(pool("p", json!([]))).launch("p", &["other"]));
        stage.server.state().flow_schema = "second-cluster";
        stage.answer(|_| None);
        stage.wait(120).await;
        let sources = &stage.snapshot().await.sources;
        assert!(
            sources.iter().all(|source| source.error.as_ref().unwrap().contains("another cluster")),
            "{sources:?}"
        );
    });
    assert_eq!(ran.played.gists(), NONE);
}
