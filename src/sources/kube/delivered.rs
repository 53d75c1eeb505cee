//! How far one watch has got, so that a fresh read can be held against it.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

use crate::core::observation::Name;

#[derive(Debug, Default)]
struct State {
    version: u64,
    /// The pool of each object that exists, by UID.
    pools: HashMap<Name, Name>,
}

#[derive(Debug, Default)]
pub struct Delivered(Mutex<State>);

/// The resource versions of one resource are decimal numbers that only rise.
pub fn number(version: &str) -> Option<u64> {
    version.parse().ok()
}

impl Delivered {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn clear(&self) {
        *self.state() = State::default();
    }

    pub fn reached(&self, version: &str) {
        self.state().version = number(version).unwrap_or(0);
    }

    /// `pool` is `None` for an object that is gone or belongs to none.
    pub fn note(&self, uid: Option<Name>, pool: Option<Name>) {
        let (Some(uid), state) = (uid, &mut *self.state()) else { return };
        match pool {
            Some(pool) => state.pools.insert(uid, pool),
            None => state.pools.remove(&uid),
        };
    }

    pub fn members_of(&self, pool: &str) -> BTreeSet<Name> {
        self.state().pools.iter().filter(|(_, name)| &***name == pool).map(|(uid, _)| uid.clone()).collect()
    }

    /// Whether every change up to `version` has come.
    pub fn has_reached(&self, version: u64) -> bool {
        self.state().version >= version
    }

    /// Whether each of `gone` has been seen to leave the pool.
    pub fn has_dropped(&self, pool: &str, gone: &BTreeSet<Name>) -> bool {
        let state = self.state();
        gone.iter().all(|uid| state.pools.get(uid).is_none_or(|name| &**name != pool))
    }
}
