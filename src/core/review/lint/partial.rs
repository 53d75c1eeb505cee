//! What can be said of a pool of which only a part is seen.

use serde_json::{Value, json};

use crate::core::basics::duration;
use crate::core::karpenter::pool::{Extent, NodePool, is_templated, slot};
use crate::core::karpenter::release::Rules;

/// The pool with the least that its unknown settings could let happen, if it has any. A finding holds
/// whatever they are if it also holds for that one.
pub fn at_its_calmest(pool: &NodePool, crd: &Rules) -> Option<NodePool> {
    let is_wait = |text: &str| text == "Never" || duration::parse(text).is_ok();
    let is_policy = |text: &str| crd.consolidation_policies.contains(&text) || pool.is_v1beta1();
    let expiry = if pool.is_v1beta1() {
        &["disruption", "expireAfter"][..]
    } else {
        &["template", "spec", "expireAfter"]
    };
    type Setting<'a> = (&'a [&'a str], &'a dyn Fn(&str) -> bool, &'a str);
    let settings: [Setting; 3] = [
        (&["disruption", "consolidateAfter"], &is_wait, "Never"),
        (&["disruption", "consolidationPolicy"], &is_policy, "WhenEmpty"),
        (expiry, &is_wait, "Never"),
    ];
    let mut document: Option<Value> = None;
    for (path, is_valid, calmest) in settings {
        let is_known = match path.iter().fold(&pool.document["spec"], |value, key| &value[key]) {
            Value::Null => pool.extent == Extent::Whole,
            value => value.as_str().is_some_and(|text| is_valid(text) && !is_templated(text)),
        };
        if !is_known {
            let root = document.get_or_insert_with(|| pool.document.clone());
            *slot(root, &[&["spec"], path].concat()) = json!(calmest);
        }
    }
    document.map(|document| pool.with_document(document))
}
