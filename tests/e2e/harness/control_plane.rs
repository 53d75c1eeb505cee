//! A real etcd and kube-apiserver, with no controllers and no kubelets.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Process, free_port, tool};
use crate::support::exporter::{Exporter, client, eventually};

const ADMIN_TOKEN: &str = "admin-token-for-tests";
/// This etcd cannot report progress on request, so the watch cache would lag.
const QUICK_PROGRESS: &str = "250ms";

pub struct Cluster {
    api_server: Option<Process>,
    _etcd: Process,
    pub port: u16,
    pub etcd_url: String,
    pub folder: TempDir,
}

impl Cluster {
    /// With the CRDs and the documented rights.
    pub fn start() -> Self {
        Self::with_progress_every(QUICK_PROGRESS)
    }

    /// How often etcd tells the API server how far it has got, which a quiet watch's bookmarks depend on.
    pub fn with_progress_every(interval: &str) -> Self {
        let cluster = Self::bare_with(interval);
        cluster.install_crds();
        cluster.grant_rights();
        cluster
    }

    pub fn bare() -> Self {
        Self::bare_with(QUICK_PROGRESS)
    }

    fn bare_with(progress_every: &str) -> Self {
        let folder = TempDir::new().unwrap();
        tool(Command::new("openssl").args(["genrsa", "-out", "sa.key", "2048"]).current_dir(&folder));
        fs::write(folder.path().join("tokens.csv"), format!("{ADMIN_TOKEN},admin,admin,system:masters\n"))
            .unwrap();
        let [etcd_url, peer_url] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let arguments = [
            "--data-dir=etcd".into(),
            "--unsafe-no-fsync".into(),
            format!("--experimental-watch-progress-notify-interval={progress_every}"),
            format!("--listen-client-urls={etcd_url}"),
            format!("--advertise-client-urls={etcd_url}"),
            format!("--listen-peer-urls={peer_url}"),
            format!("--initial-advertise-peer-urls={peer_url}"),
            format!("--initial-cluster=default={peer_url}"),
        ];
        let etcd = Process::start("etcd", &arguments, folder.path());
        let mut cluster = Self { api_server: None, _etcd: etcd, port: free_port(), etcd_url, folder };
        cluster.api_server = Some(cluster.start_api_server(cluster.port));
        cluster.write_kubeconfig("admin", &cluster.url(), ADMIN_TOKEN);
        cluster
    }

    fn start_api_server(&self, port: u16) -> Process {
        let fixed = "--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir=certs \
            --token-auth-file=tokens.csv --authorization-mode=RBAC --service-cluster-ip-range=10.96.0.0/16 \
            --service-account-issuer=https://kubernetes.default.svc --service-account-key-file=sa.key \
            --service-account-signing-key-file=sa.key --disable-admission-plugins=ServiceAccount";
        let own = [format!("--etcd-servers={}", self.etcd_url), format!("--secure-port={port}")];
        let arguments: Vec<String> = fixed.split_whitespace().map(Into::into).chain(own).collect();
        let process = Process::start("kube-apiserver", &arguments, self.folder.path());
        let answers = |path| {
            let request = client()
                .get(format!("https://127.0.0.1:{port}{path}"))
                .header("Authorization", format!("Bearer {ADMIN_TOKEN}"));
            request.call().is_ok_and(|response| response.status() == 200)
        };
        let ready =
            eventually(|| (answers("/readyz") && answers("/api/v1/namespaces/default")).then_some(()));
        assert!(ready.is_some(), "{}", fs::read_to_string(self.path("kube-apiserver.log")).unwrap());
        process
    }

    /// Kills the API server, runs `meanwhile` through another that the exporter does not know, and
    /// starts the first again.
    pub fn restart_around(&mut self, meanwhile: impl FnOnce(&Self)) {
        self.api_server = None;
        let usual = std::mem::replace(&mut self.port, free_port());
        let hidden = self.start_api_server(self.port);
        meanwhile(self);
        drop(hidden);
        self.port = usual;
        self.api_server = Some(self.start_api_server(usual));
    }

    /// Has etcd forget all but the present, as the API server has it do every five minutes.
    pub fn compact(&self) {
        let revision = &self.must("GET", "/api/v1/namespaces/default/events", Value::Null)["metadata"]["resourceVersion"];
        let request = client().post(format!("{}/v3/kv/compaction", self.etcd_url));
        assert_eq!(request.send(json!({"revision": revision}).to_string()).unwrap().status(), 200);
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    pub fn write_kubeconfig(&self, name: &str, server: &str, token: &str) -> String {
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": server, "certificate-authority": self.path("certs/apiserver.crt")}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        fs::write(self.path(name), config.to_string()).unwrap();
        self.path(name)
    }

    pub fn kubectl(&self) -> Command {
        let mut command = Command::new("kubectl");
        command.args(["--kubeconfig", &self.path("admin"), "--cache-dir", &self.path("cache")]);
        command
    }

    pub fn install_crds(&self) {
        self.install_crds_from("tests/e2e/harness/crds.yaml");
    }

    /// The Prometheus operator's own CRDs for the kinds that we ship.
    pub fn install_operator_crds(&self) {
        let path = std::env::var("OPERATOR_CRDS").expect("scripts/e2e sets OPERATOR_CRDS");
        let all = fs::read_to_string(path).unwrap();
        for plural in ["servicemonitors", "podmonitors", "prometheusrules"] {
            let name = format!("\n  name: {plural}.monitoring.coreos.com\n");
            fs::write(self.path(plural), all.split("\n---\n").find(|crd| crd.contains(&name)).unwrap())
                .unwrap();
            tool(self.kubectl().args(["create", "-f", &self.path(plural)]));
        }
        tool(self.kubectl().args(["wait", "crd", "--all", "--for", "condition=Established"]));
    }

    pub fn install_crds_from(&self, path: &str) {
        tool(self.kubectl().args(["create", "-f", path]));
        eventually(|| {
            (self.call("GET", "/apis/karpenter.sh/v1/nodepools", &Value::Null).0 == 200).then_some(())
        })
        .unwrap();
        eventually(|| {
            (self.call("GET", "/apis/karpenter.sh/v1/nodeclaims", &Value::Null).0 == 200).then_some(())
        })
        .unwrap();
    }

    pub fn grant_rights(&self) {
        tool(self.kubectl().args(["apply", "-f", "deploy/karpenter-audit.yaml"]));
    }

    /// The chart's rights with `workloads.enabled`.
    pub fn grant_workload_rights(&self) {
        let values = ["--namespace", "kube-system", "--set", "workloads.enabled=true"];
        let manifest = tool(Command::new("helm").args(["template", "karpenter-audit", "chart"]).args(values));
        std::fs::write(self.path("workloads.yaml"), manifest).unwrap();
        tool(self.kubectl().args(["apply", "-f", &self.path("workloads.yaml")]));
    }

    pub fn token_of(&self, namespace: &str, account: &str) -> String {
        tool(self.kubectl().args(["create", "token", account, "--namespace", namespace])).trim().into()
    }

    /// `serve` under the service account that has only the documented rights.
    pub fn serve_unready(&self, arguments: &[&str]) -> Exporter {
        let kubeconfig =
            self.write_kubeconfig("exporter", &self.url(), &self.token_of("kube-system", "karpenter-audit"));
        Exporter::start(&[&["serve", "--kubeconfig", &kubeconfig], arguments].concat())
    }

    pub fn serve(&self, arguments: &[&str]) -> Exporter {
        let exporter = self.serve_unready(arguments);
        exporter.wait_for_watches(1.0);
        exporter
    }

    pub fn call(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url()))
            .header("Authorization", format!("Bearer {ADMIN_TOKEN}"))
            .header(
                "Content-Type",
                if method == "PATCH" { "application/merge-patch+json" } else { "application/json" },
            )
            .body(if body.is_null() { String::new() } else { body.to_string() });
        let mut response = client().run(request.unwrap()).unwrap();
        (
            response.status().as_u16(),
            serde_json::from_str(&response.body_mut().read_to_string().unwrap()).unwrap_or_default(),
        )
    }

    #[track_caller]
    pub fn must(&self, method: &str, path: &str, body: Value) -> Value {
        let (status, answer) = self.call(method, path, &body);
        assert!(status < 300, "{method} {path}: {status} {answer}");
        answer
    }
}

impl Exporter {
    #[track_caller]
    pub fn wait_for_watches(&self, up: f64) {
        for source in ["nodepools", "nodeclaims", "nodes", "events"] {
            self.wait_for(&format!("source_up{{source=\"{source}\"}}"), up);
        }
    }
}
