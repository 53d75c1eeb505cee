//! `plan` and `lint` against Karpenter's own CRDs. Those are not ours to ship, so these tests need a
//! copy beside the repository.

use std::path::Path;

use karpenter_audit::core::karpenter::pool::slot;
use serde_json::{Value, json};

use crate::harness::{Cluster, tool};
use crate::support::command::run;
use crate::support::exporter::eventually;
use crate::support::objects;

/// Each with whether it has the reason `Unhealthy`.
const RELEASES: [(&str, bool); 3] = [("1.0.8", false), ("1.14.1", false), ("1.15.2", true)];

#[test]
#[ignore = "needs ../shared/upstream; scripts/e2e runs it where that exists"]
fn each_release_takes_what_plan_writes_and_refuses_what_lint_says_it_will() {
    for (release, has_unhealthy) in RELEASES {
        let crds = format!("../shared/upstream/v{release}/crds");
        assert!(Path::new(&crds).exists(), "there is no {crds}");
        let cluster = Cluster::bare();
        cluster.install_crds_from(&crds);
        assert_takes_plans(&cluster, release);
        assert_refusals_are_foreseen(&cluster, release);
        assert_refusals_elsewhere_are_foreseen(&cluster, release);

        // The API server publishes a schema a moment after it serves the kind.
        let is_found_out = eventually(|| {
            let explained = run(&["explain", "--kubeconfig", &cluster.path("admin")], "").out;
            let explained = explained.split_whitespace().collect::<Vec<_>>().join(" ");
            (!explained.contains("From Karpenter") && explained.contains("Unhealthy") == has_unhealthy)
                .then_some(())
        });
        assert!(is_found_out.is_some(), "{release}");
    }
}

fn assert_takes_plans(cluster: &Cluster, release: &str) {
    cluster.add_pool("web", json!([{"nodes": "1"}]), &[]);
    cluster
        .patch_pool("web", json!({"metadata": {"annotations": {"karpenter-audit/window.empty": "never"}}}));
    for window in [
        "mon-fri 08:00-16:00 Europe/Berlin",
        "1st,3rd mon 02:00-06:00 Australia/Adelaide; sat 22:00-02:00 UTC",
        "always",
        "never",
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
        let findings = run(&["lint", "-", "--karpenter-version", release, "-o", "json"], &stored).json();
        let rules = Vec::from_iter(findings["findings"].as_array().unwrap().iter().map(|one| &one["rule"]));
        assert_eq!(
            rules,
            if window == "never" { &["always-closed"][..] } else { &[] },
            "{release}: {window}"
        );
    }
}

fn assert_refusals_are_foreseen(cluster: &Cluster, release: &str) {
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
            json!([
                [],
                ["Empty"],
                ["empty"],
                ["Expired"],
                ["Unhealthy"],
                ["Empty", "Empty"],
                "Empty",
                [null],
                null
            ]),
        ),
        (budget.into(), json!([{}, "10%", null])),
        (
            "/spec/disruption/budgets".into(),
            json!([[], {}, null, vec![json!({"nodes": "1"}); 50], vec![json!({"nodes": "1"}); 51]]),
        ),
        (
            "/spec/disruption/consolidateAfter".into(),
            json!(["Never", "never", "1h30m10s", "1m or so", "1d", 30, null]),
        ),
        (
            "/spec/disruption/consolidationPolicy".into(),
            json!(["Balanced", "WhenEmpty", "WhenUnderutilized", null]),
        ),
        ("/spec/disruption".into(), json!([null, [], {}])),
        ("/spec/template/spec/expireAfter".into(), json!(["720h", "30d", "1h or so", "Never", null])),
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
            let foreseen = run(&["lint", "-", "--karpenter-version", release], pool.to_string())
                .out
                .contains("[rejected-by-api]");
            assert_eq!(foreseen, status != 201, "{release}: {pointer} = {value}: {}", answer["message"]);
        }
    }
}

/// Outside `spec.disruption`, and as strictly as kubectl asks for.
fn assert_refusals_elsewhere_are_foreseen(cluster: &Cluster, release: &str) {
    let requirement = |operator, values| json!([{"key": "a", "operator": operator, "values": values}]);
    let trials = [
        ("metadata.name", json!(["a.b-c", "Web", "a_b"])),
        ("metadata.labels", json!([{"a": "b"}, {"a": true}, {"a": "b c"}])),
        ("metadata.annotation", json!([{}])),
        ("spec.weight", json!([1, 100, 0, 101, "10"])),
        ("spec.replicas", json!([2, -1])),
        ("spec.limits", json!([{"cpu": 10}, {"memory": "64Gi"}, {"memory": "64GB"}, {"cpu": 0.5}, []])),
        ("spec.requirements", json!([[]])),
        ("spec.template.metadata.name", json!(["a"])),
        ("spec.template.metadata.annotations", json!([{"a": "b c"}, {"karpenter.sh/do-not-disrupt": true}])),
        (
            "spec.template.metadata.labels",
            json!([{"a": ""}, {"a": 1}, {"a": "b/c"}, {"a": "b".repeat(64)}, {"karpenter.sh/capacity-type": "spot"}, {"karpenter.sh/do-not-disrupt": "true"}, {"kubernetes.io/hostname": "a"}]),
        ),
        ("spec.template.spec.kubelet", json!([{"maxPods": 1}])),
        ("spec.template.spec.nodeClassRef.group", json!([null, "karpenter.k8s.aws/v1"])),
        ("spec.template.spec.nodeClassRef.apiVersion", json!(["karpenter.k8s.aws/v1"])),
        (
            "spec.template.spec.taints",
            json!([[{"key": "a/b", "effect": "NoSchedule"}], [{"key": "a"}], [{"key": "a", "effect": "NO_SCHEDULE"}], [{"key": "a", "value": true, "effect": "NoExecute"}], [{"key": "a", "value": "", "effect": "NoExecute"}], [{"key": "a", "operator": "Exists", "effect": "NoExecute"}], {}]),
        ),
        (
            "spec.template.spec.requirements",
            json!([
                null,
                requirement("In", json!(["1"])), requirement("In", json!([1])), requirement("In", json!([])), requirement("in", json!(["1"])),
                requirement("Exists", json!(null)), requirement("Gt", json!(["1"])), requirement("Gt", json!(["1", "2"])), requirement("Lt", json!(["x"])),
                requirement("Gte", json!(["1"])),
                [{"key": "a", "operator": "In", "values": ["1"], "minValues": 2}],
                [{"key": "karpenter.sh/nodepool", "operator": "Exists"}],
            ]),
        ),
    ];
    let mut wrong = Vec::new();
    for (path, values) in trials {
        for value in values.as_array().unwrap() {
            let mut pool = objects::pool("trial", json!([{"nodes": "1"}]));
            *slot(&mut pool, &Vec::from_iter(path.split('.'))) = value.clone();
            let (status, answer) = cluster.call(
                "POST",
                "/apis/karpenter.sh/v1/nodepools?dryRun=All&fieldValidation=Strict",
                &pool,
            );
            let said = run(&["lint", "-", "--karpenter-version", release], pool.to_string()).out;
            let is_foreseen = said.contains("[rejected-by-api]") || said.contains("[unknown-field]");
            wrong.extend(
                (is_foreseen == (status == 201)).then(|| format!("{path} = {value}: {}", answer["message"])),
            );
        }
    }
    assert_eq!(wrong, [""; 0], "{release}");
}
