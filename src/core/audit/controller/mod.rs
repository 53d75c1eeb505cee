//! What Karpenter's own metrics have shown: who it is, and which of its counters rose lately.

mod release;
mod scrape;

use std::collections::VecDeque;
use std::sync::Arc;

use chrono::TimeDelta;

pub use self::release::{GaugeModel, Release, RepairPolicy};
pub use self::scrape::{Progress, Scrape};
use super::LAG;
use crate::core::budget::Reason;
use crate::core::time::Time;

/// Across a longer pause between scrapes, a rise cannot be tied to any one node.
const LONGEST_PAUSE: TimeDelta = TimeDelta::seconds(60);

#[derive(Debug)]
enum Counter {
    Replacements(Reason),
    Disrupted { pool: String, reason: String },
}

#[derive(Debug)]
struct Rise {
    counter: Counter,
    by: u64,
    after: Time,
    seen_at: Time,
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
    pub fn new(expected: bool) -> Self {
        Self::from_latest(expected.then(|| Err("not scraped yet".into())))
    }

    pub fn from_latest(latest: Option<Result<Arc<Scrape>, String>>) -> Self {
        Self { latest, ..Self::default() }
    }

    /// The latest scrape, if it succeeded and came from the leader.
    pub fn leader(&self) -> Option<&Arc<Scrape>> {
        self.latest.as_ref()?.as_ref().ok().filter(|scrape| !scrape.standby)
    }

    pub fn release(&self) -> Release {
        let latest = self.latest.as_ref().and_then(|latest| latest.as_ref().ok());
        let known = latest.or(self.last_from_leader.as_ref().map(|(_, scrape)| scrape));
        known.map_or(Release::UNKNOWN, |scrape| scrape.release())
    }

    pub fn scraped(&mut self, scrape: Result<Arc<Scrape>, String>, now: Time) {
        self.latest = Some(scrape);
        let Some(scrape) = self.leader().cloned() else { return };
        self.rises.retain(|rise| now - rise.seen_at < LONGEST_PAUSE * 2);
        let earlier = self.last_from_leader.replace((now, scrape.clone()));
        let Some((after, earlier)) =
            earlier.filter(|(at, earlier)| scrape.continues(earlier) && now - *at <= LONGEST_PAUSE)
        else {
            self.counted_since = now;
            return;
        };
        for (reason, count) in scrape.replacements.iter() {
            if let by @ 1.. = count.saturating_sub(earlier.replacements[reason]) {
                self.rises.push_back(Rise {
                    counter: Counter::Replacements(reason),
                    by,
                    after,
                    seen_at: now,
                });
            }
        }
        for (key, count) in &scrape.disrupted {
            if let by @ 1.. = count.saturating_sub(earlier.disrupted.get(key).copied().unwrap_or(0)) {
                let (pool, reason) = key.clone();
                self.rises.push_back(Rise {
                    counter: Counter::Disrupted { pool, reason },
                    by,
                    after,
                    seen_at: now,
                });
            }
        }
    }

    /// How many commands with a replacement Karpenter started for this reason around `time`.
    pub fn replacements_around(&self, reason: Reason, time: Time) -> u64 {
        let wanted =
            |rise: &&Rise| matches!(rise.counter, Counter::Replacements(counted) if counted == reason);
        self.rises_around(time).filter(wanted).fold(0, |sum, rise| rise.by.saturating_add(sum))
    }

    /// The reasons under which Karpenter counted a deletion in this pool around `time`; `None` if
    /// the scrapes do not cover that moment, so that silence would mean nothing.
    pub fn deletions_around(&self, pool: &str, time: Time) -> Option<Vec<&str>> {
        let (last, _) = self.last_from_leader.as_ref()?;
        let covered = self.counted_since <= time && *last >= time + TimeDelta::seconds(1);
        let reasons = self.rises_around(time).filter_map(|rise| match &rise.counter {
            Counter::Disrupted { pool: counted, reason } if counted == pool => Some(reason.as_str()),
            _ => None,
        });
        covered.then(|| reasons.collect())
    }

    fn rises_around(&self, time: Time) -> impl Iterator<Item = &Rise> {
        self.rises.iter().filter(move |rise| rise.seen_at >= time - LAG && rise.after <= time + LAG)
    }
}
