//! Why nodes stay, and what is about to go wrong: read from the cluster's state when asked for.

pub mod churn;
pub mod drift;
pub mod expiry;
pub mod holds;
pub mod repair;

use std::collections::HashMap;

use super::cluster::Cluster;
use super::cluster::claim::Claim;
use super::cluster::node::Node;
use crate::core::time::Time;

/// The part of one pool that the diagnoses look at.
#[derive(Default)]
pub struct Members<'a> {
    /// Those that have drifted or will soon expire, and are not being deleted.
    pub claims: Vec<&'a Claim>,
    /// How many Nodes have the pool's label, uninitialized and deleting ones too.
    pub nodes: usize,
    pub ailing: Vec<&'a Node>,
}

impl<'a> Members<'a> {
    pub fn by_pool(cluster: &'a Cluster, now: Time) -> HashMap<&'a str, Self> {
        let mut pools = HashMap::<&str, Self>::new();
        let soon = now + expiry::AHEAD;
        let notable = |claim: &Claim| {
            claim.object.drifted.is_some() || claim.object.expires_at().is_some_and(|at| at < soon)
        };
        for claim in cluster.claims.values().filter(|claim| claim.deletion.is_none() && notable(claim)) {
            pools.entry(&claim.object.meta.pool).or_default().claims.push(claim);
        }
        for node in cluster.nodes.values().filter(|node| node.gone_at.is_none()) {
            let members = pools.entry(&node.object.meta.pool).or_default();
            members.nodes += 1;
            if !node.object.ailments.is_empty() {
                members.ailing.push(node);
            }
        }
        pools
    }
}
