//! Marks that were taken back without a deletion, as when a replacement fails.

use chrono::TimeDelta;

use crate::core::time::Time;

/// Three times as long as Karpenter waits for a replacement.
const ONE_SERIES: TimeDelta = TimeDelta::minutes(30);

#[derive(Clone, Copy, Debug, Default)]
pub struct Abandoned {
    /// How many in a row.
    times: u32,
    last_at: Time,
}

impl Abandoned {
    pub(super) fn add(&mut self, now: Time) {
        *self = Self { times: self.lately(now).map_or(0, |(times, _)| times) + 1, last_at: now };
    }

    /// How many, and when the last was.
    pub fn lately(self, now: Time) -> Option<(u32, Time)> {
        (self.times > 0 && now - self.last_at < ONE_SERIES).then_some((self.times, self.last_at))
    }
}
