//! How many past disruptions another policy would have refused.

use serde::Serialize;

use super::room::Room;
use crate::core::audit::judge::Verdict;
use crate::core::audit::terminations::{Cause, Termination};
use crate::core::karpenter::budget::Reason;
use crate::core::karpenter::pool::NodePool;

/// Each disruption is taken alone, at its own time and beside the nodes that then used the budget.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Refused {
    pub disruptions: usize,
    pub refused: usize,
    /// Those whose reason, time or pool size is not on record.
    pub unknown: usize,
}

impl Refused {
    /// `past` are the terminations of this pool.
    pub fn by<'a>(pool: &NodePool, past: impl IntoIterator<Item = &'a Termination>) -> Self {
        let mut count = Self::default();
        for one in past.into_iter().filter(|one| one.verdict != Verdict::Exempt) {
            let reason = Reason::ALL.into_iter().find(|reason| Cause::from(*reason) == one.cause);
            if reason.is_none() && one.decided_at.is_none() {
                continue;
            }
            count.disruptions += 1;
            match reason.and_then(|reason| is_refused(pool, reason, one)) {
                Some(is_refused) => count.refused += usize::from(is_refused),
                None => count.unknown += 1,
            }
        }
        count
    }
}

fn is_refused(pool: &NodePool, reason: Reason, one: &Termination) -> Option<bool> {
    let (limit, grounds) =
        (pool.policy.budgets.as_ref().ok()?.limit_at(reason, one.decided_at?), &one.evidence.grounds);
    Some(
        pool.rules_out(reason).is_some()
            || limit.is_frozen()
            || Room::of(limit, grounds.pool_size?, grounds.consumer_count as u32).is_full(),
    )
}
