//! `report` across a kill, and over a fleet.

use std::fs;
use std::process::Command;

use chrono::{TimeDelta, Utc};
use itertools::Itertools;
use karpenter_audit::core::basics::time::{self, Time};
use serde_json::{Value, json};

use crate::harness::network::{POD_ADDRESS, in_a_network_of_its_own};
use crate::harness::{Browser, Cluster, once_observed, tool};
use crate::page::assert_sound;
use crate::support::command::{Ran, run};
use crate::support::exporter::{BINARY, Exporter, eventually};

fn at(time: &Value) -> Time {
    time::parse(time.as_str().unwrap()).unwrap()
}

/// From `since` until at least now.
fn report(since: Time, arguments: &[&str]) -> Ran {
    let (since, now) = (since.to_rfc3339(), Utc::now());
    // On a small cluster, no more than a probe's rest and a watch's lag are pending.
    eventually(|| (Utc::now() - now > TimeDelta::seconds(18)).then_some(()));
    run(&[&["report", "--since", &since], arguments].concat(), "")
}

#[test]
fn a_kill_is_a_gap_unless_a_second_replica_saw_that_time() {
    let cluster = Cluster::start();
    cluster.add_pool("p", json!([{"nodes": "5"}]), &["seen", "unseen"]);
    let serve = |folder| cluster.serve(&["--karpenter-url", "none", "--data-dir", &cluster.path(folder)]);
    let (first, second, since) = (serve("first"), serve("second"), once_observed());
    cluster.disrupt("seen", "Empty");
    tool(cluster.kubectl().args(["annotate", "nodepool", "p", "karpenter-audit/window=always"]));
    first.wait_until("time enough", |first| {
        first.history().len() == 1 && Utc::now() - since > TimeDelta::seconds(24)
    });

    first.signal("KILL");
    let killed_at = Utc::now();
    cluster.disrupt("unseen", "Empty");
    tool(cluster.kubectl().args([
        "patch",
        "nodepool",
        "p",
        "--type=merge",
        r#"-p={"spec":{"disruption":{"budgets":[{"nodes":"6"}]}}}"#,
    ]));
    second.wait_until("both terminations", |second| second.history().len() == 2);
    let (first, back_at) = (serve("first"), once_observed());
    first.wait_until("both terminations", |first| first.history().len() == 2);

    let alone = report(since, &["--url", &first.url, "-o", "json"]);
    let own = &alone.json()["clusters"][0];
    let [gap] = &own["gaps"].as_array().unwrap()[..] else { panic!("{own}") };
    let is_just_before =
        |time: Time, other: Time| (TimeDelta::zero()..=TimeDelta::seconds(22)).contains(&(other - time));
    assert!(
        is_just_before(at(&gap["from"]), killed_at) && is_just_before(at(&gap["to"]), back_at),
        "{gap} for {killed_at} to {back_at}"
    );
    assert_eq!((alone.status, &own["terminations"], &own["unverifiable"]), (1, &json!(2), &json!(1)));
    let changes = |cluster: &Value| {
        Value::from_iter(
            cluster["policy_changes"]
                .as_array()
                .unwrap()
                .iter()
                .map(|one| json!([one["manager"], one["exact"]])),
        )
    };
    assert_eq!(changes(own), json!([["kubectl-annotate", true], ["kubectl-patch", false]]));
    let status = first.api("status");
    assert_eq!((&status["coverage"]["gaps"][0], &status["attention"][0]["kind"]), (gap, &json!("gap")));

    let both = report(since, &["--url", &first.url, "--url", &second.url, "-o", "json"]);
    let [own] = &both.json()["clusters"].as_array().unwrap().clone()[..] else { panic!("{both:?}") };
    assert_eq!(
        (both.status, &own["gaps"], &own["terminations"], &own["unverifiable"]),
        (0, &json!([]), &json!(2), &json!(0))
    );
    assert_eq!(changes(own), json!([["kubectl-annotate", true], ["kubectl-patch", true]]));

    let file = cluster.path("report.html");
    fs::write(&file, run(&["report", "--since", "24h", "--url", &first.url, "-o", "html"], "").out).unwrap();
    let browser = Browser::start();
    // As wide as what is printed of an A4 sheet.
    browser.emulate(657, "light");
    browser.open(&format!("file://{file}"));
    assert!(browser.print().starts_with("JVBER"));
    assert_sound(&browser);
    assert!(
        browser
            .evaluate("document.querySelector('.lead').textContent")
            .as_str()
            .unwrap()
            .contains("is incomplete")
    );
}

/// An exporter that the API server can reach, and its port.
fn exporter_of(cluster: &Cluster, arguments: &[&str]) -> (Exporter, u16) {
    let own = ["serve", "--listen=0.0.0.0:0", "--karpenter-url=none", "--kubeconfig", &cluster.path("admin")];
    let exporter = Exporter::spawn(Command::new(BINARY).args(own).args(arguments));
    exporter.wait_for_watches(1.0);
    let port = exporter.url.rsplit(':').next().unwrap().parse().unwrap();
    (exporter, port)
}

/// `app` is the pod's label: Karpenter's own for a sidecar.
fn add_pod(cluster: &Cluster, (namespace, name): (&str, &str), app: &str, port: Option<u16>) {
    let container = json!({"name": "karpenter-audit", "image": "audit", "ports": [{"containerPort": port.unwrap_or(9810)}]});
    let spec = json!({"containers": [{"name": "controller", "image": "other"}, container]});
    let pods = format!("/api/v1/namespaces/{namespace}/pods");
    cluster.must(
        "POST",
        &pods,
        json!({"metadata": {"name": name, "labels": {"app.kubernetes.io/name": app}}, "spec": spec}),
    );
    if port.is_some() {
        cluster.must(
            "PATCH",
            &format!("{pods}/{name}/status"),
            json!({"status": {"phase": "Running", "podIP": POD_ADDRESS}}),
        );
    }
}

/// With a context for each cluster, whose user has only the rights that the docs ask for.
fn fleet_kubeconfig(clusters: &[(&str, &Cluster)]) -> String {
    let mut config =
        json!({"apiVersion": "v1", "kind": "Config", "clusters": [], "users": [], "contexts": []});
    for (name, cluster) in clusters {
        for command in [
            "create serviceaccount auditor --namespace default",
            "create clusterrole find --verb list --resource pods",
            "create clusterrolebinding find --clusterrole find --serviceaccount default:auditor",
            "create role ask --namespace kube-system --verb get --resource pods/proxy",
            "create rolebinding ask --namespace kube-system --role ask --serviceaccount default:auditor",
        ] {
            tool(cluster.kubectl().args(command.split(' ')));
        }
        let authority = clusters[0].1.path(&format!("{name}.crt"));
        fs::copy(cluster.path("certs/apiserver.crt"), &authority).unwrap();
        for (list, kind, entry) in [
            ("clusters", "cluster", json!({"server": cluster.url(), "certificate-authority": authority})),
            ("users", "user", json!({"token": cluster.token_of("default", "auditor")})),
            ("contexts", "context", json!({"cluster": name, "user": name})),
        ] {
            config[list].as_array_mut().unwrap().push(json!({"name": name, kind: entry}));
        }
    }
    let path = clusters[0].1.path("fleet");
    fs::write(&path, config.to_string()).unwrap();
    path
}

#[test]
fn three_clusters_of_which_one_is_down_make_one_report() {
    if !in_a_network_of_its_own() {
        return;
    }
    let [europe, america, asia] = [(); 3].map(|()| Cluster::start());
    let kubeconfig = fleet_kubeconfig(&[("prod-eu", &europe), ("prod-us", &america), ("prod-asia", &asia)]);
    drop(asia);
    let replicas = [(); 2].map(|()| exporter_of(&europe, &["--cluster-name", "europe"]));
    let (sidecar, port) = exporter_of(&america, &[]);
    add_pod(&europe, ("kube-system", "audit-1"), "karpenter-audit", Some(replicas[0].1));
    add_pod(&europe, ("kube-system", "audit-2"), "karpenter-audit", Some(replicas[1].1));
    add_pod(&europe, ("kube-system", "audit-3"), "karpenter-audit", None);
    add_pod(&america, ("kube-system", "karpenter-1"), "karpenter", Some(port));
    let since = once_observed();
    for (cluster, allowed) in [(&europe, "1"), (&america, "0")] {
        cluster.add_pool("p", json!([{"nodes": allowed}]), &["a"]);
        cluster.disrupt("a", "Empty");
    }
    sidecar.wait_until("the violation", |sidecar| sidecar.history() == ["a empty during_freeze"]);

    let ran = report(since, &["--kubeconfig", &kubeconfig, "--contexts", "prod-*", "-o", "json"]);
    let clusters = ran.json()["clusters"].take();
    let rows = clusters.as_array().unwrap().iter().map(|one| {
        let length = |field: &str| one[field].as_array().unwrap().len();
        json!([
            one["name"],
            length("sources"),
            length("replica_errors"),
            length("gaps"),
            one["terminations"],
            one["violations"]
        ])
    });
    assert_eq!(
        Value::from_iter(rows),
        json!([["europe", 2, 1, 0, 1, 0], ["prod-asia", 0, 0, 1, null, null], ["prod-us", 1, 0, 0, 1, 1]])
    );
    assert!(clusters[1]["error"].as_str().unwrap().contains("cannot reach the API server"));
    assert!(
        ran.status == 1 && ran.err.contains("3/3: ") && ran.err.contains("prod-asia cannot be reached"),
        "{ran:?}"
    );

    let ask = |context: &str, arguments: &[&str]| {
        run(&[arguments, &["--kubeconfig", &kubeconfig, "--context", context]].concat(), "")
    };
    assert!(ask("prod-us", &["why", "a"]).out.contains("a was deleted: empty, during_freeze"));
    assert!(ask("prod-us", &["why", "other"]).err.contains("no Node or NodeClaim named"));
    assert!(ask("prod-eu", &["rollout"]).out.contains("No node has drifted in 1 NodePool"));
    let unmatched =
        run(&["report", "--since", "1h", "--kubeconfig", &kubeconfig, "--contexts", "prod-eu,staging-*"], "");
    assert!(
        unmatched.status == 2 && unmatched.err.contains(r#"no context matches "staging-*""#),
        "{unmatched:?}"
    );

    // A tenant's pod with our label is not asked.
    add_pod(&america, ("default", "impostor"), "karpenter-audit", Some(replicas[0].1));
    let refused = ask("prod-us", &["report", "--since", "1h"]);
    assert!(refused.status == 2 && refused.err.contains("Choose one that you trust"), "{refused:?}");
    let trusted =
        ask("prod-us", &["report", "--since", "1h", "--exporter-namespace", "kube-system", "-o", "json"]);
    assert_eq!(trusted.json()["clusters"][0]["sources"], json!(["pod kube-system/karpenter-1"]));

    // Where no pod can be seen, the Service is asked.
    ["audit-1", "audit-2", "audit-3"]
        .iter()
        .map(|pod| format!("/api/v1/namespaces/kube-system/pods/{pod}"))
        .for_each(|pod| {
            europe.must("PATCH", &pod, json!({"metadata": {"labels": null}}));
        });
    let address = json!({"ip": POD_ADDRESS, "targetRef": {"kind": "Pod", "namespace": "kube-system", "name": "audit-1"}});
    let subsets = json!([{"addresses": [address], "ports": [{"name": "http", "port": replicas[0].1}]}]);
    europe.must(
        "POST",
        "/api/v1/namespaces/kube-system/endpoints",
        json!({"metadata": {"name": "karpenter-audit"}, "subsets": subsets}),
    );
    let by_service = run(
        &["report", "--since", "1h", "--kubeconfig", &europe.path("admin"), "-o", "json"],
        "",
    )
    .json()["clusters"][0]
        .take();
    assert_eq!(
        ["sources", "terminations"].map(|field| by_service[field].to_string()).iter().join(" "),
        r#"["service kube-system/karpenter-audit"] 1"#
    );
}
