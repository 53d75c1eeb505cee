//! What `report` says of recordings, in each of its forms.

use itertools::Itertools;
use karpenter_audit::core::auditor::attention::concerns;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::command::{Ran, run};
use crate::support::objects;
use crate::support::scene::{KINDS, START, Scene, json_lines};
use crate::why::assert_says;
use karpenter_audit::outputs::words;

/// Each list of lines is one replica's recording.
pub fn report_on(replicas: &[&[Value]], flags: &[&str]) -> Ran {
    let folder = TempDir::new().unwrap();
    let traces = replicas.iter().enumerate().map(|(index, lines)| {
        let path = folder.path().join(format!("{index}.jsonl"));
        std::fs::write(&path, json_lines(lines)).unwrap();
        format!("--trace={}", path.display())
    });
    let traces = traces.collect_vec();
    run(
        &["report"]
            .into_iter()
            .chain(traces.iter().map(String::as_str))
            .chain(flags.iter().copied())
            .collect_vec(),
        "",
    )
}

fn cluster(scene: &Scene) -> Value {
    report_on(&[&scene.lines], &["-o", "json"]).json()["clusters"][0].take()
}

pub fn gap(from: &str, to: &str) -> Value {
    json!({"from": format!("2026-03-02T{from}Z"), "to": format!("2026-03-02T{to}Z")})
}

/// These fields of each item, joined by spaces.
pub fn gists(items: &Value, fields: &[&str]) -> Vec<String> {
    let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    items
        .as_array()
        .unwrap()
        .iter()
        .map(|item| fields.iter().map(|field| word(&item[field])).join(" "))
        .collect()
}

fn lawful() -> Scene {
    let mut scene = Scene::with(json!([{"nodes": "1"}]));
    scene.mark("a", "Empty").delete("a").wait(299).tick();
    scene
}

#[test]
fn only_a_time_that_was_wholly_observed_gets_an_all_clear() {
    let scene = lawful();
    let ran = report_on(&[&scene.lines], &["-o", "json"]);
    let own = &ran.json()["clusters"][0];
    assert_eq!(
        (ran.status, &own["observed_seconds"], &own["gaps"], &own["violations"]),
        (0, &json!(600), &json!([]), &json!(0))
    );
    assert_says(&ran.json()["summary"], &["observed without a gap", "disrupted no node in violation of"]);

    let ran = report_on(
        &[&scene.lines],
        &["--since", "2026-03-02T11:00", "--until", "2026-03-02T13:00", "-o", "json"],
    );
    assert_eq!(
        (ran.status, &ran.json()["clusters"][0]["gaps"]),
        (1, &json!([gap("11:00:00", "12:00:00"), gap("12:10:00", "13:00:00")]))
    );
    assert_says(&ran.json()["summary"], &["incomplete", "1h 50m of that time was not observed"]);

    for form in ["text", "json", "csv", "markdown", "html"] {
        let ran = report_on(&[&scene.lines], &["--month", "2026-02", "-o", form]);
        assert_says(&ran.out, &["was not observed, so nothing can be said"]);
        assert!(
            ran.status == 1 && !ran.out.contains("no node") && !ran.out.contains("no violation"),
            "{ran:?}"
        );
    }
}

#[test]
fn a_replica_covers_a_gap_but_another_cluster_of_the_same_name_does_not() {
    let steps = |is_blind: bool| {
        let mut scene = Scene::with(json!([{"nodes": "0"}]));
        scene.line(json!({"type": "CLUSTER", "name": "prod"})).drift("c");
        let kinds: &[&str] = if is_blind { &KINDS } else { &[] };
        scene
            .gap(kinds)
            .wait(60)
            .mark("a", "Empty")
            .delete("a")
            .wait(59)
            .set_budgets("p", json!([{"nodes": "0"}, {"nodes": "5"}]));
        scene.wait(60).relist(kinds).wait(3_420).tick();
        scene
    };
    let (blind, seeing) = (steps(true), steps(false));
    let alone = cluster(&blind);
    assert_eq!((&alone["name"], &alone["gaps"]), (&json!("prod"), &json!([gap("12:05:00", "12:08:00")])));
    assert_eq!([&alone["terminations"], &alone["violations"], &alone["unverifiable"]], [1, 0, 1]);
    assert_eq!(
        gists(&alone["policy_changes"], &["at", "exact"]).last().unwrap(),
        "2026-03-02T12:08:00Z false"
    );

    for replicas in [[&blind, &seeing], [&seeing, &blind]] {
        let mut both =
            report_on(&replicas.map(|scene| &scene.lines[..]), &["-o", "json"]).json()["clusters"].take();
        let mut expected = cluster(&seeing);
        assert_eq!(
            (&expected["gaps"], &expected["violations"], &expected["costs"][0]["node_hours"]),
            (&json!([]), &json!(1), &json!(1.0))
        );
        assert_eq!(
            (both[0]["sources"].take().as_array().unwrap().len(), expected["sources"].take().is_array()),
            (2, true)
        );
        assert_eq!(both, json!([expected]));
    }

    let other: Vec<Value> =
        serde_json::from_str(&json!(seeing.lines).to_string().replace("uid-", "other-")).unwrap();
    let apart = report_on(&[&blind.lines, &other], &["-o", "json"]).json();
    assert_eq!(gists(&apart["clusters"], &["name", "violations"]), ["prod 0", "prod 1"]);
    assert_says(
        &apart["summary"],
        &["the 2 clusters is incomplete", "1 is a proven violation", "1 could not be judged"],
    );
}

#[test]
fn what_happens_in_the_first_and_the_last_second_is_in_the_report() {
    let mut scene = Scene::with(json!([{"nodes": "0"}]));
    scene.now += chrono::TimeDelta::milliseconds(700);
    scene.mark("a", "Empty").wait(30).set_budgets("p", json!([]));
    let own =
        report_on(&[&scene.lines], &["--since", "2026-03-02T12:05:00.5Z", "-o", "json"]).json()["clusters"]
            [0]
        .take();
    assert_eq!(
        (&own["violations"], gists(&own["policy_changes"], &["after"])),
        (&json!(1), vec!["[]".into()])
    );
    assert_says(
        &cluster(scene.wait(100).mark("b", "Empty"))["summary"],
        &["2 terminations", "1 disruption that began while no budget was active"],
    );
}

#[test]
fn a_pool_that_is_not_understood_is_a_gap_of_the_cluster_but_not_of_the_other_pools() {
    let mut scene = lawful();
    scene
        .add(objects::pool("q", json!([{"nodes": "1", "rate": "1/h"}])))
        .wait(60)
        .set_budgets("q", json!([]))
        .wait(60);
    scene.edit("NodeClaim", "b", |claim| claim["spec"]["expireAfter"] = json!([])).wait(30);
    scene.edit("NodeClaim", "b", |claim| claim["spec"]["expireAfter"] = json!("Never")).wait(30).tick();
    let (own, of_p, of_q) = (cluster(&scene), gap("12:12:00", "12:12:30"), gap("12:10:00", "12:11:00"));
    assert_eq!(
        [&own["gaps"], &own["nodepools"][0]["gaps"], &own["nodepools"][1]["gaps"]],
        [&json!([of_q, of_p]), &json!([of_p]), &json!([of_q])]
    );
}

#[test]
fn the_time_between_two_joined_recordings_is_a_gap() {
    let mut scene = Scene::with(json!([]));
    scene.with_proofs().wait(60).tick().wait(600).with_proofs().relist(&KINDS).wait(60).tick();
    assert_eq!(cluster(&scene)["gaps"], json!([gap("12:06:00", "12:16:00")]));
}

#[test]
fn it_names_each_violation_suspicion_manual_deletion_and_expiry_in_a_freeze() {
    let mut scene = Scene::with(json!([{"nodes": "0"}]));
    let expire = |scene: &mut Scene, name| {
        _ = scene
            .edit("NodeClaim", name, |claim| claim["spec"]["expireAfter"] = json!("5m"))
            .delete(name)
            .wait(30)
    };
    expire(&mut scene, "a");
    scene.launch("p", &["e"]).event("d", "DisruptionBlocked", "Pdb").mark("b", "Empty").delete("b").wait(30);
    scene.begin_deleting("Node", "c").wait(1).delete("c").wait(30);
    scene
        .gap(&KINDS)
        .relist(&KINDS)
        .wait(5)
        .mark("e", "Empty")
        .delete("e")
        .wait(30)
        .set_budgets("p", json!([{"nodes": "1"}]))
        .wait(30);
    expire(&mut scene, "d");
    let own = cluster(scene.tick());
    assert_eq!(
        gists(&own["findings"], &["nodeclaim", "kind"]),
        ["a expired_in_freeze", "b violation", "c manual_deletion", "e suspicion"]
    );
    assert_eq!(
        gists(&own["nodepools"][0]["outcomes"], &["cause", "verdict", "count"]),
        ["empty unverifiable 1", "empty during_freeze 1", "expired exempt 2", "external exempt 1"]
    );
    assert_says(
        &own["summary"],
        &["1 is a proven violation", "(1 suspected", "1 manual deletion and 1 node that expired in a freeze"],
    );
}

#[test]
fn each_change_of_policy_has_its_time_and_the_manager_that_made_it() {
    let mut scene = Scene::with(json!([{"nodes": "1"}]));
    let (budgets, window) = (
        json!({"f:spec": {"f:disruption": {"f:budgets": {}}}}),
        json!({"f:metadata": {"f:annotations": {"f:karpenter-audit/window": {}}}}),
    );
    let template = json!({"f:spec": {"f:template": {}}});
    let managed = |scene: &mut Scene, managers: &[(&str, &str, &Value)], change: fn(&mut Value)| {
        let entries = managers.iter().map(|(name, time, fields)| json!({"manager": name, "time": format!("2026-03-02T{time}Z"), "fieldsV1": fields}));
        let entries = Value::from_iter(entries);
        scene.edit("NodePool", "p", |pool| {
            change(pool);
            pool["metadata"]["managedFields"] = entries;
        });
        scene.wait(60);
    };
    let helm = ("helm", "12:00:00", &template);
    managed(&mut scene, &[helm, ("kubectl-patch", "12:05:00", &budgets)], |pool| {
        pool["spec"]["disruption"]["budgets"] = json!([])
    });
    managed(
        &mut scene,
        &[helm, ("kubectl-patch", "12:05:00", &budgets), ("flux", "12:06:00", &window)],
        |pool| {
            pool["metadata"]["annotations"] =
                json!({"karpenter-audit/window": "never", "karpenter-audit/test-alert": START})
        },
    );
    managed(&mut scene, &[helm, ("kubectl-patch", "12:05:00", &budgets)], |pool| {
        pool["metadata"]["annotations"] = json!({})
    });
    managed(scene.gap(&KINDS), &[helm, ("argocd", "12:08:00", &budgets)], |pool| {
        pool["spec"]["disruption"]["budgets"] = json!([{"nodes": "9"}])
    });
    scene.relist(&KINDS).wait(60).remove("NodePool", "p").wait(60).tick();
    let own = cluster(&scene);
    assert_eq!(
        gists(&own["policy_changes"], &["at", "exact", "change", "field", "after", "manager"]),
        [
            r#"2026-03-02T12:00:00Z true created budgets [{"nodes":"1"}] null"#,
            "2026-03-02T12:05:00Z true changed budgets [] kubectl-patch",
            "2026-03-02T12:06:00Z true changed karpenter-audit/window never flux",
            "2026-03-02T12:07:00Z true changed karpenter-audit/window null null",
            r#"2026-03-02T12:08:00Z false changed budgets [{"nodes":"9"}] argocd"#,
            "2026-03-02T12:10:00Z true deleted null null null",
        ]
    );
    let part = report_on(
        &[&scene.lines],
        &["--since", "2026-03-02T12:06", "--until", "2026-03-02T12:07", "-o", "json"],
    )
    .json()["clusters"][0]
        .take();
    assert_eq!(gists(&part["policy_changes"], &["before", "after"]), ["null never"]);
    assert_eq!(part["nodepools"][0]["policy"], json!({"budgets": [], "karpenter-audit/window": "never"}));
}

#[test]
fn costs_are_the_hours_of_waiting_draining_and_starting_again() {
    let sized = |scene: &mut Scene, name: &str, kind: &str, cpu: Value| {
        scene.edit("NodeClaim", name, |claim| {
            claim["metadata"]["labels"]["node.kubernetes.io/instance-type"] = json!(kind);
            claim["status"]["capacity"] = json!({"cpu": cpu});
        });
    };
    let mut scene =
        Scene::with(json!([{"nodes": "5"}, {"nodes": "0", "schedule": "0 13 * * *", "duration": "3h"}]));
    for (name, kind, cpu) in [
        ("a", "large", json!("2")),
        ("b", "large", json!(2)),
        ("c", "xlarge", json!("4000m")),
        ("d", "odd", Value::Null),
    ] {
        sized(&mut scene, name, kind, cpu);
    }
    // Until 14:00, when the last pod goes from c. Then until the freeze ends at 16:00.
    scene.drift("a").drift("b").wait(6_900);
    let now = scene.stamp();
    scene.edit("NodeClaim", "c", |claim| claim["status"]["lastPodEventTime"] = json!(now)).drain("d");
    (0..120).for_each(|_| _ = scene.wait(60).tick());
    scene.wait(5).mark("c", "Empty").delete("c").wait(114).boot("p", "new");
    sized(&mut scene, "new", "xlarge", json!("4"));
    scene.wait(180).set("NodeClaim", "new", "Initialized", "True", "Initialized").wait(300).tick();
    let hours = |flags: &[&str]| {
        let costs =
            report_on(&[&scene.lines], &[&["-o", "json"], flags].concat()).json()["clusters"][0]["costs"]
                .take();
        let minutes = |hours: &Value| hours.as_f64().map(|hours| (hours * 60.0).round() as i64);
        let costs = costs.as_array().unwrap().iter().map(|one| {
            json!([
                one["kind"],
                one["instance_type"],
                minutes(&one["node_hours"]),
                minutes(&one["vcpu_hours"])
            ])
        });
        Value::from_iter(costs)
    };
    assert_eq!(
        hours(&[]),
        json!([
            ["drifted_in_freeze", "large", 360, 720],
            ["empty_in_freeze", "xlarge", 119, 476],
            ["stuck_draining", "odd", 120, null],
            ["churn", "xlarge", 3, 12]
        ])
    );
    assert_eq!(hours(&["--until", "2026-03-02T13:30"]), json!([["drifted_in_freeze", "large", 60, 120]]));
    assert_says(
        report_on(&[&scene.lines], &[]).out,
        &["Cost: Churn", "Method: For each node that was launched"],
    );
}

#[test]
fn text_from_the_cluster_stays_text_in_every_form() {
    let mut scene = lawful();
    scene.line(json!({"type": "CLUSTER", "name": "=1+1"})).add(objects::pool("1e5", json!([])));
    scene.annotate("p", "window", "@x;=cmd()\n<b>`a`|\u{1b}[2J").wait(5).tick();
    let out = |form| report_on(&[&scene.lines], &["-o", form]).out;
    let table = out("csv");
    let cells = csv::Reader::from_reader(table.as_bytes())
        .records()
        .flat_map(|row| row.unwrap().iter().map(String::from).collect_vec())
        .collect_vec();
    assert!(
        cells
            .iter()
            .flat_map(|cell| cell.split(';'))
            .all(|part| !part.trim_start().starts_with(['=', '+', '-', '@']))
    );
    assert!(
        ["'=1+1", "'1e5", r"'@x;'=cmd()\n<b>`a`|\u{1b}[2J"]
            .iter()
            .all(|cell| cells.contains(&cell.to_string())),
        "{table}"
    );
    assert!(out("html").contains("&lt;b&gt;") && out("markdown").contains(r"\<b\>\`a\`\|"));
    assert!(["text", "csv", "markdown", "html"].into_iter().all(|form| !out(form).contains('\u{1b}')));
}

#[test]
fn what_cannot_be_read_or_asked_is_never_a_clean_report() {
    let scene = lawful();
    for (flags, says) in [
        (&["--since", "2026-03-03", "--until", "2026-03-01"][..], "no time to cover"),
        (&["--month", "11/2026"], "not a month"),
        (&["--contexts", "prod-*"], "cannot read the kubeconfig"),
    ] {
        let ran = report_on(&[&scene.lines], flags);
        assert!(ran.status == 2 && ran.out.is_empty() && ran.err.contains(says), "{ran:?}");
    }
    let closed =
        format!("http://{}", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let ran = report_on(&[], &["--url", &closed, "--since", "24h", "-o", "json"]);
    assert!(ran.status == 2 && ran.json()["clusters"][0]["violations"].is_null(), "{ran:?}");
    let ran = report_on(&[&scene.lines], &["--url", &closed, "--until", "2026-03-02T12:10"]);
    assert_eq!(ran.status, 1);
    assert_says(ran.out, &["since 1 of them could not be read", "not read", "cannot ask the exporter"]);
}

#[test]
fn a_violation_is_said_to_be_mended_only_once_the_budgets_enforce_the_window() {
    let violated = || {
        let mut scene = Scene::with(json!([{"nodes": "1"}]));
        scene.annotate("p", "window", "never").wait(300).mark("a", "Empty").delete("a").wait(60);
        scene
    };
    type Change = fn(&mut Scene) -> &mut Scene;
    let cases: [(Change, &str, bool); 5] = [
        (|scene| scene.set_budgets("p", json!([{"nodes": "2"}])), "has not been mended", false),
        (|scene| scene.set_budgets("p", json!([{"nodes": "0"}])), "the budgets were changed 30s ago", true),
        (|scene| scene.annotate("p", "window", "always"), "budgets have not changed", false),
        (
            |scene| scene.edit("NodePool", "p", |pool| pool["metadata"]["annotations"] = json!({})),
            "no longer declares",
            false,
        ),
        (
            |scene| {
                scene.annotate("p", "ignore", "window-not-enforced").set_budgets("p", json!([{"nodes": "2"}]))
            },
            "1m 31s ago.",
            false,
        ),
    ];
    for (change, says, is_mended) in cases {
        let snapshot = change(&mut violated()).wait(30).play_so_far().snapshot();
        let violation = concerns(&snapshot, &[]).remove(0);
        assert!(
            words::concerns::summary(&violation.about, words::Reader::at(snapshot.at)).contains(says)
                && violation.mended_at().is_some() == is_mended,
            "{violation:?}"
        );
    }
}
