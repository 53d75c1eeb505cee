//! When a rollout will be over, and what would make it meet a deadline.

use chrono::TimeDelta;
use karpenter_audit::core::answers::rollout::{PoolRollout, Request};
use karpenter_audit::core::basics::time::{self, Time};
use karpenter_audit::core::basics::typed::When;
use serde_json::{Value, json};

use crate::recordings::gunzip;
use crate::support::command::run;
use crate::support::exporter::{Exporter, SHOWCASE};
use crate::support::objects::{self, pdb};
use crate::support::scene::{Scene, WORKLOADS};
use crate::why::{ask, assert_says};

/// A pool of this many nodes, all drifted, at noon on a Monday.
fn drifted(budgets: Value, nodes: usize) -> Scene {
    let mut scene = Scene::empty();
    scene.relist(&WORKLOADS).add(objects::pool("p", budgets));
    (0..nodes).map(|index| format!("n{index}")).for_each(|name| _ = scene.launch("p", &[&name]).drift(&name));
    scene
}

/// Open for this many minutes from 02:00.
fn nightly(nodes: u32, minutes: u32) -> Value {
    let shut = json!({"nodes": "0", "schedule": format!("{} {} * * *", minutes % 60, (2 + minutes / 60) % 24), "duration": format!("{}m", 1_440 - minutes)});
    json!([{"nodes": nodes.to_string()}, shut])
}

/// With ten minutes for a replacement.
fn forecast(scene: &Scene, deadline_hours: Option<i64>) -> PoolRollout {
    let deadline = deadline_hours.map(|hours| When::Away(TimeDelta::hours(hours)));
    let request = Request { deadline, replace_time: Some(TimeDelta::minutes(10)), ..Request::default() };
    scene.play_so_far().audit.view().rollout(request).pools.remove(0)
}

fn likely(scene: &Scene) -> Option<String> {
    forecast(scene, None).forecast.finish.map(|finish| finish.likely.format("%a %H:%M").to_string())
}

#[test]
fn the_forecast_holds_the_end_of_a_real_rollout() {
    let trace = "tests/fixtures/workloads/rollout-v1.14.1/trace.jsonl.gz";
    let at = |value: &Value| time::parse(value.as_str().unwrap()).unwrap();
    let lines: Vec<Value> = gunzip(trace).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let gone = lines.iter().filter(|line| line["type"] == "DELETED" && line["object"]["kind"] == "NodeClaim");
    let gone: Vec<Time> = gone.map(|line| at(&line["at"])).collect();
    for (done, now) in gone[..7].iter().enumerate() {
        // By then the termination has been counted, and with that timed.
        let until = time::stamp(*now + TimeDelta::seconds(8));
        let pool =
            &run(&["rollout", "--trace", trace, "--until", &until, "-o", "json"], "").json()["nodepools"][0];
        let [earliest, latest] = ["earliest", "latest"].map(|bound| at(&pool["finish"][bound]));
        assert!(
            (earliest..=latest).contains(&gone[7]) && latest - earliest < TimeDelta::minutes(10),
            "{pool}"
        );
        assert_eq!(
            (&pool["drifted"], &pool["replace_time"]["source"]),
            (&json!(7 - done), &json!("measured"))
        );
    }
}

#[test]
fn it_follows_the_budget_and_the_openings() {
    for (budgets, nodes, expected) in [
        (json!([{"nodes": "1"}]), 6, Some("Mon 13:00")),
        (json!([{"nodes": "50%"}]), 6, Some("Mon 12:20")),
        (json!([]), 6, Some("Mon 12:10")),
        (nightly(1, 30), 7, Some("Thu 02:10")),
        (
            json!([{"nodes": "1"}, {"nodes": "0", "schedule": "0 0 1 3 *", "duration": "2208h"}]),
            1,
            Some("Mon 00:10"),
        ),
        (json!([{"nodes": "0"}]), 1, None),
    ] {
        assert_eq!(likely(&drifted(budgets.clone(), nodes)).as_deref(), expected, "{budgets}");
    }
}

#[test]
fn a_blocked_node_goes_when_its_pod_lets_it_or_is_forced_or_never() {
    type Change = fn(&mut Scene) -> &mut Scene;
    fn spec<'a>(scene: &'a mut Scene, field: &str, value: &str) -> &'a mut Scene {
        scene.edit("NodeClaim", "n0", |claim| claim["spec"][field] = json!(value))
    }
    fn guarded(scene: &mut Scene) -> &mut Scene {
        scene.add(pdb("cart", 0)).pod("cart-1", "cart", "n0")
    }
    fn pinned(scene: &mut Scene) -> &mut Scene {
        scene.edit("Node", "n0", |node| {
            node["metadata"]["annotations"] = json!({"karpenter.sh/do-not-disrupt": "true"})
        })
    }
    let cases: [(&str, Change, Option<&str>); 8] = [
        ("a budget of 0", guarded, None),
        ("a duration", |scene| scene.annotated_pod("job-1", "job", "n0", "4h"), Some("Mon 16:10")),
        ("a grace period", |scene| spec(guarded(scene), "terminationGracePeriod", "2h"), Some("Mon 14:20")),
        ("expiry, whose drain is blocked too", |scene| spec(guarded(scene), "expireAfter", "5h"), None),
        ("the Node's annotation", pinned, None),
        ("expiry of that Node", |scene| spec(pinned(scene), "expireAfter", "5h"), Some("Mon 17:10")),
        ("a NotReady node", |scene| scene.launch("p", &["dead"]).not_ready("dead"), None),
        (
            "another node's drain",
            |scene| scene.launch("p", &["old"]).annotated_pod("db-1", "db", "old", "true").drain("old"),
            None,
        ),
    ];
    for (case, change, expected) in cases {
        let mut scene = drifted(json!([{"nodes": "1"}]), 2);
        assert_eq!(likely(change(&mut scene)).as_deref(), expected, "{case}");
        let pool = forecast(&scene, Some(48)).forecast;
        assert_eq!(
            (pool.meets_deadline, pool.finish_if_unblocked.is_some()),
            (Some(expected.is_some()), expected.is_none()),
            "{case}"
        );
    }
}

#[test]
fn a_hold_that_can_end_by_itself_is_not_said_to_last_for_ever() {
    let trace = "tests/fixtures/workloads/stuck-drain-v1.14.1/trace.jsonl.gz";
    let pools =
        run(&["rollout", "--trace", trace, "--deadline", "1d", "-o", "json"], "").json()["nodepools"].take();
    let summary = |name| {
        pools.as_array().unwrap().iter().find(|pool| pool["name"] == name).unwrap()["summary"].to_string()
    };
    assert_says(
        summary("jammed"),
        &["will not finish", "blocked by a PodDisruptionBudget", "will miss the deadline."],
    );
    assert_says(
        summary("late"),
        &["unknown when", "blocked by a do-not-disrupt", "unless the block ends in time"],
    );
}

#[test]
fn each_suggestion_meets_the_deadline_and_one_step_less_does_not() {
    let (mut random, mut suggestions) = (fastrand::Rng::with_seed(14), 0);
    for _ in 0..25 {
        let (allowed, minutes, nodes, hours) =
            (random.u32(1..4), random.u32(15..120), random.usize(5..60), random.i64(16..80));
        let meets = |allowed, minutes| {
            forecast(&drifted(nightly(allowed, minutes), nodes), Some(hours)).forecast.meets_deadline.unwrap()
        };
        let pool = forecast(&drifted(nightly(allowed, minutes), nodes), Some(hours));
        let finish = pool.forecast.finish.unwrap();
        assert!(finish.earliest <= finish.likely && finish.likely <= finish.latest);
        assert_eq!(pool.suggestions.is_empty(), meets(allowed, minutes));
        for one in &pool.suggestions {
            let [less, enough] = [1, 0].map(|short| match (one.nodes, one.minutes) {
                (Some(raised), None) => meets(raised - short, minutes),
                (None, Some(more)) => meets(allowed, minutes + more - short),
                _ => unreachable!(),
            });
            assert!(enough && !less, "{allowed} for {minutes}m, {nodes} nodes in {hours}h: {one:?}");
            suggestions += 1;
        }
    }
    assert!(suggestions > 20);
}

#[test]
fn a_miss_is_told_with_its_cause_and_is_a_finding() {
    let scene = drifted(nightly(1, 30), 7);
    let rollout = |deadline| ask(&scene, &["rollout", "--replace-time", "10m", "--deadline", deadline]);
    for (deadline, status, says) in [
        ("14d", 0, &["The rollout will meet the deadline."][..]),
        (
            "1d",
            1,
            &[
                "will miss the deadline, since the budgets allow drift for only 30m",
                "Drifted to 3 nodes at a time",
                "is allowed by 31m",
            ],
        ),
        (
            "2026-03-02T18:00:00Z",
            1,
            &["allow no drift before it", "Allow drift for the next 1h1m, with 1 node at a time"],
        ),
        ("5m", 1, &["No change of budget or schedule would meet it."]),
        ("soon", 2, &[]),
    ] {
        let ran = rollout(deadline);
        assert_eq!(ran.status, status, "{ran:?}");
        assert_says(ran.out, says);
    }
}

#[test]
fn a_pool_that_cannot_be_seen_or_understood_is_no_all_clear() {
    let mut unseen = drifted(json!([]), 1);
    unseen.gap(&["NodeClaim"]);
    let mut unknown = drifted(json!([]), 1);
    unknown.edit("NodePool", "p", |pool| pool["spec"]["disruption"]["timeZone"] = json!("Asia/Tokyo"));
    for scene in [unseen, unknown] {
        let ran = ask(&scene, &["rollout", "--deadline", "14d", "-o", "json"]);
        assert_eq!((ran.status, &ran.json()["nodepools"][0]["meets_deadline"]), (2, &Value::Null), "{ran:?}");
    }
}

#[test]
fn an_exporter_answers_as_its_recording_does() {
    let demo = Exporter::showcase();
    let [asked, replayed] = [["--url", &demo.url], ["--trace", SHOWCASE]].map(|whom| {
        run(&[&["rollout", "--deadline", "1d12h", "--replace-time", "90s"][..], &whom].concat(), "")
    });
    assert_eq!((asked.status, &asked.out), (replayed.status, &replayed.out));
    assert_says(demo.get("/rollout?deadline=1h").1, &["will miss", "general-5275n"]);
    assert_says(demo.api("nodepools/general")["held_nodes"].clone(), &["general-5275n", "frozen"]);
    assert_eq!(demo.get("/api/v1/rollout?deadline=soon").0, 400);
}

fn summary(scene: &Scene, arguments: &[&str]) -> String {
    ask(scene, &[&["rollout", "--replace-time", "10m"], arguments].concat()).out
}

#[test]
fn the_forecast_holds_the_end_of_a_real_rollout_that_something_else_than_the_budget_paces() {
    for name in ["paced", "static"] {
        let folder = format!("tests/fixtures/workloads/rollout-{name}-v1.15.2");
        let at = |value: &Value| time::parse(value.as_str().unwrap()).unwrap();
        let truth: Value =
            serde_json::from_slice(&std::fs::read(format!("{folder}/truth.json")).unwrap()).unwrap();
        let mut gone = Vec::from_iter(truth["replaced_at"].as_array().unwrap().iter().map(at));
        gone.sort();
        let (trace, end) = (format!("{folder}/trace.jsonl.gz"), gone.pop().unwrap());
        for now in &gone[1..] {
            let until = time::stamp(*now + TimeDelta::seconds(8));
            let answer = run(&["rollout", "--trace", &trace, "--until", &until, "-o", "json"], "").json();
            let finish = &answer["nodepools"][0]["finish"];
            assert!(
                (at(&finish["earliest"])..=at(&finish["latest"])).contains(&end),
                "{name} at {until}: {finish}"
            );
        }
    }
}

#[test]
fn a_static_pool_is_advised_to_raise_its_limit_and_not_its_budget() {
    let mut scene = drifted(json!([{"nodes": "100%"}]), 6);
    scene.edit("NodePool", "p", |pool| {
        (pool["spec"]["replicas"], pool["spec"]["limits"]) = (json!(6), json!({"nodes": "7"}))
    });
    assert_eq!(likely(&scene).as_deref(), Some("Mon 13:00"));
    let suggestions = json!(
        ask(&scene, &["rollout", "--replace-time", "10m", "--deadline", "35m", "-o", "json"]).json()["nodepools"]
            [0]["suggestions"]
    );
    assert_eq!(
        (&suggestions[0]["kind"], &suggestions[0]["limit"], &suggestions[1]),
        (&json!("raise_limit"), &json!(8), &Value::Null)
    );
}

#[test]
fn pools_that_drift_together_take_turns() {
    let mut scene = drifted(json!([]), 300);
    let alone = forecast(&scene, None).forecast.finish.unwrap().likely;
    scene.add(objects::pool("q", json!([])));
    (0..300).map(|index| format!("q{index}")).for_each(|name| _ = scene.launch("q", &[&name]).drift(&name));
    // Karpenter takes two seconds over each node of the other pool too.
    assert_eq!((forecast(&scene, None).forecast.finish.unwrap().likely - alone).num_minutes(), 9);
}

#[test]
fn a_suggestion_says_if_it_would_break_the_declared_window() {
    let breaks = |window: &str| {
        let mut scene = drifted(nightly(1, 30), 7);
        scene.annotate("p", "window", window);
        Vec::from_iter(forecast(&scene, Some(24)).suggestions.iter().map(|one| one.breaks_window))
    };
    assert_eq!(breaks("daily 02:00-02:30 UTC"), [false, true]);
    assert_eq!(breaks("daily 02:00-06:00 UTC"), [false, false]);
}

#[test]
fn a_stuck_drain_that_did_not_drift_is_named_only_if_it_is_in_the_way() {
    for (nodes, is_named) in [("1", true), ("3", false)] {
        let mut scene = drifted(json!([{"nodes": nodes}]), 2);
        scene.launch("p", &["old"]).annotated_pod("db-1", "db", "old", "true").drain("old");
        let text = summary(&scene, &["--deadline", "2d"]).replace("\n ", "");
        assert_eq!(text.contains("old did not drift"), is_named, "{text}");
    }
}

#[test]
fn a_replacement_time_that_is_given_and_not_used_is_explained() {
    let mut scene = drifted(json!([{"nodes": "1"}]), 3);
    scene.mark("n0", "Drifted").wait(60).delete("n0").wait(60);
    assert_says(summary(&scene, &[]), &["The 10m that you gave is not used"]);
}
