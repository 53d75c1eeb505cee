//! What `why` says holds a node.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::diagnoses::after_action;
use crate::recordings::{gunzip, path};
use crate::support::command::{Ran, run};
use crate::support::exporter::Exporter;
use crate::support::scene::{Scene, WORKLOADS, json_lines};
use karpenter_audit::outputs::words;

fn claims_of(trace: &str, pool: &str) -> Vec<String> {
    let lines =
        gunzip(path(trace)).lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect_vec();
    let claims = lines.iter().map(|line| &line["object"]).filter(|object| {
        object["kind"] == "NodeClaim" && object["metadata"]["labels"]["karpenter.sh/nodepool"] == pool
    });
    claims.map(|claim| claim["metadata"]["name"].as_str().unwrap().to_owned()).unique().collect()
}

/// The answer at the scene's present.
pub fn why(scene: &Scene, name: &str) -> Value {
    ask(scene, &["why", name, "-o", "json"]).json()
}

/// Runs a command on the scene's trace.
pub fn ask(scene: &Scene, arguments: &[&str]) -> Ran {
    let trace = json_lines(&[&scene.lines[..], &[json!({"at": scene.now, "type": "TICK"})]].concat());
    run(&[arguments, &["--trace", "-"]].concat(), trace)
}

/// Holds text, whatever its line breaks, to the words that it must have.
#[track_caller]
pub fn assert_says(text: impl ToString, words: &[&str]) {
    let text = text.to_string().split_whitespace().join(" ");
    words.iter().for_each(|words| assert!(text.contains(words), "{words:?} is not in: {text}"));
}

pub fn kinds(answer: &Value) -> Vec<&str> {
    answer["staying"]["holds"].as_array().unwrap().iter().map(|hold| hold["kind"].as_str().unwrap()).collect()
}

#[test]
fn each_blocker_of_drift_is_named_and_no_other() {
    for trace in ["drift-blocked-v1.0.8", "drift-blocked-v1.14.1"] {
        for (pool, kind, says) in [
            ("frozen", "frozen", "budgets[1]"),
            ("guarded", "pod_disruption_budget", "default/guarded-big"),
            ("pinned", "do_not_disrupt", "default/pinned-big-"),
            ("ailing", "budget_used_up", "(NotReady)"),
        ] {
            let answer =
                run(&["why", &claims_of(trace, pool)[1], "--trace", &path(trace), "-o", "json"], "").json();
            let holds = answer["staying"]["holds"].as_array().unwrap();
            let on_drift = holds
                .iter()
                .filter(|hold| hold["holds"] == "drift" || hold["holds"] == "disruption")
                .collect_vec();
            assert_eq!(on_drift.iter().map(|hold| &hold["kind"]).collect_vec(), [kind], "{pool} in {trace}");
            assert!(on_drift[0]["explanation"].as_str().unwrap().contains(says), "{answer}");
            assert_eq!(
                (on_drift[0]["until"].is_string(), answer["staying"]["expires_at"].is_string()),
                (pool == "frozen", pool == "frozen")
            );
            assert_eq!(on_drift[0]["event_at"].is_string(), ["guarded", "pinned"].contains(&pool));
        }
    }
}

#[test]
fn blocked_repair_comes_with_its_command() {
    let trace = "repair-blocked-v1.14.1";
    let until = after_action(trace, "break-node", 60);
    let texts = claims_of(trace, "small")
        .iter()
        .take(4)
        .map(|claim| run(&["why", claim, "--trace", &path(trace), "--until", &until], "").out)
        .collect_vec();
    let blocked = texts.iter().filter(|text| {
        text.contains("Repair is blocked") && text.contains("kubectl delete nodeclaim/small-")
    });
    assert_eq!(blocked.count(), 2, "{texts:?}");
}

fn summary(scene: &Scene, name: &str) -> String {
    why(scene, name)["staying"]["summary"].as_str().unwrap().into()
}

#[test]
fn the_answer_about_an_unhealthy_node_leads_with_its_health() {
    type Step = fn(&mut Scene) -> &mut Scene;
    const UNHEALTHY: &str = "It is unhealthy (Ready=False), and";
    let cases: [(&str, Step, String); 5] = [
        ("alone", |scene| scene, format!("{UNHEALTHY} Karpenter has not repaired it yet.")),
        (
            "drifted",
            |scene| scene.drift("a"),
            format!("{UNHEALTHY} Karpenter has not repaired it yet. It drifted"),
        ),
        ("one of two", |scene| scene.not_ready("b"), format!("{UNHEALTHY} node repair is blocked")),
        (
            "repair is off",
            |scene| scene.scrape("1.14.1", ""),
            format!("{UNHEALTHY} Karpenter's node repair is off"),
        ),
        (
            "no repair policy",
            |scene| scene.scrape("1.1.3", "").set("Node", "a", "Ready", "Unknown", ""),
            "It is NotReady".into(),
        ),
    ];
    for (case, step, start) in cases {
        let summary = summary(step(Scene::with(json!([{"nodes": "1"}])).not_ready("a")), "a");
        assert!(summary.starts_with(&start) && !summary.contains("consolidation"), "{case}: {summary}");
    }
    assert!(summary(Scene::with(json!([])).boot("p", "new"), "new").starts_with("It is not initialized"));
}

#[test]
fn a_node_that_expires_before_its_freeze_ends_is_not_said_to_wait() {
    let until_five = json!([{"nodes": "1"}, {"nodes": "0", "schedule": "0 9 * * *", "duration": "8h"}]);
    // The nodes were created at noon.
    for (budgets, life, expires_first) in [
        (&until_five, "4h59m", true),
        (&until_five, "5h", false),
        (&json!([{"nodes": "0"}]), "100h", true),
        (&json!([{"nodes": "0"}]), "Never", false),
        (&json!([{"nodes": "1"}]), "10m", false),
    ] {
        let mut scene = Scene::with(budgets.clone());
        scene.relist(&WORKLOADS).pod("web-1", "web", "a").drift("a");
        scene.edit("NodeClaim", "a", |claim| claim["spec"]["expireAfter"] = json!(life));
        let snapshot = scene.play_so_far().snapshot();
        let backlog =
            words::trends::drift(snapshot.pools[0].drift.as_ref().unwrap(), words::Reader::at(snapshot.at));
        let json = |arguments: &[&str]| ask(&scene, &[arguments, &["-o", "json"]].concat()).out;
        let (node, pod) = (json(&["why", "a"]), json(&["why", "pod/web-1"]));
        let says = [
            summary(&scene, "a").starts_with("It is due to expire at 2026-03-0"),
            !node.contains("waiting to be replaced"),
            node.contains("will expire while this still applies"),
            backlog.contains("1 drifted node will expire during this freeze"),
            json(&["rollout"]).contains("1 drifted node will expire before the budgets allow drift"),
        ];
        assert_eq!(says, [expires_first; 5], "{life} under {budgets}");
        assert!(
            !expires_first || pod.contains("Neither drift nor consolidation can remove its node"),
            "{pod}"
        );
    }
}

#[test]
fn blocked_repair_says_why_not_every_unhealthy_node_has_a_command() {
    type Step = fn(&mut Scene) -> &mut Scene;
    fn veto<'a>(scene: &'a mut Scene, name: &str) -> &'a mut Scene {
        scene.edit("Node", name, |node| {
            node["metadata"]["annotations"] = json!({"karpenter.sh/do-not-repair": "true"})
        })
    }
    let cases: [(Step, usize, &str); 5] = [
        (
            |scene| scene.not_ready("b"),
            1,
            "Deleting just 1 of the unhealthy nodes (a, due for repair first) brings the pool within Karpenter's limit",
        ),
        (
            |scene| {
                scene
                    .not_ready("b")
                    .set_budgets("p", json!([{"nodes": "0", "reasons": ["Unhealthy"]}]))
                    .wait(3_600)
                    .tick()
            },
            1,
            "The budgets must also allow repair",
        ),
        (
            |scene| scene.boot("p", "x").boot("p", "y"),
            0,
            "within Karpenter's limit once the booting nodes are Ready",
        ),
        (|scene| veto(veto(scene.not_ready("b"), "a"), "b"), 0, "for deleting the others to help"),
        (|scene| scene.not_ready("b").scrape("1.14.1", ""), 0, "node repair is off"),
    ];
    for (step, commands, says) in cases {
        let mut scene = Scene::with(json!([]));
        step(scene.not_ready("a").wait(5));
        let repair = scene.play_so_far().snapshot().pools.remove(0).repair.unwrap();
        assert_eq!((repair.blocked, repair.commands.len()), (true, commands), "{says}");
        assert_says(words::repair::summary(&repair), &[says]);
        assert_says(ask(&scene, &["why", "a"]).out, &[says]);
    }
}

#[test]
fn what_no_recording_holds() {
    type Step = fn(&mut Scene) -> &mut Scene;
    let cases: [(Step, &[&str]); 6] = [
        (|scene| scene.drift("a"), &["unknown"]),
        (
            |scene| scene.event("a", "Unconsolidatable", "Can't replace with a cheaper node"),
            &["no_cheaper_node"],
        ),
        (
            |scene| scene.event("a", "DisruptionBlocked", "Node is nominated for a pending pod").wait(121),
            &["unknown"],
        ),
        (
            |scene| {
                scene.edit("Node", "a", |node| {
                    node["metadata"]["annotations"] = json!({"karpenter.sh/do-not-disrupt": "true"})
                })
            },
            &["do_not_disrupt"],
        ),
        (
            |scene| {
                let now = scene.stamp();
                scene.edit("NodeClaim", "a", |claim| claim["status"]["lastPodEventTime"] = json!(now))
            },
            &["consolidate_after"],
        ),
        (
            |scene| {
                scene.edit("NodeClaim", "a", |claim| claim["spec"]["terminationGracePeriod"] = json!("1h"));
                scene.drift("a").event("a", "DisruptionBlocked", "Pdb prevents pod evictions")
            },
            &["pod_disruption_budget", "unknown"],
        ),
    ];
    for (step, wanted) in cases {
        assert_eq!(kinds(&why(step(&mut Scene::with(json!([{"nodes": "1"}]))), "node/node-a")), wanted);
    }
}

#[test]
fn a_cause_that_nothing_states_is_marked_as_inferred() {
    let trace = "forceful-v1.14.1";
    let text = run(&["why", &claims_of(trace, "expiring")[0], "--trace", &path(trace)], "").out;
    assert!(
        text.contains("seen      NodeClaim deleted") && text.contains("inferred  Cause: expired"),
        "{text}"
    );
}

#[test]
fn an_exporter_answers_as_its_recording_does() {
    let demo = Exporter::showcase();
    for name in ["payments-fn88l", "general-5275n", "no such/na?me"] {
        let (live, recorded) = (
            run(&["why", name, "--url", &demo.url], ""),
            run(&["why", name, "--trace", &path("showcase-v1.14.1")], ""),
        );
        let [(live_source, live_err), (recorded_source, recorded_err)] =
            [&live.err, &recorded.err].map(|err| err.split_once('\n').unwrap());
        assert!(live_source.ends_with(&demo.url), "{live_source}");
        assert!(recorded_source.ends_with(&path("showcase-v1.14.1")), "{recorded_source}");
        assert_eq!(
            (live.status, live.out, live_err),
            (if name.contains(' ') { 2 } else { 0 }, recorded.out, recorded_err)
        );
    }
}
