//! A value that is replaced from time to time, such as a NodePool.

use std::collections::VecDeque;

use crate::core::basics::time::Time;

/// Each version with the time at which it was first seen. `None` stands for no such object.
#[derive(Clone, Debug)]
pub struct Versions<T>(VecDeque<(Time, Option<T>)>);

impl<T> Default for Versions<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T> Versions<T> {
    /// One value for all time, as when a past mark is judged by another policy.
    pub fn constant(value: T) -> Self {
        Self([(Time::MIN_UTC, Some(value))].into())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn latest(&self) -> Option<&T> {
        self.0.back()?.1.as_ref()
    }

    pub fn set(&mut self, now: Time, value: Option<T>) {
        self.0.push_back((now, value));
    }

    /// Every version that held at some moment from `from` to `until`, both included.
    pub fn between(&self, from: Time, until: Time) -> impl Iterator<Item = &T> + Clone {
        let first = self.0.partition_point(|(since, _)| *since < from).saturating_sub(1);
        let versions = self.0.range(first..).take_while(move |(since, _)| *since <= until);
        versions.filter_map(|(_, value)| value.as_ref())
    }

    /// Those of [`Self::since`], each with when it was replaced.
    pub fn ends_since(&self, from: Time) -> impl Iterator<Item = (&T, Time)> {
        let ends = self.0.iter().skip(1).map(|(since, _)| *since).chain([Time::MAX_UTC]);
        self.0
            .iter()
            .zip(ends)
            .filter_map(move |((_, value), end)| Some((value.as_ref().filter(|_| end >= from)?, end)))
    }

    pub fn since(&self, from: Time) -> impl Iterator<Item = &T> + Clone {
        self.between(from, Time::MAX_UTC)
    }

    /// The version at `time`; `None` if there was no such object then.
    pub fn exactly_at(&self, time: Time) -> Option<&T> {
        self.0[self.0.partition_point(|(since, _)| *since <= time).checked_sub(1)?].1.as_ref()
    }

    /// The version at `time`, or else the next one that was seen.
    pub fn at(&self, time: Time) -> Option<&T> {
        let current = self.0.partition_point(|(since, _)| *since <= time).saturating_sub(1);
        self.0.range(current..).find_map(|(_, value)| value.as_ref())
    }

    pub fn map<U>(&self, convert: impl Fn(&T) -> U) -> Versions<U> {
        Versions(self.0.iter().map(|(since, value)| (*since, value.as_ref().map(&convert))).collect())
    }

    pub fn forget_before(&mut self, time: Time) {
        while self.0.get(1).is_some_and(|(next, _)| *next < time) {
            self.0.pop_front();
        }
    }

    /// Keeps only the latest version, as if it had just been seen.
    pub fn restart_at(&mut self, now: Time) {
        self.0 = self.0.pop_back().map(|(_, value)| (now, value)).into_iter().collect();
    }
}
