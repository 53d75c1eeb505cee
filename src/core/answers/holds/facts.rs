//! What the holds of one pool's nodes have in common.

use std::cell::OnceCell;
use std::sync::Arc;

use super::hold::Hold;
use crate::core::answers::memory::{Memory, PoolMemory};
use crate::core::answers::trends::repair::Repair;
use crate::core::audit::history::{History, Pool, Signs};
use crate::core::basics::time::Time;
use crate::core::karpenter::pool::NodePool;

/// Each part is worked out once, when a node first needs it.
pub struct PoolFacts<'a> {
    pub history: &'a History,
    pub(super) memory: &'a Memory,
    pub(super) name: &'a str,
    pub(super) now: Time,
    pub(super) stalls: OnceCell<Vec<Hold>>,
    /// The budgets' holds on repair, drift and consolidation.
    pub(super) budgets: [OnceCell<Vec<Hold>>; 3],
    repair: OnceCell<Option<Arc<Repair>>>,
}

impl<'a> PoolFacts<'a> {
    pub fn new(history: &'a History, memory: &'a Memory, name: &'a str) -> Self {
        let (stalls, budgets, repair) = Default::default();
        Self { history, memory, name, now: history.now(), stalls, budgets, repair }
    }

    /// `None` for a node without a NodePool.
    pub fn pool(&self) -> Option<(&'a Pool, &'a NodePool)> {
        let pool = self.history.pool(self.name)?;
        Some((pool, &pool.stored()?.spec))
    }

    /// The same, but also `None` while some of its nodes cannot be seen.
    pub fn whole_pool(&self) -> Option<(&'a Pool, &'a NodePool)> {
        self.pool().filter(|(pool, _)| self.history.sees_whole(pool))
    }

    pub fn remembered(&self) -> Option<&'a PoolMemory> {
        self.memory.pools.get(self.name)
    }

    pub fn karpenter(&self) -> Option<Signs> {
        self.remembered()?.karpenter
    }

    pub fn repair(&self) -> Option<&Arc<Repair>> {
        let repair = || {
            self.whole_pool().map(|(pool, spec)| Arc::new(Repair::of(self.history, self.name, pool, spec)))
        };
        self.repair.get_or_init(repair).as_ref()
    }
}
