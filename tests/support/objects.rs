//! Kubernetes objects as Karpenter makes them. The NodeClaim `a` has the Node `node-a`.

use serde_json::{Value, json};

pub const TAINT: &str = "karpenter.sh/disrupted";

pub fn pool(name: &str, budgets: Value) -> Value {
    let class = json!({"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"});
    json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name},
        "spec": {
            "disruption": {"consolidateAfter": "1m", "budgets": budgets},
            "template": {"spec": {"nodeClassRef": class, "requirements": [], "expireAfter": "Never"}},
        },
    })
}

pub fn claim(pool: &str, name: &str, since: &str) -> Value {
    let conditions =
        ["Launched", "Registered", "Initialized"].map(|stage| condition(stage, "True", stage, since));
    json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodeClaim",
        "metadata": {"name": name, "labels": {"karpenter.sh/nodepool": pool}, "finalizers": ["karpenter.sh/termination"]},
        "spec": {"expireAfter": "Never"},
        "status": {"nodeName": format!("node-{name}"), "providerID": format!("aws:///{name}"), "conditions": conditions},
    })
}

pub fn node(pool: &str, name: &str, since: &str) -> Value {
    let labels = json!({"karpenter.sh/nodepool": pool, "karpenter.sh/initialized": "true"});
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": format!("node-{name}"), "labels": labels, "finalizers": ["karpenter.sh/termination"]},
        "spec": {"providerID": format!("aws:///{name}")},
        "status": {"conditions": [condition("Ready", "True", "KubeletReady", since)]},
    })
}

pub fn event(name: &str, about: &Value, reason: &str, message: &str, at: &str) -> Value {
    let subject =
        json!({"kind": about["kind"], "name": about["metadata"]["name"], "uid": about["metadata"]["uid"]});
    json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"name": name, "namespace": "default"},
        "involvedObject": subject, "reason": reason, "message": message, "lastTimestamp": at,
    })
}

pub fn condition(kind: &str, status: &str, detail: &str, since: &str) -> Value {
    json!({"type": kind, "status": status, "reason": detail, "message": detail, "lastTransitionTime": since})
}

/// Replaces the condition of this type, or with `None` removes it.
pub fn set_condition(object: &mut Value, kind: &str, condition: Option<Value>) {
    let conditions = object["status"]["conditions"].as_array_mut().unwrap();
    conditions.retain(|known| known["type"] != kind);
    conditions.extend(condition);
}

pub fn set_taint(node: &mut Value, tainted: bool) {
    node["spec"]["taints"] =
        if tainted { json!([{"key": TAINT, "effect": "NoSchedule"}]) } else { json!([]) };
}

pub fn set_initialized(node: &mut Value, initialized: bool) {
    let labels = node["metadata"]["labels"].as_object_mut().unwrap();
    labels.remove("karpenter.sh/initialized");
    labels.extend(initialized.then(|| ("karpenter.sh/initialized".into(), json!("true"))));
}

/// A Ready pod of the Deployment `app` in the namespace `shop`, on the Node of this NodeClaim.
pub fn pod(name: &str, app: &str, claim: &str, since: &str) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{app}-5d8f"), "uid": "owner", "controller": true});
    let container =
        json!({"name": "main", "image": "app", "env": [{"name": "PASSWORD", "value": "hunter2"}]});
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": name, "namespace": "shop", "labels": {"app": app, "pod-template-hash": "5d8f"}, "ownerReferences": [owner]},
        "spec": {"nodeName": format!("node-{claim}"), "containers": [container]},
        "status": {"phase": "Running", "startTime": since, "conditions": [condition("Ready", "True", "", since)]},
    })
}

pub fn do_not_disrupt(mut pod: Value, value: &str) -> Value {
    pod["metadata"]["annotations"] = json!({"karpenter.sh/do-not-disrupt": value});
    pod
}

/// It has the name of the Deployment whose two Ready pods it selects.
pub fn pdb(app: &str, max_unavailable: u32) -> Value {
    json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": app, "namespace": "shop"},
        "spec": {"maxUnavailable": max_unavailable, "selector": {"matchLabels": {"app": app}}},
        "status": {"disruptionsAllowed": max_unavailable, "expectedPods": 2, "currentHealthy": 2, "desiredHealthy": 2 - max_unavailable},
    })
}
