//! The nodes of a rollout by name, and their blockers by workload.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::core::answers::holds::{Blocking, Held, HoldKind};
use crate::core::answers::impact::{Profile, Remedy};
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::protection::ClearsKind;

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
    /// The first few.
    pub nodeclaims: Vec<Name>,
    pub pdbs: Vec<Name>,
    /// `None` unless a workload's pods block.
    #[serde(skip)]
    pub remedy: Option<Remedy>,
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

pub(super) fn of<'a>(
    pools: impl Iterator<Item = (&'a Name, &'a Held)>,
    profiles: &[Profile],
) -> Vec<RolloutBlocker> {
    let mut all = BTreeMap::<_, (Blocking, Vec<Name>)>::new();
    for (pool, held) in pools {
        for ((owner, kind), blocking) in &held.blockers {
            let (namespace, name) = owner.clone().unzip();
            let name = name.unwrap_or_else(|| format!("NodePool/{pool}").into());
            let known =
                all.entry((namespace, name, *kind)).and_modify(|(known, _)| known.add(blocking.clone()));
            known.or_insert_with(|| (blocking.clone(), Vec::new())).1.push(pool.clone());
        }
    }
    let most =
        all.into_iter().sorted_by_key(|(_, (blocking, _))| Reverse(blocking.nodes)).take(BLOCKERS_LISTED);
    let blockers = most.map(
        |((namespace, name, kind), (Blocking { nodes, nodeclaims, clears, protection }, nodepools))| {
            let place = profiles
                .binary_search_by(|one| (Some(&one.owner.0), &one.owner.1).cmp(&(namespace.as_ref(), &name)));
            let remedy = place.ok().zip(protection.as_ref()).map(|(place, protection)| {
                profiles[place].remedy(profiles[place].let_go(protection.kind, protection.clears))
            });
            let pdbs = protection
                .iter()
                .flat_map(|protection| &protection.pdbs)
                .map(|pdb| pdb.name.clone())
                .collect();
            RolloutBlocker {
                kind,
                namespace,
                name,
                nodes,
                clears: clears.into(),
                nodepools,
                nodeclaims,
                pdbs,
                remedy,
            }
        },
    );
    blockers.collect()
}
