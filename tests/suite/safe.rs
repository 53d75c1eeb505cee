//! `safe` says yes only on proof.

use serde_json::{Value, json};

use crate::support::command::{Ran, run};
use crate::support::objects;
use crate::support::scene::{Scene, json_lines};
use crate::why::assert_says;

fn ask(scene: &Scene, flags: &[&str]) -> Ran {
    run(&[&["safe", "--trace", "-", "--for"], flags].concat(), json_lines(&scene.recording()))
}

/// The exit status, and the kind and NodeClaim of each threat.
fn gist(scene: &Scene, length: &str) -> String {
    let ran = ask(scene, &[length, "-o", "json"]);
    let threat = |one: &Value| {
        format!(" {}:{}", one["kind"].as_str().unwrap(), one["nodeclaim"].as_str().unwrap_or("any"))
    };
    format!(
        "{}{}",
        ran.status,
        String::from_iter(ran.json()["threats"].as_array().unwrap().iter().map(threat))
    )
}

fn frozen() -> Scene {
    Scene::with(json!([{"nodes": "0"}]))
}

#[test]
fn a_new_freeze_is_no_yes_until_its_grace_is_over_and_the_marked_node_has_gone() {
    let mut scene = Scene::with(json!([{"nodes": "1"}]));
    assert_eq!(gist(scene.drift("a").drift("b"), "2h"), "1 budget_open:any");
    assert_says(ask(&scene, &["2h"]).out, &["No:", "plan --freeze 3h"]);
    scene.mark("a", "Drifted").set_budgets("p", json!([{"nodes": "0"}])).wait(90);
    assert_eq!(gist(&scene, "2h"), "1 budget_open:any marked:a");
    assert_eq!(gist(scene.wait(200), "2h"), "1 marked:a");
    assert_eq!(gist(scene.drain("a").wait(5), "2h"), "1 leaving:a");
    assert_eq!(gist(scene.terminate("a").wait(15), "2h"), "0");
    assert_says(ask(&scene, &["2h"]).out, &["Yes:", "does not cover", "spot capacity"]);
}

#[test]
fn a_freeze_that_ends_too_soon_is_a_no_with_the_next_time_that_is_long_enough() {
    let freeze = |schedule, duration| json!({"nodes": "0", "schedule": schedule, "duration": duration});
    let scene = Scene::with(json!([freeze("0 11 * * *", "2h"), freeze("0 20 * * *", "8h")]));
    assert_eq!([gist(&scene, "30m"), gist(&scene, "2h")], ["0", "1 budget_open:any"]);
    let answer = ask(&scene, &["2h", "-o", "json"]).json();
    assert_eq!(
        [&answer["threats"][0]["from"], &answer["next_safe_at"]],
        ["2026-03-02T13:00:00Z", "2026-03-02T20:03:10Z"]
    );
}

#[test]
fn what_ignores_budgets_is_a_threat_and_so_is_one_open_reason_or_pool() {
    let mut scene = frozen();
    scene.edit("NodeClaim", "a", |claim| claim["spec"]["expireAfter"] = json!("1h")).wait(15);
    assert_eq!([gist(&scene, "30m"), gist(&scene, "2h")], ["0", "1 expiry:a"]);
    assert_eq!(
        [gist(frozen().not_ready("b").wait(15), "5m"), gist(frozen().not_ready("b").wait(15), "2h")],
        ["0", "1 repair:b"]
    );
    assert_eq!(gist(frozen().begin_deleting("NodePool", "p").wait(15), "5m"), "1 leaving:any");
    assert_eq!(
        gist(&Scene::with(json!([{"nodes": "0", "reasons": ["Drifted", "Underutilized"]}])), "5m"),
        "1 budget_open:any"
    );

    let mut scene = frozen();
    scene.add(objects::pool("empty", json!([{"nodes": "10%"}]))).wait(15);
    assert_eq!(
        (gist(&scene, "1h"), ask(&scene, &["1h", "--nodepool", "p"]).status),
        ("1 budget_open:any".into(), 0)
    );
}

#[test]
fn what_cannot_be_shown_is_never_a_yes() {
    assert_eq!(gist(&frozen(), "1h"), "0");
    let status = |scene: &Scene, flags: &[&str]| ask(scene, &[&["1h"], flags].concat()).status;
    assert_eq!(status(frozen().stop_probing("NodePool").wait(40), &[]), 2);
    assert_eq!(status(frozen().gap(&["NodeClaim"]).wait(5), &[]), 2);
    assert_eq!(status(&Scene::with(json!([{"nodes": "0", "novel": true}])), &[]), 2);
    assert_eq!(status(&frozen(), &["--nodepool", "mistyped"]), 2);
}
