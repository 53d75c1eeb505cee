//! Makes pods and PodDisruptionBudgets by the hundred thousand. The API server makes one, and copies of what it
//! stored go straight into etcd, which takes a twentieth of the time.

use base64::prelude::*;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::harness::Cluster;
use crate::support::exporter::client;

/// The most that etcd takes in one transaction.
const STEP: usize = 128;

fn etcd(cluster: &Cluster, call: &str, body: Value) -> Value {
    let mut response =
        client().post(format!("{}/v3/kv/{call}", cluster.etcd_url)).send(body.to_string()).unwrap();
    let text = response.body_mut().read_to_string().unwrap();
    assert_eq!(response.status(), 200, "{text}");
    serde_json::from_str(&text).unwrap()
}

fn transact(cluster: &Cluster, requests: impl Iterator<Item = Value>) {
    for some in &requests.chunks(STEP) {
        etcd(cluster, "txn", json!({"success": some.collect_vec()}));
    }
}

/// An object as it is stored.
pub struct Original {
    key: String,
    value: Vec<u8>,
}

/// Each text of the original, and another of the same length to take its place.
pub type Changes = Vec<(String, String)>;

impl Original {
    /// It is no longer in the cluster afterwards. `key` is below `/registry/`.
    pub fn take(cluster: &Cluster, key: &str) -> Self {
        let key = format!("/registry/{key}");
        let taken =
            etcd(cluster, "deleterange", json!({"key": BASE64_STANDARD.encode(&key), "prev_kv": true}));
        Self { key, value: BASE64_STANDARD.decode(taken["prev_kvs"][0]["value"].as_str().unwrap()).unwrap() }
    }

    pub fn put(&self, cluster: &Cluster, copies: impl Iterator<Item = Changes>) {
        let put = |changes| json!({"request_put": {"key": changed(self.key.as_bytes(), &changes), "value": changed(&self.value, &changes)}});
        transact(cluster, copies.map(put));
    }

    pub fn delete(&self, cluster: &Cluster, copies: impl Iterator<Item = Changes>) {
        transact(
            cluster,
            copies.map(
                |changes| json!({"request_delete_range": {"key": changed(self.key.as_bytes(), &changes)}}),
            ),
        );
    }
}

fn changed(original: &[u8], changes: &Changes) -> String {
    let mut copy = original.to_vec();
    for (old, new) in changes {
        for at in memchr::memmem::find_iter(original, old) {
            copy[at..at + old.len()].copy_from_slice(new.as_bytes());
        }
    }
    BASE64_STANDARD.encode(copy)
}
