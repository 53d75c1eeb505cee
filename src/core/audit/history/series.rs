//! Something that has happened again and again, which no single look at the cluster shows.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::core::basics::time::Time;

/// Three times as long as Karpenter waits for a replacement, and its longest toleration for repair.
const LONGEST_PAUSE: TimeDelta = TimeDelta::minutes(30);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub since: Time,
    pub last: Time,
    pub times: u32,
}

impl Series {
    /// `earlier` with one more time, or else a new series that began at `since`.
    pub fn after(earlier: Option<Self>, since: Time, at: Time) -> Self {
        earlier.map_or(Self { since, last: at, times: 1 }, |one| Self {
            last: at,
            times: one.times + 1,
            ..one
        })
    }

    /// The same for something that begins anew after a long pause.
    pub fn repeat(series: &mut Option<Self>, at: Time) {
        *series = Some(Self::after(series.filter(|one| one.is_going_on(at)), at, at));
    }

    pub fn is_going_on(self, now: Time) -> bool {
        now - self.last <= LONGEST_PAUSE
    }

    /// Whether a timer of this length, which each time restarts, has been kept from running out.
    pub fn defeats(self, timer: TimeDelta) -> bool {
        self.times >= 3 && self.last - self.since > timer && self.interval() < timer
    }

    pub fn interval(self) -> TimeDelta {
        (self.last - self.since) / self.times.max(1) as i32
    }
}
