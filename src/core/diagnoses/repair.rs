//! Karpenter stops repairing a pool while more than 20% of its nodes, rounded up, are unhealthy.

use chrono::TimeDelta;
use itertools::Itertools;
use serde::Serialize;

use crate::core::history::{History, Node};
use crate::core::observation::Name;
use crate::core::pool::{NodePool, REPAIR_THRESHOLD_ANNOTATION, parse_repair_threshold};
use crate::core::release::RepairPolicy;
use crate::core::time::Time;
use crate::core::words::{NAMED, count, shell_word};

#[derive(Debug, Serialize)]
pub struct Repair {
    /// Whether Karpenter's repair is on; `None` without a scrape of the leader.
    pub enabled: Option<bool>,
    pub nodes: usize,
    pub unhealthy: usize,
    pub limit: usize,
    pub blocked: bool,
    /// Up to how many unhealthy nodes the operator would still have repaired.
    pub threshold: Option<u32>,
    pub within_threshold: Option<bool>,
    /// Those that are due soonest.
    pub first: Vec<Unhealthy>,
    /// What would bring the pool back under the limit. They are only ever printed.
    pub commands: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Unhealthy {
    pub node: Name,
    pub nodeclaim: Option<Name>,
    /// Such as `Ready=Unknown`.
    pub condition: String,
    /// When its toleration ends.
    pub due: Time,
    pub deleting: bool,
}

fn limit_for(nodes: usize) -> usize {
    nodes.div_ceil(5)
}

impl Unhealthy {
    /// A node counts from the first moment that it matches a policy, whatever the toleration.
    pub fn of(history: &History, node: &Node, policies: &[RepairPolicy]) -> Option<Self> {
        let matches = node.object.unhealthy.iter().filter_map(|found| {
            let policy = policies
                .iter()
                .find(|policy| (policy.condition, policy.status) == (found.condition, found.status))?;
            Some((found.since.unwrap_or(history.now()) + TimeDelta::minutes(policy.minutes), policy))
        });
        let (due, policy) = matches.min_by_key(|(due, _)| *due)?;
        let claim = history.claim_of(node);
        Some(Self {
            node: node.object.meta.name.clone(),
            nodeclaim: claim.map(|claim| claim.object.meta.name.clone()),
            condition: format!("{}={}", policy.condition, policy.status),
            due,
            deleting: node.leaving.is_some() || claim.is_some_and(|claim| claim.deletion.is_some()),
        })
    }
}

impl Repair {
    pub fn of(history: &History, name: &str, pool: &NodePool) -> Self {
        let (members, policies) =
            (history.members(name), history.release().repair_policies(pool.node_class().0));
        let unhealthy =
            members.unhealthy.iter().filter_map(|key| Unhealthy::of(history, history.node(key)?, &policies));
        let unhealthy = unhealthy.sorted_by_key(|one| (one.due, one.node.clone())).collect_vec();
        let (nodes, limit) = (members.nodes, limit_for(members.nodes));
        let threshold = pool.annotation(REPAIR_THRESHOLD_ANNOTATION).and_then(parse_repair_threshold);
        let threshold = threshold.and_then(|threshold| threshold.of(nodes as u32).nodes());

        // Each deletion also shrinks the pool, and with it the limit.
        let going = unhealthy.iter().filter(|one| one.deleting).count();
        let enough = (going..=unhealthy.len())
            .find(|gone| unhealthy.len() - gone <= limit_for(nodes - gone))
            .unwrap_or(going);
        let delete = |one: &Unhealthy| {
            let target = one
                .nodeclaim
                .as_ref()
                .map_or_else(|| format!("node/{}", one.node), |claim| format!("nodeclaim/{claim}"));
            format!("kubectl delete {}", shell_word(&target))
        };
        let blocked = unhealthy.len() > limit;
        Self {
            enabled: history.controller().repair_enabled(),
            nodes,
            unhealthy: unhealthy.len(),
            limit,
            blocked,
            threshold,
            within_threshold: threshold.map(|threshold| unhealthy.len() <= threshold as usize),
            commands: unhealthy
                .iter()
                .filter(|one| blocked && !one.deleting)
                .take(enough - going)
                .map(delete)
                .collect(),
            first: unhealthy.into_iter().take(NAMED).collect(),
        }
    }

    /// When Karpenter would first repair a node, were it not blocked.
    pub fn due(&self) -> Option<Time> {
        self.first.first().map(|one| one.due)
    }

    pub fn summary(&self) -> Option<String> {
        let state = format!(
            "{} of {} unhealthy",
            Some(self.unhealthy).filter(|nodes| *nodes > 0)?,
            count(self.nodes, "node")
        );
        let mut text = match (self.enabled, self.blocked) {
            (Some(false), false) => format!("{state}, and Karpenter's node repair is off."),
            (Some(false), true) => {
                format!("{state}. Karpenter's node repair is off, and would be blocked above {}.", self.limit)
            }
            (_, false) => format!("{state}, within the {} that Karpenter will repair.", self.limit),
            (_, true) => format!(
                "Repair is blocked: {state}, and Karpenter repairs none while there are more than {}.",
                self.limit
            ),
        };
        if self.enabled.is_none() {
            text += " Whether repair is on at all is unknown.";
        }
        match self.threshold.zip(self.within_threshold).filter(|_| self.blocked) {
            Some((threshold, true)) => {
                text += &format!(" That is within what you would have had repaired (up to {threshold}).")
            }
            Some((threshold, false)) => {
                text +=
                    &format!(" That is above your threshold of {threshold}, so a wider outage: look first.")
            }
            None => {}
        }
        Some(text)
    }
}
