//! A pool's drifted and leaving nodes, and what their holds add up to. It keeps no hold of a pod, since there can
//! be one for every pod of the cluster.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use foldhash::HashSet;
use itertools::Itertools;

use super::facts::PoolFacts;
use super::hold::{Hold, HoldKind, Why};
use super::node::holds_of;
use super::stalls;
use crate::core::audit::history::{Claim, ConsumerState};
use crate::core::basics::Name;
use crate::core::basics::text::NAMED;
use crate::core::basics::time::Time;
use crate::core::karpenter::pods::Owner;
use crate::core::karpenter::protection::Clears;
use crate::core::karpenter::protection::Protection;

#[derive(Debug, Default)]
pub struct Held {
    /// Those that are leaving, the oldest first, and then the drifted ones in Karpenter's order.
    pub nodes: Vec<HeldNode>,
    pub stalls: Vec<Hold>,
    /// How many nodes use the budget only because they are NotReady.
    pub not_ready: u32,
    /// Without an owner it is the pool's own.
    pub blockers: BTreeMap<(Option<Owner>, HoldKind), Blocking>,
    /// How many nodes the pods of each namespace block for more than minutes.
    pub by_namespace: BTreeMap<(Name, HoldKind), usize>,
}

/// The holds of one kind and one owner.
#[derive(Clone, Debug)]
pub struct Blocking {
    pub nodes: usize,
    /// The first few.
    pub nodeclaims: Vec<Name>,
    /// The latest.
    pub clears: Clears,
    /// That of one of its pods.
    pub protection: Option<Protection>,
}

impl Blocking {
    pub fn add(&mut self, other: Self) {
        (self.nodes, self.clears) = (self.nodes + other.nodes, self.clears.max(other.clears));
        self.nodeclaims.extend(other.nodeclaims.into_iter().take(NAMED - self.nodeclaims.len()));
    }
}

#[derive(Debug)]
pub struct HeldNode {
    pub nodeclaim: Name,
    pub is_drifted: bool,
    pub drifted_since: Option<Time>,
    /// When its mark or its deletion began.
    pub going_since: Option<Time>,
    pub deleted_at: Option<Time>,
    pub uses_budget: bool,
    pub expires_at: Option<Time>,
    pub grace_period: Option<TimeDelta>,
    pub deadline: Option<Time>,
    /// All that it is waiting for now. That leaves out a drain that is still to come.
    pub held_by: Vec<HoldKind>,
    /// Whether one of those, besides the budgets, will not pass within minutes.
    pub is_blocked: bool,
    /// When the last hold on each step clears, and the kinds of those that last. The budgets are left out.
    pub mark: Clears,
    pub drain: Clears,
    pub lasting: Vec<HoldKind>,
}

impl Held {
    /// `None` while some of the pool's nodes cannot be seen.
    pub fn of(facts: &PoolFacts) -> Option<Self> {
        let ((pool, _), members) = (facts.whole_pool()?, facts.history.members(facts.name));
        let impaired = || pool.consumption.now().filter(|one| one.impaired_since.is_some());
        let not_ready =
            impaired().filter(|one| one.impaired_state() == ConsumerState::NotReady && one.mark.is_none());
        let mut held = Self {
            not_ready: not_ready.count() as u32,
            stalls: stalls::of_pool(facts).into(),
            ..Self::default()
        };
        let impaired = HashSet::from_iter(impaired().map(|one| &one.claim));
        let uids =
            members.leaving.iter().map(|(_, uid)| uid).chain(members.drifted.iter().map(|(_, uid)| uid));
        for claim in uids.filter_map(|uid| facts.history.claim(uid)) {
            held.add(facts, claim, impaired.contains(claim.uid()));
        }
        held.stalls.extend(stalls::overdue(facts));
        Some(held)
    }

    pub fn leaving(&self) -> impl Iterator<Item = &HeldNode> {
        self.nodes.iter().take_while(|node| node.deleted_at.is_some())
    }

    fn add(&mut self, facts: &PoolFacts, claim: &Claim, is_impaired: bool) {
        let (object, deleted_at) = (&claim.object, claim.deletion.map(|deletion| deletion.at));
        let marked_at = claim.standing_mark().filter(|_| claim.is_marked()).map(|mark| mark.decided_at());
        let (holds, going_since) = (holds_of(facts, claim), marked_at.or(deleted_at));
        let is_present = |hold: &&Hold| going_since.is_some() || hold.stops_drift();
        let own = || holds.iter().filter(|hold| !matches!(hold.why, Why::NoRoom(_) | Why::BudgetUnknown(_)));
        let on_drain = |hold: &&Hold| going_since.is_some() || hold.stops_drain();
        let lasts = |hold: &&Hold| hold.clears != Clears::Soon;

        // A node that drains as it should is not blocked.
        let blockers = own().filter(is_present).map(|hold| ((hold.owner(), hold.kind()), hold));
        let blockers = blockers.filter(|((owner, _), hold)| owner.is_some() || lasts(hold));
        let blockers = blockers.into_grouping_map().max_by_key(|_, hold| hold.clears);
        let lasting = blockers.iter().filter(|(_, hold)| lasts(hold));
        for key in
            lasting.filter_map(|((owner, kind), _)| Some((owner.as_ref()?.0.clone(), *kind))).sorted().dedup()
        {
            *self.by_namespace.entry(key).or_default() += 1;
        }
        for (key, hold) in blockers {
            let one = Blocking {
                nodes: 1,
                nodeclaims: vec![object.meta.name.clone()],
                clears: hold.clears,
                protection: hold.protection().cloned(),
            };
            match self.blockers.get_mut(&key) {
                Some(known) => known.add(one),
                None => _ = self.blockers.insert(key, one),
            }
        }
        let is_failing = |hold: &&Hold| hold.kind() == HoldKind::ReplacementFailing;
        if !self.stalls.iter().any(|hold| is_failing(&hold)) {
            self.stalls.extend(holds.iter().find(is_failing).cloned());
        }
        let latest = |holds: &mut dyn Iterator<Item = &Hold>| {
            holds.map(|hold| hold.clears).fold(Clears::Soon, Clears::max)
        };
        let in_the_way = own().filter(|hold| hold.stops_drift() || on_drain(hold)).filter(lasts);
        self.nodes.push(HeldNode {
            nodeclaim: object.meta.name.clone(),
            is_drifted: object.drifted.is_some(),
            drifted_since: object.drifted.as_ref().and_then(|drift| drift.since),
            going_since,
            deleted_at,
            uses_budget: is_impaired || deleted_at.is_none() && marked_at.is_some(),
            expires_at: facts.history.expires_at(claim),
            grace_period: object.grace_period,
            deadline: claim.drain_deadline(),
            held_by: holds.iter().filter(is_present).map(Hold::kind).sorted().dedup().collect(),
            is_blocked: own().filter(is_present).any(|hold| lasts(&hold)),
            mark: latest(&mut own().filter(|hold| hold.stops_drift())),
            drain: latest(&mut own().filter(on_drain)),
            lasting: in_the_way.map(Hold::kind).sorted().dedup().collect(),
        });
    }
}
