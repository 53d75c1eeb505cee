//! `explain`, `lint` and `plan` against a real API server.

use serde_json::json;

use crate::harness::Cluster;
use crate::support::command::run;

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
        ["NodePool web (3 nodes)", "2 nodes at a time (budget [0])", "node-b (marked for disruption)"]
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
        planned["spec"]["disruption"]["budgets"],
        json!([{"nodes": "50%"}, {"nodes": "0", "reasons": ["Drifted"]}])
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

#[test]
fn the_leading_pod_shows_whether_a_freeze_stops_repair() {
    let cluster = Cluster::start();
    let freeze = json!({"nodes": "0", "schedule": "0 9 * * *", "duration": "8h"});
    cluster.add_pool("p", json!([{"nodes": "1"}, freeze]), &[]);
    let gate = "--feature-gates=NodeRepair=true";
    for (name, tag, arguments, status, says) in [
        ("old", "1.14.1", &[gate][..], 0, "after an upgrade"),
        ("new", "1.15.3", &[gate], 1, "a budget of 0 also stops node repair"),
        ("legacy", "1.15.3", &[gate, "--legacy-node-repair"], 0, "without --legacy-node-repair"),
    ] {
        let container =
            json!({"name": "controller", "image": format!("controller:{tag}"), "args": arguments});
        let pod = json!({"metadata": {"name": name}, "spec": {"containers": [container]}});
        cluster.must("POST", "/api/v1/namespaces/kube-system/pods", pod);
        cluster.elect(name);
        let ran = run(&["lint", "--kubeconfig", &cluster.path("admin")], "");
        assert!(ran.status == status && ran.out.contains(says), "{name}: {ran:?}");
    }
}
