//! Expiry ignores budgets, so it can delete nodes during a freeze or outside the declared window.

use chrono::TimeDelta;
use itertools::Itertools;
use serde::Serialize;

use crate::core::audit::history::History;
use crate::core::basics::Name;
use crate::core::basics::spans::Span;
use crate::core::basics::text::NAMED;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::Reason;
use crate::core::karpenter::policy::Policy;

const AHEAD: TimeDelta = TimeDelta::days(7);

/// The nodes that expire within a week, the soonest first.
fn due(history: &History, pool: &str) -> Vec<(Time, Name)> {
    let (from, until) = (history.now(), history.now() + AHEAD);
    // The index goes by each claim's own expireAfter, which such a provider may cut short.
    if history.provider(pool).longest_life.is_some() {
        let claims =
            history.claims().filter(|claim| claim.object.meta.pool == pool && claim.deletion.is_none());
        let due = claims.filter_map(|claim| Some((history.expires_at(claim)?, claim.label().clone())));
        return due.filter(|(at, _)| (from..until).contains(at)).sorted().collect();
    }
    let just_before = |at| (at, Name::default(), Name::default());
    let due = history.members(pool).expiring.range(just_before(from)..just_before(until));
    due.map(|(at, node, _)| (*at, node.clone())).collect()
}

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
    /// Drift is frozen then; otherwise only the declared window is shut, or a dated freeze holds.
    pub frozen: bool,
}

impl ExpiringInFreeze {
    pub fn of(history: &History, pool: &str, policy: &Policy) -> Option<Self> {
        let (budgets, due, now) = (policy.budgets.as_ref().ok()?, due(history, pool), history.now());
        if due.is_empty() {
            return Some(Self { nodes: 0, first: Vec::new() });
        }
        let period = Span::covering(now, now + AHEAD);
        let frozen = budgets.frozen(Reason::Drifted, period);
        let window = policy.declared_open(Reason::Drifted, period);
        let mut unwanted = due.iter().filter(|(at, _)| {
            frozen.contains(*at) || window.as_ref().is_some_and(|open| !open.contains(*at))
        });
        let first = unwanted.by_ref().take(NAMED);
        let first = first
            .map(|(at, node)| Expiring { node: node.clone(), at: *at, frozen: frozen.contains(*at) })
            .collect_vec();
        Some(Self { nodes: first.len() + unwanted.count(), first })
    }
}
