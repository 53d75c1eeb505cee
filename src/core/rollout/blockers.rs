//! The nodes of a rollout by name, and their blockers by workload.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::core::audit::{PoolView, Snapshot};
use crate::core::observation::Name;
use crate::core::protection::Clears;
use crate::core::time::Time;

/// How many nodes of one pool are named.
const LISTED: usize = 100;

#[derive(Debug, Serialize, Deserialize)]
pub struct NamedNode {
    pub nodeclaim: Name,
    pub drifted_since: Option<Time>,
    pub deleted_at: Option<Time>,
    /// `waiting`, `marked` or `leaving`.
    pub state: String,
    /// The kinds of hold.
    pub held_by: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RolloutBlocker {
    pub kind: String,
    /// `None` for a blocker that is no workload's.
    pub namespace: Option<Name>,
    pub name: Name,
    pub nodes: usize,
    /// The worst among its pods, as in `why`.
    pub clears: String,
    pub nodepools: Vec<Name>,
}

impl RolloutBlocker {
    pub fn clears_in_words(&self) -> &str {
        match &*self.clears {
            "at" => "at a set time",
            "when_finished" => "when the pod ends",
            "when_ready" => "when pods are Ready",
            "never" => "only if someone changes it",
            other => other,
        }
    }
}

impl NamedNode {
    /// A pool's drifted and leaving nodes, as far as they are listed.
    pub fn all(pool: &PoolView) -> Vec<Self> {
        let nodes = pool.held.iter().flat_map(|held| &held.nodes);
        let named = nodes.sorted_by_key(|node| !node.is_blocked()).take(LISTED).map(|node| Self {
            nodeclaim: node.nodeclaim.clone(),
            drifted_since: node.drifted_since,
            deleted_at: node.deleted_at,
            state: node
                .deleted_at
                .map(|_| "leaving")
                .or(node.going_since.map(|_| "marked"))
                .unwrap_or("waiting")
                .into(),
            held_by: pool.kinds_holding(node).into_iter().map(Into::into).collect(),
        });
        named.collect()
    }
}

pub(super) fn of(snapshot: &Snapshot) -> Vec<RolloutBlocker> {
    let mut all = BTreeMap::<_, (usize, Clears, Vec<Name>)>::new();
    for pool in &snapshot.pools {
        for node in pool.held.iter().flat_map(|held| &held.nodes) {
            // A node that drains as it should is not blocked.
            let holding = node.holding().filter(|one| one.owner.is_some() || one.clears != Clears::Soon);
            for (key, alike) in &holding.chunk_by(|one| (one.kind, one.owner.clone())) {
                let (namespace, name) = key.1.unzip();
                let name = name.unwrap_or_else(|| format!("NodePool/{}", pool.name).into());
                let (nodes, clears, pools) =
                    all.entry((namespace, name, key.0)).or_insert((0, Clears::Soon, Vec::new()));
                *nodes += 1;
                *clears = alike.map(|one| one.clears).fold(*clears, Clears::max);
                if pools.last() != Some(&pool.name) {
                    pools.push(pool.name.clone());
                }
            }
        }
    }
    let all = all.into_iter().map(|((namespace, name, kind), (nodes, clears, nodepools))| RolloutBlocker {
        kind: kind.into(),
        namespace,
        name,
        nodes,
        clears: <&str>::from(clears).into(),
        nodepools,
    });
    all.sorted_by_key(|blocker| Reverse(blocker.nodes)).collect()
}
