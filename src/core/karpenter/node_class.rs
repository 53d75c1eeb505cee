//! A provider's NodeClass, which says how the nodes of the pools that name it are built.

use std::fmt;

use serde_json::Value;

use super::provider::{ClassRules, Provider};

#[derive(Clone, Debug, PartialEq)]
pub struct NodeClass {
    pub group: String,
    pub kind: String,
    pub name: String,
    pub spec: Value,
}

impl NodeClass {
    pub fn read(document: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        Self {
            group: text(&document["apiVersion"]).split('/').next().unwrap_or_default().into(),
            kind: text(&document["kind"]),
            name: text(&document["metadata"]["name"]),
            spec: document["spec"].clone(),
        }
    }

    /// A v1beta1 `nodeClassRef` may have only the name.
    pub fn is_named_by(&self, reference: &Value) -> bool {
        let fits = |key: &str, own: &str| reference[key].is_null() || reference[key] == own;
        reference["name"] == *self.name && fits("kind", &self.kind) && fits("group", &self.group)
    }

    pub fn is_same_object(&self, other: &Self) -> bool {
        (&self.group, &self.kind, &self.name) == (&other.group, &other.kind, &other.name)
    }

    /// `None` for a provider that we do not know.
    pub fn rules(&self) -> Option<&'static ClassRules> {
        Provider::of(&self.group).class_rules
    }

    /// The setting by which it takes up each new image as that is released.
    pub fn floating_image(&self) -> Option<&str> {
        (self.rules()?.floating_image)(&self.spec)
    }
}

impl fmt::Display for NodeClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}
