//! What Karpenter's own metrics have shown: who it is, and which of its counters rose lately.

use std::collections::VecDeque;
use std::sync::Arc;

use chrono::TimeDelta;

use super::limits::LAG;
use crate::core::budget::Reason;
use crate::core::observation::Scrape;
use crate::core::release::Release;
use crate::core::time::Time;

/// Across a longer pause between scrapes, a rise cannot be tied to any one node.
const LONGEST_PAUSE: TimeDelta = TimeDelta::seconds(60);
pub(super) const RISES_KEPT: TimeDelta = TimeDelta::minutes(2);

#[derive(Debug)]
pub enum Counter {
    /// Commands started, in the whole cluster.
    Commands(Reason),
    /// NodeClaims deleted, for any reason.
    Deletions { pool: String, reason: String },
}

/// A counter rose between the scrape at `after` and the one at `seen_at`.
#[derive(Debug)]
pub struct Rise {
    pub counter: Counter,
    pub by: u64,
    pub after: Time,
    pub seen_at: Time,
}

#[derive(Debug, Default)]
pub struct Controller {
    /// `None` where Karpenter is no source at all.
    pub latest: Option<Result<Arc<Scrape>, String>>,
    last_from_leader: Option<(Time, Arc<Scrape>)>,
    counted_since: Time,
    rises: VecDeque<Rise>,
}

impl Controller {
    pub(super) fn new(expected: bool) -> Self {
        Self { latest: expected.then(|| Err("not scraped yet".into())), ..Self::default() }
    }

    pub(super) fn forget_counters(&mut self) {
        *self = Self { latest: self.latest.take(), ..Self::default() };
    }

    /// The latest scrape, if it succeeded and came from the leader.
    pub fn leader(&self) -> Option<&Arc<Scrape>> {
        self.latest.as_ref()?.as_ref().ok().filter(|scrape| !scrape.standby)
    }

    /// Only the leader shows it.
    pub fn repair_enabled(&self) -> Option<bool> {
        self.leader().map(|scrape| scrape.has_repair_controller)
    }

    pub(super) fn release(&self) -> Release {
        let latest = self.latest.as_ref().and_then(|latest| latest.as_ref().ok());
        let known = latest.or(self.last_from_leader.as_ref().map(|(_, scrape)| scrape));
        known.map_or(Release::UNKNOWN, |scrape| Release::of(scrape))
    }

    pub(super) fn scraped(&mut self, scrape: Result<Arc<Scrape>, String>, now: Time) {
        self.latest = Some(scrape);
        let Some(scrape) = self.leader().cloned() else { return };
        self.rises.retain(|rise| now - rise.seen_at < RISES_KEPT);
        let earlier = self.last_from_leader.replace((now, scrape.clone()));
        let Some((after, earlier)) =
            earlier.filter(|(at, earlier)| scrape.continues(earlier) && now - *at <= LONGEST_PAUSE)
        else {
            self.counted_since = now;
            return;
        };
        for (reason, count) in scrape.commands.iter() {
            if let by @ 1.. = count.saturating_sub(earlier.commands[reason]) {
                self.rises.push_back(Rise { counter: Counter::Commands(reason), by, after, seen_at: now });
            }
        }
        for (key, count) in &scrape.disrupted {
            if let by @ 1.. = count.saturating_sub(earlier.disrupted.get(key).copied().unwrap_or(0)) {
                let (pool, reason) = key.clone();
                self.rises.push_back(Rise {
                    counter: Counter::Deletions { pool, reason },
                    by,
                    after,
                    seen_at: now,
                });
            }
        }
    }

    /// The oldest first.
    pub(super) fn rises(&self) -> impl Iterator<Item = &Rise> {
        self.rises.iter()
    }

    /// The reasons under which Karpenter counted a deletion in this pool around `time`; `None` if
    /// the scrapes do not cover that moment, so that silence would mean nothing.
    pub fn deletions_around(&self, pool: &str, time: Time) -> Option<Vec<&str>> {
        let (last, _) = self.last_from_leader.as_ref()?;
        let covered = self.counted_since <= time && *last >= time + TimeDelta::seconds(1);
        let around = self.rises().filter(|rise| rise.seen_at >= time - LAG && rise.after <= time + LAG);
        let reasons = around.filter_map(|rise| match &rise.counter {
            Counter::Deletions { pool: counted, reason } if counted == pool => Some(reason.as_str()),
            _ => None,
        });
        covered.then(|| reasons.collect())
    }
}
