//! The nodes of a rollout by name, and their blockers by workload.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::core::answers::holds::{Held, HoldKind};
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::protection::{Clears, ClearsKind};

/// How many nodes of one pool are named.
const NODES_LISTED: usize = 100;
const BLOCKERS_LISTED: usize = 5_000;

#[derive(Debug, Serialize, Deserialize)]
pub struct NamedNode {
    pub nodeclaim: Name,
    pub drifted_since: Option<Time>,
    pub deleted_at: Option<Time>,
    pub state: NodeState,
    pub held_by: Vec<HoldKind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum NodeState {
    Waiting,
    Marked,
    Leaving,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RolloutBlocker {
    pub kind: HoldKind,
    /// `None` for a blocker that is no workload's.
    pub namespace: Option<Name>,
    pub name: Name,
    pub nodes: usize,
    /// The worst among its pods.
    pub clears: ClearsKind,
    pub nodepools: Vec<Name>,
}

impl NamedNode {
    /// A pool's drifted and leaving nodes, as far as they are listed. The blocked ones come first.
    pub fn all(held: &Held) -> Vec<Self> {
        let named =
            held.nodes.iter().sorted_by_key(|node| !node.is_blocked).take(NODES_LISTED).map(|node| Self {
                nodeclaim: node.nodeclaim.clone(),
                drifted_since: node.drifted_since,
                deleted_at: node.deleted_at,
                state: match (node.deleted_at, node.going_since) {
                    (Some(_), _) => NodeState::Leaving,
                    (None, Some(_)) => NodeState::Marked,
                    (None, None) => NodeState::Waiting,
                },
                held_by: node.held_by.clone(),
            });
        named.collect()
    }
}

pub(super) fn of<'a>(pools: impl Iterator<Item = (&'a Name, &'a Held)>) -> Vec<RolloutBlocker> {
    let mut all = BTreeMap::<_, (usize, Clears, Vec<Name>)>::new();
    for (pool, held) in pools {
        for ((owner, kind), (nodes, clears)) in &held.blockers {
            let (namespace, name) = owner.clone().unzip();
            let name = name.unwrap_or_else(|| format!("NodePool/{pool}").into());
            let (total, latest, pools) =
                all.entry((namespace, name, *kind)).or_insert((0, *clears, Vec::new()));
            (*total, *latest) = (*total + nodes, *clears.max(latest));
            pools.push(pool.clone());
        }
    }
    let most = all.into_iter().sorted_by_key(|(_, (nodes, ..))| Reverse(*nodes)).take(BLOCKERS_LISTED);
    most.map(|((namespace, name, kind), (nodes, clears, nodepools))| RolloutBlocker {
        kind,
        namespace,
        name,
        nodes,
        clears: clears.into(),
        nodepools,
    })
    .collect()
}
