//! Whether Karpenter can start to remove, or go on removing, a node in the coming time. A yes is a promise, so it
//! rests on current watches, and on budgets that have been 0 for longer than a decision takes.

mod budgets;
mod threat;

use chrono::TimeDelta;
use itertools::Itertools;

use self::budgets::Openness;
pub use self::threat::{Ground, Threat, ThreatKind};
use crate::core::answers::trends::pace::ASSUMED;
use crate::core::audit::history::{History, LAG, LONGEST_DELAY, LONGEST_LAG, SKEW};
use crate::core::audit::judge::Grace;
use crate::core::basics::spans::{Span, Spans};
use crate::core::basics::time::Time;
use crate::core::basics::{Name, typed};
use crate::core::karpenter::budget::Unjudgeable;
use crate::core::karpenter::release::RepairMode;

const LONGEST_DAYS: i64 = 90;
/// How far the next safe time is looked for.
pub const DAYS_AHEAD: i64 = 370;
const CHANCES_KEPT: usize = 100;

pub fn parse_length(text: &str) -> Result<TimeDelta, String> {
    let length =
        typed::length(text).ok().filter(|length| (1..=LONGEST_DAYS * 86_400).contains(&length.num_seconds()));
    length.ok_or_else(|| format!("{text:?} is not a length from 1s to {LONGEST_DAYS}d, such as 2h"))
}

/// Why there is no answer.
#[derive(Debug)]
pub enum Doubt {
    Unread,
    /// Since when the watches have not been shown to be current.
    Stale(Option<Time>),
    Clocks,
    NoSuchPool(Name),
    NotUnderstood(Name, Unjudgeable),
}

#[derive(Debug)]
pub struct Safety {
    pub span: Span,
    pub doubt: Option<Doubt>,
    /// The soonest first.
    pub threats: Vec<Threat>,
    /// The coming times that are long enough, and for which nothing is foreseen. Nodes that are going may still be there.
    pub chances: Spans,
    pub pools: usize,
    pub spot_nodes: usize,
    /// False only if repair is known to be off in every pool.
    pub may_repair: bool,
}

impl Safety {
    pub fn of(history: &History, grace: Grace, length: TimeDelta, only: Option<&str>) -> Self {
        let (now, watches) = (history.now(), history.watches());
        let is_asked = |name: &Name| only.is_none_or(|only| only == name);
        let pools = history.pools().iter().filter(|(name, _)| is_asked(name)).collect_vec();
        let stored =
            pools.iter().filter_map(|(name, pool)| Some((*name, &pool.stored()?.spec))).collect_vec();
        let claims =
            history.claims().filter(|claim| claim.gone_at.is_none() && is_asked(&claim.object.meta.pool));
        let claims = claims.into_group_map_by(|claim| &claim.object.meta.pool);

        // Karpenter's clock decides when a schedule opens and a node expires.
        let skew = SKEW.max(watches.clock_offset().abs() + LAG);
        let (span, ahead) =
            (Span { start: now, end: now + length }, Span::days(now, DAYS_AHEAD + length.num_days()));
        let seen_until = if watches.show_currency() { watches.shown_until() } else { Some(now) };
        let (mut threats, mut busy) = (Vec::new(), Vec::new());
        for (name, pool) in &pools {
            let openness = Openness::of(history, pool, grace, skew, seen_until.unwrap_or(now), ahead);
            let unbudgeted =
                Threat::of_nodes(history, name, claims.get(name).map_or(&[], Vec::as_slice), length);
            busy.extend(openness.busy());
            busy.extend(unbudgeted.iter().map(|one| match one.ground {
                Ground::NewNodesExpire(_) => ahead,
                Ground::Expires | Ground::Unhealthy(_) => {
                    Span { start: one.from - skew, end: one.from + ASSUMED[2] }
                }
                _ => Span { start: now, end: now },
            }));
            threats.extend(
                openness.threats(name).into_iter().chain(unbudgeted).filter(|one| one.from - skew < span.end),
            );
        }
        threats.sort_by_key(|one| (one.from, one.ground.kind(), one.nodepool.clone(), one.nodeclaim.clone()));
        let quiet =
            Spans::from_iter([Span { start: now, end: ahead.end }]).without(&busy.into_iter().collect());

        let not_understood = stored
            .iter()
            .find_map(|(name, spec)| Some(((*name).clone(), spec.policy.budgets.as_ref().err()?.clone())));
        let is_read = watches.are_synced()
            && history.unreadable().all(|object| object.kind.is_workload() || !is_asked(&object.meta.pool));
        let doubt = match (not_understood, only) {
            _ if !is_read => Some(Doubt::Unread),
            _ if seen_until.is_none_or(|at| now - at > LONGEST_DELAY) => Some(Doubt::Stale(seen_until)),
            _ if watches.clocks_apart_at().is_some_and(|at| now - at < LONGEST_LAG) => Some(Doubt::Clocks),
            (_, Some(name)) if stored.is_empty() && claims.is_empty() => Some(Doubt::NoSuchPool(name.into())),
            (found, _) => found.map(|(name, why)| Doubt::NotUnderstood(name, why)),
        };
        Self {
            span,
            doubt,
            threats,
            chances: quiet.iter().filter(|one| one.length() >= length).take(CHANCES_KEPT).collect(),
            pools: stored.len(),
            spot_nodes: claims.values().flatten().filter(|claim| claim.is_spot()).count(),
            may_repair: stored.iter().any(|(name, _)| history.release(name).repair != Some(RepairMode::Off)),
        }
    }

    pub fn is_safe(&self) -> bool {
        self.doubt.is_none() && self.threats.is_empty()
    }
}
