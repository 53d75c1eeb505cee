//! How far one watch has got, so that a fresh read can be held against it.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

use super::error::ApiError;
use crate::core::basics::Name;
use crate::sources::object::KubeObject;

#[derive(Debug, Default)]
struct State {
    version: u64,
    /// The pool of each object that exists, by UID.
    pools: HashMap<Name, Name>,
}

#[derive(Debug, Default)]
pub struct Delivered(Mutex<State>);

/// What a watch must have delivered, by a fresh read of its kind or of one pool.
#[derive(Clone, Debug)]
pub struct Expected {
    pool: Option<Name>,
    newest: u64,
    gone: BTreeSet<Name>,
}

impl Expected {
    /// How many of the known objects the read has yet to show.
    pub fn unread(&self) -> usize {
        self.gone.len()
    }

    /// Takes in one page of the read.
    pub fn add(&mut self, page: Vec<KubeObject>) -> Result<(), ApiError> {
        for object in page {
            self.newest = self.newest.max(number(object.metadata.resource_version.as_deref())?);
            self.gone.remove(&object.metadata.uid.unwrap_or_default());
        }
        Ok(())
    }
}

/// The resource versions of one resource are decimal numbers that only rise.
pub fn number(version: Option<&str>) -> Result<u64, ApiError> {
    let number = version.and_then(|text| text.parse().ok());
    number.ok_or_else(|| ApiError::Garbled("a resourceVersion is not a number".into()))
}

impl Delivered {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn clear(&self) {
        *self.state() = State::default();
    }

    pub fn reached(&self, version: u64) {
        let state = &mut *self.state();
        state.version = state.version.max(version);
    }

    pub fn size(&self) -> usize {
        self.state().pools.len()
    }

    /// `pool` is `None` for an object that is gone.
    pub fn note(&self, uid: Option<Name>, pool: Option<Name>) {
        let (Some(uid), state) = (uid, &mut *self.state()) else { return };
        match pool {
            Some(pool) => state.pools.insert(uid, pool),
            None => state.pools.remove(&uid),
        };
    }

    /// For a read of this pool, or of the whole kind: what it lacks of the objects known now has gone.
    pub fn expect(&self, pool: Option<&str>) -> Expected {
        let state = self.state();
        let members = state.pools.iter().filter(|(_, name)| pool.is_none_or(|pool| *name == pool));
        Expected {
            pool: pool.map(Name::from),
            newest: 0,
            gone: members.map(|(uid, _)| uid.clone()).collect(),
        }
    }

    /// Whether every change up to `version` has come.
    pub fn has_reached(&self, version: u64) -> bool {
        self.state().version >= version
    }

    pub fn has_all(&self, Expected { pool, newest, gone }: &Expected) -> bool {
        let state = self.state();
        let has_left =
            |uid| state.pools.get(uid).is_none_or(|now| pool.as_ref().is_some_and(|pool| now != pool));
        state.version >= *newest && gone.iter().all(has_left)
    }
}
