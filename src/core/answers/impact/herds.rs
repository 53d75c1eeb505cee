//! Nodes that were launched together expire together, and no budget paces that.

use chrono::TimeDelta;
use itertools::Itertools;

use crate::core::answers::trends::pace::Pace;
use crate::core::audit::history::{Claim, History};
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::Reason;

const FEWEST: usize = 3;

#[derive(Clone, Debug)]
pub struct Herd {
    pub first: Time,
    pub last: Time,
    pub nodes: usize,
    pub pool_size: u32,
    /// How many the budgets would let go at once for drift.
    pub allowed: u32,
}

impl Herd {
    /// Those of one pool, the soonest first. `claims` are all of its own.
    pub fn all(history: &History, pool: &Name, claims: &[&Claim], pace: Option<&Pace>) -> Vec<Self> {
        let Some((pool, Ok(budgets))) =
            history.pool(pool).and_then(|pool| Some((pool, &pool.stored()?.spec.policy.budgets)))
        else {
            return Vec::new();
        };
        let (pool_size, one_replacement) = (pool.counts.size().now(), Pace::usual_replacement(pace));
        let times = claims
            .iter()
            .filter(|claim| claim.deletion.is_none())
            .filter_map(|claim| history.expires_at(claim));
        let (times, mut herds) = (times.sorted().collect_vec(), Vec::new());
        let mut rest = &times[..];
        while let Some(&first) = rest.first() {
            let nodes = rest.partition_point(|at| *at - first <= one_replacement);
            let allowed = (nodes >= FEWEST)
                .then(|| budgets.limit_at(Reason::Drifted, first).of(pool_size).nodes())
                .flatten();
            let herd = allowed.filter(|allowed| nodes > *allowed as usize).map(|allowed| Self {
                first,
                last: rest[nodes - 1],
                nodes,
                pool_size,
                allowed,
            });
            rest = &rest[if herd.is_some() { nodes } else { 1 }..];
            herds.extend(herd);
        }
        herds
    }

    pub fn has(&self, history: &History, claim: &Claim) -> bool {
        claim.deletion.is_none()
            && history.expires_at(claim).is_some_and(|at| (self.first..=self.last).contains(&at))
    }

    pub fn length(&self) -> TimeDelta {
        self.last - self.first
    }
}
