//! The chart and the sidecar's values, on a real API server.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Cluster, FakeKarpenter, tool};
use crate::support::exporter::Exporter;

fn yaml(path: &str) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

fn restricted_namespace(cluster: &Cluster, name: &str) {
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    cluster.must("POST", "/api/v1/namespaces", json!({"metadata": {"name": name, "labels": labels}}));
}

/// Pod Security judges pods, and there is no controller here to make one of a Deployment.
fn is_admitted(cluster: &Cluster, namespace: &str, spec: &Value) -> bool {
    let pod = json!({"metadata": {"name": "trial"}, "spec": spec});
    cluster.call("POST", &format!("/api/v1/namespaces/{namespace}/pods?dryRun=All"), &pod).0 == 201
}

/// The container's own arguments, with what stands for its surroundings put in.
fn run_container(
    cluster: &Cluster,
    container: &Value,
    account: (&str, &str),
    (inside, here): (&str, &str),
) -> Exporter {
    let kubeconfig =
        cluster.write_kubeconfig(account.1, &cluster.url(), &cluster.token_of(account.0, account.1));
    let arguments = container["args"]
        .as_array()
        .unwrap()
        .iter()
        .map(|argument| argument.as_str().unwrap().replace(inside, here));
    let arguments: Vec<String> = arguments.chain([format!("--kubeconfig={kubeconfig}")]).collect();
    Exporter::start(&arguments.iter().map(String::as_str).collect::<Vec<_>>())
}

#[test]
fn the_chart_installs_under_restricted_and_its_account_and_arguments_are_enough() {
    let (cluster, karpenter) = (Cluster::bare(), FakeKarpenter::start());
    cluster.install_crds();
    cluster.install_operator_crds();
    restricted_namespace(&cluster, "audit");
    let helm = |values: &str| {
        let mut helm = Command::new("helm");
        helm.args([
            "upgrade",
            "--install",
            "prod",
            "chart",
            "--namespace",
            "audit",
            "--kubeconfig",
            &cluster.path("admin"),
            "--set",
            values,
        ]);
        helm.env("KUBECACHEDIR", cluster.path("cache"));
        helm
    };
    for refused in ["ledger.retention=1w", "servicemonitor.enabled=true", "driftGrace=2"] {
        assert!(!helm(refused).output().unwrap().status.success(), "{refused}");
    }
    let everything = ["ledger", "serviceMonitor", "prometheusRule", "dashboards", "networkPolicy"]
        .map(|part| format!("{part}.enabled=true"));
    tool(&mut helm(&format!(
        "{},prometheusRule.labels.release=monitoring,externalUrl=https://audit.example/,ledger.retention=400d,clusterName=eu: {{{{1}}}}",
        everything.join(",")
    )));
    let get = |group: &str, rest: &str| {
        cluster.must("GET", &format!("{group}/v1/namespaces/audit/{rest}"), Value::Null)
    };

    let rule = get("/apis/monitoring.coreos.com", "prometheusrules/prod-karpenter-audit");
    let shipped = yaml("alerts/karpenter-audit.rules.yaml")
        .to_string()
        .replace("http://localhost:9810", "https://audit.example");
    let shipped = shipped
        .replace(r#""severity":"#, r#""namespace":"audit","severity":"#)
        .replace("$externalLabels.cluster", r#"$externalLabels.cluster \"eu: {{1}}\""#);
    assert_eq!(
        (&rule["spec"], &rule["metadata"]["labels"]["release"]),
        (&serde_json::from_str(&shipped).unwrap(), &json!("monitoring"))
    );
    fs::write(cluster.path("rules"), rule["spec"].to_string()).unwrap();
    tool(Command::new("promtool").args(["check", "rules", &cluster.path("rules")]));
    let dashboard = get("/api", "configmaps/prod-karpenter-audit-pool");
    assert_eq!(
        dashboard["data"]["karpenter-audit-pool.json"],
        fs::read_to_string("dashboards/pool.json").unwrap()
    );
    assert_eq!(dashboard["metadata"]["labels"]["grafana_dashboard"], "1");

    let mut spec = get("/apis/apps", "deployments/prod-karpenter-audit")["spec"]["template"]["spec"].clone();
    assert!(is_admitted(&cluster, "audit", &spec));
    let account = spec["serviceAccountName"].as_str().unwrap().to_owned();
    let rights = tool(cluster.kubectl().args([
        "get",
        "clusterroles,roles",
        "-A",
        "-l",
        "app.kubernetes.io/instance=prod",
        "-o",
        "jsonpath={..verbs[*]}",
    ]));
    assert!(rights.split(' ').all(|verb| ["get", "list", "watch"].contains(&verb)), "{rights}");

    karpenter.lead("p", 2);
    cluster.add_karpenter_pod("karpenter-a", "node", karpenter.port);
    cluster.elect("karpenter-a");
    let exporter = run_container(
        &cluster,
        &spec["containers"][0],
        ("audit", &account),
        ("/data", &cluster.path("data")),
    );
    exporter.wait_for_watches(1.0);
    cluster.add_pool("p", json!([{"nodes": "0"}]), &["a"]);
    cluster.disrupt("a", "Empty");
    exporter.wait_for(r#"terminations_total{nodepool="p",cause="empty",verdict="during_freeze"}"#, 1.0);
    assert_eq!(
        [exporter.value(r#"source_up{source="karpenter"}"#), exporter.value("ledger_up")],
        [Some(1.0); 2]
    );
    for probe in ["livenessProbe", "readinessProbe"] {
        assert_eq!(exporter.get(spec["containers"][0][probe]["httpGet"]["path"].as_str().unwrap()).0, 200);
    }

    assert_eq!(exporter.terminations()[0]["cluster"], "eu: {{1}}");

    spec["containers"][0]["securityContext"] = json!({});
    assert!(!is_admitted(&cluster, "audit", &spec));

    // A second replica leaves the first its Deployment and its volume.
    let volume = get("/api", "persistentvolumeclaims/prod-karpenter-audit")["metadata"]["uid"].take();
    tool(helm("replicas=2").arg("--reuse-values"));
    assert_eq!(get("/api", "persistentvolumeclaims/prod-karpenter-audit")["metadata"]["uid"], volume);
    let names = ["prod-karpenter-audit", "prod-karpenter-audit-2"];
    let deployments = names.map(|name| get("/apis/apps", &format!("deployments/{name}"))["spec"].take());
    let selects = |selector: &Value, deployment: &Value| {
        selector
            .as_object()
            .unwrap()
            .iter()
            .all(|(key, value)| deployment["template"]["metadata"]["labels"][key] == *value)
    };
    for (index, (name, deployment)) in names.iter().zip(&deployments).enumerate() {
        let pod = &deployment["template"]["spec"];
        assert!(deployment["replicas"] == 1 && is_admitted(&cluster, "audit", pod));
        assert_eq!(
            pod["volumes"][0]["persistentVolumeClaim"]["claimName"],
            get("/api", &format!("persistentvolumeclaims/{name}"))["metadata"]["name"]
        );
        assert_eq!(
            pod["containers"][0]["lifecycle"]["preStop"]["sleep"]["seconds"],
            [Value::Null, json!(90)][index]
        );
        assert!(selects(&get("/api", "services/prod-karpenter-audit")["spec"]["selector"], deployment));
        let policy = get("/apis/networking.k8s.io", "networkpolicies/prod-karpenter-audit");
        assert!(selects(&policy["spec"]["podSelector"]["matchLabels"], deployment));
        assert!(!selects(&deployments[1 - index]["selector"]["matchLabels"], deployment));
    }
}

#[test]
fn the_sidecar_is_right_in_both_replicas_on_karpenters_own_rights() {
    let cluster = Cluster::bare();
    cluster.install_crds();
    cluster.install_operator_crds();
    // As far as reading goes: no Events, and no list of Leases.
    for command in [
        "create serviceaccount karpenter --namespace kube-system",
        "create clusterrole karpenter --verb get,list,watch --resource nodes,pods,nodepools,nodeclaims",
        "create clusterrolebinding karpenter --clusterrole karpenter --serviceaccount kube-system:karpenter",
        "apply -f deploy/sidecar/podmonitor.yaml",
    ] {
        tool(cluster.kubectl().args(command.split(' ')));
    }
    let container = &yaml("deploy/sidecar/values.yaml")["controller"]["sidecarContainer"][0];
    assert!(!container.to_string().contains("Probe"));
    assert_eq!(
        container["ports"][0]["name"],
        yaml("deploy/sidecar/podmonitor.yaml")["spec"]["podMetricsEndpoints"][0]["port"]
    );
    restricted_namespace(&cluster, "strict");
    assert!(is_admitted(&cluster, "strict", &json!({"containers": [container]})));

    let controllers = [FakeKarpenter::start(), FakeKarpenter::start()];
    controllers[0].lead("p", 2);
    controllers[1].stand_by();
    let sidecars = controllers.each_ref().map(|beside| {
        run_container(
            &cluster,
            container,
            ("kube-system", "karpenter"),
            (":8080", &format!(":{}", beside.port)),
        )
    });
    sidecars
        .iter()
        .for_each(|sidecar| sidecar.wait_until("readiness", |sidecar| sidecar.get("/readyz").0 == 200));
    cluster.add_pool("p", json!([{"nodes": "0"}]), &["a"]);
    cluster.disrupt("a", "Empty");
    for sidecar in &sidecars {
        sidecar.wait_for(r#"terminations_total{nodepool="p",cause="empty",verdict="during_freeze"}"#, 1.0);
        assert_eq!(
            ["karpenter", "events"].map(|source| sidecar.value(&format!("source_up{{source=\"{source}\"}}"))),
            [Some(1.0), Some(0.0)]
        );
    }
    sidecars[0].wait_for(r#"allowed_disruptions_mismatch{nodepool="p",reason="Empty",kind="stale"}"#, 1.0);
    assert!(!sidecars[1].metrics().contains("mismatch"));

    tool(cluster.kubectl().args(["apply", "-f", "deploy/sidecar/events-role.yaml"]));
    sidecars[1].wait_for_watches(1.0);
}
