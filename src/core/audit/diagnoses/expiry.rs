//! Expiry ignores budgets, so some nodes will go just when none was meant to.

use chrono::TimeDelta;
use itertools::Itertools;
use serde::Serialize;

use super::Members;
use crate::core::audit::{NAMED, Name};
use crate::core::budget::{Reason, Span};
use crate::core::pool::NodePool;
use crate::core::time::{Time, rough};
use crate::core::words::count;

pub(super) const AHEAD: TimeDelta = TimeDelta::days(7);

#[derive(Debug, Serialize)]
pub struct ExpiringInFreeze {
    pub nodes: usize,
    /// The soonest.
    pub first: Vec<Expiring>,
}

#[derive(Debug, Serialize)]
pub struct Expiring {
    pub node: Name,
    pub at: Time,
    /// Drift is frozen then; otherwise only the declared window is shut.
    pub frozen: bool,
}

impl ExpiringInFreeze {
    pub fn of(members: &Members, pool: &NodePool, now: Time) -> Option<Self> {
        let period = Span::covering(now, now + AHEAD);
        let frozen = pool.budgets.as_ref().ok()?.frozen(Reason::Drifted, period);
        let window = pool.windows[Reason::Drifted].as_ref().map(|window| window.timetable(period));
        let due = members.claims.iter().filter_map(|claim| Some((claim.object.expires_at()?, claim.label())));
        let unwanted =
            |at: Time| frozen.contains(at) || window.as_ref().is_some_and(|open| !open.contains(at));
        let due = due.filter(|(at, _)| (now..now + AHEAD).contains(at) && unwanted(*at)).collect_vec();
        let first = due.iter().k_smallest(NAMED).map(|(at, node)| Expiring {
            node: Name::clone(node),
            at: *at,
            frozen: frozen.contains(*at),
        });
        Some(Self { nodes: due.len(), first: first.collect() })
    }

    pub fn summary(&self, now: Time) -> Option<String> {
        let first = self.first.first()?;
        Some(format!(
            "{} will expire {} within a week, the first in {}. Expiry ignores budgets.",
            count(self.nodes, "node"),
            if self.first.iter().all(|one| one.frozen) {
                "during a freeze"
            } else {
                "outside the declared window"
            },
            rough(first.at - now),
        ))
    }
}
