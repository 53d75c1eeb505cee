//! What a pool's budgets allow: now, in the coming week, and later in the year.

mod later;
mod week;

use std::collections::BTreeMap;

use serde::Serialize;

pub use self::later::Later;
pub use self::week::{CELLS_PER_DAY, Day, State, Week, telling};
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::{Allowed, Budget, Limit, Reason};
use crate::core::karpenter::pool::NodePool;
use crate::core::karpenter::release::Release;

/// One reason's allowance at one moment. Its JSON is part of the contract.
#[derive(Clone, Debug, Serialize)]
pub struct Allowance {
    /// `nodes`, `unlimited` or `unknown`.
    pub limit: &'static str,
    pub allowed: Option<u32>,
    pub next_change: Option<Time>,
    /// The indices of the active budgets that set it.
    pub budgets: Vec<usize>,
    /// False if the pool's other settings rule this reason out.
    pub occurs: bool,
    #[serde(skip)]
    pub now: Option<Limit>,
    #[serde(skip)]
    pub then: Option<Limit>,
}

impl Allowance {
    pub fn of(pool: &NodePool, reason: Reason, size: Option<u32>, at: Time) -> Self {
        let budgets = pool.policy.budgets.as_ref().ok();
        let limit_at = |time| budgets.map(|budgets| budgets.limit_at(reason, time).sized(telling(size)));
        let (now, next_change) =
            (limit_at(at), budgets.and_then(|budgets| budgets.next_change(reason, size, at)));
        let allowed = now.and_then(|now| now.sized(size).simplified().allowed());
        let binding =
            |budget: &&Budget| now.is_some_and(|now| now.is_set_by(budget.limit.sized(telling(size))));
        Self {
            limit: match allowed {
                Some(Allowed::Nodes(_)) => "nodes",
                Some(Allowed::Unbounded) => "unlimited",
                None => "unknown",
            },
            allowed: allowed.and_then(Allowed::nodes),
            next_change,
            budgets: budgets
                .into_iter()
                .flat_map(|budgets| budgets.active_at(reason, at))
                .filter(binding)
                .map(|budget| budget.index)
                .collect(),
            occurs: pool.rules_out(reason).is_none(),
            now,
            then: next_change.and_then(limit_at),
        }
    }

    /// Repair is left out only where it is known to ignore budgets.
    pub fn all_of(pool: &NodePool, release: Release, size: Option<u32>, at: Time) -> BTreeMap<Reason, Self> {
        let reasons = Reason::ALL
            .into_iter()
            .filter(|reason| *reason != Reason::Unhealthy || may_budget_repair(pool, release));
        reasons.map(|reason| (reason, Self::of(pool, reason, size, at))).collect()
    }
}

pub fn may_budget_repair(pool: &NodePool, release: Release) -> bool {
    release.may_budget_repair() && !pool.is_v1beta1()
}

/// The reasons whose timetables are drawn. Repair is among them unless its release is in doubt.
pub fn drawn_reasons(pool: &NodePool, release: Release) -> &'static [Reason] {
    if release.has_version() && may_budget_repair(pool, release) {
        &Reason::ALL
    } else {
        release.reasons(&pool.policy)
    }
}
