//! `explain`, `lint` and `plan` against a real API server.

use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{Cluster, tool};
use crate::support::command::run;
use crate::support::objects;

#[test]
fn without_a_path_they_read_the_cluster() {
    let cluster = Cluster::start();
    let kubeconfig = cluster.path("admin");
    let live = |arguments: &[&str]| run(&[arguments, &["--kubeconfig", &kubeconfig]].concat(), "");
    assert_eq!(live(&["lint"]).status, 2);

    cluster.add_pool("web", json!([{"nodes": "50%"}]), &["a", "b", "c"]);
    cluster.add_pool("shut", json!([{"nodes": "0", "schedule": "0 0 * * 7", "duration": "1h"}]), &[]);
    cluster.mark("b", "Drifted");
    let explained = live(&["explain"]).out;
    for words in
        ["NodePool web (3 nodes)", "2 nodes at a time, by budget [0]", "node-b (marked for disruption)"]
    {
        assert!(explained.contains(words), "{explained}");
    }
    let linted = live(&["lint"]);
    assert!(
        linted.status == 1 && linted.out.contains("nodepool/shut:") && linted.out.contains("^^^^^^^^^"),
        "{linted:?}"
    );
    let planned =
        live(&["plan", "--window", "never", "--reasons", "Drifted", "--nodepool", "web", "-o", "json"])
            .json();
    assert_eq!(
        planned["spec"]["disruption"]["budgets"][1],
        json!({"nodes": "50%", "reasons": ["Empty", "Underutilized"]})
    );
}

#[test]
fn lint_gives_no_all_clear_for_a_stored_pool_with_a_field_from_a_newer_karpenter() {
    let cluster = Cluster::start();
    cluster.add_pool("p", json!([{"nodes": "1"}]), &[]);
    cluster.patch_pool("p", json!({"spec": {"disruption": {"timeZone": "Asia/Tokyo"}}}));
    let ran = run(&["lint", "--kubeconfig", &cluster.path("admin")], "");
    assert!(
        ran.status == 2 && ran.out.is_empty() && ran.err.contains(r#"has the field "timeZone""#),
        "{ran:?}"
    );
}

/// Karpenter's own CRDs are not ours to ship, so this needs a copy beside the repository.
#[test]
#[ignore = "needs ../shared/upstream; scripts/e2e runs it where that exists"]
fn karpenters_own_crds_take_what_plan_writes_and_refuse_what_lint_says_they_will() {
    let crds = "../shared/upstream/v1.14.1/crds";
    assert!(Path::new(crds).exists(), "there is no {crds}");
    let cluster = Cluster::bare();
    cluster.install_crds_from(crds);
    cluster.add_pool("web", json!([{"nodes": "1"}]), &[]);
    cluster
        .patch_pool("web", json!({"metadata": {"annotations": {"karpenter-audit/window.empty": "never"}}}));
    for window in [
        "mon-fri 08:00-16:00 Europe/Berlin",
        "1st,3rd mon 02:00-06:00 Australia/Adelaide; sat 22:00-02:00 UTC",
        "always",
    ] {
        std::fs::write(cluster.path("patch.yaml"), run(&["plan", "--window", window], "").out).unwrap();
        tool(cluster.kubectl().args([
            "patch",
            "nodepool",
            "web",
            "--type",
            "merge",
            "--patch-file",
            &cluster.path("patch.yaml"),
        ]));
        let stored = tool(cluster.kubectl().args(["get", "nodepools", "--output", "yaml"]));
        assert!(stored.contains("karpenter-audit/window:") && !stored.contains("window.empty"), "{stored}");
        assert_eq!(run(&["lint", "-"], &stored).out, "No findings in 1 NodePool.\n");
    }

    let budget = "/spec/disruption/budgets/0";
    let trials = [
        (
            format!("{budget}/nodes"),
            json!([0, "0", "007", "100%", "101%", "1.5", "-1", "", "10 %", null, true, "99999999999"]),
        ),
        (
            format!("{budget}/duration"),
            json!(["1d", "90s", "1h30m", "1h0m0s", "30m1h", "1h30m15s", "0m", "1.5h", "", 8, null]),
        ),
        (
            format!("{budget}/schedule"),
            json!([
                "@daily",
                "@dailyish",
                "@every 1h",
                "0 0 * *",
                "0 0 * * 7",
                "TZ=UTC 0 0 * * *",
                "",
                5,
                null
            ]),
        ),
        (
            format!("{budget}/reasons"),
            json!([[], ["Empty"], ["empty"], ["Expired"], ["Empty", "Empty"], "Empty", [null], null]),
        ),
        (budget.into(), json!([{}, "10%", null])),
        (
            "/spec/disruption/budgets".into(),
            json!([[], {}, null, vec![json!({"nodes": "1"}); 50], vec![json!({"nodes": "1"}); 51]]),
        ),
        ("/spec/disruption/consolidateAfter".into(), json!(["Never", "never", "1h30m10s", "1d", 30, null])),
        (
            "/spec/disruption/consolidationPolicy".into(),
            json!(["Balanced", "WhenEmpty", "WhenUnderutilized", null]),
        ),
        ("/spec/disruption".into(), json!([null, [], {}])),
        ("/spec/template/spec/expireAfter".into(), json!(["720h", "30d", "Never", null])),
    ];
    let mut base = objects::pool(
        "trial",
        json!([{"nodes": "1", "schedule": "@daily", "duration": "1h", "reasons": null}]),
    );
    base["spec"]["disruption"]["consolidationPolicy"] = Value::Null;
    for (pointer, values) in trials {
        for value in values.as_array().unwrap() {
            let mut pool = base.clone();
            *pool.pointer_mut(&pointer).unwrap() = value.clone();
            let (status, answer) = cluster.call("POST", "/apis/karpenter.sh/v1/nodepools?dryRun=All", &pool);
            let foreseen = run(&["lint", "-"], pool.to_string()).out.contains("[rejected-by-api]");
            assert_eq!(foreseen, status != 201, "{pointer} = {value}: {}", answer["message"]);
        }
    }
}
