//! A number of nodes, with the least and the most that it has been in each second.

use std::collections::VecDeque;

use crate::core::basics::time::Time;

#[derive(Clone, Copy, Debug)]
struct Second {
    timestamp: i64,
    least: u32,
    most: u32,
    last: u32,
}

/// Only the seconds in which it changed are kept, so a storm cannot grow it.
#[derive(Clone, Debug, Default)]
pub struct Count(VecDeque<Second>);

impl Count {
    pub fn now(&self) -> u32 {
        self.0.back().map_or(0, |second| second.last)
    }

    /// Over the whole seconds that hold these times.
    pub fn most(&self, from: Time, until: Time) -> u32 {
        let (before, seconds) = self.between(from, until);
        seconds.map(|second| second.most).fold(before, u32::max)
    }

    pub fn least(&self, from: Time, until: Time) -> u32 {
        let (before, seconds) = self.between(from, until);
        seconds.map(|second| second.least).fold(before, u32::min)
    }

    /// The value with which the first second began, and the changes from there.
    fn between(&self, from: Time, until: Time) -> (u32, impl Iterator<Item = &Second>) {
        let first = self.0.partition_point(|second| second.timestamp < from.timestamp());
        let before = first.checked_sub(1).map_or(0, |index| self.0[index].last);
        (before, self.0.range(first..).take_while(move |second| second.timestamp <= until.timestamp()))
    }

    /// Follows one node, which `was` counted and `is` so now, or not.
    pub(super) fn step(&mut self, was: bool, is: bool, at: Time) {
        if was == is {
            return;
        }
        let value = self.now() + u32::from(is) - u32::from(was);
        match self.0.back_mut().filter(|second| second.timestamp >= at.timestamp()) {
            Some(second) => {
                (second.least, second.most, second.last) =
                    (second.least.min(value), second.most.max(value), value);
            }
            None => {
                self.0.push_back(Second { timestamp: at.timestamp(), least: value, most: value, last: value })
            }
        }
    }

    /// At the latest step it may have been this high, although no watch showed that.
    pub(super) fn may_have_been(&mut self, high: u32) {
        if let Some(second) = self.0.back_mut() {
            second.most = second.most.max(high);
        }
    }

    pub(super) fn forget_before(&mut self, time: Time) {
        let old = self.0.partition_point(|second| second.timestamp < time.timestamp());
        let newest_old = self.0.drain(..old).next_back();
        if let Some(Second { last, .. }) = newest_old {
            self.0.push_front(Second { timestamp: i64::MIN, least: last, most: last, last });
        }
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;
    use itertools::Itertools;

    use super::*;

    #[test]
    fn the_extremes_are_those_of_every_value_that_it_had_in_those_seconds() {
        let (mut random, mut count, mut now) =
            (fastrand::Rng::with_seed(8), Count::default(), Time::UNIX_EPOCH);
        // Each value with the first and the last second in which it held.
        let mut values = vec![(i64::MIN, i64::MAX, 0)];
        for _ in 0..2_000 {
            now += TimeDelta::milliseconds(random.i64(0..1_500));
            let joins = count.now() == 0 || random.bool();
            count.step(!joins, joins, now);
            count.forget_before(now - TimeDelta::seconds(60));
            values.last_mut().unwrap().1 = now.timestamp();
            values.push((now.timestamp(), i64::MAX, count.now()));

            let from = now - TimeDelta::milliseconds(random.i64(-2_000..60_000));
            let until = from + TimeDelta::milliseconds(random.i64(0..30_000));
            let held = values
                .iter()
                .filter(|(first, last, _)| *last >= from.timestamp() && *first <= until.timestamp());
            let wanted = held.map(|(.., value)| *value).minmax().into_option();
            assert_eq!(Some((count.least(from, until), count.most(from, until))), wanted, "at {now}");
        }
    }
}
