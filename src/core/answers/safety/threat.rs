//! One way in which Karpenter can take a node.

use chrono::TimeDelta;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::core::answers::trends::repair::{Stage, Unhealthy};
use crate::core::audit::history::{Claim, History};
use crate::core::basics::Name;
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::Reason;
use crate::core::karpenter::release::RepairMode;

/// A node that is going now has most likely gone by then.
const SOON: TimeDelta = TimeDelta::hours(1);

#[derive(Clone, Debug)]
pub struct Threat {
    pub ground: Ground,
    pub nodepool: Name,
    /// `None` if it may be any node of the pool.
    pub nodeclaim: Option<Name>,
    pub from: Time,
}

#[derive(Clone, Debug)]
pub enum Ground {
    Open(Vec<Reason>),
    /// The budgets are 0, but until then a decision from before may still lead to a mark.
    Deciding(Time),
    Marked,
    Leaving,
    PoolDeleted,
    /// By how many nodes a static pool is above its replicas.
    ScalingDown(u64),
    Expires,
    NewNodesExpire(TimeDelta),
    Unhealthy(String),
    Rebooting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ThreatKind {
    BudgetOpen,
    Marked,
    Leaving,
    Expiry,
    Repair,
}

impl Ground {
    pub fn kind(&self) -> ThreatKind {
        match self {
            Self::Open(_) | Self::Deciding(_) => ThreatKind::BudgetOpen,
            Self::Marked => ThreatKind::Marked,
            Self::Leaving | Self::PoolDeleted | Self::ScalingDown(_) => ThreatKind::Leaving,
            Self::Expires | Self::NewNodesExpire(_) => ThreatKind::Expiry,
            Self::Unhealthy(_) | Self::Rebooting => ThreatKind::Repair,
        }
    }
}

impl Threat {
    /// Those that a freeze of this pool for that time does not stop, the soonest first.
    pub fn unbudgeted(history: &History, pool: &str, span: Span) -> Vec<Self> {
        let claims = history
            .claims()
            .filter(|claim| claim.gone_at.is_none() && claim.object.meta.pool == pool)
            .collect_vec();
        let all = Self::of_nodes(history, &pool.into(), &claims, span.length());
        let is_within = |one: &Self| {
            matches!(one.ground, Ground::NewNodesExpire(_))
                || (span.start - SOON..span.end).contains(&one.from)
        };
        all.into_iter().filter(is_within).sorted_by_key(|one| (one.from, one.nodeclaim.clone())).collect()
    }

    /// At any time from now. A node that is launched counts only if it lives for less than `length`.
    pub(super) fn of_nodes(
        history: &History,
        pool: &Name,
        claims: &[&Claim],
        length: TimeDelta,
    ) -> Vec<Self> {
        let (now, stored) = (history.now(), history.pool(pool).and_then(|pool| pool.stored()));
        let threat = |claim: Option<&Claim>, (ground, from): (Ground, Time)| Self {
            ground,
            nodepool: pool.clone(),
            nodeclaim: claim.map(|claim| claim.object.meta.name.clone()),
            from: from.max(now),
        };
        let staying =
            claims.iter().filter(|claim| claim.deletion.is_none() && !claim.is_marked()).count() as u64;
        let of_pool = stored.into_iter().flat_map(|stored| {
            let surplus = stored
                .spec
                .replicas()
                .and_then(|replicas| staying.checked_sub(replicas))
                .filter(|nodes| *nodes > 0);
            [
                stored.meta.deleted_at.map(|_| (Ground::PoolDeleted, now)),
                surplus.map(|nodes| (Ground::ScalingDown(nodes), now)),
                stored
                    .spec
                    .expire_after()
                    .filter(|life| *life < length)
                    .map(|life| (Ground::NewNodesExpire(life), now + life)),
            ]
        });
        let of_claims = claims
            .iter()
            .flat_map(|claim| grounds(history, claim).into_iter().map(|one| threat(Some(claim), one)));
        of_claims.chain(of_pool.flatten().map(|one| threat(None, one))).collect()
    }
}

fn grounds(history: &History, claim: &Claim) -> Vec<(Ground, Time)> {
    let (now, pool, node) = (history.now(), &claim.object.meta.pool, history.node_of(claim));
    let release = history.release(pool);
    // Where Karpenter may set no condition, any taint may be its own.
    let may_be_marked = node.is_some_and(|node| node.object.tainted) && !release.rules().has_reason_condition;
    if claim.deletion.is_some() || node.is_some_and(|node| node.leaving.is_some()) {
        return vec![(Ground::Leaving, now)];
    } else if claim.object.is_rebooting() {
        return vec![(Ground::Rebooting, now)];
    } else if claim.is_marked() || claim.reason_condition.is_some() || may_be_marked {
        return vec![(Ground::Marked, now)];
    }
    let unhealthy = node
        .filter(|_| release.repair != Some(RepairMode::Off))
        .and_then(|node| Unhealthy::of(history, node, pool));
    let repair = unhealthy
        .filter(|one| one.stage == Stage::Waiting)
        .map(|one| (Ground::Unhealthy(one.condition), one.due));
    history.expires_at(claim).map(|at| (Ground::Expires, at)).into_iter().chain(repair).collect()
}
