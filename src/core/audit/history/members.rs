//! An index of each pool's drifted, expiring, unhealthy, starting and leaving nodes, so that a scrape
//! need not walk the cluster. Nothing that accuses reads it, and a property test holds it to the plain walk.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::claim::Claim;
use super::node::Node;
use crate::core::basics::Name;
use crate::core::basics::shared::Shared;
use crate::core::basics::time::Time;

/// A claim whose deletion has begun is only in `leaving`. Nodes are here until they are gone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Members {
    /// How many Nodes have the pool's label, uninitialized and deleting ones too.
    pub nodes: usize,
    /// The keys of those with a condition that is not healthy.
    pub unhealthy: BTreeSet<Name>,
    /// Since when, and the UID.
    pub drifted: BTreeSet<(Option<Time>, Name)>,
    /// When, the name that people know it by, and the UID.
    pub expiring: BTreeSet<(Time, Name, Name)>,
    /// The claims that are not initialized: when each was created, and its UID.
    pub starting: BTreeSet<(Option<Time>, Name)>,
    /// The claims that are being deleted and are still there: since when, and the UID.
    pub leaving: BTreeSet<(Time, Name)>,
}

/// Where one claim stands in its pool's [`Members`].
#[derive(Default, PartialEq)]
pub struct Listing {
    drifted: Option<(Option<Time>, Name)>,
    expiring: Option<(Time, Name, Name)>,
    starting: Option<(Option<Time>, Name)>,
    leaving: Option<(Time, Name)>,
}

impl Listing {
    pub fn of(claim: &Claim) -> Self {
        let (object, uid) = (&claim.object, &claim.object.meta.uid);
        match claim.deletion {
            Some(deletion) => Self {
                leaving: claim.gone_at.is_none().then(|| (deletion.at, uid.clone())),
                ..Self::default()
            },
            None => Self {
                drifted: object.drifted.as_ref().map(|drift| (drift.since, uid.clone())),
                expiring: object.expires_at().map(|at| (at, claim.label().clone(), uid.clone())),
                starting: (claim.decoded && !object.initialized)
                    .then(|| (object.meta.created_at, uid.clone())),
                leaving: None,
            },
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct MembersByPool {
    pools: HashMap<Name, Shared<Members>>,
    empty: Members,
}

impl MembersByPool {
    pub fn of(&self, pool: &str) -> &Members {
        self.pools.get(pool).map_or(&self.empty, |members| members)
    }

    pub fn change_claim(&mut self, before: Listing, claim: &Claim) {
        let after = Listing::of(claim);
        if before == after {
            return;
        }
        let members = self.pools.entry(claim.object.meta.pool.clone()).or_default();
        for (listing, present) in [(before, false), (after, true)] {
            listing.drifted.into_iter().for_each(|one| set(&mut members.drifted, one, present));
            listing.expiring.into_iter().for_each(|one| set(&mut members.expiring, one, present));
            listing.starting.into_iter().for_each(|one| set(&mut members.starting, one, present));
            listing.leaving.into_iter().for_each(|one| set(&mut members.leaving, one, present));
        }
    }

    /// A Node is taken out before each change, and put in again afterwards.
    pub fn set_node(&mut self, key: &Name, node: &Node, present: bool) {
        if node.gone_at.is_some() || node.object.meta.pool.is_empty() {
            return;
        }
        let members = self.pools.entry(node.object.meta.pool.clone()).or_default();
        members.nodes = if present { members.nodes + 1 } else { members.nodes - 1 };
        if !node.object.unhealthy.is_empty() {
            set(&mut members.unhealthy, key.clone(), present);
        }
    }

    pub fn forget_empty(&mut self) {
        self.pools.retain(|_, members| **members != self.empty);
    }
}

fn set<T: Ord>(all: &mut BTreeSet<T>, one: T, present: bool) {
    _ = if present { all.insert(one) } else { all.remove(&one) };
}
