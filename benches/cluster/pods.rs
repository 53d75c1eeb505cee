//! The cluster's 150,000 pods: 110 on each of its last 1,000 nodes, and 10 on each of the others.

use std::ops::Range;

use karpenter_audit::core::basics::time::stamp;
use serde_json::{Value, json};

use crate::copies::{Changes, Original};
use crate::harness::Cluster;
use crate::support::objects::{self, condition};

pub const PODS: usize = 150_000;
pub const FULL_NODES: Range<usize> = 4_000..5_000;
/// These are on the other nodes.
pub const SPREAD: Range<usize> = 110_000..PODS;
/// One Deployment on 3,000 nodes. The others have 20 pods each.
const WIDE: Range<usize> = 110_000..113_000;
pub const WIDE_NAME: &str = "service-5500";

pub struct Pods<'a> {
    cluster: &'a Cluster,
    uid: String,
    original: Original,
}

/// The numbers of the pods on a full node.
pub fn on(node: usize) -> impl Iterator<Item = usize> {
    (node - FULL_NODES.start..SPREAD.start).step_by(FULL_NODES.len())
}

/// Two thirds of the Deployments, each with its PodDisruptionBudget, are in one namespace.
fn names(deployment: usize) -> Changes {
    let namespace = if deployment >= 2_500 { 0 } else { 1 + deployment % 99 };
    vec![
        ("service-xxxx".into(), format!("service-{deployment:04}")),
        ("team-xx".into(), format!("team-{namespace:02}")),
    ]
}

impl<'a> Pods<'a> {
    /// As large as those on EKS. If there are many labels, each has a value of the pod's own.
    pub fn new(cluster: &'a Cluster, more_labels: usize) -> Self {
        let (name, since) = ("service-xxxx-5d8f-yyyyyy", stamp(chrono::Utc::now()));
        let mut pod = objects::pod(name, "service-xxxx", "zzzzz.eu-west-1.compute.internal", &since);
        pod["metadata"]["namespace"] = json!("team-xx");
        for number in 0..more_labels {
            pod["metadata"]["labels"][format!("example.com/property-{number}")] =
                json!(if more_labels > 2 { "value-yyyyyy" } else { "value" });
        }
        let container = &mut pod["spec"]["containers"][0];
        container["env"] = Value::from_iter(
            (0..15).map(|number| json!({"name": format!("SETTING_{number}"), "value": "value"})),
        );
        container["resources"] = json!({"requests": {"cpu": "250m", "memory": "512Mi"}});
        container["readinessProbe"] = json!({"httpGet": {"path": "/ready", "port": 8080}});
        let stages = ["PodScheduled", "Initialized", "ContainersReady", "Ready"];
        pod["status"]["conditions"] = json!(stages.map(|stage| condition(stage, "True", "", &since)));
        pod["status"]["containerStatuses"] = json!([{"name": "main", "image": "app", "imageID": "0".repeat(64), "ready": true, "restartCount": 0, "state": {"running": {"startedAt": since}}}]);
        let uid = create(cluster, "/api/v1/namespaces/team-xx/pods", pod);
        Self { cluster, uid, original: Original::take(cluster, &format!("pods/team-xx/{name}")) }
    }

    pub fn put(&self, numbers: impl Iterator<Item = usize>) {
        self.original.put(self.cluster, numbers.map(|number| self.changes(number)));
    }

    pub fn delete(&self, numbers: impl Iterator<Item = usize>) {
        self.original.delete(self.cluster, numbers.map(|number| self.changes(number)));
    }

    fn changes(&self, number: usize) -> Changes {
        let node = match number.checked_sub(SPREAD.start) {
            Some(index) => index % FULL_NODES.start,
            None => FULL_NODES.start + number % FULL_NODES.len(),
        };
        let mut changes = names(if WIDE.contains(&number) { WIDE.start } else { number } / 20);
        changes.push(("yyyyyy".into(), format!("{number:06}")));
        changes.push(("zzzzz".into(), format!("{node:05}")));
        changes.push((self.uid.clone(), format!("{number:036}")));
        changes
    }
}

/// One for each Deployment. Every fiftieth allows nothing.
pub fn add_pdbs(cluster: &Cluster) {
    for allowed in [0, 1] {
        let mut pdb = objects::pdb("service-xxxx", allowed);
        pdb["metadata"]["namespace"] = json!("team-xx");
        let uid = create(cluster, "/apis/policy/v1/namespaces/team-xx/poddisruptionbudgets", pdb);
        let own = (0..PODS / 20).filter(|deployment| u32::from(deployment % 50 > 0) == allowed);
        let copies = own.map(|deployment| {
            [names(deployment), vec![(uid.clone(), format!("pdb{deployment:033}"))]].concat()
        });
        Original::take(cluster, "poddisruptionbudgets/team-xx/service-xxxx").put(cluster, copies);
    }
}

/// Returns its UID.
fn create(cluster: &Cluster, path: &str, object: Value) -> String {
    cluster.call("POST", "/api/v1/namespaces", &json!({"metadata": {"name": "team-xx"}}));
    let (name, status) =
        (object["metadata"]["name"].as_str().unwrap().to_owned(), json!({"status": object["status"]}));
    cluster.must("POST", path, object);
    cluster.must("PATCH", &format!("{path}/{name}/status"), status)["metadata"]["uid"]
        .as_str()
        .unwrap()
        .into()
}
