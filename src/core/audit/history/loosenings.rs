//! The latest edits that loosened one pool's budgets.

use std::collections::VecDeque;
use std::sync::Arc;

use serde_json::Value;

use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::{Budgets, Loosening, Reason};

const KEPT: usize = 8;

/// One write of a pool's budgets.
#[derive(Clone, Debug)]
pub struct Write {
    pub at: Time,
    /// It was seen as it happened. Otherwise it happened at `at` or before.
    pub is_exact: bool,
    pub manager: Option<Name>,
}

#[derive(Debug)]
pub struct Loosened {
    pub nodepool: Name,
    pub write: Write,
    pub before: Budgets,
    pub loosening: Loosening,
}

#[derive(Clone, Debug, Default)]
pub struct Loosenings {
    /// The pool's UID and its budgets, which may be those that an earlier run saw.
    last: Option<(Name, Arc<Value>)>,
    all: VecDeque<Arc<Loosened>>,
}

impl Loosenings {
    pub fn latest_first(&self) -> impl Iterator<Item = &Arc<Loosened>> {
        self.all.iter().rev()
    }

    pub fn latest(&self, lifts_freeze: bool) -> Option<&Arc<Loosened>> {
        self.latest_first().find(|one| one.loosening.lifts_freeze == lifts_freeze)
    }

    /// `budgets` are as stored, in the pool with this name and UID.
    pub(super) fn follow(
        &mut self,
        (nodepool, uid): (&Name, &Name),
        budgets: Arc<Value>,
        write: Write,
        occurs: impl Fn(Reason) -> bool,
        size: Option<u32>,
    ) -> Option<Arc<Loosened>> {
        let (_, before) = self
            .last
            .replace((uid.clone(), budgets.clone()))
            .filter(|(own, old)| own == uid && *old != budgets)?;
        let (before, after) = (Budgets::stored(&before).ok()?, Budgets::stored(&budgets).ok()?);
        let loosening = Loosening::of(&before, &after, occurs, size, write.at)?;
        if self.all.len() == KEPT {
            // The latest of each kind must stay.
            let oldest_alike =
                self.all.iter().position(|one| one.loosening.lifts_freeze == loosening.lifts_freeze);
            self.all.remove(oldest_alike.unwrap_or(0));
        }
        self.all.push_back(Arc::new(Loosened { nodepool: nodepool.clone(), write, before, loosening }));
        self.all.back().cloned()
    }
}
