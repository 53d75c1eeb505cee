//! A fleet of two is frozen with the printed script, and unfrozen.

use std::fs;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{Alertmanager, Cluster, Prometheus, tool};
use crate::support::command::{Ran, run};
use crate::support::objects;

/// The clusters are the contexts `c0` and `c1`.
fn kubeconfig(clusters: &[Cluster]) -> String {
    let mut all = json!({"apiVersion": "v1", "kind": "Config", "current-context": "c0", "clusters": [], "users": [], "contexts": []});
    for (index, cluster) in clusters.iter().enumerate() {
        let own: Value = serde_json::from_str(&fs::read_to_string(cluster.path("admin")).unwrap()).unwrap();
        let name = format!("c{index}");
        let context = json!({"cluster": name, "user": name});
        for (key, value) in [
            ("cluster", &own["clusters"][0]["cluster"]),
            ("user", &own["users"][0]["user"]),
            ("context", &context),
        ] {
            all[format!("{key}s")].as_array_mut().unwrap().push(json!({"name": name, key: value}));
        }
    }
    fs::write(clusters[0].path("fleet"), all.to_string()).unwrap();
    clusters[0].path("fleet")
}

fn stored(cluster: &Cluster) -> [Value; 2] {
    let mut pool = cluster.must("GET", "/apis/karpenter.sh/v1/nodepools/p", Value::Null);
    [pool["spec"].take(), pool["metadata"]["annotations"].take()]
}

#[test]
fn a_fleet_is_frozen_vouched_for_and_unfrozen_and_a_freeze_lifted_by_hand_alerts() {
    let (clusters, alertmanager) = ([Cluster::start(), Cluster::start()], Alertmanager::start());
    let standing = json!([{"nodes": "1"}, {"nodes": "0", "schedule": "0 20 * * *", "duration": "10m", "reasons": ["Drifted"]}]);
    let mut from_git = objects::pool("p", standing.clone());
    from_git["metadata"]["annotations"] =
        json!({"argocd.argoproj.io/tracking-id": "pools:karpenter.sh/NodePool:/p"});
    clusters[0].create_pool(from_git, &["a", "b"]);
    clusters[1].add_pool("p", standing.clone(), &["a"]);
    let exporter = clusters[0].serve(&["--karpenter-url", "none"]);
    let _prometheus =
        Prometheus::start(&[("audit", json!({"cluster": "c0"}), &[&exporter])], Some(&alertmanager));
    let config = kubeconfig(&clusters);
    let ask =
        |arguments: &[&str]| run(&[arguments, &["--kubeconfig", &config, "--contexts", "c*"]].concat(), "");
    let apply = |script: &Ran| {
        assert_eq!(script.status, 0, "{script:?}");
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &script.out])
            .env("KUBECACHEDIR", clusters[0].path("cache"))
            .output()
            .unwrap()
            .status
            .success()
    };

    clusters[0].mark("b", "Drifted");
    let (freeze, safe) = (["plan", "--freeze", "6h", "--all"], ["safe", "--for", "2h"]);
    let script = ask(&freeze);
    assert!(
        script.err.contains("Argo CD") && script.err.contains("b in p is already marked"),
        "{}",
        script.err
    );
    clusters[1].patch_pool("p", json!({"spec": {"weight": 5}}));
    let before = stored(&clusters[1]);
    assert!(!apply(&script) && stored(&clusters[1]) == before);
    assert!(apply(&run(&[&freeze[..], &["--kubeconfig", &config, "--context", "c1"]].concat(), "")));
    clusters[0].delete("b");
    assert_eq!(ask(&safe).status, 1);

    let table = ask(&["explain"]).out;
    assert!(table.starts_with("What 2 NodePools allow") && table.contains("NodePool p in c1"), "{table}");
    assert_eq!(ask(&["lint", "--fail-on", "error", "-o", "json"]).json()["nodepools"], 2);
    assert_eq!(ask(&["rollout", "-o", "json"]).json()["clusters"][1]["name"], "c1");
    let mut tries = (0..60).map(|_| {
        std::thread::sleep(Duration::from_secs(5));
        ask(&safe).status
    });
    assert_eq!(tries.find(|status| *status != 1), Some(0), "{:?}", ask(&safe));
    exporter.wait_until("its own yes", |exporter| exporter.api("safe?for=2h")["safe"] == true);
    assert_eq!(ask(&["safe", "--for", "7h"]).status, 1);

    let by_hand =
        json!({"metadata": {"annotations": null}, "spec": {"disruption": {"budgets": standing}}}).to_string();
    tool(clusters[0].kubectl().args(["patch", "nodepool", "p", "--type", "merge", "-p", &by_hand]));
    let labels = json!({"alertname": "KarpenterAuditFreezeLifted", "cluster": "c0", "nodepool": "p", "severity": "warning"});
    assert_eq!(alertmanager.notifications(1)[0]["commonLabels"], labels);
    exporter.wait_for_message("\"kubectl-patch\" lifted a freeze that was in force");
    assert!(exporter.get("/nodepools/p").1.contains("lifted a freeze that was in force"));
    assert_eq!(ask(&safe).status, 1);

    assert!(apply(&ask(&["plan", "--unfreeze", "--all"])));
    assert_eq!(stored(&clusters[1]), before);
}

#[test]
fn a_freeze_that_was_lifted_while_the_exporter_was_down_is_noticed_at_its_start() {
    let cluster = Cluster::start();
    cluster.add_pool("p", json!([{"nodes": "0"}]), &["a"]);
    let arguments = ["--karpenter-url", "none", "--data-dir", &cluster.path("data")];
    let mut exporter = cluster.serve(&arguments);
    exporter.wait_for_message("keeps its history");
    assert!(exporter.stop().success());
    cluster.patch_pool("p", json!({"spec": {"disruption": {"budgets": [{"nodes": "1"}]}}}));
    cluster.serve(&arguments).wait_for_message("lifted a freeze that was in force at or before");
}
