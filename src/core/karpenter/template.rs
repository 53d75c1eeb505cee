//! Which edits to a NodePool's template drift its nodes.

use itertools::Itertools;
use serde_json::Value;

use super::pool::NodePool;

/// The fields that go into the template's hash, and so drift every node. `expireAfter` and
/// `terminationGracePeriod` do too, but are lengths of time, so the caller compares those.
pub const HASHED_FIELDS: [[&str; 2]; 6] = [
    ["metadata", "labels"],
    ["metadata", "annotations"],
    ["spec", "nodeClassRef"],
    ["spec", "taints"],
    ["spec", "startupTaints"],
    ["spec", "kubelet"],
];

pub fn changed_fields(old: &NodePool, new: &NodePool) -> Vec<&'static str> {
    let changed = HASHED_FIELDS.into_iter().filter(|path| field(old, *path) != field(new, *path));
    changed.map(|[_, key]| key).collect()
}

/// As it is hashed.
pub fn field(pool: &NodePool, [part, key]: [&str; 2]) -> Value {
    hashed(&pool.document["spec"]["template"][part][key])
}

/// As Karpenter's hashes see it: a list is a set, and null is no field. An empty list or map does count.
pub fn hashed(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(hashed).sorted_by_cached_key(Value::to_string).collect(),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| (key.clone(), hashed(value)));
            // A taint's empty `value` is none, but a label with an empty value is still a label.
            fields
                .filter(|(key, value)| !(value.is_null() || key == "value" && value == ""))
                .sorted_by(|a, b| a.0.cmp(&b.0))
                .collect()
        }
        scalar => scalar.clone(),
    }
}
