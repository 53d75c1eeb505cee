//! The chart and the sidecar's values, on a real API server.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Cluster, FakeKarpenter, tool};
use crate::support::exporter::Exporter;

/// The chart of the first release, without its alerts and dashboards.
const FIRST_CHART: &str = "tests/fixtures/chart-0.1.0.tgz";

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

/// `helm template` of the chart, as a release named `prod` in the namespace `default`.
fn render(arguments: &[&str]) -> Vec<Value> {
    let manifest = tool(Command::new("helm").args(["template", "prod", "chart"]).args(arguments));
    serde_saphyr::from_multiple(&manifest).unwrap()
}

/// Installs or upgrades the release `prod`.
fn upgrade(cluster: &Cluster, chart: &str, namespace: &str, values: &str) -> Command {
    let mut helm = Command::new("helm");
    helm.args(["upgrade", "--install", "prod", chart, "--namespace", namespace, "--create-namespace"]);
    helm.args(["--kubeconfig", &cluster.path("admin"), "--set", values]);
    helm.env("KUBECACHEDIR", cluster.path("cache"));
    helm
}

fn add_storage_class(cluster: &Cluster, name: &str, provisioner: &str, is_default: bool) {
    let annotations = json!({"storageclass.kubernetes.io/is-default-class": is_default.to_string()});
    let class = json!({"metadata": {"name": name, "annotations": annotations}, "provisioner": provisioner});
    cluster.must("POST", "/apis/storage.k8s.io/v1/storageclasses", class);
}

fn deployments(cluster: &Cluster, namespace: &str) -> Vec<Value> {
    let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments");
    cluster.must("GET", &path, Value::Null)["items"].as_array().unwrap().clone()
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Vec<&'a Value> {
    objects.iter().filter(|object| object["kind"] == kind).collect()
}

/// Whether the labels of `selector` select the pods of the Deployment that has this spec.
fn selects(selector: &Value, deployment: &Value) -> bool {
    let labels = &deployment["template"]["metadata"]["labels"];
    selector.as_object().unwrap().iter().all(|(key, value)| labels[key] == *value)
}

/// The container's own arguments, with what stands for its surroundings put in.
fn run_container(
    cluster: &Cluster,
    container: &Value,
    account: (&str, &str),
    surroundings: &[(&str, &str)],
) -> Exporter {
    let kubeconfig =
        cluster.write_kubeconfig(account.1, &cluster.url(), &cluster.token_of(account.0, account.1));
    let arguments = container["args"].as_array().unwrap().iter().map(|argument| {
        let argument = argument.as_str().unwrap().to_owned();
        surroundings.iter().fold(argument, |argument, (inside, here)| argument.replace(inside, here))
    });
    let arguments: Vec<String> = arguments.chain([format!("--kubeconfig={kubeconfig}")]).collect();
    Exporter::start(&arguments.iter().map(String::as_str).collect::<Vec<_>>())
}

#[test]
fn the_chart_installs_under_restricted_and_its_account_and_arguments_are_enough() {
    let (cluster, karpenter) = (Cluster::bare(), FakeKarpenter::start());
    cluster.install_crds();
    cluster.install_operator_crds();
    restricted_namespace(&cluster, "audit");
    add_storage_class(&cluster, "standard", "disk.example", true);
    let helm = |values: &str| upgrade(&cluster, "chart", "audit", values);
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
        &[("/data", &cluster.path("data"))],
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
fn the_ledger_can_be_turned_on_and_off_from_any_release() {
    let cluster = Cluster::bare();
    add_storage_class(&cluster, "standard", "disk.example", true);
    for (namespace, first, replicas, flag) in [
        ("one", FIRST_CHART, 1, "--reset-values"),
        ("two", FIRST_CHART, 2, "--reuse-values"),
        ("new", "chart", 2, "--reset-values"),
        ("client", FIRST_CHART, 1, "--server-side=false"),
    ] {
        let values = |ledger| format!("replicas={replicas},rbac.create=false,ledger.enabled={ledger}");
        tool(upgrade(&cluster, first, namespace, &values(false)).arg(flag));
        let mut strategies = Vec::new();
        for ledger in [true, true, false, true, false] {
            tool(upgrade(&cluster, "chart", namespace, &values(ledger)).arg(flag));
            let all = deployments(&cluster, namespace);
            assert_eq!(all.len(), if ledger { replicas } else { 1 }, "{namespace}");
            for one in &all {
                let volume = &one["spec"]["template"]["spec"]["volumes"][0];
                assert_eq!(volume["persistentVolumeClaim"].is_object(), ledger, "{namespace}: {volume}");
            }
            let strategy = &all[0]["spec"]["strategy"];
            strategies.push(json!([strategy["type"], strategy["rollingUpdate"]["maxSurge"]]));
        }
        let (first, usual) = (json!(["RollingUpdate", 0]), json!(["RollingUpdate", "25%"]));
        assert_eq!(json!(strategies), json!([first, ["Recreate", null], usual, first, usual]), "{namespace}");
        let claims = format!("/api/v1/namespaces/{namespace}/persistentvolumeclaims");
        let claims = cluster.must("GET", &claims, Value::Null)["items"].take();
        let kept =
            claims.as_array().unwrap().iter().filter(|one| one["metadata"]["deletionTimestamp"].is_null());
        assert_eq!(kept.count(), replicas, "{namespace}");
    }
}

#[test]
fn half_an_install_of_the_first_release_is_completed() {
    let cluster = Cluster::bare();
    add_storage_class(&cluster, "standard", "disk.example", true);
    tool(&mut upgrade(&cluster, FIRST_CHART, "audit", "replicas=2"));
    let failed = upgrade(&cluster, FIRST_CHART, "audit", "replicas=2,ledger.enabled=true").output().unwrap();
    assert!(String::from_utf8_lossy(&failed.stderr).contains("rollingUpdate: Forbidden"), "{failed:?}");
    tool(&mut upgrade(&cluster, "chart", "audit", "replicas=2,ledger.enabled=true"));
    let claim = |one: &Value| {
        one["spec"]["template"]["spec"]["volumes"][0]["persistentVolumeClaim"]["claimName"].clone()
    };
    let claims = Vec::from_iter(deployments(&cluster, "audit").iter().map(claim));
    assert_eq!(claims, ["prod-karpenter-audit", "prod-karpenter-audit-2"]);
}

#[test]
fn a_ledger_of_the_first_release_keeps_its_volume_and_its_one_writer() {
    let cluster = Cluster::bare();
    tool(&mut upgrade(&cluster, FIRST_CHART, "audit", "ledger.enabled=true"));
    let claim = "/api/v1/namespaces/audit/persistentvolumeclaims/prod-karpenter-audit";
    let bound = cluster.must("PATCH", claim, json!({"spec": {"volumeName": "made-by-hand"}}));
    tool(&mut upgrade(&cluster, "chart", "audit", "ledger.enabled=true"));
    assert_eq!(deployments(&cluster, "audit")[0]["spec"]["strategy"], json!({"type": "Recreate"}));
    let metadata = cluster.must("GET", claim, Value::Null)["metadata"].take();
    assert_eq!(metadata["uid"], bound["metadata"]["uid"]);
    assert_eq!(metadata["annotations"]["argocd.argoproj.io/sync-options"], "Prune=false,Delete=false");
}

/// As Argo CD does it, with no view of the cluster.
#[test]
fn the_ledger_can_be_turned_on_by_applying_rendered_manifests() {
    let cluster = Cluster::bare();
    for (values, strategy) in [("ledger.enabled=false", "RollingUpdate"), ("ledger.enabled=true", "Recreate")]
    {
        let objects = json!({"apiVersion": "v1", "kind": "List", "items": render(&["--set", values])});
        fs::write(cluster.path("objects"), objects.to_string()).unwrap();
        tool(cluster.kubectl().args(["apply", "--server-side", "-f", &cluster.path("objects")]));
        assert_eq!(deployments(&cluster, "default")[0]["spec"]["strategy"]["type"], strategy);
    }
}

#[test]
fn a_volume_that_cannot_be_had_stops_the_upgrade_before_it_changes_anything() {
    let cluster = Cluster::bare();
    add_storage_class(&cluster, "gp2", "kubernetes.io/aws-ebs", false);
    add_storage_class(&cluster, "fast", "disk.example", false);
    let helm = |values: &str| upgrade(&cluster, "chart", "audit", &format!("ledger.enabled=true,{values}"));
    let refuses = |values: &str, cause: &str| {
        let before = deployments(&cluster, "audit");
        let refusal = String::from_utf8(helm(values).output().unwrap().stderr).unwrap();
        assert!(refusal.contains(cause), "{values}: {refusal}");
        assert_eq!(deployments(&cluster, "audit"), before, "{values}");
    };
    refuses("replicas=1", "no default StorageClass");
    tool(&mut upgrade(&cluster, FIRST_CHART, "audit", "replicas=1"));
    let claims = "/api/v1/namespaces/audit/persistentvolumeclaims";
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    cluster.must("POST", claims, json!({"metadata": {"name": "mine"}, "spec": spec}));
    refuses("replicas=2", "StorageClasses are: fast, gp2.");
    refuses("ledger.storageClass=gp3", r#"StorageClass "gp3", which does not exist"#);
    refuses("ledger.storageClass=gp2", "needs the EBS CSI driver");
    refuses("ledger.existingClaim=other", "has no such PersistentVolumeClaim");
    refuses("ledger.existingClaim=mine,replicas=2", "no default StorageClass");
    assert_eq!(cluster.must("GET", claims, Value::Null)["items"].as_array().unwrap().len(), 1);

    tool(&mut helm("ledger.existingClaim=mine"));
    tool(&mut helm("ledger.existingClaim=later,ledger.checkStorage=false"));
    cluster.must(
        "POST",
        "/apis/storage.k8s.io/v1/csidrivers",
        json!({"metadata": {"name": "ebs.csi.aws.com"}, "spec": {}}),
    );
    tool(&mut helm("ledger.storageClass=gp2"));
    refuses("ledger.storageClass=fast", "cannot be changed");
}

#[test]
fn by_default_the_history_is_in_an_empty_dir_and_its_retention_is_left_alone() {
    for (values, size_limit, retention) in [
        ("replicas=1", json!("2Gi"), None),
        ("workloads.enabled=true,ledger.retention=30d", json!("10Gi"), Some("--retention=30d")),
        ("ledger.enabled=true", Value::Null, None),
    ] {
        let objects = render(&["--set", values]);
        let pod = &of_kind(&objects, "Deployment")[0]["spec"]["template"]["spec"];
        let arguments: Vec<String> = serde_json::from_value(pod["containers"][0]["args"].clone()).unwrap();
        assert_eq!(pod["volumes"][0]["emptyDir"]["sizeLimit"], size_limit, "{values}");
        assert!(arguments.contains(&"--data-dir=/data".into()), "{values}");
        let given = arguments.iter().find(|argument| argument.starts_with("--retention"));
        assert_eq!(given.map(String::as_str), retention, "{values}");
    }
}

/// Karpenter ignores a pod whose strongest preference is `karpenter.sh/nodepool DoesNotExist`: see
/// `validateKarpenterManagedLabelCanExist` in its provisioner. It relaxes other preferences instead.
#[test]
fn the_pod_prefers_other_nodes_in_a_way_that_lets_karpenter_launch_one() {
    let plain: Vec<Value> =
        serde_saphyr::from_multiple(&fs::read_to_string("deploy/karpenter-audit.yaml").unwrap()).unwrap();
    let avoid =
        json!({"matchExpressions": [{"key": "karpenter.sh/capacity-type", "operator": "DoesNotExist"}]});
    let preferred = json!([{"weight": 100, "preference": avoid}]);
    for objects in [plain, render(&[])] {
        assert_eq!(
            of_kind(&objects, "Deployment")[0]["spec"]["template"]["spec"]["affinity"],
            json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}})
        );
    }
}

#[test]
fn only_several_replicas_are_spread_and_get_a_disruption_budget() {
    for (values, kubernetes, deployments, is_spread, has_budget) in [
        ("replicas=1", "1.34.0", 1, false, false),
        ("replicas=1,ledger.enabled=true", "1.34.0", 1, false, false),
        ("replicas=2", "1.34.0", 1, true, true),
        ("replicas=3,ledger.enabled=true", "1.27.0-eks-a1b2c3", 3, true, true),
        ("replicas=2", "1.26.9", 1, true, false),
        ("replicas=2,podDisruptionBudget.enabled=false", "1.34.0", 1, true, false),
        // `helm upgrade --reuse-values` from a release that had neither value.
        ("replicas=2,podDisruptionBudget=null,topologySpreadConstraints=null", "1.34.0", 1, false, false),
    ] {
        let objects = render(&["--set", values, "--kube-version", kubernetes]);
        let specs: Vec<&Value> = of_kind(&objects, "Deployment").iter().map(|one| &one["spec"]).collect();
        let selects_all = |selector: &Value| specs.iter().all(|spec| selects(&selector["matchLabels"], spec));
        let budgets = of_kind(&objects, "PodDisruptionBudget");
        assert_eq!((specs.len(), budgets.len()), (deployments, has_budget.into()), "{values}");
        assert!(budgets.iter().all(|budget| selects_all(&budget["spec"]["selector"])), "{values}");
        for spec in &specs {
            let constraints = spec["template"]["spec"]["topologySpreadConstraints"].as_array();
            assert_eq!(constraints.map(Vec::len), is_spread.then_some(2), "{values}");
            for constraint in constraints.into_iter().flatten() {
                assert!(selects_all(&constraint["labelSelector"]), "{values}");
                assert_eq!(constraint["whenUnsatisfiable"], "ScheduleAnyway", "{values}");
            }
        }
    }
}

#[test]
fn the_disruption_budget_lets_a_drain_evict_a_replica_that_is_not_ready() {
    let cluster = Cluster::bare();
    let objects = render(&["--set", "replicas=2,ledger.enabled=true", "--kube-version", "1.34.0"]);
    let budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
    let budget = cluster.must("POST", budgets, of_kind(&objects, "PodDisruptionBudget")[0].clone());
    assert_eq!(budget["spec"]["maxUnavailable"], 1);
    let set_status = |status| {
        cluster.must("PATCH", &format!("{budgets}/prod-karpenter-audit/status"), json!({"status": status}))
    };
    // There is no controller here. This is the status that it gives when one of two replicas is ready.
    set_status(json!({"observedGeneration": 1, "expectedPods": 2, "desiredHealthy": 1, "currentHealthy": 1}));

    let pods = "/api/v1/namespaces/default/pods";
    for (deployment, (name, ready)) in
        of_kind(&objects, "Deployment").iter().zip([("up", "True"), ("down", "False")])
    {
        let mut pod = deployment["spec"]["template"].clone();
        pod["metadata"]["name"] = json!(name);
        cluster.must("POST", pods, pod);
        let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": ready}]});
        cluster.must("PATCH", &format!("{pods}/{name}/status"), json!({"status": status}));
    }
    let evict = |name: &str| {
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
        cluster.call("POST", &format!("{pods}/{name}/eviction"), &eviction).0
    };
    assert_eq!(evict("up"), 429);
    // With no replica ready, Kubernetes' default policy would refuse every eviction.
    set_status(json!({"currentHealthy": 0}));
    assert_eq!(evict("down"), 201);
}

#[test]
fn the_monitoring_objects_have_only_fields_that_the_operator_knows() {
    let cluster = Cluster::bare();
    cluster.install_operator_crds();
    let objects = render(&[
        "--set",
        "serviceMonitor.enabled=true,prometheusRule.enabled=true,clusterName=eu,prometheusRule.alertLabels.team=a",
        "--set",
        "serviceMonitor.relabelings[0].targetLabel=cluster,serviceMonitor.metricRelabelings[0].action=keep",
    ]);
    let pod_monitor = yaml("deploy/sidecar/podmonitor.yaml");
    for (object, plural, first, duration) in [
        (of_kind(&objects, "ServiceMonitor")[0], "servicemonitors", "/spec/endpoints/0", "interval"),
        (of_kind(&objects, "PrometheusRule")[0], "prometheusrules", "/spec/groups/0/rules/0", "for"),
        (&pod_monitor, "podmonitors", "/spec/podMetricsEndpoints/0", "interval"),
    ] {
        let namespace = object["metadata"]["namespace"].as_str().unwrap();
        let path = format!("/apis/monitoring.coreos.com/v1/namespaces/{namespace}/{plural}");
        let create = |object: &Value| {
            cluster.call("POST", &format!("{path}?dryRun=All&fieldValidation=Strict"), object)
        };
        let (status, answer) = create(object);
        assert_eq!(status, 201, "{answer}");
        for (field, refusal) in [("misspelt", 400), (duration, 422)] {
            let mut wrong = object.clone();
            wrong.pointer_mut(first).unwrap()[field] = json!("soon");
            assert_eq!(create(&wrong).0, refusal, "{plural}: {field}");
        }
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
    let mut values = yaml("deploy/sidecar/values.yaml");
    // Karpenter's chart puts these together in the same way.
    let mounts = values["controller"]["sidecarVolumeMounts"].take();
    values["controller"]["sidecarContainer"][0]["volumeMounts"] = mounts;
    let container = &values["controller"]["sidecarContainer"][0];
    assert!(!container.to_string().contains("Probe"));
    assert_eq!(
        container["ports"][0]["name"],
        yaml("deploy/sidecar/podmonitor.yaml")["spec"]["podMetricsEndpoints"][0]["port"]
    );
    restricted_namespace(&cluster, "strict");
    assert!(is_admitted(
        &cluster,
        "strict",
        &json!({"containers": [container], "volumes": values["extraVolumes"]})
    ));

    let controllers = [FakeKarpenter::start(), FakeKarpenter::start()];
    controllers[0].lead("p", 2);
    controllers[1].stand_by();
    let sidecars = controllers.each_ref().map(|beside| {
        run_container(
            &cluster,
            container,
            ("kube-system", "karpenter"),
            &[(":8080", &format!(":{}", beside.port)), ("/data", &cluster.path(&beside.port.to_string()))],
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
    assert_eq!(sidecars[0].value("ledger_up"), Some(1.0));
    sidecars[0].wait_for(r#"allowed_disruptions_mismatch{nodepool="p",reason="Empty",kind="stale"}"#, 1.0);
    assert!(!sidecars[1].metrics().contains("mismatch"));

    tool(cluster.kubectl().args(["apply", "-f", "deploy/sidecar/events-role.yaml"]));
    sidecars[1].wait_for_watches(1.0);
}
