//! Expiry ignores budgets, so some nodes will go just when none was meant to.

use chrono::TimeDelta;
use itertools::Itertools;
use serde::Serialize;

use crate::core::audit::cluster::members::Members;
use crate::core::audit::{NAMED, Name};
use crate::core::budget::{Reason, Span};
use crate::core::pool::NodePool;
use crate::core::time::{Time, rough};
use crate::core::words::count;

const AHEAD: TimeDelta = TimeDelta::days(7);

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
        let budgets = pool.policy.budgets.as_ref().ok()?;
        let just_before = |at| (at, Name::default(), Name::default());
        let mut due = members.expiring.range(just_before(now)..just_before(now + AHEAD)).peekable();
        if due.peek().is_none() {
            return Some(Self { nodes: 0, first: Vec::new() });
        }
        let period = Span::covering(now, now + AHEAD);
        let frozen = budgets.frozen(Reason::Drifted, period);
        let window = pool.policy.windows[Reason::Drifted].as_ref().map(|window| window.timetable(period));
        let mut unwanted = due.filter(|(at, ..)| {
            frozen.contains(*at) || window.as_ref().is_some_and(|open| !open.contains(*at))
        });
        let first = unwanted.by_ref().take(NAMED);
        let first = first
            .map(|(at, node, _)| Expiring { node: node.clone(), at: *at, frozen: frozen.contains(*at) })
            .collect_vec();
        Some(Self { nodes: first.len() + unwanted.count(), first })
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
