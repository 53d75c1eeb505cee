//! The watches of Pods and PodDisruptionBudgets.

use std::time::Duration;

use serde_json::json;

use super::server::{Fault, Request};
use super::stage::run_with;
use crate::support::objects;

fn lists(kind: &'static str) -> impl Fn(&Request) -> bool {
    let page = if kind.starts_with("Pod") { "250" } else { "100" };
    move |request| request.kind == kind && !request.is_watch() && request.get("limit") == page
}

#[test]
fn pods_that_cannot_be_read_neither_weaken_nor_delay_an_accusation() {
    for fault in [Fault::Status(403), Fault::Delay(Duration::from_secs(3_600))] {
        let ran = run_with(true, async |stage| {
            stage.answer(move |request| (request.kind == "Pod").then_some(fault));
            stage.act(|scene| scene.add(objects::pool("p", json!([{"nodes": "0"}]))).launch("p", &["a"]));
            stage.wait(300).await;
            stage.act(|scene| scene.mark("a", "Empty"));
            stage.wait(11).await;
            let snapshot = stage.snapshot().await;
            assert_eq!(snapshot.pools[0].totals.last_violations.len(), 1);
            assert_eq!(
                Vec::from_iter(snapshot.sources.iter().filter(|one| !one.up).map(|one| one.source)),
                ["pods"]
            );
        });
        assert_eq!(ran.played.gists(), ["a empty during_freeze"]);
        assert_eq!(ran.played.terminations["a"].pods, None);
    }
}

#[test]
fn a_hiccup_lists_no_pods_again_and_loses_none_and_a_recording_has_no_environment() {
    let ran = run_with(true, async |stage| {
        stage.act(|scene| {
            scene.add(objects::pool("p", json!([]))).launch("p", &["a"]).pod("web-1", "web", "a")
        });
        stage.wait(100).await;
        stage.answer(|request| request.is_watch().then_some(Fault::Status(503)));
        stage.wait(50).await;
        stage.act(|scene| scene.pod("web-2", "web", "a"));
        stage.answer(|_| None);
        stage.wait(60).await;
        stage.pause(30);
        stage.wait(60).await;
        assert_eq!((stage.count(lists("Pod")), stage.count(lists("PodDisruptionBudget"))), (1, 1));
        assert!(stage.count(lists("Node")) > 2);
        stage.act(|scene| scene.drain("a").evict("web-1").evict("web-2"));
        stage.wait(30).await;
    });
    assert_eq!(ran.played.terminations["a"].pods.as_ref().unwrap().len(), 2);
    let trace = json!(ran.trace).to_string();
    assert!(trace.contains("web-2") && !trace.contains("hunter2") && !trace.contains("containers"));
}

#[test]
fn a_watch_that_has_expired_lists_again() {
    run_with(true, async |stage| {
        stage.wait(10).await;
        stage.answer(|request| (request.kind == "Pod" && request.is_watch()).then_some(Fault::Status(410)));
        stage.wait(35).await;
        stage.answer(|_| None);
        stage.wait(30).await;
        assert!(stage.count(lists("Pod")) > 1 && stage.snapshot().await.sees_pods);
    });
}
