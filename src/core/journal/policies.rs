//! Each version of a pool's budgets, declared windows and dated freezes.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Note;
use crate::core::history::{History, Pool};
use crate::core::observation::{FieldManager, Name};
use crate::core::pool::{FREEZE_ANNOTATION, NodePool, WINDOW_ANNOTATION};
use crate::core::time::Time;

/// The one field of a policy that is no annotation.
pub const BUDGETS: &str = "budgets";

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

    fn of(name: &Name, pool: Option<&Pool>, seen_at: Time, live: bool) -> Self {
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

    /// When the field got its value. Unless that was seen live, it is the latest that it can have been.
    pub fn changed_at(&self, field: &Name) -> Time {
        let by_owner = self.owners_of(field).filter_map(|owner| owner.at).min().filter(|_| !self.live);
        by_owner.map_or(self.seen_at, |at| at.min(self.seen_at))
    }
}

fn fields_of(pool: &NodePool) -> BTreeMap<Name, Value> {
    let annotations = pool.document["metadata"]["annotations"].as_object().into_iter().flatten();
    let declared =
        annotations.filter(|(key, _)| key.starts_with(WINDOW_ANNOTATION) || *key == FREEZE_ANNOTATION);
    let budgets = Some(&pool.disruption()["budgets"]).filter(|budgets| !budgets.is_null());
    let all =
        declared.map(|(key, value)| (key.as_str(), value)).chain(budgets.map(|budgets| (BUDGETS, budgets)));
    all.map(|(field, value)| (field.into(), value.clone())).collect()
}

/// When a pool's budgets, and its windows or dated freezes, were last changed, where that is known.
#[derive(Clone, Copy, Debug, Default)]
pub struct LastChanges {
    pub budgets: Option<Time>,
    pub declared: Option<Time>,
}

#[derive(Debug, Default)]
pub struct PolicyLog(BTreeMap<Name, (PolicyVersion, LastChanges)>);

impl PolicyLog {
    pub fn follow_all(&mut self, history: &History, notes: &mut Vec<Note>) {
        for name in history.pools().keys() {
            self.follow(history, name, false, notes);
        }
        let existing =
            history.pools().iter().filter(|(_, pool)| pool.stored().is_some() || pool.unreadable > 0);
        notes.push(Note::Pools(history.now(), existing.map(|(name, _)| name.clone()).collect()));
    }

    /// Returns whether the pool exists and has a new policy.
    pub fn follow(&mut self, history: &History, name: &Name, live: bool, notes: &mut Vec<Note>) -> bool {
        let pool = history.pool(name);
        // A NodePool that does not decode has not been deleted.
        if pool.is_some_and(|pool| pool.stored().is_none() && pool.unreadable > 0) {
            return false;
        }
        let version = PolicyVersion::of(name, pool, history.now(), live);
        let known = self.0.remove(name);
        let is_first_sight = known.is_none() && !live;
        let (before, mut changes) = known.unwrap_or_default();
        for field in version.fields_changed_since(&before) {
            if !is_first_sight || version.owners_of(field).next().is_some() {
                let last = if field == BUDGETS { &mut changes.budgets } else { &mut changes.declared };
                *last = Some(version.changed_at(field)).max(*last);
            }
        }
        let (is_new, exists) = (!version.is_same_policy(&before), version.uid.is_some());
        if is_new {
            notes.push(Note::Policy(Box::new(version.clone())));
        }
        if exists {
            self.0.insert(name.clone(), (version, changes));
        }
        is_new && exists
    }

    pub fn last_changes(&self, pool: &str) -> LastChanges {
        self.0.get(pool).map(|(_, changes)| *changes).unwrap_or_default()
    }
}
