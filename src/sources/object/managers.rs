//! A NodePool's `managedFields`, cut down to who owns its budgets and our annotations.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::KubeObject;
use super::fields::Stamp;
use crate::core::audit::observation::{BUDGETS, FieldManager};
use crate::core::basics::Name;
use crate::core::karpenter::pool::{ANNOTATION_PREFIX, slot};

const BUDGETS_PATH: [&str; 3] = ["f:spec", "f:disruption", "f:budgets"];

#[derive(Debug, Deserialize, Serialize)]
pub struct Entry {
    manager: Option<Name>,
    time: Option<Stamp>,
    #[serde(skip_serializing)]
    subresource: Option<Name>,
    #[serde(rename = "fieldsV1", default)]
    fields: Value,
}

/// A NodePool is read twice, so that the long `managedFields` of Nodes and NodeClaims can be skipped.
pub struct Pool(KubeObject);

impl<'de> Deserialize<'de> for Pool {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(deserializer)?.get();
        let mut object: KubeObject = serde_json::from_str(text).map_err(D::Error::custom)?;
        // No verdict rests on these, so a list that does not decode is only left out.
        let whole = serde_json::from_str::<Value>(text).unwrap_or_default();
        let entries = Vec::<Entry>::deserialize(&whole["metadata"]["managedFields"]).ok();
        object.metadata.managed_fields = entries
            .map(|all| all.into_iter().filter(|entry| entry.subresource.is_none()).map(Entry::cut).collect());
        Ok(Self(object))
    }
}

impl From<Pool> for KubeObject {
    fn from(pool: Pool) -> Self {
        pool.0
    }
}

impl Entry {
    fn owns_budgets(&self) -> bool {
        !BUDGETS_PATH.iter().fold(&self.fields, |value, key| &value[key]).is_null()
    }

    fn annotations(&self) -> impl Iterator<Item = &str> {
        let keys =
            self.fields["f:metadata"]["f:annotations"].as_object().into_iter().flat_map(|all| all.keys());
        keys.filter_map(|key| key.strip_prefix("f:")).filter(|key| key.starts_with(ANNOTATION_PREFIX))
    }

    /// It keeps Kubernetes's shape, so that a recording reads like the cluster.
    fn cut(self) -> Self {
        let mut fields = json!({});
        if self.owns_budgets() {
            *slot(&mut fields, &BUDGETS_PATH) = json!({});
        }
        for key in self.annotations() {
            *slot(&mut fields, &["f:metadata", "f:annotations", &format!("f:{key}")]) = json!({});
        }
        Self { fields, ..self }
    }

    pub fn to_manager(&self) -> Option<FieldManager> {
        let fields =
            self.annotations().chain(self.owns_budgets().then_some(BUDGETS)).map(Name::from).collect();
        Some(FieldManager { name: self.manager.clone()?, at: self.time.map(|stamp| stamp.0), fields })
    }
}
