//! One version of a pool's policy, and who wrote it.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::core::audit::history::Pool;
use crate::core::audit::observation::{BUDGETS, FieldManager};
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::pool::{FREEZE_ANNOTATION, NodePool, WINDOW_ANNOTATION};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PolicyVersion {
    pub nodepool: Name,
    /// `None` once the NodePool is deleted.
    pub uid: Option<Name>,
    pub resource_version: Option<Name>,
    pub created_at: Option<Time>,
    pub seen_at: Time,
    /// The watch delivered it as it was written. Otherwise a list showed it, some time afterwards.
    pub live: bool,
    /// By [`BUDGETS`] or the annotation's key, as stored.
    pub fields: BTreeMap<Name, Value>,
    /// Those that own one of the fields.
    pub managers: Vec<FieldManager>,
    /// For a live one, the manager whose own time this write moved.
    pub written_by: Option<Name>,
}

impl PolicyVersion {
    pub fn deleted(nodepool: Name, seen_at: Time, live: bool) -> Self {
        Self { nodepool, seen_at, live, ..Self::default() }
    }

    pub(super) fn of(name: &Name, pool: Option<&Pool>, seen_at: Time, live: bool) -> Self {
        let Some((pool, stored)) = pool.zip(pool.and_then(Pool::stored)) else {
            return Self::deleted(name.clone(), seen_at, live);
        };
        let fields = fields_of(&stored.spec);
        let owners = pool
            .revision
            .managers
            .iter()
            .filter(|one| one.fields.iter().any(|field| fields.contains_key(field)));
        Self {
            nodepool: name.clone(),
            uid: Some(stored.meta.uid.clone()),
            resource_version: pool.revision.resource_version.clone(),
            created_at: stored.meta.created_at,
            seen_at,
            live,
            managers: owners.cloned().collect(),
            written_by: pool.last_writer.clone().filter(|_| live),
            fields,
        }
    }

    pub fn is_same_policy(&self, other: &Self) -> bool {
        (&self.uid, &self.fields) == (&other.uid, &other.fields)
    }

    pub fn fields_changed_since<'a>(&'a self, before: &'a Self) -> Vec<&'a Name> {
        let all = before.fields.keys().chain(self.fields.keys()).sorted().dedup();
        all.filter(|field| before.fields.get(*field) != self.fields.get(*field)).collect()
    }

    pub fn owners_of(&self, field: &Name) -> impl Iterator<Item = &FieldManager> {
        self.managers.iter().filter(move |manager| manager.fields.contains(field))
    }

    /// Whoever gave the field its value. Kubernetes keeps none for most removals.
    pub fn writer_of(&self, field: &Name) -> Option<String> {
        let owners = Some(self.owners_of(field).map(|owner| &owner.name).unique().join(" or "));
        owners.filter(|names| !names.is_empty()).or(self.written_by.as_deref().map(Into::into))
    }

    /// When the field got its value. Unless that was seen live, it is the latest that it can have been.
    pub fn changed_at(&self, field: &Name) -> Time {
        let by_owner = self.owners_of(field).filter_map(|owner| owner.at).min().filter(|_| !self.live);
        by_owner.map_or(self.seen_at, |at| at.min(self.seen_at))
    }
}

pub fn fields_of(pool: &NodePool) -> BTreeMap<Name, Value> {
    let annotations = pool.document["metadata"]["annotations"].as_object().into_iter().flatten();
    let declared =
        annotations.filter(|(key, _)| key.starts_with(WINDOW_ANNOTATION) || *key == FREEZE_ANNOTATION);
    let budgets = Some(&pool.disruption()["budgets"]).filter(|budgets| !budgets.is_null());
    let all =
        declared.map(|(key, value)| (key.as_str(), value)).chain(budgets.map(|budgets| (BUDGETS, budgets)));
    all.map(|(field, value)| (field.into(), value.clone())).collect()
}
