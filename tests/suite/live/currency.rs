//! The probes that keep showing the watches to be current.

use std::time::Duration;

use serde_json::json;

use super::server::{Fault, Request};
use super::stage::run;
use super::{NONE, frozen, launch_many};
use crate::support::objects::pool;

#[test]
fn a_small_idle_cluster_is_shown_current_without_any_bookmark_at_under_30_requests_a_minute() {
    let ran = run(async |stage| {
        launch_many(stage, json!([{"nodes": "1"}]), 20);
        stage.wait(60).await;
        let before = stage.count(Request::is_small_read);
        for _ in 0..120 {
            stage.wait(1).await;
            assert!(stage.pending_for().await <= 18);
        }
        stage.act(|scene| scene.mark("n000", "Empty").delete("n000"));
        stage.wait(60).await;
        assert!((75..=78).contains(&(stage.count(Request::is_small_read) - before)));
    });
    assert_eq!((ran.played.gists(), ran.lines("GAP")), (vec!["n000 empty within_budget".into()], vec![]));
}

#[test]
fn a_large_idle_cluster_waits_for_its_bookmarks_and_its_verdicts_do_not() {
    let ran = run(async |stage| {
        launch_many(stage, json!([{"nodes": "1"}]), 501);
        stage.server.state().bookmarks_every = Some(Duration::from_secs(610));
        stage.wait(300).await;
        assert!(stage.pending_for().await >= 290);
        stage.act(|scene| scene.mark("n000", "Empty"));
        stage.wait(11).await;
        assert_eq!(stage.count(|request| request.kind != "NodePool" && request.get("limit") == "500"), 0);
        stage.wait(301).await;
        assert!(stage.pending_for().await <= 20);
    });
    assert_eq!((ran.played.gists(), ran.lines("GAP")), (vec!["n000 empty within_budget".into()], vec![]));
}

#[test]
fn a_watch_that_nothing_shows_current_for_half_an_hour_is_listed_again() {
    let ran = run(async |stage| {
        launch_many(stage, json!([]), 501);
        stage.wait(1_830).await;
    });
    assert_eq!(ran.lines("GAP").len(), 2);
    assert!(ran.lines("GAP").iter().all(|gap| gap.contains("current for 30 minutes")));
}

#[test]
fn a_nodepool_watch_that_is_silently_behind_is_found_out_without_any_mark() {
    let ran = run(async |stage| {
        stage.act(|scene| scene.add(pool("p", json!([{"nodes": "1"}]))).launch("p", &["a"]));
        stage.wait(130).await;
        stage.server.state().lags.insert("NodePool", Duration::from_secs(600));
        stage.act(|scene| scene.set_budgets("p", json!([{"nodes": "0"}])));
        stage.wait(90).await;
        stage.act(|scene| scene.mark("a", "Empty"));
        stage.wait(11).await;
    });
    assert_eq!(ran.lines("GAP").len(), 1);
    assert_eq!(ran.played.gists(), ["a empty during_freeze"]);
}

#[test]
fn a_large_watch_that_delivers_minutes_late_dates_no_taint_and_is_listed_again() {
    let ran = run(async |stage| {
        launch_many(stage, json!([{"nodes": "1"}]), 501);
        stage.wait(130).await;
        stage.server.state().lags.insert("Node", Duration::from_secs(191));
        stage.act(|scene| scene.taint("n000", true).set_budgets("p", json!([{"nodes": "0"}])));
        stage.wait(210).await;
        stage.act(|scene| {
            scene.event("n000", "DisruptionTerminating", "Disrupting NodeClaim: Empty/Delete").delete("n000")
        });
        stage.wait(30).await;
    });
    assert!(ran.lines("GAP")[0].starts_with("Node the watch is over 60 s behind"), "{:?}", ran.lines("GAP"));
    assert_eq!(ran.played.gists(), ["n000 empty unverifiable"]);
}

#[test]
fn probes_prove_a_violation_whose_check_has_failed() {
    let ran = run(async |stage| {
        frozen(stage).await;
        stage.answer(|request| request.reads_pool("p").then_some(Fault::Status(504)));
        stage.act(|scene| scene.mark("a", "Empty"));
        stage.wait(11).await;
    });
    assert_eq!((ran.lines("PROOF").len(), ran.played.gists()), (0, vec!["a empty during_freeze".into()]));
}

#[test]
fn probes_that_fail_break_no_watch_and_clear_no_mark() {
    let ran = run(async |stage| {
        launch_many(stage, json!([{"nodes": "1"}]), 3);
        stage.wait(130).await;
        stage.answer(|request| request.is_small_read().then_some(Fault::Status(500)));
        stage.wait(30).await;
        stage.act(|scene| scene.mark("n000", "Empty").delete("n000"));
        stage.wait(30).await;
        stage.answer(|_| None);
        stage.wait(30).await;
        stage.act(|scene| scene.mark("n001", "Empty").delete("n001"));
        stage.wait(15).await;
    });
    assert_eq!(ran.lines("GAP"), NONE);
    assert_eq!(ran.played.gists(), ["n000 empty unverifiable", "n001 empty within_budget"]);
}

#[test]
fn a_probe_that_is_answered_before_its_watch_opens_is_not_lost() {
    let ran = run(async |stage| {
        stage.answer(|request| request.is_watch().then_some(Fault::Delay(Duration::from_secs(1))));
        stage.wait(3).await;
        stage.act(|scene| scene.add(pool("p", json!([]))).launch("p", &["a"]));
        stage.wait(1).await;
    });
    let of_nodes = ran.trace.iter().filter(|line| line["kind"] == "Node").map(|line| &line["type"]);
    assert_eq!(Vec::from_iter(of_nodes.take(2)), ["SYNCED", "CURRENT"]);
}
