//! What the watches and scrapes have shown, now and over the recent past.
//!
//! The history knows nothing of verdicts or diagnoses. It joins each NodeClaim to its Node, follows
//! its mark, and counts it as Karpenter's budgets do. Order is certain only within one watch, so
//! whatever rests on two sources waits for [`LAG`]. A copy shares all that is large with the original.

mod apply;
mod candidates;
mod change;
mod checks;
mod claim;
mod confirmation;
mod consumption;
mod controller;
mod count;
mod events;
mod limits;
mod loosenings;
mod mark;
mod members;
mod node;
mod node_counts;
mod pdbs;
mod pod;
mod pods;
mod pool;
mod refresh;
mod scraped;
mod series;
mod services;
#[cfg(test)]
mod tests;
mod unreadable;
mod versions;
mod watches;

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use chrono::TimeDelta;
use foldhash::{HashMap, HashSet};

use self::candidates::Candidates;
pub use self::change::Change;
pub use self::claim::{Claim, Deletion, Seen};
pub use self::consumption::{Consumer, ConsumerState, Consumption, StandingMark};
use self::controller::Controller;
pub use self::controller::{Rise, Signs};
use self::count::Count;
use self::events::Events;
pub use self::events::{Event, EventKind, Quote, Topic};
pub use self::limits::*;
pub use self::loosenings::{Loosened, Loosenings, Write};
pub use self::mark::{Confirmation, Mark};
pub use self::members::Members;
use self::members::MembersByPool;
pub use self::node::Node;
pub use self::pdbs::Pdbs;
pub use self::pod::Pod;
pub use self::pods::{PodNews, Pods};
pub use self::pool::{NodeClass, Policies, Pool};
pub use self::series::Series;
pub use self::services::{Loss, Turn};
use self::watches::Watches;
use super::observation::{Kind, Unreadable};
use crate::core::basics::Name;
use crate::core::basics::shared::Shared;
use crate::core::basics::time::Time;
use crate::core::karpenter::release::{Release, Rules};

#[derive(Clone, Debug, Default)]
pub struct History {
    now: Time,
    cluster_name: Option<Name>,
    watches: Watches,
    controller: Controller,
    pools: BTreeMap<Name, Shared<Pool>>,
    /// By UID.
    claims: HashMap<Name, Shared<Claim>>,
    /// By provider ID, on which Karpenter joins them to claims; by UID until they have one.
    nodes: HashMap<Name, Shared<Node>>,
    claim_by_provider_id: Shared<HashMap<Name, Name>>,
    /// The latest claim of each Node's name.
    claim_by_node: Shared<HashMap<Name, Name>>,
    /// By UID.
    unreadable: BTreeMap<Name, Unreadable>,
    /// Those that have not been taken yet.
    loosened: Vec<Arc<Loosened>>,
    events: Shared<Events>,
    pods: Pods,
    members: MembersByPool,
    /// The drifted nodes of all pools together.
    drifted: Count,
    /// The same of the unhealthy ones.
    unhealthy: Count,
    candidates: Shared<Candidates>,
    /// The first and the latest taint of the current consolidation command.
    command: Option<(Time, Time)>,
    /// What the claims of each controller have shown of its release.
    releases_shown: BTreeMap<NodeClass, Release>,
    /// How far the cluster's clock was ahead of ours at the latest creation or deletion of a claim.
    clock_offset: TimeDelta,
    /// How many changes the Node watch has delivered.
    node_changes: u64,
}

impl History {
    pub fn new(expects_scrapes: bool, has_workloads: bool) -> Self {
        let mut history = Self { controller: Controller::new(expects_scrapes), ..Self::default() };
        history.watches.has_workloads = has_workloads;
        history
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub fn cluster_name(&self) -> Option<&Name> {
        self.cluster_name.as_ref()
    }

    pub fn watches(&self) -> &Watches {
        &self.watches
    }

    pub fn controller(&self) -> &Controller {
        &self.controller
    }

    pub fn clock_offset(&self) -> TimeDelta {
        self.clock_offset
    }

    pub fn drifted(&self) -> &Count {
        &self.drifted
    }

    pub fn unhealthy(&self) -> &Count {
        &self.unhealthy
    }

    pub fn pools(&self) -> &BTreeMap<Name, Shared<Pool>> {
        &self.pools
    }

    pub fn pool(&self, name: &str) -> Option<&Pool> {
        self.pools.get(name).map(Deref::deref)
    }

    /// Empty for a pool that we do not know.
    pub fn policies(&self, pool: &str) -> Policies {
        let stored = self.pool(pool).map(|pool| &pool.versions);
        stored.map(|versions| versions.map(|stored| stored.spec.policy.clone())).unwrap_or_default()
    }

    pub fn members(&self, pool: &str) -> &Members {
        self.members.of(pool)
    }

    pub fn claim(&self, uid: &str) -> Option<&Claim> {
        self.claims.get(uid).map(Deref::deref)
    }

    pub fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.claims.values().map(Deref::deref)
    }

    pub fn node(&self, key: &str) -> Option<&Node> {
        self.nodes.get(key).map(Deref::deref)
    }

    pub fn node_of(&self, claim: &Claim) -> Option<&Node> {
        self.node(claim.object.provider_id.as_ref()?)
    }

    pub fn claim_of(&self, node: &Node) -> Option<&Claim> {
        self.claim(self.claim_by_provider_id.get(node.object.provider_id.as_ref()?)?)
    }

    pub fn claim_on(&self, node: &str) -> Option<&Claim> {
        self.claim(self.claim_by_node.get(node)?)
    }

    pub fn take_loosened(&mut self) -> Vec<Arc<Loosened>> {
        std::mem::take(&mut self.loosened)
    }

    /// The node has gone, and the record of its termination has its pods.
    pub fn note_pods_recorded(&mut self, node: &str) {
        self.pods.note_recorded(node);
    }

    pub fn take_pod_news(&mut self) -> PodNews {
        std::mem::take(&mut self.pods.news)
    }

    /// `None` unless both Pods and PodDisruptionBudgets are being watched, and all of them decode.
    pub fn pods(&self) -> Option<&Pods> {
        let is_current = Kind::WORKLOADS.into_iter().all(|kind| self.watches.is_synced(kind));
        (is_current && self.unreadable().all(|object| !object.kind.is_workload())).then_some(&self.pods)
    }

    /// Those on the claim's Node. `None` if it has none, or if [`Self::pods`] is.
    pub fn pods_of(&self, claim: &Claim) -> Option<impl Iterator<Item = &Pod> + Clone + use<'_>> {
        Some(self.pods()?.on(claim.object.node_name.as_ref()?))
    }

    /// The rules by which Karpenter weighs the pods of this claim.
    pub fn pod_rules(&self, claim: &Claim) -> &'static Rules {
        self.release(&claim.object.meta.pool).newest()
    }

    /// When any watch first showed the mark that stands on the claim, or its deletion.
    pub fn going_since(&self, claim: &Claim) -> Option<Time> {
        let marked = claim.standing_mark().map(|mark| mark.at);
        let stated =
            claim.reason_condition.as_ref().filter(|_| marked.is_some()).map(|stated| stated.seen_at);
        let node_deleted = self.node_of(claim).and_then(|node| node.leaving).map(|left| left.at);
        [marked, stated, claim.deletion.map(|deletion| deletion.seen_at), node_deleted]
            .into_iter()
            .flatten()
            .min()
    }

    pub fn unreadable(&self) -> impl ExactSizeIterator<Item = &Unreadable> + Clone {
        self.unreadable.values()
    }

    pub fn has_heard_any_event(&self) -> bool {
        self.events.has_heard_any
    }

    /// The latest Event of each kind about the claim or its Node.
    pub fn events_about(&self, claim: &Claim) -> impl Iterator<Item = &Event> {
        let on_node = self.node_of(claim).map(|node| self.events.about(Kind::Node, &node.object.meta));
        self.events.about(Kind::NodeClaim, &claim.object.meta).iter().chain(on_node.unwrap_or_default())
    }

    /// The latest Event about the claim or its Node that says why it stays, in this respect.
    pub fn latest_remark(&self, claim: &Claim, topic: Topic) -> Option<Quote> {
        let quotes = self.events_about(claim).filter_map(|event| match &event.kind {
            EventKind::Remark(own, message) if *own == topic => {
                Some(Quote { at: event.at, message: message.clone() })
            }
            _ => None,
        });
        quotes.max_by_key(|quote| quote.at)
    }

    /// Whether NodePools, NodeClaims and Nodes were watched without a gap over this time, and all of
    /// this pool's could be decoded.
    pub fn saw_whole(&self, pool: &Pool, from: Time, until: Time) -> bool {
        self.saw_whole_since(pool, from, until).is_some()
    }

    /// If so, since when that had been the case.
    pub fn saw_whole_since(&self, pool: &Pool, from: Time, until: Time) -> Option<Time> {
        let since = self.watches.unbroken_since(from, until)?;
        pool.readable_since(from).then(|| since.max(pool.last_unreadable_at.unwrap_or(since)))
    }

    /// The same of this moment.
    pub fn sees_whole(&self, pool: &Pool) -> bool {
        pool.unreadable == 0 && self.watches.are_synced()
    }

    pub fn advance(&mut self, now: Time) {
        self.now = now;
    }

    /// Nothing more will be observed.
    pub fn stop(&mut self) {
        self.watches.stop(self.now);
    }

    /// Our clock is about to be set back. This is a gap that needs no new list.
    pub fn suspend(&mut self) {
        self.watches.suspend(self.now);
    }

    /// The clock jumped back, so forget the past: its times are now in the future.
    pub fn restart_at(&mut self, now: Time) {
        self.now = now;
        self.watches.resume(now);
        self.controller.forget_counters();
        self.pools.values_mut().for_each(|pool| pool.restart_at(now));
        self.claims.values_mut().filter_map(|claim| claim.mark.as_mut()).for_each(|mark| mark.live = false);
        self.drifted.forget_before(Time::MAX_UTC);
        self.unhealthy.forget_before(Time::MAX_UTC);
        (self.candidates, self.command, self.clock_offset) = Default::default();
    }

    pub fn forget_old(&mut self) {
        let now = self.now;
        if self.watches.is_synced(Kind::NodePool) {
            self.pools.retain(|_, pool| !pool.is_long_gone(now) || pool.counts_a_node());
        }
        self.pools.values_mut().for_each(|pool| pool.forget_old(now));
        self.watches.forget_old(now);
        self.drifted.forget_before(now - KEPT);
        self.unhealthy.forget_before(now - KEPT);
        self.candidates.forget_old(now);
        self.members.forget_empty();
        if self.watches.has_workloads {
            let going = self
                .claims()
                .filter_map(|claim| Some((claim.object.node_name.clone()?, self.going_since(claim)?)));
            let going: HashMap<Name, Time> = going.collect();
            self.pods.forget_old(now, |node| going.get(node).copied());
        }
        // A Node that is gone stays as evidence for as long as its claim does.
        self.nodes.retain(|key, node| {
            node.gone_at.is_none_or(|gone| now - gone < LAG) || self.claim_by_provider_id.contains_key(key)
        });
        if self.watches.is_synced(Kind::NodeClaim) && self.watches.is_synced(Kind::Node) {
            let claims = self.claims.values().map(|claim| (Kind::NodeClaim, &*claim.object.meta.name));
            let nodes = self.nodes.values().map(|node| (Kind::Node, &*node.object.meta.name));
            let existing = LazyCell::new(|| claims.chain(nodes).collect::<HashSet<_>>());
            self.events.forget_old(now, |kind, name| existing.contains(&(kind, name)));
        }
    }

    fn pool_mut(&mut self, name: &Name) -> &mut Pool {
        self.pools.entry(name.clone()).or_default()
    }
}
