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

/// The part of one pool that the diagnoses look at.
#[derive(Default)]
pub struct Members<'a> {
    /// Those that are not being deleted.
    pub claims: Vec<&'a Claim>,
    /// Every Node with the pool's label, uninitialized and deleting ones too.
    pub nodes: Vec<&'a Node>,
}

impl<'a> Members<'a> {
    pub fn by_pool(cluster: &'a Cluster) -> HashMap<&'a str, Self> {
        let mut pools = HashMap::<&str, Self>::new();
        for claim in cluster.claims.values().filter(|claim| claim.deletion.is_none()) {
            pools.entry(&claim.object.meta.pool).or_default().claims.push(claim);
        }
        for node in cluster.nodes.values().filter(|node| node.gone_at.is_none()) {
            pools.entry(&node.object.meta.pool).or_default().nodes.push(node);
        }
        pools
    }
}
