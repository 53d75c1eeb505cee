//! The drift backlog: which nodes wait, since when, and how many went while drift was last allowed.

use std::collections::VecDeque;

use chrono::TimeDelta;
use serde::Serialize;

use crate::core::budget::timetable::minute_of;
use crate::core::budget::{Budgets, Reason, Span};
use crate::core::history::{History, SKEW};
use crate::core::time::{Time, rough, stamp};
use crate::core::words::count;

/// Far enough back for a monthly window.
pub const LOOKBACK_DAYS: i64 = 62;
const MAX_MINUTES: usize = 2_000;

/// How many drifted nodes went, by the minute of their mark, the oldest first.
#[derive(Clone, Debug, Default)]
pub struct Replaced(VecDeque<(i32, u32)>);

impl Replaced {
    pub fn add(&mut self, marked_at: Time) {
        let minute = minute_of(marked_at) as i32;
        match self.0.binary_search_by_key(&minute, |(minute, _)| *minute) {
            Ok(index) => self.0[index].1 += 1,
            Err(index) => self.0.insert(index, (minute, 1)),
        }
        if self.0.len() > MAX_MINUTES {
            self.0.pop_front();
        }
    }

    fn between(&self, from: Time, until: Time) -> u32 {
        let minutes = minute_of(from)..minute_of(until);
        self.0
            .iter()
            .filter(|(minute, _)| minutes.contains(&i64::from(*minute)))
            .map(|(_, nodes)| nodes)
            .sum()
    }
}

/// A pool's drifted nodes, and those that went before them.
#[derive(Debug)]
pub struct Drifted {
    nodes: usize,
    oldest: Option<Time>,
    /// When those expire that Karpenter has not marked yet.
    expiries: Vec<Time>,
    replaced: Replaced,
}

impl Drifted {
    pub fn of(history: &History, pool: &str, replaced: Replaced) -> Self {
        let members = history.members(pool);
        let claims = members.drifted.iter().filter_map(|(_, uid)| history.claim(uid));
        let waiting = claims.filter(|claim| !claim.is_marked());
        Self {
            nodes: members.drifted.len(),
            oldest: members.drifted.iter().find_map(|(since, _)| *since),
            expiries: waiting.filter_map(|claim| history.expires_at(claim)).collect(),
            replaced,
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Backlog {
    pub nodes: usize,
    pub oldest: Option<Time>,
    /// For how long the present budgets would have allowed drift since then.
    pub open_seconds: Option<i64>,
    pub frozen: Option<bool>,
    /// While it is frozen, when that ends; otherwise when the opening after this one begins.
    pub next_opening: Option<Time>,
    /// The current one, or else the latest. `None` if drift is never frozen.
    pub last_opening: Option<Opening>,
    /// How many of the nodes will expire before the present freeze ends.
    #[serde(skip)]
    expiring_first: usize,
}

#[derive(Debug, Serialize)]
pub struct Opening {
    pub start: Time,
    /// `None` while it lasts.
    pub end: Option<Time>,
    /// `None` if it was over before our history begins.
    pub replaced: Option<u32>,
}

impl Backlog {
    pub fn of(drifted: &Drifted, budgets: Option<&Budgets>, known_since: Time, now: Time) -> Self {
        let oldest = drifted.oldest;
        let mut backlog = Self {
            nodes: drifted.nodes,
            oldest,
            open_seconds: None,
            frozen: None,
            next_opening: None,
            last_opening: None,
            expiring_first: 0,
        };
        let Some(budgets) = budgets else { return backlog };

        let waited = oldest.map_or(0, |oldest| (now - oldest).num_days() + 1);
        let days = if budgets.repeat_weekly() { waited.clamp(8, LOOKBACK_DAYS) } else { LOOKBACK_DAYS };
        let past = Span::covering(now - TimeDelta::days(days), now);
        let open = budgets.frozen(Reason::Drifted, past).complement();
        backlog.frozen = Some(!open.contains(now));
        backlog.open_seconds = oldest.map(|start| open.length_within(Span { start, end: now }).num_seconds());
        backlog.next_opening = budgets.next_opening(Reason::Drifted, now);
        let is_in_freeze =
            |at: &&Time| !open.contains(now) && backlog.next_opening.is_none_or(|end| **at < end);
        backlog.expiring_first = drifted.expiries.iter().filter(is_in_freeze).count();
        backlog.last_opening = open.spans().last().filter(|_| !open.is_always()).map(|span| {
            // Clocks differ and Karpenter takes time to decide, so a mark may fall just outside its opening.
            let replaced = (span.end > known_since)
                .then(|| drifted.replaced.between(span.start - SKEW, span.end + SKEW * 3));
            Opening { start: span.start, end: Some(span.end).filter(|end| *end <= now), replaced }
        });
        backlog
    }

    pub fn summary(&self, now: Time) -> Option<String> {
        let nodes = Some(self.nodes).filter(|nodes| *nodes > 0)?;
        let (verb, first) = if nodes == 1 { ("has", "It") } else { ("have", "The first") };
        let mut text = format!("{} {verb} not been replaced yet.", count(nodes, "drifted node"));
        text.extend(self.oldest.map(|oldest| format!(" {first} drifted {} ago.", rough(now - oldest))));
        text += &match (self.frozen, self.next_opening) {
            (Some(true), Some(opens)) => {
                format!(
                    " The budgets allow no drift replacement until {} (in {}).",
                    stamp(opens),
                    rough(opens - now)
                )
            }
            (Some(true), None) => {
                " The budgets allow no drift replacement, and no schedule changes that.".into()
            }
            (Some(false), _) => " Drift is not frozen now.".into(),
            (None, _) => String::new(),
        };
        if self.expiring_first > 0 {
            text += &format!(
                " {} will expire during this freeze instead, because expiry ignores budgets.",
                count(self.expiring_first, "drifted node")
            );
        }
        if let Some(Opening { end, replaced: Some(replaced), .. }) = self.last_opening {
            text += &format!(
                " Karpenter {} {} {}.",
                if end.is_some() { "replaced" } else { "has replaced" },
                count(replaced, "node"),
                if end.is_some() {
                    "the last time that drift was allowed"
                } else {
                    "since the last freeze ended"
                }
            );
        }
        Some(text)
    }
}
