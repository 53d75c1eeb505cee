//! Room in a budget. Only the judge, which has to allow for what it may not have seen, works that out otherwise.

use crate::core::audit::history::Pool;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::{Allowed, Limit, Reason};

#[derive(Clone, Copy, Debug)]
pub struct Room {
    pub allowed: Allowed,
    pub consuming: u32,
    size: u32,
}

impl Room {
    pub fn of(limit: Limit, size: u32, consuming: u32) -> Self {
        Self { allowed: limit.of(size), consuming, size }
    }

    /// As the pool's nodes are now.
    pub fn under(limit: Limit, pool: &Pool, reason: Reason) -> Self {
        Self::of(limit, pool.counts.size().now(), pool.counts.consuming_for(reason))
    }

    /// `None` if the pool is deleted, or its budgets are not understood.
    pub fn at(now: Time, pool: &Pool, reason: Reason) -> Option<Self> {
        Some(Self::under(
            pool.stored()?.spec.policy.budgets.as_ref().ok()?.limit_at(reason, now),
            pool,
            reason,
        ))
    }

    /// How many more nodes may go, of those that there are.
    pub fn left(self) -> u32 {
        self.allowed.nodes().map_or(self.size, |nodes| nodes.saturating_sub(self.consuming).min(self.size))
    }

    pub fn is_full(self) -> bool {
        !self.allowed.admits(self.consuming as usize)
    }

    /// It is full, and not because it allows none.
    pub fn is_used_up(self) -> bool {
        self.is_full() && self.allowed.admits(0)
    }
}
