//! Each version of a pool's budgets, declared windows and dated freezes.

use std::collections::BTreeMap;

use super::note::Note;
use super::version::PolicyVersion;
use crate::core::audit::history::History;
use crate::core::audit::observation::BUDGETS;
use crate::core::basics::Name;
use crate::core::basics::time::Time;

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
