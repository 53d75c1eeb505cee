//! The functions of Terraform that manifests are commonly built with. The result of any other is unknown.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::unknown::{has_unknown, is_unknown};
use crate::sources::manifests::formats::documents;
use crate::sources::targets::leaves;

/// Terraform's own limit for `range`, which also suits `indent`.
const LONGEST_RANGE: i64 = 1_024;

/// A string, or what Terraform turns into one.
pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

pub fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|number| number.is_finite())
}

pub fn from_number(number: f64) -> Value {
    if number.fract() == 0.0 && number.abs() < 1e15 { json!(number as i64) } else { json!(number) }
}

pub fn truth(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| value.as_str()?.parse().ok())
}

/// Terraform keeps the keys of a map in order.
pub fn object(fields: impl IntoIterator<Item = (String, Value)>) -> Value {
    let mut fields = Map::from_iter(fields);
    fields.sort_keys();
    fields.into()
}

pub fn set(items: &[Value]) -> Value {
    items
        .iter()
        .cloned()
        .sorted_by_cached_key(|item| text(item).unwrap_or_else(|| item.to_string()))
        .dedup()
        .collect()
}

pub fn yaml_documents(text: &str) -> impl Iterator<Item = &str> {
    let all = documents::split(text).into_iter().map(|range| text[range].trim_start_matches("---"));
    all.filter(|text| leaves::parse(text) != Some(Value::Null))
}

fn decode(text: &str) -> Option<Value> {
    let mut value = leaves::parse(text)?;
    value.sort_all_objects();
    Some(value)
}

/// `None` if the result is not known.
pub fn call(name: &str, arguments: &[Value]) -> Option<Value> {
    rearranging(name, arguments)
        .or_else(|| (!arguments.iter().any(has_unknown)).then(|| computing(name, arguments))?)
}

/// Those that only move values about, so that an unknown one keeps its place.
fn rearranging(name: &str, arguments: &[Value]) -> Option<Value> {
    use Value::{Array, Null, Object, String};
    let known_keys =
        |fields: &Map<_, _>| !fields.keys().any(|key: &std::string::String| has_unknown(&json!(key)));
    Some(match (name, arguments) {
        ("tolist" | "tomap" | "sensitive" | "nonsensitive" | "abspath", [value]) => value.clone(),
        ("tostring", [Null]) => Null,
        ("tostring", [value]) => text(value)?.into(),
        ("jsonencode", [value]) => value.to_string().into(),
        ("yamlencode", [value]) => serde_saphyr::to_string(value).ok()?.into(),
        ("yamldecode" | "jsondecode" | "manifest_decode", [String(text)]) => decode(text)?,
        ("manifest_decode_multi", [String(text)]) => {
            yaml_documents(text).map(decode).collect::<Option<_>>()?
        }
        ("merge", maps) if maps.iter().all(|map| map.is_object() || map.is_null()) => object(
            maps.iter()
                .filter_map(Value::as_object)
                .flatten()
                .map(|(key, value)| (key.clone(), value.clone())),
        ),
        ("concat", lists) => lists
            .iter()
            .map(Value::as_array)
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .flatten()
            .cloned()
            .collect(),
        ("lookup", [Object(fields), key, default @ ..]) if !has_unknown(key) && known_keys(fields) => {
            fields.get(&text(key)?).or(default.first())?.clone()
        }
        ("keys", [Object(fields)]) => fields.keys().cloned().collect(),
        ("values", [Object(fields)]) => fields.values().cloned().collect(),
        ("length", [Array(items)]) => items.len().into(),
        ("length", [Object(fields)]) => fields.len().into(),
        ("element", [Array(items), index]) => {
            items.get((number(index)? as usize).checked_rem(items.len())?)?.clone()
        }
        ("one", [Array(items)]) if items.len() < 2 => items.first().cloned().unwrap_or_default(),
        ("toset", [Array(items)]) => set(items),
        ("flatten", [Array(items)]) => flattened(items)?.into(),
        ("zipmap", [Array(keys), Array(values)]) => {
            object(keys.iter().map(text).collect::<Option<Vec<_>>>()?.into_iter().zip(values.clone()))
        }
        ("coalesce", values) => values
            .iter()
            .find(|value| !value.is_null() && *value != "")
            .filter(|value| !is_unknown(value))?
            .clone(),
        ("coalescelist", lists) => {
            lists.iter().find(|list| **list != json!([])).filter(|list| list.is_array())?.clone()
        }
        ("join", [String(glue), Array(items)]) => {
            items.iter().map(text).collect::<Option<Vec<_>>>()?.join(glue).into()
        }
        ("split", [String(at), whole @ String(text)]) if at.contains("---") && !is_unknown(whole) => {
            text.split(at).collect()
        }
        ("trimspace", [String(text)]) => text.trim().into(),
        ("chomp", [String(text)]) => text.trim_end_matches(['\r', '\n']).into(),
        ("indent", [depth, String(text)]) => text
            .replace(
                '\n',
                &format!("\n{}", " ".repeat((number(depth)? as usize).min(LONGEST_RANGE as usize))),
            )
            .into(),
        ("replace", [whole @ String(text), String(old), String(new)])
            if !old.starts_with('/') && !is_unknown(whole) =>
        {
            // It must not reach into the word for an unknown value.
            let is_safe =
                super::unknown::words(text).all(|word| !word.contains(old)) && !has_unknown(&arguments[1]);
            (is_safe && text.len() * new.len().max(1) / old.len().max(1) < 1 << 26)
                .then(|| text.replace(old, new))?
                .into()
        }
        ("format", [String(pattern), values @ ..]) => format(pattern, values)?.into(),
        _ => return None,
    })
}

fn computing(name: &str, arguments: &[Value]) -> Option<Value> {
    use Value::{Array, String};
    let numbers = || arguments.iter().map(number).collect::<Option<Vec<_>>>();
    Some(match (name, arguments) {
        ("tonumber", [value]) => from_number(number(value)?),
        ("tobool", [value]) => truth(value)?.into(),
        ("min", _) => from_number(numbers()?.into_iter().reduce(f64::min)?),
        ("max", _) => from_number(numbers()?.into_iter().reduce(f64::max)?),
        ("ceil", [value]) => from_number(number(value)?.ceil()),
        ("floor", [value]) => from_number(number(value)?.floor()),
        ("range", [_] | [_, _]) => {
            let bounds = numbers()?.into_iter().map(|bound| bound as i64).rev().collect_vec();
            let range = bounds.get(1).copied().unwrap_or(0)..bounds[0];
            (0..=LONGEST_RANGE).contains(&range.end.checked_sub(range.start)?).then(|| range.collect())?
        }
        ("contains", [Array(items), value]) => items.contains(value).into(),
        ("distinct", [Array(items)]) => items.iter().unique().cloned().collect(),
        ("compact", [Array(items)]) => {
            items.iter().filter(|item| !item.is_null() && *item != "").cloned().collect()
        }
        ("sort", [Array(items)]) => {
            items.iter().map(text).collect::<Option<Vec<_>>>()?.into_iter().sorted().collect()
        }
        ("length", [String(text)]) => text.chars().count().into(),
        ("lower", [String(text)]) => text.to_lowercase().into(),
        ("upper", [String(text)]) => text.to_uppercase().into(),
        ("split", [String(at), String(text)]) if !at.is_empty() => text.split(at).collect(),
        ("trimprefix", [String(text), String(start)]) => text.strip_prefix(start).unwrap_or(text).into(),
        ("trimsuffix", [String(text), String(end)]) => text.strip_suffix(end).unwrap_or(text).into(),
        ("startswith", [String(text), String(start)]) => text.starts_with(start).into(),
        ("endswith", [String(text), String(end)]) => text.ends_with(end).into(),
        ("strcontains", [String(text), String(part)]) => text.contains(part).into(),
        ("basename", [String(path)]) => path.trim_end_matches('/').rsplit('/').next()?.into(),
        _ => return None,
    })
}

/// An unknown item may be a list itself.
fn flattened(items: &[Value]) -> Option<Vec<Value>> {
    let each = items.iter().map(|item| match item {
        Value::Array(inner) => flattened(inner),
        _ => (!is_unknown(item)).then(|| vec![item.clone()]),
    });
    Some(each.collect::<Option<Vec<_>>>()?.concat())
}

/// With `%s`, `%d`, `%v` and `%%` alone.
fn format(pattern: &str, values: &[Value]) -> Option<String> {
    let (mut out, mut values, mut characters) = (String::new(), values.iter(), pattern.chars());
    while let Some(character) = characters.next() {
        match (character, if character == '%' { characters.next() } else { None }) {
            ('%', Some('s' | 'd' | 'v')) => out += &text(values.next()?)?,
            ('%', Some('%')) => out.push('%'),
            ('%', _) => return None,
            _ => out.push(character),
        }
    }
    Some(out)
}
