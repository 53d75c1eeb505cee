//! The part of each pool that the diagnoses look at, kept up to date so that a scrape walks no more.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::claim::Claim;
use super::node::Node;
use crate::core::audit::Name;
use crate::core::time::Time;

/// Claims are here only until their deletion begins, and Nodes until they are gone.
#[derive(Debug, Default, PartialEq)]
pub struct Members {
    /// How many Nodes have the pool's label, uninitialized and deleting ones too.
    pub nodes: usize,
    /// The keys of those with a condition that is not healthy.
    pub ailing: BTreeSet<Name>,
    /// Since when, and the UID.
    pub drifted: BTreeSet<(Option<Time>, Name)>,
    /// When, the name that people know it by, and the UID.
    pub expiring: BTreeSet<(Time, Name, Name)>,
}

/// An object is taken out before each change, and put in again afterwards.
#[derive(Debug, Default)]
pub struct Roster {
    pools: HashMap<Name, Members>,
    nobody: Members,
}

impl Roster {
    pub fn of(&self, pool: &str) -> &Members {
        self.pools.get(pool).unwrap_or(&self.nobody)
    }

    pub fn set_claim(&mut self, claim: &Claim, present: bool) {
        let (object, expiry) = (&claim.object, claim.object.expires_at());
        if claim.deletion.is_some() || expiry.is_none() && object.drifted.is_none() {
            return;
        }
        let members = self.pools.entry(object.meta.pool.clone()).or_default();
        if let Some(drift) = &object.drifted {
            set(&mut members.drifted, (drift.since, object.meta.uid.clone()), present);
        }
        if let Some(at) = expiry {
            set(&mut members.expiring, (at, claim.label().clone(), object.meta.uid.clone()), present);
        }
    }

    pub fn set_node(&mut self, key: &Name, node: &Node, present: bool) {
        if node.gone_at.is_some() || node.object.meta.pool.is_empty() {
            return;
        }
        let members = self.pools.entry(node.object.meta.pool.clone()).or_default();
        members.nodes = if present { members.nodes + 1 } else { members.nodes - 1 };
        if !node.object.ailments.is_empty() {
            set(&mut members.ailing, key.clone(), present);
        }
    }

    pub fn forget_empty(&mut self) {
        self.pools.retain(|_, members| *members != self.nobody);
    }
}

pub fn set<T: Ord>(all: &mut BTreeSet<T>, one: T, present: bool) {
    _ = if present { all.insert(one) } else { all.remove(&one) };
}
