//! The drift backlog: who waits, since when, and whether the openings are enough.

use std::collections::VecDeque;

use chrono::TimeDelta;
use chrono_tz::Tz;
use serde::Serialize;

use crate::core::budget::timetable::minute_of;
use crate::core::budget::{Budgets, Reason, Span};
use crate::core::history::{Members, SKEW};
use crate::core::time::{Time, long, rough};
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
    replaced: Replaced,
}

impl Drifted {
    pub fn of(members: &Members, replaced: Replaced) -> Self {
        Self {
            nodes: members.drifted.len(),
            oldest: members.drifted.iter().find_map(|(since, _)| *since),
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
        };
        let Some(budgets) = budgets else { return backlog };

        let waited = oldest.map_or(0, |oldest| (now - oldest).num_days() + 1);
        let days = if budgets.repeat_weekly() { waited.clamp(8, LOOKBACK_DAYS) } else { LOOKBACK_DAYS };
        let past = Span::covering(now - TimeDelta::days(days), now);
        let open = budgets.frozen(Reason::Drifted, past).complement();
        backlog.frozen = Some(!open.contains(now));
        backlog.open_seconds = oldest.map(|start| open.length_within(Span { start, end: now }).num_seconds());
        backlog.next_opening = budgets.next_opening(Reason::Drifted, now);
        backlog.last_opening = open.spans().last().filter(|_| !open.is_always()).map(|span| {
            // A mark may show a little before its opening, by another clock, and in the grace after.
            let replaced = (span.end > known_since)
                .then(|| drifted.replaced.between(span.start - SKEW, span.end + SKEW * 3));
            Opening { start: span.start, end: Some(span.end).filter(|end| *end <= now), replaced }
        });
        backlog
    }

    pub fn summary(&self, now: Time) -> Option<String> {
        let mut text = format!(
            "{} waiting to be replaced",
            count(Some(self.nodes).filter(|nodes| *nodes > 0)?, "drifted node")
        );
        text += &self
            .oldest
            .map(|oldest| format!(", the oldest for {}", rough(now - oldest)))
            .unwrap_or_default();
        text += &match (self.frozen, self.next_opening) {
            (Some(true), Some(opens)) => {
                format!(". Drift is frozen until {}, in {}.", long(opens, Tz::UTC), rough(opens - now))
            }
            (Some(true), None) => ". Drift is frozen, and no schedule opens it.".into(),
            (Some(false), _) => ". Drift is not frozen now.".into(),
            (None, _) => ".".into(),
        };
        if let Some(Opening { end, replaced: Some(replaced), .. }) = self.last_opening {
            text += &format!(
                " {} went in {} opening.",
                count(replaced, "node"),
                if end.is_some() { "the last" } else { "this" }
            );
        }
        Some(text)
    }
}
