//! Takes one fact into the history.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value;

use super::History;
use super::change::Change;
use super::claim::{Claim, Counted, Seen};
use super::loosenings::{Loosenings, Write};
use super::members::Listing;
use super::node::{Arrival, Node};
use super::watches::List;
use crate::core::audit::observation::{ClaimObject, Condition, Fact, Kind, Meta, NodeObject, Object};
use crate::core::basics::Name;
use crate::core::basics::time::Time;

impl History {
    pub fn observe(&mut self, fact: Fact) -> Vec<Change> {
        match fact {
            Fact::Added(object) => {
                // Most of a new list is as we know it, and keeping all of that would double the memory.
                let unchanged = self.unchanged_uid(&object);
                match (self.list_of(&object), unchanged) {
                    (Some((list, _)), Some(uid)) => _ = list.insert(uid, None),
                    (Some((list, uid)), None) => _ = list.insert(uid, Some(object)),
                    (None, _) => return Vec::from_iter(self.apply(object, false)),
                }
            }
            Fact::Modified(object) => {
                self.list_of(&object).map(|(list, uid)| list.insert(uid, None));
                return Vec::from_iter(self.apply(object, false));
            }
            Fact::Deleted(object) => {
                self.list_of(&object).map(|(list, uid)| list.remove(&uid));
                return Vec::from_iter(self.apply(object, true));
            }
            Fact::Synced(kind) if self.watches.is_synced(kind) => {}
            Fact::Synced(kind) => return self.sync(kind),
            Fact::Gap(kind, error) => {
                if kind.is_workload() {
                    self.watches.has_workloads = true;
                    self.pods.begin_list(kind);
                    self.unreadable.retain(|_, object| object.kind != kind);
                }
                self.watches.begin_gap(kind, error, self.now)
            }
            Fact::Interrupted(kind, error) if kind.is_workload() => {
                self.watches.begin_gap(kind, Some(error), self.now)
            }
            Fact::CheckPassed { pool, as_of } => {
                self.pools.entry(pool).and_modify(|pool| pool.checks.add(as_of, self.now));
            }
            Fact::Current(current) => self.watches.note_current(current, self.now),
            Fact::Assures(assurance) => self.watches.assurance = assurance,
            Fact::Named(name) => self.cluster_name = Some(name),
            Fact::Scraped(scrape) => {
                let node_classes = self.node_classes_in(&scrape);
                self.controller.scraped(Ok(Arc::from(scrape)), node_classes, self.now)
            }
            Fact::ScrapeFailed(error) => self.controller.scraped(Err(error), Default::default(), self.now),
            Fact::Interrupted(..) | Fact::TimePassed => {}
        }
        Vec::new()
    }

    /// A claim that we know only by name. The next whole list shows whether it is still there.
    pub fn expect_claim(&mut self, meta: Meta, node_name: Option<Name>) {
        self.pool_mut(&meta.pool).claims += 1;
        let counted = Counted { pool: meta.pool.clone(), ..Counted::default() };
        let object = Box::new(ClaimObject { meta, node_name, ..ClaimObject::default() });
        self.claims.insert(object.meta.uid.clone(), Claim { object, counted, ..Claim::default() }.into());
    }

    /// For a copy that asks what would happen if every node of this pool drifted now.
    pub fn suppose_drifted(&mut self, pool: &str) {
        let is_calm = |claim: &Claim| {
            claim.object.meta.pool == pool && claim.deletion.is_none() && claim.object.drifted.is_none()
        };
        for claim in self.claims.values_mut().filter(|claim| is_calm(claim)) {
            let before = Listing::of(claim);
            claim.object.drifted =
                Some(Box::new(Condition { since: Some(self.now), detail: Name::default() }));
            self.members.change_claim(before, claim);
        }
    }

    /// What an earlier run saw of each pool's budgets, in order: the pool's name and UID, and what was written.
    pub fn inherit_budgets(&mut self, earlier: impl Iterator<Item = (Name, Name, Value, Write)>) {
        self.pools.values_mut().for_each(|pool| pool.loosenings = Loosenings::default());
        for (name, uid, budgets, write) in earlier {
            self.pool_mut(&name).loosenings.follow((&name, &uid), budgets.into(), write, |_| true, None);
        }
        // The NodePools may have been listed already.
        self.loosened.extend(self.pools.values_mut().filter_map(|pool| pool.follow_budgets(self.now, false)));
    }

    /// A pool that an earlier run saw at this time. It may have been deleted since.
    pub fn expect_pool(&mut self, name: &Name, seen_at: Time) {
        let pool = self.pool_mut(name);
        pool.last_removal_at = pool.last_removal_at.max(seen_at);
    }

    /// The earlier run turned out to be of another cluster.
    pub fn forget_expected_pools(&mut self) {
        self.pools.values_mut().for_each(|pool| pool.last_removal_at = Time::default());
    }

    /// For a claim that is gone, once nothing needs it any more.
    pub fn forget_claim(&mut self, uid: &Name) {
        let Some(pool) = self.claim(uid).map(|claim| claim.counted.pool.clone()) else { return };
        self.count_as(uid, Counted { pool, ..Counted::default() }, None);
        let Some(claim) = self.claims.remove(uid) else { return };
        if let Some(id) = &claim.object.provider_id
            && self.claim_by_provider_id.get(id) == Some(uid)
        {
            self.claim_by_provider_id.remove(id);
        }
        if let Some(node) = &claim.object.node_name
            && self.claim_by_node.get(node) == Some(uid)
        {
            self.claim_by_node.remove(node);
        }
        let pool = self.pool_mut(&claim.object.meta.pool);
        pool.claims -= 1;
        pool.last_removal_at = pool.last_removal_at.max(claim.gone_at.unwrap_or_default());
    }

    /// The list that is being read of this object's kind, if one is. Events need none, since a
    /// missing one means nothing.
    fn list_of(&mut self, object: &Object) -> Option<(&mut List, Name)> {
        let (kind, meta) = object.identity().filter(|(kind, _)| !self.watches.is_synced(*kind))?;
        Some((self.watches.list_mut(kind), meta.uid.clone()))
    }

    /// The UID of a claim or a Node that is alive and just as we know it.
    fn unchanged_uid(&self, object: &Object) -> Option<Name> {
        let known = match object {
            Object::Claim(new) => {
                let same = |claim: &&Claim| claim.decoded && claim.gone_at.is_none() && claim.object == *new;
                self.claim(&new.meta.uid).filter(same)?.uid()
            }
            Object::Node(new) => {
                let same = |node: &&Node| node.gone_at.is_none() && node.object == *new;
                &self.node(new.provider_id.as_ref()?).filter(same)?.object.meta.uid
            }
            _ => return None,
        };
        (!self.unreadable.contains_key(known)).then(|| known.clone())
    }

    /// A list is whole, so it takes effect: what it lacks went while we could not see.
    fn sync(&mut self, kind: Kind) -> Vec<Change> {
        let mut list = std::mem::take(self.watches.list_mut(kind));
        let listed = list.values_mut().filter_map(Option::take);
        let mut changes = listed.filter_map(|object| self.apply(object, false)).collect_vec();
        let missing = |meta: &Meta| !list.contains_key(&meta.uid);
        let now = self.now;
        match kind {
            Kind::NodePool => {
                let pools = self.pools.values_mut();
                let gone = pools.filter(|pool| pool.stored().is_some_and(|stored| missing(&stored.meta)));
                gone.for_each(|pool| pool.remove(now));
            }
            Kind::NodeClaim => {
                let gone =
                    self.claims().filter(|claim| claim.gone_at.is_none() && missing(&claim.object.meta));
                for uid in gone.map(|claim| claim.uid().clone()).sorted() {
                    self.remove_claim(&uid);
                    changes.extend(self.follow(uid.into()));
                }
            }
            Kind::Node => {
                let gone = self
                    .nodes
                    .iter()
                    .filter(|(_, node)| node.gone_at.is_none() && missing(&node.object.meta));
                for key in gone.map(|(key, _)| key.clone()).sorted() {
                    changes.extend(self.remove_node(&key).and_then(|uid| self.follow(uid.into())));
                }
            }
            Kind::Event => {}
            Kind::Pod | Kind::PodDisruptionBudget => {
                self.watches.has_workloads = true;
                self.pods.end_list(kind);
                self.watches.sync(kind, now);
                // The terminations that are under way can now name their pods.
                let going = self
                    .claims()
                    .filter(|claim| claim.gone_at.is_none() && self.going_since(claim).is_some());
                return going.map(|claim| claim.uid().clone()).sorted().map(Change::from).collect();
            }
        }
        let unlisted = self.unreadable().filter(|object| object.kind == kind && missing(&object.meta));
        for uid in unlisted.map(|object| object.meta.uid.clone()).collect_vec() {
            self.clear_unreadable(&uid);
        }
        self.watches.sync(kind, now);
        changes
    }

    fn apply(&mut self, object: Object, gone: bool) -> Option<Change> {
        if let Some((kind, meta)) = object.identity() {
            self.clear_unreadable(&meta.uid);
            // A pool's status changes with every node, and no verdict rests on it.
            let is_status = matches!(&object, Object::Pool(new) if self.pool(&meta.name).is_some_and(|pool| pool.has(new)));
            if gone || !is_status {
                self.watches.note_change(kind, self.now);
            }
        }
        let change = match object {
            Object::Pool(object) => {
                let (now, live) = (self.now, self.watches.is_timely(Kind::NodePool, self.now));
                let name = object.meta.name.clone();
                let pool = self.pool_mut(&name);
                if gone {
                    pool.remove(now)
                } else {
                    pool.update(*object, now, live)
                }
                let loosened = pool.follow_budgets(now, live);
                self.loosened.extend(loosened);
                self.share_release_of(&name);
                None
            }
            Object::Claim(object) => Some(self.apply_claim(object, gone)),
            Object::Node(object) => self.apply_node(object, gone).map(Change::from),
            Object::Event(event) => {
                // Before 1.2 this Event confirms a mark.
                let confirmed = event.uid.clone().filter(|_| event.reason == "DisruptionTerminating");
                if !gone {
                    self.events.add(*event, self.now);
                }
                confirmed.map(Change::from)
            }
            Object::Pod(pod) => {
                self.unreadable.remove(&pod.uid);
                self.pods.apply_pod(*pod, gone, self.watches.is_synced(Kind::Pod), self.now);
                None
            }
            Object::Pdb(pdb) => {
                self.unreadable.remove(&pdb.uid);
                self.pods.apply_pdb(*pdb, gone);
                None
            }
            Object::Unreadable(object) => self.apply_unreadable(*object, gone),
        };
        self.follow(change?)
    }

    /// `None` if there is no such claim.
    fn follow(&mut self, change: Change) -> Option<Change> {
        self.claim(&change.claim)?;
        self.note_candidates(&change.claim);
        self.refresh(&change.claim);
        Some(change)
    }

    fn apply_claim(&mut self, mut object: Box<ClaimObject>, gone: bool) -> Change {
        let (now, live) = (self.now, self.watches.is_timely(Kind::NodeClaim, self.now));
        let known = self.claim(&object.meta.uid);
        let happened_now = match known {
            None => object.meta.created_at,
            Some(known) => object.meta.deleted_at.filter(|_| known.deletion.is_none()),
        };
        let is_new = known.is_none();
        if is_new {
            self.expect_claim(object.meta.clone(), object.node_name.clone());
        }
        if let Some(at) = happened_now.filter(|_| live) {
            self.clock_offset = at - now;
        }
        self.note_release_of(&object);
        self.pool_mut(&object.meta.pool).note_image(&object);

        let claim = self.claims.get_mut(&object.meta.uid).expect("it was known or has just been added");
        // A claim stays in its first pool. Its first UID is kept so that all indexes share one copy.
        (object.meta.uid, object.meta.pool) = (claim.uid().clone(), claim.object.meta.pool.clone());
        let uid = object.meta.uid.clone();
        let got_node = claim.object.node_name != object.node_name;
        let found_alive = !claim.decoded || claim.gone_at.is_some() && !gone;
        if let Some(id) = &object.provider_id {
            self.claim_by_provider_id.insert(id.clone(), uid.clone());
        }
        if let Some(node) = object.node_name.as_ref().filter(|_| got_node || found_alive) {
            self.claim_by_node.insert(node.clone(), uid.clone());
        }
        let others = self
            .pools
            .get(&object.meta.pool)
            .map_or([0; 2], |pool| [pool.steady_claims, pool.counts.marked.now()]);
        let before = Listing::of(claim);
        claim.update(object, now, live);
        if claim.deletion.is_none() && (gone || claim.object.meta.deleted_at.is_some()) {
            self.pools
                .entry(claim.object.meta.pool.clone())
                .or_default()
                .deletions
                .push_back((now, uid.clone()));
            claim.begin_deletion(now, if live { Seen::Live } else { Seen::InList }, others);
        }
        if gone {
            claim.remove(now);
        }
        self.members.change_claim(before, claim);
        Change { claim: uid, is_new, got_node, found_alive }
    }

    pub(super) fn remove_claim(&mut self, uid: &Name) {
        if let Some(claim) = self.claims.get_mut(uid) {
            let before = Listing::of(claim);
            claim.remove(self.now);
            self.members.change_claim(before, claim);
        }
    }

    /// Returns the UID of its claim.
    fn apply_node(&mut self, object: Box<NodeObject>, gone: bool) -> Option<Name> {
        if let Some(without_id) =
            object.provider_id.as_ref().and_then(|_| self.nodes.remove(&object.meta.uid))
        {
            self.members.set_node(&object.meta.uid, &without_id, false);
        }
        let key = object.provider_id.clone().unwrap_or_else(|| object.meta.uid.clone());
        let mut arrival = self.node_arrival();
        let node = self.nodes.entry(key.clone()).or_default();
        // The same instance registered again. News of the older Node is of no use now.
        let registered_again = !node.object.meta.uid.is_empty() && node.object.meta.uid != object.meta.uid;
        if registered_again && (gone || object.meta.created_at < node.object.meta.created_at) {
            return None;
        }
        self.members.set_node(&key, node, false);
        if node.gone_at.is_some() && !gone {
            self.pods.end_node(&object.meta.name, true, arrival.live, self.now);
        }
        if registered_again {
            **node = Node::default();
            arrival.live = false;
        }
        node.update(object, arrival);
        self.members.set_node(&key, node, true);
        if gone { self.remove_node(&key) } else { self.claim_by_provider_id.get(&key).cloned() }
    }

    /// Returns the UID of its claim.
    pub(super) fn remove_node(&mut self, key: &Name) -> Option<Name> {
        let arrival = self.node_arrival();
        let node = self.nodes.get_mut(key)?;
        self.members.set_node(key, node, false);
        node.remove(arrival);
        let uid = self.claim_by_provider_id.get(key)?.clone();
        let live = arrival.live && self.watches.is_synced(Kind::Pod);
        self.pods.end_node(&node.object.meta.name, false, live, self.now);
        Some(uid)
    }

    fn node_arrival(&mut self) -> Arrival {
        self.node_changes += 1;
        Arrival {
            at: self.now,
            earliest: self.watches.earliest(Kind::Node, self.now),
            order: self.node_changes,
            live: self.watches.is_timely(Kind::Node, self.now),
        }
    }
}
