//! Does to the API server what Karpenter would, in Karpenter's order.

use karpenter_audit::core::basics::time::stamp;
use serde_json::{Value, json};

use super::Cluster;
use crate::support::objects::{self, TAINT, condition, set_condition};

const POOLS: &str = "/apis/karpenter.sh/v1/nodepools";
const CLAIMS: &str = "/apis/karpenter.sh/v1/nodeclaims";

fn now() -> String {
    stamp(chrono::Utc::now())
}

fn paths(name: &str) -> [String; 2] {
    [format!("{CLAIMS}/{name}"), format!("/api/v1/nodes/node-{name}")]
}

impl Cluster {
    pub fn add_pool(&self, name: &str, budgets: Value, claims: &[&str]) {
        self.create_pool(objects::pool(name, budgets), claims);
    }

    pub fn create_pool(&self, pool: Value, claims: &[&str]) {
        let name = self.must("POST", POOLS, pool)["metadata"]["name"].clone();
        claims.iter().for_each(|claim| self.launch(name.as_str().unwrap(), claim));
    }

    pub fn launch(&self, pool: &str, name: &str) {
        self.must("POST", CLAIMS, objects::claim(pool, name, &now()));
        self.must("POST", "/api/v1/nodes", objects::node(pool, name, &now()));
    }

    pub fn patch_pool(&self, name: &str, patch: Value) {
        self.must("PATCH", &format!("{POOLS}/{name}"), patch);
    }

    pub fn patch_claim(&self, name: &str, patch: Value) {
        self.must("PATCH", &paths(name)[0], patch);
    }

    pub fn set_claim_condition(&self, name: &str, kind: &str, detail: &str) {
        let mut claim = self.must("GET", &paths(name)[0], Value::Null);
        set_condition(&mut claim, kind, Some(condition(kind, "True", detail, &now())));
        self.patch_claim(name, json!({"status": claim["status"]}));
    }

    pub fn mark(&self, name: &str, reason: &str) {
        self.must(
            "PATCH",
            &paths(name)[1],
            json!({"spec": {"taints": [{"key": TAINT, "effect": "NoSchedule"}]}}),
        );
        self.set_claim_condition(name, "DisruptionReason", reason);
    }

    pub fn drain(&self, name: &str) {
        paths(name).iter().for_each(|path| _ = self.must("DELETE", path, Value::Null));
    }

    pub fn terminate(&self, name: &str) {
        self.set_claim_condition(name, "InstanceTerminating", "InstanceTerminating");
        paths(name)
            .iter()
            .rev()
            .for_each(|path| _ = self.must("PATCH", path, json!({"metadata": {"finalizers": null}})));
    }

    pub fn delete(&self, name: &str) {
        self.drain(name);
        self.terminate(name);
    }

    pub fn disrupt(&self, name: &str, reason: &str) {
        self.mark(name, reason);
        self.delete(name);
    }

    pub fn event(&self, claim: &str, reason: &str, message: &str) {
        let about = self.must("GET", &paths(claim)[0], Value::Null);
        let event =
            objects::event(&format!("{claim}.{}", reason.to_lowercase()), &about, reason, message, &now());
        self.must("POST", "/api/v1/namespaces/default/events", event);
    }

    /// A Pod or a PodDisruptionBudget of the namespace `shop`, with the status that its controller would give it.
    pub fn add_workload(&self, object: Value) {
        self.call("POST", "/api/v1/namespaces", &json!({"metadata": {"name": "shop"}}));
        let all = match object["kind"].as_str() {
            Some("Pod") => "/api/v1/namespaces/shop/pods",
            _ => "/apis/policy/v1/namespaces/shop/poddisruptionbudgets",
        };
        let created = self.must("POST", all, object.clone());
        let mut status = object["status"].clone();
        status["observedGeneration"] = created["metadata"]["generation"].clone();
        self.must(
            "PATCH",
            &format!("{all}/{}/status", created["metadata"]["name"].as_str().unwrap()),
            json!({"status": status}),
        );
    }

    pub fn add_pod(&self, name: &str, app: &str, claim: &str) {
        self.add_workload(objects::pod(name, app, claim, &now()));
    }

    /// A pod of Karpenter's chart, whose metrics are on this port of loopback.
    pub fn add_karpenter_pod(&self, name: &str, node: &str, port: u16) {
        let container = json!({"name": "controller", "image": "karpenter", "ports": [{"name": "http-metrics", "containerPort": port}]});
        let pod = json!({
            "metadata": {"name": name, "labels": {"app.kubernetes.io/name": "karpenter"}},
            "spec": {"nodeName": node, "containers": [container]},
        });
        self.must("POST", "/api/v1/namespaces/kube-system/pods", pod);
        let status = json!({"status": {"phase": "Running", "podIP": "127.0.0.1"}});
        self.must("PATCH", &format!("/api/v1/namespaces/kube-system/pods/{name}/status"), status);
    }

    pub fn elect(&self, host: &str) {
        let leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
        let lease = json!({"metadata": {"name": "karpenter-leader-election"}, "spec": {"holderIdentity": format!("{host}_0f6c")}});
        if self.call("POST", leases, &lease).0 == 409 {
            self.must("PATCH", &format!("{leases}/karpenter-leader-election"), lease);
        }
    }
}
