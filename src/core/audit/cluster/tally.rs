//! A count of nodes that remembers the most and the least that it has been.

use std::cmp::Reverse;
use std::collections::VecDeque;

use crate::core::audit::MEMORY;
use crate::core::time::Time;

#[derive(Debug, Default)]
pub struct Tally {
    now: u32,
    highs: Peaks<u32>,
    lows: Peaks<Reverse<u32>>,
}

impl Tally {
    pub fn now(&self) -> u32 {
        self.now
    }

    /// Follows one node, which `was` counted and `is` so now, or not.
    pub fn step(&mut self, was: bool, is: bool, at: Time) {
        if was && !is {
            self.highs.note(self.now, at);
            self.now -= 1;
        } else if is && !was {
            self.lows.note(Reverse(self.now), at);
            self.now += 1;
        }
    }

    pub fn may_have_been(&mut self, high: u32, at: Time) {
        self.highs.note(high, at);
    }

    /// From the start of the second that holds `time`.
    pub fn most_since(&self, time: Time) -> u32 {
        self.highs.since(time).map_or(self.now, |high| high.max(self.now))
    }

    pub fn least_since(&self, time: Time) -> u32 {
        self.lows.since(time).map_or(self.now, |Reverse(low)| low.min(self.now))
    }

    pub fn forget_old(&mut self, now: Time) {
        self.highs.0.drain(..self.highs.index(now - MEMORY));
        self.lows.0.drain(..self.lows.index(now - MEMORY));
    }
}

/// Each is greater than all that came later. There is one a second at most, so a storm cannot grow this.
#[derive(Debug, Default)]
struct Peaks<T>(VecDeque<(i64, T)>);

impl<T: Ord + Copy> Peaks<T> {
    fn note(&mut self, value: T, at: Time) {
        while self.0.pop_back_if(|(_, earlier)| *earlier <= value).is_some() {}
        if self.0.back().is_none_or(|(second, _)| *second < at.timestamp()) {
            self.0.push_back((at.timestamp(), value));
        }
    }

    fn since(&self, time: Time) -> Option<T> {
        self.0.get(self.index(time)).map(|(_, peak)| *peak)
    }

    fn index(&self, time: Time) -> usize {
        let first = time.timestamp();
        self.0.partition_point(|(second, _)| *second < first)
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;
    use itertools::Itertools;

    use super::*;

    #[test]
    fn the_extremes_are_those_of_every_value_that_it_has_had_since() {
        let (mut random, mut tally, mut now) =
            (fastrand::Rng::with_seed(8), Tally::default(), Time::UNIX_EPOCH);
        let mut ended = Vec::new();
        for _ in 0..2_000 {
            now += TimeDelta::milliseconds(random.i64(0..1_500));
            ended.push((now.timestamp(), tally.now()));
            let joins = tally.now() == 0 || random.bool();
            tally.step(!joins, joins, now);

            let from = now - TimeDelta::milliseconds(random.i64(-2_000..60_000));
            let had = ended.iter().filter(|(second, _)| *second >= from.timestamp()).map(|(_, value)| *value);
            let wanted = had.chain([tally.now()]).minmax().into_option();
            assert_eq!(Some((tally.least_since(from), tally.most_since(from))), wanted, "at {now}");
        }
    }
}
