//! What the audit has to do later.

use std::collections::BTreeMap;

use crate::core::basics::Name;
use crate::core::basics::time::Time;

#[derive(Debug)]
pub enum Task {
    Review {
        claim: Name,
    },
    Reconsider,
    CompareGauge,
    /// Pods have left the claim's node.
    FollowPods {
        claim: Name,
    },
    WeighOutages,
    WeighLaunch {
        claim: Name,
        seen_at: Time,
    },
}

#[derive(Debug, Default)]
pub struct Agenda {
    /// By time, and then in the order in which they were scheduled.
    due: BTreeMap<(Time, u64), Task>,
    scheduled: u64,
}

impl Agenda {
    pub fn schedule(&mut self, at: Time, task: Task) {
        self.scheduled += 1;
        self.due.insert((at, self.scheduled), task);
    }

    pub fn next_before(&mut self, limit: Time) -> Option<(Time, Task)> {
        let ((at, _), task) = self.due.first_entry().filter(|next| next.key().0 < limit)?.remove_entry();
        Some((at, task))
    }
}
