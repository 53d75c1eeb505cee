//! The checks that have shown one pool's watches to be current.

use std::collections::VecDeque;

use crate::core::time::Time;

#[derive(Debug)]
struct Check {
    /// Every change made before this time had been delivered by `passed_at`.
    as_of: Time,
    passed_at: Time,
}

#[derive(Debug, Default)]
pub struct Checks(VecDeque<Check>);

impl Checks {
    pub(super) fn add(&mut self, as_of: Time, now: Time) {
        self.0.push_back(Check { as_of, passed_at: now });
    }

    /// Whether every change made before `time` is known to have been delivered by `deadline`.
    pub fn show_current(&self, time: Time, deadline: Time) -> bool {
        self.0.iter().any(|check| time <= check.as_of && check.passed_at <= deadline)
    }

    pub(super) fn forget_before(&mut self, time: Time) {
        self.0.retain(|check| check.passed_at >= time);
    }
}
