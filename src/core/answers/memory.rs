//! What only watching can know. An exporter that sees no pods lends it to a command that has read the cluster once.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::trends::Trends;
use super::trends::pace::Pace;
use crate::core::audit::history::{Claim, History, Series, Signs};
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::release::Release;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub pools: BTreeMap<Name, PoolMemory>,
    /// By the claim's UID, for those of which there is anything.
    nodes: BTreeMap<Name, NodeMemory>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PoolMemory {
    pub release: Release,
    /// `None` unless the leader that is scraped manages the pool.
    pub karpenter: Option<Signs>,
    pub template_edits: VecDeque<(Time, Vec<Name>)>,
    /// When a launch last failed, and why.
    pub launch_failure: Option<(Time, String)>,
    pub pace: Pace,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeMemory {
    /// The marks that were taken back.
    pub abandoned: Option<Series>,
    pub timer_resets: Option<Series>,
    pub relapses: Option<Series>,
}

impl Memory {
    pub fn of(history: &History, trends: &Trends) -> Self {
        let pools = history.pools().iter().map(|(name, pool)| {
            let trends = trends.of(name);
            let memory = PoolMemory {
                release: history.release(name),
                karpenter: history.controller().signs().filter(|_| history.is_scraped(name)),
                template_edits: pool.template_edits.clone(),
                launch_failure: trends.launch_failure.clone(),
                pace: trends.pace.clone(),
            };
            (name.clone(), memory)
        });
        let pools = BTreeMap::from_iter(pools);
        let nodes = history.claims().filter_map(|claim| {
            let node = history.node_of(claim);
            let has_condition = pools.get(&claim.object.meta.pool)?.release.rules().has_reason_condition;
            let memory = NodeMemory {
                abandoned: if has_condition { claim.abandoned } else { node.and_then(|node| node.abandoned) },
                timer_resets: claim.timer_resets,
                relapses: node.and_then(|node| node.relapses),
            };
            (memory != NodeMemory::default()).then(|| (claim.uid().clone(), memory))
        });
        Self { nodes: nodes.collect(), pools }
    }

    pub fn node(&self, claim: &Claim) -> NodeMemory {
        self.nodes.get(claim.uid()).copied().unwrap_or_default()
    }
}
