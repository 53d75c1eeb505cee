//! Which edits to a NodePool's template drift its nodes.

use itertools::Itertools;
use serde_json::Value;

use super::pool::NodePool;

/// The changed fields that go into the template's hash, and so drift every node. `expireAfter` and
/// `terminationGracePeriod` do too, but have defaults, so the caller compares those.
pub fn changed_fields(old: &NodePool, new: &NodePool) -> Vec<&'static str> {
    let of_metadata = ["labels", "annotations"].map(|key| ["metadata", key]);
    let of_spec = ["nodeClassRef", "taints", "startupTaints", "kubelet"].map(|key| ["spec", key]);
    of_metadata
        .into_iter()
        .chain(of_spec)
        .filter(|path| differs(old, new, *path))
        .map(|[_, key]| key)
        .collect()
}

pub fn differs(old: &NodePool, new: &NodePool, [part, key]: [&str; 2]) -> bool {
    let [old, new] = [old, new].map(|pool| hashed(&pool.document["spec"]["template"][part][key]));
    old != new
}

/// As the hash sees it: a list is a set, and an empty field is no field.
fn hashed(value: &Value) -> Value {
    let is_empty = |value: &Value| value.is_null() || value == "";
    match value {
        Value::Array(items) if items.is_empty() => Value::Null,
        Value::Array(items) => items.iter().map(hashed).sorted_by_key(Value::to_string).collect(),
        Value::Object(fields) if fields.is_empty() => Value::Null,
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| (key.clone(), hashed(value)));
            // A label with an empty value is still a label.
            fields
                .filter(|(key, value)| !is_empty(value) || value.is_string() && key != "value")
                .sorted_by(|a, b| a.0.cmp(&b.0))
                .collect()
        }
        scalar => scalar.clone(),
    }
}
