//! Where `serve` listens, and whom `why`, `rollout` and `report` ask.

use std::fs;
use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::network::{POD_ADDRESS, in_a_network_of_its_own};
use crate::harness::{Cluster, tool};
use crate::support::command::{Ran, run};
use crate::support::exporter::{BINARY, Exporter, client};
use crate::support::objects::{pdb, set_condition};

fn with_kubeconfig(paths: &str, arguments: &str) -> Ran {
    let mut command = Command::new(BINARY);
    command.args(arguments.split(' ')).env("KUBECONFIG", paths).env_remove("KUBERNETES_SERVICE_HOST");
    let (output, text) = (command.output().unwrap(), |bytes| String::from_utf8(bytes).unwrap());
    Ran { status: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

/// At the default address, unless the arguments give another.
fn serve(cluster: &Cluster, arguments: &[&str]) -> Exporter {
    let own = ["serve", "--karpenter-url=none", "--kubeconfig", &cluster.path("admin")];
    let exporter = Exporter::spawn(Command::new(BINARY).args(own).args(arguments));
    exporter.wait_for_watches(1.0);
    exporter
}

#[test]
fn serve_is_on_loopback_unless_it_has_the_images_environment() {
    if !in_a_network_of_its_own() {
        return;
    }
    let outside = Exporter::spawn(Command::new(BINARY).arg("serve"));
    assert_eq!(outside.url, "http://127.0.0.1:9810");
    assert!(TcpStream::connect((POD_ADDRESS, 9810)).is_err());
    drop(outside);

    let dockerfile = fs::read_to_string("Dockerfile").unwrap();
    let variables = dockerfile.lines().filter_map(|line| line.strip_prefix("ENV ")?.split_once('='));
    let _inside = Exporter::spawn(Command::new(BINARY).args(["serve", "--workloads"]).envs(variables));
    for address in [POD_ADDRESS, "127.0.0.1"] {
        let request = client().get(format!("http://{address}:9810/metrics"));
        assert_eq!(request.header("Host", "karpenter-audit.kube-system.svc").call().unwrap().status(), 200);
    }
}

#[test]
fn the_default_address_answers_only_for_the_cluster_that_is_meant() {
    if !in_a_network_of_its_own() {
        return;
    }
    let [prod, staging] = ["prod", "staging"].map(|name| {
        let cluster = Cluster::start();
        cluster.add_pool(name, json!([{"nodes": "1"}]), &["a"]);
        cluster
    });
    let (config, trace) = (prod.path("admin"), prod.path("trace.jsonl"));
    let pool_of_rollout = |ran: &Ran| ran.json()["nodepools"][0]["name"].take();
    let passes_over = |why: &str| {
        let rollout = with_kubeconfig(&config, "rollout -o json");
        assert_eq!(pool_of_rollout(&rollout), "prod");
        assert!(rollout.err.contains(why), "{rollout:?}");
        assert!(rollout.err.contains(r#"the present state of the context "test""#), "{rollout:?}");
        assert_eq!(with_kubeconfig(&config, "why a -o json").json()["staying"]["nodepool"], "prod");
        let report = with_kubeconfig(&config, "report --since 1h");
        assert!(
            report.status == 2 && report.err.contains("asking the exporters of the context"),
            "{report:?}"
        );
        let both = with_kubeconfig(&config, "rollout --url 127.0.0.1:9810 --context test");
        assert!(both.status == 2 && both.err.contains("does not audit the context"), "{both:?}");
    };

    let mut forwarded = serve(&prod, &["--cluster-name=europe", "--record", &trace]);
    for (kubeconfig, arguments) in
        [(&*config, "rollout"), (&config, "why a"), (&config, "report --since 1h"), ("none", "rollout")]
    {
        let ran = with_kubeconfig(kubeconfig, arguments);
        assert!(
            ran.err.contains(r#"the exporter at http://127.0.0.1:9810, of the cluster "europe""#),
            "{ran:?}"
        );
    }
    let down = prod.write_kubeconfig("down", "https://127.0.0.1:1", "token");
    fs::write(prod.path("broken"), "clusters: [").unwrap();
    for kubeconfig in [down, prod.path("broken")] {
        let ran = with_kubeconfig(&kubeconfig, "rollout");
        assert!(ran.status == 2 && ran.out.is_empty() && ran.err.contains("is not asked"), "{ran:?}");
    }
    assert!(forwarded.stop().success());

    let other = serve(&staging, &[]);
    passes_over("it audits another cluster");
    let diff = with_kubeconfig(&config, "diff cluster examples/general.yaml --url 127.0.0.1:9810");
    assert!(diff.status == 2 && diff.err.contains("does not audit the context"), "{diff:?}");
    // The pods of one cluster are not joined to the history of another.
    let named = with_kubeconfig(&config, "rollout -o json --url 127.0.0.1:9810");
    assert_eq!((pool_of_rollout(&named), &named.json()["sees_pods"]), (json!("staging"), &json!(false)));
    drop(other);

    for arguments in [&["demo"][..], &["demo", "--trace", &trace]] {
        let _demo = Exporter::spawn(Command::new(BINARY).args(arguments));
        passes_over("it serves a recording");
        let alone = with_kubeconfig("none", "rollout");
        assert!(alone.status == 0 && alone.err.contains("from the recording that is served at"), "{alone:?}");
    }

    // Through the API server, one pod audits another cluster and one its own.
    let _exporters = [(&staging, "stranger", 9001), (&prod, "own", 9002)].map(|(audited, name, port)| {
        let container =
            json!({"name": "karpenter-audit", "image": "audit", "ports": [{"containerPort": port}]});
        let metadata = json!({"name": name, "labels": {"app.kubernetes.io/name": "karpenter-audit"}});
        let pods = "/api/v1/namespaces/kube-system/pods";
        prod.must("POST", pods, json!({"metadata": metadata, "spec": {"containers": [container]}}));
        let status = json!({"status": {"phase": "Running", "podIP": POD_ADDRESS}});
        prod.must("PATCH", &format!("{pods}/{name}/status"), status);
        serve(audited, &["--listen", &format!(":{port}")])
    });
    let ran = with_kubeconfig(&config, "rollout -o json");
    assert!(ran.err.contains(r#"pod kube-system/own in the context "test""#), "{ran:?}");
    assert_eq!(ran.json()["sees_pods"], true);
    let report = with_kubeconfig(&config, "report --since 1h -o json").json()["clusters"][0].take();
    assert_eq!(report["sources"], json!(["pod kube-system/own"]));
    assert_eq!(
        report["replica_errors"],
        json!(["the exporter's pod kube-system/stranger audits another cluster"])
    );
}

#[test]
fn an_exporter_without_pods_adds_its_history_to_what_the_user_can_read() {
    let cluster = Cluster::start();
    cluster.add_pool("p", json!([{"nodes": "3"}]), &["held", "replaced", "draining", "failing"]);
    cluster.add_workload(pdb("cart", 0));
    cluster.add_pod("cart-1", "cart", "held");
    cluster.add_pod("web-1", "web", "draining");
    let exporter = cluster.serve(&["--karpenter-url", "none"]);
    for claim in ["held", "replaced", "draining", "failing"] {
        cluster.set_claim_condition(claim, "Drifted", "AMIDrift");
    }
    for _ in 0..2 {
        cluster.mark("failing", "Drifted");
        exporter.wait_until("the mark", |exporter| exporter.api("why/failing")["marked"].is_object());
        cluster.must("PATCH", "/api/v1/nodes/node-failing", json!({"spec": {"taints": null}}));
        let path = "/apis/karpenter.sh/v1/nodeclaims/failing";
        let mut claim = cluster.must("GET", path, Value::Null);
        set_condition(&mut claim, "DisruptionReason", None);
        cluster.patch_claim("failing", json!({"status": claim["status"]}));
        exporter.wait_until("its end", |exporter| exporter.api("why/failing")["marked"].is_null());
    }
    for claim in ["replaced", "draining"] {
        cluster.mark(claim, "Drifted");
        cluster.drain(claim);
    }
    exporter.wait_until("both verdicts", |exporter| exporter.terminations().len() >= 2);
    cluster.terminate("replaced");
    exporter.wait_until("a measured replacement", |exporter| {
        exporter.api("rollout")["nodepools"][0]["replace_time"]["source"] == "measured"
    });

    let admin = cluster.path("admin");
    let ask = |kubeconfig: &str, question: &str| {
        with_kubeconfig(kubeconfig, &format!("{question} -o json --url {}", exporter.url))
    };
    let alone = |question: &str| with_kubeconfig(&admin, &format!("{question} -o json --no-exporter")).json();
    let kinds =
        |holds: &Value| Value::from_iter(holds.as_array().unwrap().iter().map(|one| one["kind"].clone()));

    let held = ask(&admin, "why held");
    assert!(held.err.contains("the exporter sees no pods, so the present state was read"), "{held:?}");
    let staying = held.json()["staying"].take();
    assert_eq!(kinds(&staying["holds"]), json!(["pod_disruption_budget", "consolidate_after"]));
    assert_eq!([&staying["holds"][0]["pods"], &staying["occupants"]], [&json!(["shop/cart-1"]); 2]);
    assert_eq!(ask(&admin, "why failing").json()["staying"]["holds"][0]["kind"], "replacement_failing");

    let draining = ask(&admin, "why draining").json();
    assert_eq!(draining["leaving"]["holds"], alone("why draining")["leaving"]["holds"]);
    let web = ask(&admin, "why deployment/web").json();
    assert_eq!(web["pods"][0]["pod"], "shop/web-1");
    for termination in [&draining["termination"], &web["terminations"][0]] {
        assert_eq!([&termination["verdict"], &termination["pods"][0]["name"]], ["within_budget", "web-1"]);
    }
    assert_eq!(ask(&admin, "why replaced").json()["termination"]["verdict"], "within_budget");

    let rollout = ask(&admin, "rollout").json();
    assert_eq!(
        rollout["nodepools"][0]["replace_time"],
        exporter.api("rollout")["nodepools"][0]["replace_time"]
    );
    assert_eq!(kinds(&rollout["blockers"]), json!(["replacement_failing", "pod_disruption_budget"]));
    assert_eq!(rollout["blockers"][1], alone("rollout")["blockers"][0]);

    // A user who may not read pods either gets the exporter's own answer.
    let narrow = ask(&cluster.path("exporter"), "rollout");
    assert_eq!(kinds(&narrow.json()["blockers"]), json!(["replacement_failing"]));
    assert!(narrow.err.contains("did not help: access denied"), "{narrow:?}");
}

#[test]
fn an_exporter_that_cannot_read_the_nodes_does_not_hide_them_from_the_user() {
    let cluster = Cluster::start();
    cluster.add_pool("p", json!([{"nodes": "0"}]), &["a"]);
    cluster.set_claim_condition("a", "Drifted", "AMIDrift");
    let without_nodes = r#"[{"op": "remove", "path": "/rules/1"}]"#;
    tool(cluster.kubectl().args([
        "patch",
        "clusterrole",
        "karpenter-audit",
        "--type=json",
        "-p",
        without_nodes,
    ]));
    let exporter = cluster.serve_unready(&["--karpenter-url", "none"]);
    exporter.wait_until("the pool", |exporter| exporter.api("journal")["data"]["uids"] != json!([]));
    let ask = |question: &[&str]| {
        run(
            &[question, &["-o", "json", "--url", &exporter.url, "--kubeconfig", &cluster.path("admin")]]
                .concat(),
            "",
        )
    };
    assert_eq!(ask(&["why", "a"]).json()["staying"]["holds"][0]["kind"], "frozen");
    assert_eq!(ask(&["rollout"]).json()["nodepools"][0]["drifted"], 1);
}
