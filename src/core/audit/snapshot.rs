//! The audit at one moment, for the outputs. What is not known is `None`, never 0.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono_tz::Tz;
use itertools::Itertools;

use super::state::{KarpenterView, SourceHealth};
use crate::core::budget::{Allowed, Reason};
use crate::core::diagnoses::churn::Churn;
use crate::core::diagnoses::drift::Backlog;
use crate::core::diagnoses::expiry::ExpiringInFreeze;
use crate::core::diagnoses::held::{Held, HeldNode};
use crate::core::diagnoses::loops::Loop;
use crate::core::diagnoses::pace::Pace;
use crate::core::diagnoses::repair::Repair;
use crate::core::explain::Week;
use crate::core::gauge::MismatchKind;
use crate::core::history::Consumer;
use crate::core::journal::LastChanges;
use crate::core::lint::Finding;
use crate::core::observation::Name;
use crate::core::pool::NodePool;
use crate::core::release::Release;
use crate::core::terminations::Totals;
use crate::core::time::Time;

#[derive(Debug)]
pub struct Snapshot {
    pub at: Time,
    pub cluster_name: Option<Name>,
    pub sources: Vec<SourceHealth>,
    /// The last moment at which the watches of NodePools, NodeClaims and Nodes were shown to be current.
    pub shown_current_at: Option<Time>,
    /// Our clock and the API server's are too far apart for any time to count as observed.
    pub clocks_disagree: bool,
    pub karpenter: Option<KarpenterView>,
    pub sees_pods: bool,
    pub pools: Vec<PoolView>,
}

impl Snapshot {
    pub fn pool(&self, name: &str) -> Option<&PoolView> {
        self.pools.iter().find(|pool| *pool.name == *name)
    }
}

#[derive(Debug)]
pub struct PoolView {
    pub name: Name,
    /// `None` once it is deleted, and while NodePools cannot be read.
    pub spec: Option<Arc<NodePool>>,
    pub release: Release,
    /// Whether the Karpenter that is scraped manages it; `None` without a scrape of the leader.
    pub is_scraped: Option<bool>,
    pub size: Option<u32>,
    pub consuming: Option<u32>,
    /// Some of the nodes that consume the budget.
    pub consumers: Vec<Consumer>,
    pub findings: Arc<[Finding]>,
    pub drift: Option<Backlog>,
    pub repair: Option<Repair>,
    pub expiring: Option<ExpiringInFreeze>,
    pub churn: Churn,
    pub held: Option<Held>,
    pub replacement_loop: Option<Loop>,
    pub pace: Pace,
    pub last_changes: LastChanges,
    /// Those that its budgets govern.
    pub reasons: BTreeMap<Reason, ReasonView>,
    pub totals: Totals,
}

impl PoolView {
    /// The kinds of all that holds one of its nodes now, each once. The budgets hold those that have
    /// yet to be marked.
    pub fn kinds_holding(&self, node: &HeldNode) -> Vec<&'static str> {
        let drift = self
            .reasons
            .get(&Reason::Drifted)
            .filter(|drift| node.going_since.is_none() && drift.remaining == Some(0));
        let budget = drift
            .and_then(|drift| drift.expected)
            .map(|allowed| if allowed.admits(0) { "budget_used_up" } else { "frozen" });
        budget.into_iter().chain(node.holding().map(|one| one.kind).dedup()).collect()
    }

    pub fn weeks(&self, now: Time, zone: Tz) -> Vec<Week> {
        let reasons = Vec::from_iter(self.reasons.keys().copied());
        self.spec.iter().flat_map(|spec| Week::all_of(spec, &reasons, self.size, now, zone)).collect()
    }
}

#[derive(Debug, Default)]
pub struct ReasonView {
    pub expected: Option<Allowed>,
    pub remaining: Option<u32>,
    pub next_change: Option<Time>,
    pub window_open: Option<bool>,
    pub reported: Option<i64>,
    /// `Some(None)` where the gauge was compared and agrees.
    pub mismatch: Option<Option<MismatchKind>>,
}
