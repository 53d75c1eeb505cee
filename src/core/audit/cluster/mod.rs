//! What the watches have shown: pools, NodeClaims joined to their Nodes, and Events about them.

pub mod busy;
pub mod census;
pub mod claim;
pub mod members;
pub mod node;
pub mod notes;
pub mod pool;
mod recount;
pub mod tally;
mod unreadable;
mod watches;

use std::cell::LazyCell;
use std::collections::BTreeMap;

use chrono::TimeDelta;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use self::claim::{Claim, Sighting};
use self::members::{Listing, Roster};
use self::node::{Arrival, Node};
use self::notes::{Note, Notes};
use self::pool::Pool;
use self::tally::Tally;
use self::watches::Watches;
use super::clock::TOO_FAR_APART;
use super::diagnoses::churn;
use super::{Agenda, ClaimObject, Kind, KnownClaim, LAG, Name, NodeObject, Object, Report, Task, Unreadable};
use crate::core::time::Time;

#[derive(Debug, Default)]
pub struct Cluster {
    pub watches: Watches,
    pub pools: BTreeMap<Name, Pool>,
    /// The drifted nodes of all pools together.
    pub drifted: Tally,
    pub members: Roster,
    /// By UID. Boxed, so that the map's spare room stays small.
    pub claims: HashMap<Name, Box<Claim>>,
    /// By provider ID, on which Karpenter joins them to claims; by UID until they have one.
    pub nodes: HashMap<Name, Box<Node>>,
    /// By UID, each with the round in which it was last listed.
    pub unreadable: BTreeMap<Name, (Unreadable, u32)>,
    /// Whether any claim has had the condition that Karpenter 1.2 brought.
    pub has_seen_statement: bool,
    /// How far the API server's clock seemed ahead of ours at the latest creation or deletion.
    pub clock_ahead: TimeDelta,
    claim_by_provider_id: HashMap<Name, Name>,
    notes: Notes,
    node_arrivals: u64,
}

impl Cluster {
    pub fn node_of(&self, claim: &Claim) -> Option<&Node> {
        self.nodes.get(claim.object.provider_id.as_ref()?).map(Box::as_ref)
    }

    pub fn claim_of(&self, node: &Node) -> Option<&Claim> {
        self.claims.get(self.claim_by_provider_id.get(node.object.provider_id.as_ref()?)?).map(Box::as_ref)
    }

    /// What Events have said of the claim or its Node.
    pub fn notes_on(&self, claim: &Claim) -> impl Iterator<Item = &Note> {
        let on_node = self.node_of(claim).map(|node| self.notes.about(Kind::Node, &node.object.meta));
        self.notes.about(Kind::NodeClaim, &claim.object.meta).iter().chain(on_node.unwrap_or_default())
    }

    /// Whether all that can bear on this pool has been seen from `time` on.
    pub fn seen_whole_since(&self, pool: &Pool, time: Time) -> bool {
        pool.readable_since(time)
            && Kind::REQUIRED.iter().all(|kind| self.watches.unbroken_since(*kind, time))
    }

    pub fn pool_mut(&mut self, name: &Name) -> &mut Pool {
        self.pools.entry(name.clone()).or_default()
    }

    /// Returns the UID of the claim that this bears on.
    pub(super) fn apply(&mut self, object: Object, gone: bool, agenda: &mut Agenda) -> Option<Name> {
        let now = agenda.now;
        match object {
            Object::Pool(object) => {
                self.clear_unreadable(&object.meta.uid, now);
                let (round, witnessed) = self.round_and_sight(Kind::NodePool);
                let pool = self.pool_mut(&object.meta.name);
                pool.round = round;
                if gone {
                    pool.vanish(now)
                } else {
                    pool.update(object, now, witnessed)
                }
                None
            }
            Object::Claim(object) => Some(self.apply_claim(object, gone, agenda)),
            Object::Node(object) => self.apply_node(object, gone, agenda),
            Object::Event(event) => {
                // Before 1.2 this Event confirms a mark, which other marks' verdicts may wait for.
                let confirmed = event.uid.clone().filter(|_| event.reason == "DisruptionTerminating");
                if !gone {
                    self.notes.add(event, now);
                }
                confirmed
            }
            Object::Unreadable(object) => self.apply_unreadable(object, gone, agenda),
        }
    }

    fn round_and_sight(&self, kind: Kind) -> (u32, bool) {
        (self.watches.get(kind).round, self.watches.is_synced(kind))
    }

    fn apply_claim(&mut self, mut object: ClaimObject, gone: bool, agenda: &mut Agenda) -> Name {
        let now = agenda.now;
        self.clear_unreadable(&object.meta.uid, now);
        let (round, witnessed) = self.round_and_sight(Kind::NodeClaim);
        self.has_seen_statement |= object.disruption_reason.is_some();
        let known = self.claims.get(&object.meta.uid);
        if known.is_none_or(|known| known.object.node_name != object.node_name) {
            let meta = object.meta.clone();
            agenda.reports.push(Report::Known(KnownClaim {
                uid: meta.uid,
                name: meta.name,
                node: object.node_name.clone(),
                pool: meta.pool,
            }));
        }
        let just_now = known.map_or(object.meta.created_at, |known| {
            object.meta.deleted_at.filter(|_| known.deletion.is_none())
        });
        if let Some(ahead) =
            just_now.map(|at| at - now).filter(|ahead| witnessed && ahead.abs() <= TOO_FAR_APART)
        {
            self.clock_ahead = ahead;
        }
        if known.is_none() && object.meta.created_at.is_some_and(|created| now - created < churn::SOON) {
            // After the review that counts a deletion of the same instant.
            agenda.schedule(
                now + LAG + LAG / 10,
                Task::WeighLaunch { claim: object.meta.uid.clone(), seen_at: now },
            );
        }
        match known {
            // Keeping the first copy of each name keeps one copy in all the indexes.
            Some(known) => {
                object.meta.uid = known.object.meta.uid.clone();
                object.meta.pool = known.object.meta.pool.clone();
                if object.provider_id == known.object.provider_id {
                    object.provider_id.clone_from(&known.object.provider_id);
                }
            }
            None => self.pool_mut(&object.meta.pool).claims += 1,
        }
        let uid = object.meta.uid.clone();
        if let Some(id) = &object.provider_id {
            self.claim_by_provider_id.insert(id.clone(), uid.clone());
        }
        let steady = self.pool_mut(&object.meta.pool).census.steady;
        let claim = self.claims.entry(uid.clone()).or_default();
        let before = Listing::of(claim);
        claim.round = round;
        claim.update(object, now, witnessed);
        if gone || claim.object.meta.deleted_at.is_some() {
            claim.begin_deletion(now, if witnessed { Sighting::Witnessed } else { Sighting::Listed }, steady);
        }
        self.members.change_claim(before, claim);
        if gone {
            self.lose_claim(&uid, now);
        }
        uid
    }

    fn lose_claim(&mut self, uid: &Name, now: Time) {
        if let Some(claim) = self.claims.get_mut(uid) {
            let before = Listing::of(claim);
            claim.begin_deletion(now, Sighting::Missed, 0);
            self.members.change_claim(before, claim);
            claim.released_at.get_or_insert(now);
            claim.gone_at.get_or_insert(now);
        }
    }

    fn apply_node(&mut self, object: NodeObject, gone: bool, agenda: &mut Agenda) -> Option<Name> {
        self.clear_unreadable(&object.meta.uid, agenda.now);
        if let Some(nameless) = object.provider_id.as_ref().and_then(|_| self.nodes.remove(&object.meta.uid))
        {
            self.members.set_node(&object.meta.uid, &nameless, false);
        }
        let key = object.provider_id.clone().unwrap_or_else(|| object.meta.uid.clone());
        let mut arrival = self.node_arrival(agenda.now);
        let node = self.nodes.entry(key.clone()).or_default();
        // The same instance registered again. News of the older Node is of no use now.
        let registered_again = !node.object.meta.uid.is_empty() && node.object.meta.uid != object.meta.uid;
        if registered_again && (gone || object.meta.created_at < node.object.meta.created_at) {
            return None;
        }
        self.members.set_node(&key, node, false);
        if registered_again {
            **node = Node::default();
            arrival.witnessed = false;
        }
        node.round = self.watches.get(Kind::Node).round;
        node.update(object, arrival);
        self.members.set_node(&key, node, true);
        if gone { self.lose_node(&key, agenda) } else { self.claim_by_provider_id.get(&key).cloned() }
    }

    fn lose_node(&mut self, key: &Name, agenda: &mut Agenda) -> Option<Name> {
        let arrival = self.node_arrival(agenda.now);
        let node = self.nodes.get_mut(key)?;
        self.members.set_node(key, node, false);
        node.vanish(arrival);
        agenda.schedule(agenda.now + LAG, Task::ForgetNode { key: key.clone() });
        self.claim_by_provider_id.get(key).cloned()
    }

    fn node_arrival(&mut self, at: Time) -> Arrival {
        self.node_arrivals += 1;
        Arrival { at, order: self.node_arrivals, witnessed: self.watches.is_synced(Kind::Node) }
    }

    /// A list is complete: what it lacked went while we could not see. Returns the claims affected.
    pub(super) fn synced(&mut self, kind: Kind, agenda: &mut Agenda) -> Vec<Name> {
        let (round, now) = (self.watches.get(kind).round, agenda.now);
        self.clear_unlisted_unreadable(kind, now);
        let changed = match kind {
            Kind::NodePool => {
                self.pools.values_mut().filter(|pool| pool.round != round).for_each(|pool| pool.vanish(now));
                Vec::new()
            }
            Kind::NodeClaim => {
                let missing =
                    self.claims.iter().filter(|(_, claim)| claim.round != round && claim.gone_at.is_none());
                let uids = missing.map(|(uid, _)| uid.clone()).sorted().collect_vec();
                uids.iter().for_each(|uid| self.lose_claim(uid, now));
                uids
            }
            Kind::Node => {
                let missing =
                    self.nodes.iter().filter(|(_, node)| node.round != round && node.gone_at.is_none());
                let keys = missing.map(|(key, _)| key.clone()).sorted().collect_vec();
                keys.iter().filter_map(|key| self.lose_node(key, agenda)).collect()
            }
            Kind::Event => Vec::new(),
        };
        self.watches.synced(kind, now);
        changed
    }

    /// A Node that is gone stays as evidence for as long as its claim does.
    pub fn forget_node(&mut self, key: &Name) {
        if !self.claim_by_provider_id.contains_key(key)
            && self.nodes.get(key).is_some_and(|node| node.gone_at.is_some())
        {
            self.nodes.remove(key);
        }
    }

    pub fn forget_claim(&mut self, uid: &Name) {
        let Some(claim) = self.claims.remove(uid) else { return };
        if let Some(id) =
            claim.object.provider_id.as_ref().filter(|id| self.claim_by_provider_id.get(*id) == Some(uid))
        {
            self.claim_by_provider_id.remove(id);
            self.forget_node(id);
        }
        if let Some(entry) = &claim.entry {
            entry.file(self.pool_mut(&entry.pool), false);
        }
        let pool = self.pool_mut(&claim.object.meta.pool);
        pool.claims -= 1;
        pool.bereaved_at = pool.bereaved_at.max(claim.gone_at.unwrap_or_default());
    }

    pub fn forget_old(&mut self, now: Time) {
        if self.watches.is_synced(Kind::NodePool) {
            let counts_someone = |pool: &Pool| !pool.census.is_empty() || pool.busy.len() > 0;
            self.pools.retain(|_, pool| !pool.is_forgotten(now) || counts_someone(pool));
        }
        self.pools.values_mut().for_each(|pool| pool.forget_old(now));
        self.drifted.forget_old(now);
        self.members.forget_empty();
        if self.watches.is_synced(Kind::NodeClaim) && self.watches.is_synced(Kind::Node) {
            let claims = self.claims.values().map(|claim| (Kind::NodeClaim, &*claim.object.meta.name));
            let nodes = self.nodes.values().map(|node| (Kind::Node, &*node.object.meta.name));
            let existing = LazyCell::new(|| claims.chain(nodes).collect::<HashSet<_>>());
            self.notes.forget_old(now, |kind, name| existing.contains(&(kind, name)));
        }
    }
}
