//! Pods and PodDisruptionBudgets on a real API server.

use std::collections::BTreeMap;
use std::fs::read_to_string;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Browser, Cluster, tool};
use crate::page::assert_sound;
use crate::support::command::run;
use crate::support::objects::{condition, do_not_disrupt, pdb, pod};

/// `a` has drifted, and has a pod that its PodDisruptionBudget holds and one that may go.
fn with_a_held_node() -> Cluster {
    let cluster = Cluster::start();
    cluster.add_pool("p", json!([{"nodes": "1"}]), &["a", "b"]);
    cluster.set_claim_condition("a", "Drifted", "AMIDrift");
    [pdb("cart", 0), pdb("web", 1)].into_iter().for_each(|budget| cluster.add_workload(budget));
    for (pod, app, claim) in [("cart-1", "cart", "a"), ("web-1", "web", "a"), ("cart-2", "cart", "b")] {
        cluster.add_pod(pod, app, claim);
    }
    cluster
}

#[test]
fn the_chart_grants_the_right_to_pods_only_with_workloads_and_the_audit_does_not_need_it() {
    let cluster = with_a_held_node();
    let may = |verb: &str, resource: &str| {
        let account = "--as=system:serviceaccount:kube-system:karpenter-audit";
        cluster
            .kubectl()
            .args(["auth", "can-i", verb, resource, "-n", "shop", account])
            .output()
            .unwrap()
            .status
            .success()
    };
    let rights = || {
        ["pods", "poddisruptionbudgets"]
            .map(|resource| ["list", "watch", "get", "delete"].map(|verb| may(verb, resource)))
    };
    assert_eq!(rights(), [[false; 4]; 2]);
    let exporter = cluster.serve(&["--karpenter-url", "none", "--workloads"]);
    exporter.wait_for_message("cannot list resource");
    assert_eq!((exporter.value(r#"source_up{source="pods"}"#), exporter.get("/readyz").0), (Some(0.0), 200));

    cluster.grant_workload_rights();
    assert_eq!(rights(), [[true, true, false, false]; 2]);
    let deployment =
        cluster.must("GET", "/apis/apps/v1/namespaces/kube-system/deployments/karpenter-audit", Value::Null);
    assert!(
        deployment["spec"]["template"]["spec"]["containers"][0]["args"].to_string().contains("--workloads")
    );
    exporter.wait_for(r#"blocking_nodes{workload_namespace="shop",kind="pod_disruption_budget"}"#, 1.0);
}

#[test]
fn a_stuck_drain_and_its_pods_are_on_the_page_and_outlive_a_restart() {
    let (cluster, browser) = (with_a_held_node(), Browser::start());
    cluster.grant_workload_rights();
    let (data, trace) = (cluster.path("data"), cluster.path("trace.jsonl"));
    let arguments = ["--karpenter-url", "none", "--workloads", "--data-dir", &data, "--record", &trace];
    let mut exporter = cluster.serve(&arguments);
    exporter.wait_for(r#"held_nodes{nodepool="p",kind="pod_disruption_budget"}"#, 1.0);
    cluster.drain("a");
    let pods = "/api/v1/namespaces/shop/pods";
    let evict = |pod: &str| {
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
        cluster.call("POST", &format!("{pods}/{pod}/eviction"), &eviction).0
    };
    assert_eq!([evict("web-1"), evict("cart-1")], [201, 429]);
    exporter.wait_until("the termination", |exporter| exporter.terminations().len() == 1);

    exporter.wait_for(r#"workloads_down{workload_namespace="shop"}"#, 1.0);

    browser.emulate(320, "light");
    browser.open(&exporter.url);
    for (link, says) in [
        ("Rollout", "The rollout will not finish"),
        ("Deployment/cart", "Its node is being deleted"),
        ("node-a", "is leaving, but still there"),
        ("Risks", "It blocks its nodes for ever"),
        ("shop", "Namespace/shop"),
        ("Outages", "Deployment/web in shop has had no Ready pod"),
    ] {
        browser.follow(link);
        assert!(browser.text().contains(says), "{}", browser.text());
        assert_sound(&browser);
    }

    for (typed, says) in [
        ("shop/cart-1", "Pod/cart-1 in shop"),
        ("CAR", "Matches for"),
        ("deploy/car", "Deployment/cart in shop"),
    ] {
        browser.submit("node", typed);
        assert!(browser.text().starts_with(says), "{typed}: {}", browser.text());
    }

    cluster.must("DELETE", &format!("{pods}/cart-1?gracePeriodSeconds=0"), Value::Null);
    cluster.terminate("a");
    exporter.wait_until("the forced pod", |exporter| exporter.terminations().len() == 2);
    assert!(exporter.stop().success());
    assert!(!read_to_string(&trace).unwrap().contains("hunter2"));

    let exporter = cluster.serve(&arguments);
    for (name, forced_by) in [("deployment/cart", json!("deletion")), ("pod/web-1", Value::Null)] {
        let answer = run(&["why", name, "-n", "shop", "--url", &exporter.url, "-o", "json"], "").json();
        let hit = answer["terminations"][0]["pods"].as_array().unwrap();
        let own =
            hit.iter().find(|pod| name.contains(pod["name"].as_str().unwrap().split('-').next().unwrap()));
        assert_eq!(own.unwrap()["forced_by"], forced_by, "{answer}");
    }
    assert_eq!(run(&["why", "deployment/car", "--url", &exporter.url], "").status, 2);
}

#[test]
fn why_and_rollout_work_straight_from_the_kubeconfig() {
    let cluster = with_a_held_node();
    let ask =
        |arguments: &[&str], kubeconfig: &str| run(&[arguments, &["--kubeconfig", kubeconfig]].concat(), "");
    let admin = cluster.path("admin");
    for (arguments, status, says) in [
        (&["why", "a"][..], 0, "shop/cart-1 (Deployment/cart)"),
        (&["why", "node/node-a"], 0, "(maxUnavailable: 0)"),
        (&["why", "deployment/web", "-n", "shop"], 0, "Its node has drifted, and may be replaced now."),
        (&["rollout", "--deadline", "14d"], 1, "Deployment/cart"),
    ] {
        let ran = ask(arguments, &admin);
        assert!(
            ran.status == status && ran.out.contains(says) && ran.err.contains("without an exporter"),
            "{ran:?}"
        );
    }
    cluster.drain("a");
    assert_eq!(
        ask(&["why", "a", "-o", "json"], &admin).json()["leaving"]["holds"][0]["pods"],
        json!(["shop/cart-1"])
    );

    let narrow = cluster.write_kubeconfig(
        "narrow",
        &cluster.url(),
        &cluster.token_of("kube-system", "karpenter-audit"),
    );
    let ran = ask(&["why", "a"], &narrow);
    assert!(ran.out.contains("is leaving") && ran.err.contains("because pods could not be read"), "{ran:?}");
}

#[test]
fn a_pod_is_the_same_whether_it_is_watched_or_listed() {
    let cluster = Cluster::start();
    cluster.grant_workload_rights();
    cluster.add_pool("p", json!([{"nodes": "1"}]), &["a"]);
    let record = |name: &str| {
        cluster.serve(&["--karpenter-url", "none", "--workloads", "--record", &cluster.path(name)])
    };
    let mut watching = record("watched.jsonl");
    watching.wait_for(r#"source_up{source="pods"}"#, 1.0);

    let since = "2026-03-02T09:00:00Z";
    let mut rich = do_not_disrupt(pod("rich", "cart", "a", since), "30m");
    rich["metadata"]["annotations"]["other"] = json!("left out");
    rich["metadata"]["labels"]["empty"] = json!("");
    rich["metadata"]["finalizers"] = json!(["example.com/stay"]);
    rich["spec"]["tolerations"] = json!([
        {"key": "karpenter.sh/disrupted", "operator": "Exists", "effect": "NoSchedule"},
        {"key": "karpenter.sh/disrupted", "operator": "Equal", "value": "other"},
    ]);
    rich["status"]["conditions"] = json!([
        {"type": "Ready", "status": "False"},
        condition("DisruptionTarget", "True", "EvictionByEvictionAPI", since),
    ]);
    let mut bare = pod("bare", "web", "a", since);
    bare["metadata"] = json!({"name": "bare", "namespace": "shop"});
    bare["status"] = json!({"phase": "Succeeded"});
    [rich, bare].into_iter().for_each(|one| cluster.add_workload(one));
    cluster.must("DELETE", "/api/v1/namespaces/shop/pods/rich", Value::Null);
    // More than one page.
    (0..260).for_each(|index| cluster.add_pod(&format!("web-{index}"), "web", "a"));
    cluster.must("POST", "/api/v1/namespaces/shop/pods", pod("last", "web", "a", since));

    let mut listing = record("listed.jsonl");
    let [watched, listed] =
        [(&mut watching, "watched.jsonl"), (&mut listing, "listed.jsonl")].map(|(exporter, trace)| {
            exporter.wait_until("the last pod", |exporter| exporter.get("/api/v1/why/pod/last").0 == 200);
            assert!(exporter.stop().success());
            let text = read_to_string(cluster.path(trace)).unwrap();
            let objects =
                text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["object"].take());
            BTreeMap::from_iter(
                objects
                    .filter(|one| one["kind"] == "Pod")
                    .map(|one| (one["metadata"]["name"].to_string(), one)),
            )
        });
    assert_eq!((listed.len(), &listed), (263, &watched));
    assert!(listed[r#""rich""#]["metadata"]["deletionTimestamp"].is_string());
}

#[test]
fn the_api_server_takes_each_printed_fix_and_a_fleet_has_one_list() {
    let cluster = with_a_held_node();
    let template = json!({"metadata": {"labels": {"app": "solo"}}, "spec": {"containers": [{"name": "main", "image": "app"}]}});
    let spec = json!({"replicas": 1, "selector": {"matchLabels": {"app": "solo"}}, "template": template});
    cluster.must(
        "POST",
        "/apis/apps/v1/namespaces/shop/deployments",
        json!({"metadata": {"name": "solo"}, "spec": spec}),
    );
    cluster.add_pod("solo-1", "solo", "b");
    let admin = cluster.path("admin");
    let ran = run(&["risks", "--kubeconfig", &admin, "--contexts", "*", "-o", "json"], "");
    let risks = ran.json()["risks"].take();
    assert!(ran.status == 1 && risks[0]["cluster"].is_string(), "{ran:?}");
    for workload in ["Deployment/cart", "Deployment/solo"] {
        let fix = &risks.as_array().unwrap().iter().find(|one| one["workload"] == workload).unwrap()["fix"];
        tool(
            Command::new("sh")
                .args(["-ec", fix.as_str().unwrap()])
                .env("KUBECONFIG", &admin)
                .env("KUBECACHEDIR", cluster.path("cache")),
        );
    }
    let spec = |path: &str| cluster.must("GET", path, Value::Null)["spec"].take();
    assert_eq!(spec("/apis/apps/v1/namespaces/shop/deployments/solo")["replicas"], 2);
    for name in ["cart", "solo"] {
        let pdb = spec(&format!("/apis/policy/v1/namespaces/shop/poddisruptionbudgets/{name}"));
        assert_eq!(
            [&pdb["maxUnavailable"], &pdb["selector"]["matchLabels"]],
            [&json!(1), &json!({"app": name})]
        );
    }
}
