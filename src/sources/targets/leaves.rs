//! A document as a list of its values, each with the keys that lead to it. That works for any text, so that a
//! change can be told from a comment, and placed.

use std::sync::LazyLock;

use itertools::Itertools;
use regex_lite::Regex;
use serde_json::Value;

use crate::sources::manifests::edit::lines::{indent, is_item, split_comment};
use crate::sources::manifests::formats::documents;

static KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"([A-Za-z_][\w.\[\]-]*)["']?\s*[:=]"#).expect("a valid pattern"));
/// Keys are looked for in this much of a line.
const LONGEST_LINE: usize = 2_000;
const DEEPEST: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Leaf {
    /// A key such as `a.b` counts as two.
    pub keys: Vec<String>,
    /// The name of the outermost item of a list that it is in, if any.
    pub item: String,
    /// What else tells it from the others: its indices, or the line before it.
    position: String,
    pub value: String,
}

pub struct Document {
    /// `None` for a file of values, and for whatever is not YAML.
    pub kind: Option<String>,
    pub leaves: Vec<Leaf>,
}

/// `None` unless it is one YAML or JSON document that is a map or a list, or is empty.
pub fn parse(text: &str) -> Option<Value> {
    let trees = documents::parse(text, serde_saphyr::DuplicateKeyPolicy::LastWins).ok()?;
    let value = trees.iter().at_most_one().ok()?.map(|tree| tree.to_json()).unwrap_or_default();
    (value.is_object() || value.is_array() || value.is_null()).then_some(value)
}

impl Document {
    pub fn of(text: &str, may_be_yaml: bool) -> Self {
        let mut leaves = Vec::new();
        let Some(value) = may_be_yaml.then(|| parse(text)).flatten() else {
            add_lines(text, &mut leaves);
            return Self { kind: None, leaves };
        };
        let kind = value["kind"].as_str().map(String::from);
        let identity =
            kind.as_ref().map(|kind| format!("{kind} {}", value["metadata"]["name"])).unwrap_or_default();
        if !value.is_null() {
            add_values(
                &value,
                &Leaf { keys: Vec::new(), item: String::new(), position: identity, value: String::new() },
                &mut leaves,
            );
        }
        Self { kind, leaves }
    }
}

fn parts(key: &str) -> impl Iterator<Item = String> {
    // A label's name, such as `karpenter.sh/nodepool`, is one key.
    let separators: &[char] = if key.contains('/') { &[] } else { &['.', '[', ']'] };
    key.split(separators).filter(|part| !part.bytes().all(|byte| byte.is_ascii_digit())).map(String::from)
}

fn add_values(value: &Value, at: &Leaf, leaves: &mut Vec<Leaf>) {
    let below = |key: &str| Leaf { keys: at.keys.iter().cloned().chain(parts(key)).collect(), ..at.clone() };
    match value {
        // As Argo CD and Terraform pass one value to Helm.
        Value::Object(fields)
            if let (Some(name), Some(given)) = (value["name"].as_str(), fields.get("value")) =>
        {
            leaves.push(Leaf { value: given.to_string(), ..below(name) })
        }
        Value::Object(fields) if !fields.is_empty() => {
            fields.iter().for_each(|(key, value)| add_values(value, &below(key), leaves))
        }
        Value::Array(items) if !items.is_empty() => items.iter().enumerate().for_each(|(index, item)| {
            let name = item["name"].as_str().map_or(index.to_string(), Into::into);
            let outermost = if at.item.is_empty() { &name } else { &at.item }.clone();
            add_values(
                item,
                &Leaf { item: outermost, position: format!("{} {name}", at.position), ..at.clone() },
                leaves,
            )
        }),
        Value::String(text)
            if text.contains('\n')
                && at.keys.len() < DEEPEST
                && let Some(inner) = parse(text) =>
        {
            add_values(&inner, at, leaves)
        }
        _ => leaves
            .push(Leaf { value: value.as_str().map_or_else(|| value.to_string(), Into::into), ..at.clone() }),
    }
}

/// A line has the keys of the lines that it is indented under, and its own.
fn add_lines(text: &str, leaves: &mut Vec<Leaf>) {
    let (mut above, mut previous) = (Vec::<(&str, Vec<String>)>::new(), String::new());
    let mut item: Option<(usize, &str)> = None;
    for line in text.lines() {
        // A template acts also within a comment.
        let line = if ["{{", "{%", "%{"].iter().any(|mark| line.contains(mark)) {
            line
        } else {
            split_comment(line).0
        }
        .trim_end();
        if line.is_empty() || line == "---" || line.trim_start().starts_with("//") {
            continue;
        }
        let start = &line[..line.floor_char_boundary(LONGEST_LINE)];
        let own = KEY.captures_iter(start).flat_map(|found| parts(&found[1]).collect_vec()).collect_vec();
        if !line.trim_start().starts_with("{{") {
            above.retain(|(outer, _)| indent(outer) < indent(line));
            item = item.filter(|(depth, _)| *depth < indent(line));
            if item.is_none() && is_item(line) {
                (item, previous) = (Some((indent(line), line)), String::new());
            }
        }
        let keys = above.iter().flat_map(|(_, keys)| keys).chain(&own).cloned().collect();
        let item = item.map(|(_, first)| first.into()).unwrap_or_default();
        // `terraform fmt` lines up the `=` of a whole block when one name in it changes.
        let value = match line.split_once(" = ") {
            Some((name, value)) => format!("{} = {value}", name.trim_end()),
            None => line.into(),
        };
        let before = std::mem::replace(&mut previous, value.clone());
        // Outside a list, its keys alone place an attribute of HCL.
        let is_attribute = line.contains(" = ") && above.iter().all(|(outer, _)| outer.ends_with("= {"));
        leaves.push(Leaf { keys, item, position: if is_attribute { String::new() } else { before }, value });
        if above.len() < DEEPEST && !own.is_empty() {
            above.push((start, own.into_iter().take(4).collect()));
        }
    }
}

/// Whether two texts are the same YAML, whatever their comments and layout.
pub fn are_same_yaml(one: &str, other: &str) -> bool {
    let values = |text: &str| {
        let all = documents::split(text).into_iter().map(|range| parse(&text[range]));
        all.filter(|value| *value != Some(Value::Null))
            .collect::<Option<Vec<_>>>()
            .filter(|_| !text.contains("{{"))
    };
    values(one).is_some_and(|one| Some(one) == values(other))
}
