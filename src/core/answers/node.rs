//! The answer to `why` for a node: its termination, or its state while it is still there.

use itertools::Itertools;

use super::holds::{Cutoff, Hold, PoolFacts, holds_of};
use super::impact::Herd;
use super::memory::Memory;
use super::room::Room;
use super::trends::Trends;
use super::trends::churn::Undone;
use super::trends::repair::{self, Unhealthy};
use crate::core::audit::history::{Claim, History, Pod, Quote, Topic};
use crate::core::audit::observation::{Kind, Reboot};
use crate::core::audit::terminations::{DriftCause, Instance, Termination};
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::Reason;
use crate::core::karpenter::pods::Role;
use crate::core::karpenter::protection::IgnoredAnnotation;

#[derive(Debug)]
pub struct NodeAnswer {
    pub at: Time,
    pub termination: Option<Termination>,
    /// Set if that was a consolidation, and Karpenter then had to launch another node.
    pub undone: Option<Undone>,
    pub node: Option<LiveNode>,
}

#[derive(Debug)]
pub struct LiveNode {
    pub nodeclaim: Name,
    pub node: Option<Name>,
    pub nodepool: Name,
    pub instance: Option<Instance>,
    pub stage: Stage,
    /// Its mark or its deletion has a record, which takes some seconds.
    pub is_recorded: bool,
    pub drift: Option<(Option<Time>, DriftCause)>,
    pub health: Health,
    pub expires_at: Option<Time>,
    /// The nodes that it expires together with.
    pub herd: Option<Herd>,
    pub holds: Vec<Hold>,
    pub cutoffs: Vec<Cutoff>,
    /// Karpenter's last word on what blocked it, however old.
    pub last_blocked: Option<Quote>,
    pub sees_events: bool,
    /// The pods that keep it from being empty; `None` if pods are not watched.
    pub occupants: Option<Vec<String>>,
    /// By pod.
    pub ignored: Vec<(String, IgnoredAnnotation)>,
}

#[derive(Debug)]
pub enum Stage {
    /// The cluster cannot be read.
    Unseen,
    Gone,
    /// With the drifted nodes for which it leaves no room, if it uses the budget.
    Leaving {
        since: Time,
        deadline: Option<Time>,
        crowds_out: Option<Vec<Name>>,
    },
    Marked(Time),
    BeingMarked,
    Rebooting(Reboot),
    WithoutPool,
    Starting,
    Running,
}

#[derive(Debug)]
pub enum Health {
    /// Also while it boots.
    Healthy,
    /// No known repair policy covers that.
    NotReady,
    /// With the condition.
    Unhealthy(String),
}

impl NodeAnswer {
    /// About the NodeClaim that exists now, by its own name or its Node's. `latest` is the latest termination under
    /// that name, which may be of an earlier node. `is_counted` is `None` for a claim that has no record.
    pub fn of(
        history: &History,
        memory: &Memory,
        trends: &Trends,
        is_counted: impl Fn(&Claim) -> Option<bool>,
        name: &str,
        latest: Option<Termination>,
    ) -> Option<Self> {
        let named = |claim: &&Claim| {
            (claim.object.meta.name == name || claim.object.node_name.as_deref() == Some(name))
                // One that is gone has no record yet while its verdict is pending.
                && (claim.gone_at.is_none() || is_counted(claim).is_none())
        };
        let claim = history.claims().filter(named).max_by_key(|claim| claim.object.meta.created_at);
        let node = claim.map(|claim| {
            let is_recorded = is_counted(claim).is_some_and(|is_counted| is_counted || claim.is_marked());
            LiveNode::of(&PoolFacts::new(history, memory, &claim.object.meta.pool), claim, is_recorded)
        });
        let termination =
            latest.filter(|latest| claim.is_none_or(|claim| claim.object.meta.name == latest.nodeclaim));
        let undone =
            termination.as_ref().and_then(|one| trends.of(&one.nodepool).consolidations.undone(&one.uid));
        (node.is_some() || termination.is_some()).then_some(Self {
            at: history.now(),
            termination,
            undone,
            node,
        })
    }
}

impl LiveNode {
    fn of(facts: &PoolFacts, claim: &Claim, is_recorded: bool) -> Self {
        let (history, object, stage) = (facts.history, &claim.object, Stage::of(facts, claim));
        let pods = history.pods_of(claim).map(|pods| {
            pods.filter(|pod| pod.state.is_active()).sorted_by_cached_key(|pod| pod.full_name()).collect_vec()
        });
        let ignored = pods.iter().flatten().filter_map(|pod| {
            Some((pod.full_name(), IgnoredAnnotation::of(&pod.traits, history.pod_rules(claim))?))
        });
        let pool = &object.meta.pool;
        let neighbours = history.claims().filter(|other| other.object.meta.pool == *pool).collect_vec();
        let herds = Herd::all(history, pool, &neighbours, facts.remembered().map(|memory| &memory.pace));
        let is_movable = |pod: &&Pod| pod.traits.role == Role::Movable;
        Self {
            nodeclaim: object.meta.name.clone(),
            node: object.node_name.clone(),
            nodepool: object.meta.pool.clone(),
            instance: Instance::of(object),
            holds: if matches!(stage, Stage::Unseen | Stage::Gone) {
                Vec::new()
            } else {
                holds_of(facts, claim)
            },
            stage,
            is_recorded,
            drift: object.drifted.as_ref().map(|drift| drift.since).zip(DriftCause::of(history, claim)),
            health: Health::of(history, claim).unwrap_or(Health::Healthy),
            expires_at: history.expires_at(claim),
            herd: herds.into_iter().find(|herd| herd.has(history, claim)),
            cutoffs: Cutoff::all(history, claim),
            last_blocked: history.latest_remark(claim, Topic::Blocked),
            sees_events: history.watches().is_synced(Kind::Event),
            ignored: ignored.collect(),
            occupants: pods.map(|pods| pods.into_iter().filter(is_movable).map(Pod::full_name).collect()),
        }
    }
}

impl Stage {
    fn of(facts: &PoolFacts, claim: &Claim) -> Self {
        let object = &claim.object;
        if !facts.history.watches().are_synced() {
            Self::Unseen
        } else if claim.gone_at.is_some() {
            Self::Gone
        } else if let Some(deletion) = claim.deletion {
            Self::Leaving {
                since: deletion.at,
                deadline: claim.drain_deadline(),
                crowds_out: crowds_out(facts.history, claim),
            }
        } else if let Some(mark) = claim.standing_mark()
            && claim.is_marked()
        {
            Self::Marked(mark.decided_at())
        } else if claim.reason_condition.is_some() {
            Self::BeingMarked
        } else if let Some(reboot) = object.reboot.as_deref().filter(|reboot| reboot.is_under_way) {
            Self::Rebooting(reboot.clone())
        } else if facts.pool().is_none() {
            Self::WithoutPool
        } else if object.initialized {
            Self::Running
        } else {
            Self::Starting
        }
    }
}

fn crowds_out(history: &History, claim: &Claim) -> Option<Vec<Name>> {
    let name = &claim.object.meta.pool;
    let pool = history.pool(name)?;
    pool.consumption.now().find(|one| one.claim == *claim.uid() && one.impaired_since.is_some())?;
    let is_used_up = Room::at(history.now(), pool, Reason::Drifted).is_some_and(Room::is_used_up);
    let drifted = history.members(name).drifted.iter().filter_map(|(_, uid)| history.claim(uid));
    Some(
        drifted
            .filter(|other| is_used_up && !other.is_marked())
            .map(|other| other.object.meta.name.clone())
            .collect(),
    )
}

impl Health {
    fn of(history: &History, claim: &Claim) -> Option<Self> {
        let node = history.node_of(claim)?;
        match Unhealthy::of(history, node, &claim.object.meta.pool) {
            Some(own) => (own.stage != repair::Stage::Booting).then_some(Self::Unhealthy(own.condition)),
            None => (claim.object.initialized && node.not_ready_since.is_some()).then_some(Self::NotReady),
        }
    }
}
