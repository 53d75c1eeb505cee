//! Kubernetes objects, cut down to the fields that the audit reads.
//!
//! One shape serves the four kinds that are always watched, so an object is decoded in a single pass
//! wherever its `kind` stands. Pods and PodDisruptionBudgets have another, since all their labels count.
//! A recording holds nothing else of the cluster.

mod convert;
mod fields;
mod managers;
mod workload;

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use smol_str::ToSmolStr;

pub use self::fields::POOL_LABEL;
use self::fields::{Annotations, Conditions, Labels, Stamp};
pub use self::managers::Pool;
pub use self::workload::Workload;
use crate::core::audit::observation::Kind;
use crate::core::basics::Name;
use crate::core::basics::time::Time;

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct KubeObject {
    api_version: Option<Name>,
    kind: Option<Name>,
    pub metadata: Metadata,
    spec: Option<Spec>,
    status: Option<Status>,
    involved_object: Option<Reference>,
    reason: Option<Name>,
    message: Option<String>,
    last_timestamp: Option<Stamp>,
    event_time: Option<Stamp>,
    /// Why the rest of the object is missing.
    pub undecodable: Option<String>,
    #[serde(skip)]
    workload: Option<Box<Workload>>,
}

/// What an object is decoded as.
pub trait Shape: DeserializeOwned + Into<KubeObject> {}

impl Shape for KubeObject {}
impl Shape for Pool {}
impl Shape for Workload {}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub name: Option<Name>,
    pub uid: Option<Name>,
    pub resource_version: Option<Name>,
    creation_timestamp: Option<Stamp>,
    deletion_timestamp: Option<Stamp>,
    labels: Option<Labels>,
    annotations: Option<Annotations>,
    owner_references: Option<Vec<Reference>>,
    /// Only a NodePool's.
    #[serde(skip_deserializing)]
    managed_fields: Option<Vec<managers::Entry>>,
}

impl Metadata {
    pub fn uid_and_creation(&self) -> Option<(Name, Time)> {
        Some((self.uid.clone()?, self.creation_timestamp?.0))
    }
}

#[derive(Debug, Deserialize, Serialize)]
struct Reference {
    kind: Option<Name>,
    name: Option<Name>,
    uid: Option<Name>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    // A NodePool's. `disruption` stays whole, since a field that we do not know matters there.
    disruption: Option<Value>,
    replicas: Option<u64>,
    limits: Option<Value>,
    template: Option<Box<Template>>,
    // A NodeClaim's.
    expire_after: Option<Name>,
    termination_grace_period: Option<Name>,
    // A Node's.
    #[serde(rename = "providerID")]
    provider_id: Option<Name>,
    taints: Option<Vec<Taint>>,
    unschedulable: Option<bool>,
}

#[derive(Debug, Deserialize, Serialize)]
struct TemplateMetadata {
    labels: Option<Value>,
    annotations: Option<Value>,
}

#[derive(Debug, Deserialize, Serialize)]
struct Template {
    metadata: Option<TemplateMetadata>,
    spec: Option<TemplateSpec>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct TemplateSpec {
    expire_after: Option<Name>,
    termination_grace_period: Option<Name>,
    node_class_ref: Option<Value>,
    requirements: Option<Value>,
    taints: Option<Value>,
    startup_taints: Option<Value>,
}

#[derive(Debug, Deserialize, Serialize)]
struct Taint {
    key: Name,
    effect: Option<Name>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    conditions: Option<Conditions>,
    node_name: Option<Name>,
    last_pod_event_time: Option<Stamp>,
    #[serde(rename = "providerID")]
    provider_id: Option<Name>,
    #[serde(rename = "imageID")]
    image_id: Option<Name>,
    resources: Option<BTreeMap<Name, Value>>,
    capacity: Option<Capacity>,
}

#[derive(Debug, Deserialize, Serialize)]
struct Capacity {
    cpu: Option<Value>,
}

impl KubeObject {
    /// Never fails: an object that does not decode says what is wrong.
    pub fn decode<S: Shape>(json: &str) -> Self {
        Self::salvage::<S>(json).unwrap_or_else(|error| Self::broken(&Value::Null, &error))
    }

    /// An object that does not decode keeps its identity, unless it is nested too deep even for that.
    pub fn salvage<S: Shape>(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str::<S>(json)
            .map(S::into)
            .or_else(|error| Ok(Self::broken(&serde_json::from_str(json)?, &error)))
    }

    fn broken(whole: &Value, error: &serde_json::Error) -> Self {
        let meta = &whole["metadata"];
        let name = |value: &Value| value.as_str().map(Name::from);
        Self {
            kind: whole["kind"].as_str().map(Into::into),
            metadata: Metadata {
                name: name(&meta["name"]),
                uid: name(&meta["uid"]),
                resource_version: meta["resourceVersion"].as_str().map(Into::into),
                labels: name(&meta["labels"][POOL_LABEL]).map(|pool| Labels(vec![(POOL_LABEL, pool)])),
                ..Metadata::default()
            },
            undecodable: Some(error.to_string().chars().take(200).collect()),
            ..Self::default()
        }
    }

    pub fn kind(&self) -> Option<Kind> {
        self.kind.as_deref()?.parse().ok()
    }

    /// The items of a list of built-in objects lack their kind.
    pub fn set_kind(&mut self, kind: Kind) {
        self.kind.get_or_insert_with(|| kind.to_smolstr());
        self.workload.iter_mut().for_each(|workload| workload.kind.clone_from(&self.kind));
    }

    /// The pool that it belongs to, or is.
    pub fn pool(&self) -> Option<&Name> {
        match self.kind() {
            Some(Kind::NodePool) => self.metadata.name.as_ref(),
            _ => self.metadata.labels.as_ref()?.get(POOL_LABEL),
        }
    }

    /// False for an Event about something that the audit does not follow.
    pub fn matters(&self) -> bool {
        self.kind() != Some(Kind::Event) || self.subject().is_some()
    }

    fn subject(&self) -> Option<(Kind, &Reference)> {
        let subject = self.involved_object.as_ref()?;
        Some((subject.kind.as_deref()?.parse().ok().filter(|kind| Kind::REQUIRED.contains(kind))?, subject))
    }

    /// As JSON, without the fields that it lacks.
    pub fn to_json(&self) -> Value {
        match &self.workload {
            Some(workload) => workload.to_json(),
            None => without_nulls(serde_json::to_value(self).unwrap_or_default()),
        }
    }
}

fn without_nulls(mut value: Value) -> Value {
    fn strip(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|_, value| !value.is_null());
                fields.values_mut().for_each(strip);
            }
            Value::Array(items) => items.iter_mut().for_each(strip),
            _ => {}
        }
    }
    strip(&mut value);
    value
}
