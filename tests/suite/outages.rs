//! How each pod left, and which services went down with their nodes.

use std::fs::read_to_string;

use chrono::TimeDelta;
use itertools::Itertools;
use karpenter_audit::core::answers::impact::End;
use karpenter_audit::core::basics::time::{self, Time};
use karpenter_audit::core::karpenter::pods::Fate;
use serde_json::{Value, json};

use crate::coverage::left_by;
use crate::ledger::serve;
use crate::support::command::run;
use crate::support::exporter::Exporter;
use crate::support::objects;
use crate::support::scene::{KINDS, Played, Scene, WORKLOADS, json_lines};
use crate::support::scrape::{raised, value};
use crate::why::{ask, assert_says};
use crate::workloads::watched;

pub const RECORDED: &str = "tests/fixtures/impact/outages-v1.15.2/trace.jsonl.gz";

pub fn truth() -> Value {
    serde_json::from_str(&read_to_string(RECORDED.replace("trace.jsonl.gz", "truth.json")).unwrap()).unwrap()
}

/// Both pods of `cart` are on `a`, which has drifted.
fn cart() -> Scene {
    let mut scene = watched();
    scene.pod("cart-1", "cart", "a").pod("cart-2", "cart", "a").wait(60);
    scene
}

fn evicted() -> Scene {
    let mut scene = cart();
    scene.mark("a", "Drifted").wait(30).drain("a").evict("cart-1").wait(2).evict("cart-2");
    scene
}

fn waiting_pod(scene: &mut Scene, name: &str) {
    let mut pod = objects::pod(name, "cart", "a", &scene.stamp());
    (pod["spec"]["nodeName"], pod["status"]) = (Value::Null, json!({"phase": "Pending"}));
    scene.add(pod);
}

/// How each ended, and after how many seconds.
fn lengths(played: &Played) -> Vec<Option<(End, i64)>> {
    played.outages.iter().map(|one| Some((one.end?, (one.to? - one.from).num_seconds()))).collect()
}

#[test]
fn a_real_karpenters_outages_and_fates_are_those_of_the_endpoints_and_its_events() {
    let (truth, replayed) = (truth(), run(&["replay", RECORDED, "-o", "json"], "").json());
    let time = |value: &Value| value.as_str().map(|text| time::parse(text).unwrap());
    let is_near = |one: &Value, other: &Value| match (time(one), time(other)) {
        (Some(one), Some(other)) => (one - other).abs() <= TimeDelta::seconds(2),
        (one, other) => one == other,
    };
    let pods = replayed["terminations"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|one| one["pods"].as_array().unwrap())
        .collect_vec();
    for workload in truth["workloads"].as_array().unwrap() {
        let is_its = |one: &&Value| {
            one["namespace"] == workload["namespace"] && one["workload"] == workload["workload"]
        };
        for (found, real) in replayed["outages"]
            .as_array()
            .unwrap()
            .iter()
            .filter(is_its)
            .zip_eq(workload["outages"].as_array().unwrap())
        {
            assert!(
                is_near(&found["from"], &real["left_at"]) && is_near(&found["to"], &real["to"]),
                "{found} {real}"
            );
            assert_eq!(
                found["nodeclaims"].as_array().unwrap().len(),
                real["nodeclaims"].as_array().unwrap().len()
            );
        }
        for real in workload["pods"].as_array().unwrap() {
            let found = pods
                .iter()
                .find(|pod| pod["name"] == real["pod"].as_str().unwrap().split_once('/').unwrap().1)
                .unwrap();
            assert!(
                found["fate"] == real["fate"] && is_near(&found["left_at"], &real["left_at"]),
                "{found} {real}"
            );
        }
    }
    assert_eq!(replayed["outages"].as_array().unwrap().len(), 8);
}

#[test]
fn an_outage_runs_from_the_last_eviction_to_the_first_ready_pod_and_is_counted_once() {
    let mut scene = evicted();
    waiting_pod(&mut scene, "cart-3");
    let during = scene.wait(20).play_so_far();
    assert_eq!(
        (lengths(&during), value(&during.metrics(), r#"workloads_down{workload_namespace="shop"}"#)),
        (vec![None], Some(1.0))
    );

    scene.wait(8).pod("cart-4", "cart", "b").terminate("a").wait(60);
    let metrics = scene.play().metrics();
    assert_eq!(
        raised(&metrics, "workload"),
        [r#"workload_outages_total{workload_namespace="shop",cause="drifted"} 1"#]
    );
    assert_eq!(
        raised(&metrics, "disrupted_pods"),
        [r#"disrupted_pods_total{nodepool="p",cause="drifted",fate="evicted"} 2"#]
    );
    let says = "had no Ready pod from 2026-03-02T12:07:02Z for 28s, because both of its Ready pods were on a, which drifted";
    for name in ["deployment/cart", "namespace/shop"] {
        assert_says(
            ask(&scene, &["why", name]).out,
            &[says, "evicted in the ordinary way at 2026-03-02T12:07:00Z"],
        );
    }
}

#[test]
fn what_only_looks_like_an_outage_is_not_blamed_on_the_node() {
    type Story = fn(&mut Scene) -> &mut Scene;
    let stories: [(&str, Story); 6] = [
        ("scaled to zero before the drain", |scene| {
            scene.mark("a", "Drifted").delete_pod("cart-1").delete_pod("cart-2").wait(5).drain("a")
        }),
        ("a deploy during the drain", |scene| {
            scene.drain("a").wait(5).delete_pod("cart-1").delete_pod("cart-2")
        }),
        ("a crash before the drain", |scene| {
            scene.set("Pod", "cart-1", "Ready", "False", "").set("Pod", "cart-2", "Ready", "False", "");
            scene.wait(5).drain("a").evict("cart-1").evict("cart-2")
        }),
        ("kubectl drain, and then the empty node goes", |scene| {
            scene.evict("cart-1").evict("cart-2").wait(3).mark("a", "Empty").drain("a")
        }),
        ("the last pod crashes elsewhere", |scene| {
            scene
                .pod("cart-3", "cart", "b")
                .drain("a")
                .evict("cart-1")
                .evict("cart-2")
                .wait(5)
                .set("Pod", "cart-3", "Ready", "False", "")
        }),
        ("another pod stays up", |scene| {
            scene.pod("cart-3", "cart", "b").drain("a").evict("cart-1").evict("cart-2")
        }),
    ];
    for (story, play) in stories {
        let played = play(&mut cart()).wait(30).terminate("a").wait(600).tick().play();
        assert_eq!(played.outages, [], "{story}");
    }
}

#[test]
fn a_pod_watch_that_is_behind_the_nodes_end_makes_no_outage() {
    let mut scene = cart();
    let late = scene.drain("a").withhold("Pod", |scene| {
        scene.evict("cart-1").wait(5).pod("cart-3", "cart", "b").wait(5).evict("cart-2")
    });
    let played = scene.wait(2).terminate("a").wait(20).release(late).wait(300).tick().play();
    assert_eq!(played.outages, []);
    assert!(played.terminations["a"].hit_pods().iter().all(|pod| pod.fate == Some(Fate::Evicted)));
}

#[test]
fn an_end_that_was_not_seen_or_that_is_no_recovery_is_told_as_such() {
    let mut scene = evicted();
    scene
        .wait(20)
        .gap(&["Pod"])
        .pod("cart-3", "cart", "b")
        .delete_pod("cart-3")
        .wait(40)
        .pod("cart-4", "cart", "b");
    assert_eq!(lengths(&scene.wait(40).relist(&["Pod"]).wait(90).tick().play()), [Some((End::Ready, 60))]);

    let mut scene = evicted();
    waiting_pod(&mut scene, "cart-3");
    scene.wait(300).tick().delete_pod("cart-3").wait(100).tick().wait(100).tick();
    assert_eq!(lengths(&scene.play()), [Some((End::NoPods, 300))]);
}

#[test]
fn a_time_in_which_pods_were_not_watched_is_never_called_clear() {
    let clear = "No removal of a node caused an outage.";
    let mut scene = cart();
    assert_says(ask(&scene, &["why", "deployment/cart"]).out, &[clear]);
    let before_the_watch = ask(&scene, &["why", "namespace/shop", "--since", "2h"]).out;
    scene.gap(&["Pod"]).drain("a").evict("cart-1").evict("cart-2").wait(30).pod("cart-3", "cart", "b");
    scene.terminate("a").wait(30).relist(&["Pod"]).wait(60);
    for text in [before_the_watch, ask(&scene, &["why", "deployment/cart"]).out] {
        assert_says(&text, &["No outage was seen, but pods were not watched all the time."]);
        assert!(!text.contains(clear));
    }
    assert_says(ask(&scene, &["report"]).out, &["outages may be missing"]);
}

#[test]
fn since_keeps_a_termination_that_began_earlier_and_took_the_pod_later() {
    let mut scene = cart();
    scene
        .drain("a")
        .evict("cart-1")
        .wait(3 * 3_600)
        .tick()
        .pod("cart-3", "cart", "b")
        .evict("cart-2")
        .wait(1_800)
        .tick();
    let folder = tempfile::TempDir::new().unwrap();
    let trace = folder.path().join("trace");
    std::fs::write(&trace, json_lines(&scene.recording())).unwrap();
    let demo = Exporter::start(&["demo", "--trace", trace.to_str().unwrap()]);
    for (source, name) in [["--url", &demo.url], ["--trace", trace.to_str().unwrap()]]
        .iter()
        .cartesian_product(["deploy/cart", "ns/shop"])
    {
        let found = ["1h", "10m"].map(|since| {
            run(&["why", name, "--since", since, source[0], source[1], "-o", "json"], "").json()["terminations"].as_array().unwrap().len()
        });
        assert_eq!(found, [1, 0], "{name} {source:?}");
    }
}

#[test]
fn an_outage_is_in_the_ledger_after_a_restart_and_in_the_report_by_namespace() {
    let mut scene = evicted();
    scene.wait(28).pod("cart-3", "cart", "b").terminate("a").wait(120).tick();
    let folder = left_by(&scene, false);
    let exporter = serve(folder.path(), "36500d");
    let listed = |query: &str| exporter.api(&format!("outages?{query}"))["outages"].take();
    assert_eq!(
        (&listed("namespace=shop")[0]["nodeclaims"], listed("namespace=other")),
        (&json!(["a"]), json!([]))
    );
    assert_eq!(listed("since=2026-03-03"), json!([]));
    for format in ["text", "markdown", "html", "json", "csv"] {
        assert!(ask(&scene, &["report", "-o", format]).out.contains("Deployment/cart"), "{format}");
    }
}

#[test]
fn workloads_of_one_name_in_two_namespaces_are_never_mixed() {
    let demo = Exporter::start(&["demo", "--trace", RECORDED]);
    for source in [["--url", &demo.url], ["--trace", RECORDED]] {
        let why = |more: &[&str]| {
            run(&[&["why", "deployment/billing-api", "-o", "json"], more, &source].concat(), "")
        };
        let outages = ["store", "market"]
            .map(|namespace| why(&["-n", namespace]).json()["outages"].as_array().unwrap().len());
        assert_eq!((outages, why(&[]).status), ([2, 0], 2));
        assert_says(why(&[]).err, &["in each of market and store"]);
        assert_says(
            run(&["why", "cronjob/queue-api", source[0], source[1]], "").out,
            &["Job/queue-api-29978340"],
        );
        assert_says(run(&["why", "job/audit-api", source[0], source[1]], "").out, &["It was not disrupted"]);
    }
    for page in ["/why?node=store", "/namespaces/store", "/outages?namespace=store"] {
        let text = demo.get(page).1;
        assert!(
            text.contains("Deployment/chat-api in store had no Ready pod") && !text.contains("in market had"),
            "{page}"
        );
    }
}

/// Pods start, crash, are deleted and are evicted at random, and nodes drain and end.
#[test]
fn the_outages_are_exactly_the_times_that_began_when_a_termination_took_the_last_ready_pod() {
    let mut found = 0;
    for seed in 0..150 {
        let (mut random, mut scene) =
            (fastrand::Rng::with_seed(seed), Scene::with(json!([{"nodes": "100%"}])));
        let (mut open, mut draining) = (vec!["a", "b", "c", "d"], Vec::new());
        let (mut serving, mut expected) = (Vec::<(String, &str)>::new(), Vec::<(Time, Option<Time>)>::new());
        scene.relist(&KINDS).relist(&WORKLOADS).wait(90);
        // A controller would always keep one.
        waiting_pod(&mut scene, "cart-waiting");
        for step in 0..30 {
            let (was_up, mut is_taken) = (!serving.is_empty(), false);
            let some_pod = random.choice(0..serving.len());
            scene.wait(random.i64(1..40));
            match (random.u8(0..8), some_pod) {
                (0..=2, _) if let Some(node) = random.choice(&open) => {
                    scene.pod(&format!("cart-{step}"), "cart", node);
                    serving.push((format!("cart-{step}"), node));
                    expected.iter_mut().for_each(|(_, to)| _ = to.get_or_insert(scene.now));
                }
                (3, Some(index)) => _ = scene.delete_pod(&serving.remove(index).0),
                (4, Some(index)) => _ = scene.set("Pod", &serving.remove(index).0, "Ready", "False", ""),
                (5, Some(index)) => {
                    let (pod, node) = serving.remove(index);
                    is_taken = draining.contains(&node);
                    scene.evict(&pod);
                }
                (6, _) if let Some(node) = open.pop() => {
                    draining.push(node);
                    scene.mark(node, "Drifted").drain(node);
                }
                (7, _) if let Some(node) = draining.pop() => {
                    is_taken = true;
                    serving.retain(|(_, own)| *own != node);
                    scene.terminate(node);
                }
                _ => {}
            }
            expected.extend((was_up && is_taken && serving.is_empty()).then_some((scene.now, None)));
        }
        let played = scene.wait(300).tick().play();
        assert_eq!(
            played.outages.iter().map(|one| (one.from, one.to)).collect_vec(),
            expected,
            "seed {seed}"
        );
        found += expected.len();
    }
    assert!(found > 30, "{found}");
}
