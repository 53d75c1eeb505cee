//! Values in brackets: JSON, and YAML's flow style.

use itertools::Itertools;
use serde_json::Value;

use crate::core::karpenter::budget::Reason;

/// A JSON string is also a YAML one, whatever it holds.
pub fn yaml(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(yaml).join(", ")),
        Value::Object(fields) => format!(
            "{{{}}}",
            fields.iter().map(|(name, value)| format!("{}: {}", key(name), yaml(value))).join(", ")
        ),
        Value::String(name) if name.parse::<Reason>().is_ok_and(|reason| reason.name() == name) => {
            name.clone()
        }
        other => other.to_string(),
    }
}

fn key(name: &str) -> String {
    let is_plain = name.starts_with(char::is_alphabetic)
        && name.chars().all(|one| one.is_alphanumeric() || "./-_".contains(one));
    if is_plain { name.into() } else { Value::from(name).to_string() }
}

/// How the text around a value is written.
pub struct Style<'a> {
    pub is_json: bool,
    /// For one that spreads over lines: the indentation of its key, and one step of indentation.
    pub spread: Option<(&'a str, &'a str)>,
}

impl Style<'_> {
    pub fn entry(&self, name: &str, value: &Value) -> String {
        format!(
            "{}: {}",
            if self.is_json { Value::from(name).to_string() } else { key(name) },
            self.value(value)
        )
    }

    pub fn value(&self, value: &Value) -> String {
        match (self.spread, value) {
            (None, _) if self.is_json => value.to_string(),
            (Some((margin, step)), _) if self.is_json => {
                let indented = |line: &str| {
                    format!("{margin}{}{}", step.repeat(super::lines::indent(line) / 2), line.trim_start())
                };
                format!("{value:#}").lines().map(indented).join("\n").trim_start().into()
            }
            (Some((margin, step)), Value::Array(items)) => {
                format!(
                    "[\n{}{margin}]",
                    items.iter().map(|item| format!("{margin}{step}{},\n", yaml(item))).join("")
                )
            }
            _ => yaml(value),
        }
    }
}
