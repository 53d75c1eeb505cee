//! Values that are known only after apply.
//!
//! Each is a word such as `‹module.eks~5c1f›`, with a digest of all that it depends on. It passes through
//! templates and YAML as text does, and is the same on two sides only if nothing behind it has changed.

use serde_json::Value;

use crate::core::karpenter::pool::UNKNOWN_MARKS;
use crate::sources::manifests::mentions;
use crate::sources::targets::checkout::digest_of;

const OPEN: &str = UNKNOWN_MARKS[0];
const CLOSE: &str = UNKNOWN_MARKS[1];
/// It ends a word that stands for something with a pool, a class or budgets in it.
const HIDES_POOLS: &str = "+›";

/// An attribute of a resource or a module, which holds none of its arguments.
pub fn attribute(address: &str, from: &[Value]) -> Value {
    word(address, from, CLOSE)
}

/// The result of something that was done to these values.
pub fn result(what: &str, from: &[Value]) -> Value {
    let text = Value::from(from).to_string();
    let hides_pools =
        text.contains(HIDES_POOLS) || mentions::names_a_kind(&text) || mentions::concerns_karpenter(&text);
    word(what, from, if hides_pools { HIDES_POOLS } else { CLOSE })
}

fn word(name: &str, from: &[Value], end: &str) -> Value {
    let plain = name.replace(|one: char| !one.is_ascii_alphanumeric() && one != '.', "_");
    format!("{OPEN}{plain}~{:016x}{end}", digest_of((name, Value::from(from).to_string()))).into()
}

/// Whether nothing of it is known.
pub fn is_unknown(value: &Value) -> bool {
    let inside = value.as_str().and_then(|text| text.trim().strip_prefix(OPEN)?.strip_suffix(CLOSE));
    inside.is_some_and(|inside| !inside.contains(OPEN))
}

pub fn has_unknown(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(OPEN),
        Value::Array(items) => items.iter().any(has_unknown),
        Value::Object(fields) => fields.iter().any(|(key, value)| key.contains(OPEN) || has_unknown(value)),
        _ => false,
    }
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices(OPEN).filter_map(|(at, _)| Some(&text[at..at + text[at..].find(CLOSE)? + CLOSE.len()]))
}

pub fn hides_pools(word: &str) -> bool {
    word.ends_with(HIDES_POOLS)
}
