//! What `risks` foresees, the advice that it gives, and `rollout --if-drifted`.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::outages::{RECORDED, truth};
use crate::support::command::{run, run_in};
use crate::support::exporter::Exporter;
use crate::support::objects::{self, pdb};
use crate::support::scene::{Scene, WORKLOADS};
use crate::why::{ask, assert_says};

fn calm(budgets: Value) -> Scene {
    let mut scene = Scene::with(budgets);
    scene.relist(&WORKLOADS);
    scene
}

fn all(scene: &Scene) -> Vec<Value> {
    ask(scene, &["risks", "-o", "json"]).json()["risks"].as_array().unwrap().clone()
}

/// Those of workloads, each as its severity and kind.
fn gists(scene: &Scene) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    all(scene)
        .iter()
        .filter(|one| !one["workload"].is_null())
        .map(|one| text(&one["severity"]) + " " + &text(&one["kind"]))
        .collect()
}

fn fix(scene: &Scene, kind: &str) -> String {
    all(scene).iter().find(|one| one["kind"] == kind).unwrap()["fix"].as_str().unwrap().into()
}

fn pod_with(scene: &mut Scene, name: &str, app: &str, change: impl FnOnce(&mut Value)) {
    let mut pod = objects::pod(name, app, "a", &scene.stamp());
    change(&mut pod);
    scene.add(pod);
}

#[test]
fn each_outage_of_a_real_recording_was_foreseen_and_the_guarded_workload_is_not_named() {
    let truth = truth();
    let ran =
        run(&["risks", "--trace", RECORDED, "--until", truth["calm_at"].as_str().unwrap(), "-o", "json"], "");
    let risks = ran.json()["risks"].take();
    assert_eq!(ran.status, 1);
    for workload in truth["workloads"].as_array().unwrap() {
        let Some(expected) = workload["risks"].as_array() else { continue };
        let own = risks.as_array().unwrap().iter().filter(|one| {
            one["namespace"] == workload["namespace"] && one["workload"] == workload["workload"]
        });
        let kinds = own.map(|one| &one["kind"]).collect_vec();
        assert!(
            kinds.iter().all(|kind| expected.contains(kind)) && kinds.is_empty() == expected.is_empty(),
            "{workload}: {kinds:?}"
        );
    }
}

#[test]
fn the_risk_follows_the_placement_the_budgets_and_the_pdb_and_is_worse_when_it_is_due() {
    let mut scene = calm(json!([{"nodes": "1"}]));
    scene.pod("cart-1", "cart", "a").pod("cart-2", "cart", "a");
    assert_eq!(gists(&scene), ["warning one_node_outage"]);
    assert_eq!(gists(scene.drift("a")), ["error one_node_outage"]);
    assert_eq!(gists(scene.set_budgets("p", json!([{"nodes": "0"}]))), ["note one_node_outage"]);
    assert!(
        gists(
            scene.set_budgets("p", json!([{"nodes": "1"}])).delete_pod("cart-2").pod("cart-3", "cart", "b")
        )
        .is_empty()
    );
    assert_eq!(gists(scene.set_budgets("p", json!([{"nodes": "50%"}]))), ["warning unpaced_eviction"]);
    assert_eq!(gists(scene.add(pdb("cart", 2))), ["warning unpaced_eviction"]);
    assert_says(fix(&scene, "unpaced_eviction"), &["patch pdb/cart", "maxUnavailable: 1"]);
    assert!(gists(scene.remove("PodDisruptionBudget", "cart").add(pdb("cart", 1))).is_empty());
    assert_eq!(
        gists(scene.remove("PodDisruptionBudget", "cart").add(pdb("cart", 0))),
        ["error blocks_forever"]
    );
}

#[test]
fn a_protection_that_runs_out_only_puts_the_outage_off() {
    let mut scene = calm(json!([{"nodes": "1"}]));
    scene.scrape("1.14.1", "").annotated_pod("cart-1", "cart", "a", "48h").drift("a");
    assert_eq!(
        (gists(&scene), &all(&scene)[0]["from"]),
        (vec!["warning one_node_outage".into()], &json!("2026-03-04T12:05:00Z"))
    );
}

#[test]
fn the_advice_suits_the_workload_and_its_pool() {
    let mut scene = calm(json!([{"nodes": "1"}]));
    assert_says(
        fix(scene.pod("cart-1", "cart", "a"), "one_node_outage"),
        &["replicas: 2", "app: cart", "a window"],
    );
    scene.set_budgets(
        "p",
        json!([{"nodes": "1"}, {"nodes": "0", "schedule": "0 20 * * *", "duration": "8h"}]),
    );
    assert!(!fix(&scene, "one_node_outage").contains("window"));

    // That selector would also take in the neighbour's pods.
    pod_with(&mut scene, "worker-1", "worker", |pod| pod["metadata"]["labels"]["app"] = json!("cart"));
    assert!(all(&scene).iter().all(|one| !one["fix"].as_str().unwrap().contains("matchLabels")));

    let mut scene = calm(json!([{"nodes": "1"}]));
    pod_with(&mut scene, "import-1", "import", |pod| {
        pod["metadata"]["ownerReferences"][0] = json!({"kind": "Job", "name": "import", "controller": true})
    });
    let advice = ask(&scene, &["why", "job/import"]).out;
    assert!(
        advice.contains("do-not-disrupt")
            && !advice.contains("PodDisruptionBudget")
            && gists(&scene).is_empty(),
        "{advice}"
    );
    assert_says(
        fix(scene.annotated_pod("db-1", "db", "b", "true"), "blocks_forever"),
        &["karpenter.sh/do-not-disrupt: null"],
    );

    let advice = run(&["why", "job/feed-api", "--trace", RECORDED, "-o", "json"], "").json()["advice"].take();
    assert!(
        advice.as_array().unwrap().len() == 1
            && advice[0].as_str().unwrap().contains("Make the work resumable"),
        "{advice}"
    );
}

#[test]
fn a_herd_is_told_to_drift_only_if_that_would_replace_it() {
    let mut scene = calm(json!([{"nodes": "1"}]));
    for name in ["a", "b", "c"] {
        assert!(all(&scene).iter().all(|one| one["kind"] != "expiry_herd"));
        scene.edit("NodeClaim", name, |claim| claim["spec"]["expireAfter"] = json!("72h"));
    }
    let script = fix(&scene, "expiry_herd");
    assert_says(&script, &["kubectl patch nodepool/p"]);
    let patch: Value =
        serde_saphyr::from_str(script.split("'EOF'").nth(1).unwrap().trim_end_matches("EOF")).unwrap();
    let before = all(&scene).len();
    scene.edit("NodePool", "p", |pool| {
        pool["spec"]["template"]["metadata"] = patch["spec"]["template"]["metadata"].clone()
    });
    assert_eq!(all(&scene).len(), before, "the fix brings a risk of its own");
    assert!(
        all(scene.set_budgets("p", json!([{"nodes": "3"}]))).iter().all(|one| one["kind"] != "expiry_herd")
    );
    assert_says(fix(scene.set_budgets("p", json!([{"nodes": "0"}])), "expiry_herd"), &["one at a time"]);
    scene.set_budgets("p", json!([{"nodes": "1"}])).drift("a").drift("b").drift("c");
    assert_says(fix(&scene, "expiry_herd"), &["rollout --deadline 2026-03-05T12:00:00Z"]);
}

#[test]
fn annotations_that_karpenter_ignores_are_pointed_out_and_an_accepted_risk_is_not() {
    for (key, value) in
        [("karpenter.sh/do-not-evict", "true"), ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false")]
    {
        let mut scene = calm(json!([{"nodes": "1"}]));
        pod_with(&mut scene, "cart-1", "cart", |pod| pod["metadata"]["annotations"] = json!({key: value}));
        assert_eq!(gists(&scene), ["warning one_node_outage", "warning ignored_annotation"]);
        assert_says(ask(&scene, &["why", "deploy/cart"]).out, &[&format!("Karpenter ignores `{key}")]);
        scene.edit("Pod", "cart-1", |pod| {
            pod["metadata"]["annotations"]["karpenter-audit/ignore"] =
                json!("blocks_forever, one_node_outage")
        });
        assert_eq!(gists(&scene), ["warning ignored_annotation"]);
    }
}

#[test]
fn no_risk_is_said_only_of_what_was_read() {
    let mut scene = calm(json!([{"nodes": "1"}]));
    scene.pod("cart-1", "cart", "a").pod("cart-2", "cart", "b");
    let status = |scene: &Scene, more: &[&str]| {
        let ran = ask(scene, &[&["risks"], more].concat());
        (ran.status, ran.out.contains("No risk was found."))
    };
    assert_eq!(status(&scene, &["-n", "shop"]), (0, true));
    assert_eq!([status(&scene, &["-n", "shpo"]), status(&scene, &["--nodepool", "q"])], [(2, false); 2]);
    assert_eq!(status(scene.gap(&["PodDisruptionBudget"]), &[]), (2, false));
    assert_eq!(status(scene.relist(&WORKLOADS).gap(&["NodeClaim"]), &[]), (2, false));
}

#[test]
fn two_thousand_workloads_fit_on_two_screens() {
    let mut scene = calm(json!([{"nodes": "1"}]));
    for index in 0..2_000 {
        let mut pod = objects::pod(
            &format!("app-{index}-1"),
            &format!("app-{index}"),
            ["a", "b", "c", "d"][index % 4],
            &scene.stamp(),
        );
        pod["metadata"]["namespace"] = json!(format!("team-{}", index % 80));
        scene.add(pod);
    }
    let text = ask(scene.drift("d"), &["risks"]).out;
    assert!(text.lines().count() < 120, "{text}");
    assert_says(text, &["500 errors, 1500 warnings"]);
}

#[test]
fn text_from_the_cluster_stays_text_in_the_commands() {
    let mut scene = calm(json!([{"nodes": "1"}]));
    pod_with(&mut scene, "cart-1", "cart", |pod| {
        pod["metadata"]["namespace"] = json!("a b; touch one");
        pod["metadata"]["labels"]["app"] = json!("$(touch two)\nEOF\ntouch three");
        pod["metadata"]["ownerReferences"][0]["name"] = json!("x\nEOF\ntouch four #-5d8f");
    });
    let folder = tempfile::TempDir::new().unwrap();
    let script = format!("kubectl() {{ cat >/dev/null; echo ran; }}\n{}", fix(&scene, "one_node_outage"));
    let output =
        std::process::Command::new("sh").args(["-ec", &script]).current_dir(&folder).output().unwrap();
    assert_eq!(
        (String::from_utf8_lossy(&output.stdout), folder.path().read_dir().unwrap().count()),
        ("ran\nran\n".into(), 0),
        "{script}"
    );
}

#[test]
fn before_a_drift_the_rollout_and_the_diff_say_what_it_takes_down_and_what_blocks_it() {
    let calm_at = truth()["calm_at"].take();
    let source = ["--trace", RECORDED, "--until", calm_at.as_str().unwrap()];
    let rollout =
        |pool: &str| run(&[&["rollout", "--if-drifted", pool, "-o", "json"], &source[..]].concat(), "");
    let blocker = rollout("blocked").json()["blockers"][0].take();
    assert_eq!(
        [&blocker["nodeclaims"], &blocker["pdbs"]],
        [&json!(["blocked-wngfc"]), &json!(["route-api"])]
    );
    assert_says(&blocker["fix"], &["statefulset/route-api", "replicas: 2"]);
    assert_eq!((rollout("guarded").json()["at_risk"].take(), rollout("nope").status), (json!([]), 2));

    let (demo, folder) =
        (Exporter::start(&[&["demo"], &source[..]].concat()), tempfile::TempDir::new().unwrap());
    let mut pool = objects::pool("slow", json!([{"nodes": "100%"}]));
    std::fs::write(folder.path().join("old.json"), pool.to_string()).unwrap();
    pool["spec"]["template"]["metadata"] = json!({"labels": {"revision": "2"}});
    std::fs::write(folder.path().join("new.json"), pool.to_string()).unwrap();
    for format in ["text", "markdown", "json"] {
        let ran =
            run_in(folder.path(), &["diff", "old.json", "new.json", "--url", &demo.url, "-o", format], "");
        assert_says(ran.out, &["replaces 3 nodes in about", "takes down Deployment/cart-api in market"]);
    }
}
