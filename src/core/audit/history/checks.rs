//! The checks that have shown one watch, or the watches of one pool, to be current.

use std::collections::VecDeque;

use crate::core::basics::time::Time;

#[derive(Clone, Debug)]
struct Check {
    /// Every change made before this time had been delivered by `delivered_at`.
    as_of: Time,
    delivered_at: Time,
}

#[derive(Clone, Debug, Default)]
pub struct Checks(VecDeque<Check>);

impl Checks {
    pub(super) fn add(&mut self, as_of: Time, delivered_at: Time) {
        self.0.push_back(Check { as_of, delivered_at });
    }

    /// Whether every change made before `time` is known to have been delivered by `deadline`.
    pub fn show_current(&self, time: Time, deadline: Time) -> bool {
        self.0.iter().any(|check| time <= check.as_of && check.delivered_at <= deadline)
    }

    pub(super) fn forget_before(&mut self, time: Time) {
        self.0.retain(|check| check.as_of >= time);
    }
}
