//! Sets of minutes: the one representation behind every question about time.
//!
//! Schedules, durations and windows all change on whole minutes, so one bit a minute is exact to
//! the second. A year is 64 KiB, and no schedule costs more than that however often it fires.

use std::ops::Range;

use chrono::{NaiveDate, TimeDelta};
use fixedbitset::FixedBitSet;

use crate::core::basics::spans::Span;
use crate::core::basics::time::{Time, minute_of, start_of};

pub const MINUTES_PER_DAY: i64 = 1_440;

/// The days that these minutes touch, each with its first minute.
pub fn days_of(minutes: Range<i64>) -> impl Iterator<Item = (NaiveDate, i64)> {
    let first = minutes.start - minutes.start.rem_euclid(MINUTES_PER_DAY);
    let midnights = (first..minutes.end).step_by(MINUTES_PER_DAY as usize);
    std::iter::successors(Some(start_of(first).date_naive()), NaiveDate::succ_opt).zip(midnights)
}

/// Some of the minutes of a period. Timetables that are combined must share their period.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timetable {
    first: i64,
    minutes: FixedBitSet,
}

impl Timetable {
    pub fn never(period: Span) -> Self {
        let Range { start, end } = period.minutes();
        Self { first: start, minutes: FixedBitSet::with_capacity((end - start).max(0) as usize) }
    }

    pub fn always(period: Span) -> Self {
        Self::never(period).complement()
    }

    pub fn period(&self) -> Span {
        self.span(0, self.minutes.len())
    }

    /// Adds those of the minutes that lie in the period.
    pub fn insert(&mut self, minutes: Range<i64>) {
        self.minutes.insert_range(self.indices(minutes));
    }

    pub fn union(mut self, other: &Self) -> Self {
        debug_assert_eq!(self.period(), other.period());
        self.minutes.union_with(&other.minutes);
        self
    }

    pub fn intersection(mut self, other: &Self) -> Self {
        debug_assert_eq!(self.period(), other.period());
        self.minutes.intersect_with(&other.minutes);
        self
    }

    pub fn without(mut self, other: &Self) -> Self {
        debug_assert_eq!(self.period(), other.period());
        self.minutes.difference_with(&other.minutes);
        self
    }

    pub fn complement(mut self) -> Self {
        self.minutes.toggle_range(..);
        self
    }

    pub fn is_never(&self) -> bool {
        self.minutes.is_clear()
    }

    pub fn is_always(&self) -> bool {
        self.minutes.is_full()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        !self.minutes.is_disjoint(&other.minutes)
    }

    pub fn contains(&self, time: Time) -> bool {
        usize::try_from(minute_of(time) - self.first).is_ok_and(|index| self.minutes.contains(index))
    }

    /// How much of `span` is in the timetable.
    pub fn length_within(&self, span: Span) -> TimeDelta {
        TimeDelta::minutes(self.minutes.count_ones(self.indices(span.minutes())) as i64)
    }

    pub fn length(&self) -> TimeDelta {
        self.length_within(self.period())
    }

    /// The unbroken stretches, in order, cut to the period.
    pub fn spans(&self) -> impl Iterator<Item = Span> {
        let mut position = 0;
        std::iter::from_fn(move || {
            let start = self.find(true, position)?;
            position = self.find(false, start).unwrap_or(self.minutes.len());
            Some(self.span(start, position))
        })
    }

    /// The first index from `from` on whose bit is `wanted`, a word at a time.
    fn find(&self, wanted: bool, from: usize) -> Option<usize> {
        const BITS: usize = usize::BITS as usize;
        let words = self.minutes.as_slice().iter().enumerate().skip(from / BITS);
        words
            .map(|(index, word)| {
                let passed = from.saturating_sub(index * BITS);
                (index, if wanted { *word } else { !word } & (usize::MAX << passed))
            })
            .find(|(_, word)| *word != 0)
            .map(|(index, word)| index * BITS + word.trailing_zeros() as usize)
            .filter(|index| *index < self.minutes.len())
    }

    fn indices(&self, minutes: Range<i64>) -> Range<usize> {
        let index = |minute: i64| (minute - self.first).clamp(0, self.minutes.len() as i64) as usize;
        index(minutes.start)..index(minutes.end.max(minutes.start))
    }

    fn span(&self, start: usize, end: usize) -> Span {
        Span { start: start_of(self.first + start as i64), end: start_of(self.first + end as i64) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_are_merged_and_hold_exactly_the_inserted_minutes() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let length = random.i64(1..400);
            let period = Span { start: start_of(1_000), end: start_of(1_000 + length) };
            let mut table = Timetable::never(period);
            let mut wanted = std::collections::BTreeSet::new();
            for _ in 0..random.usize(0..8) {
                let start = random.i64(950..1_450);
                let range = start..start + random.i64(0..130);
                wanted.extend(range.clone().filter(|minute| period.minutes().contains(minute)));
                table.insert(range);
            }
            let spans: Vec<Span> = table.spans().collect();
            assert!(spans.windows(2).all(|pair| pair[0].end < pair[1].start));
            assert!(spans.iter().flat_map(|span| span.minutes()).eq(wanted.iter().copied()));
            let rest = table.clone().complement();
            assert_eq!(rest.length().num_minutes(), length - wanted.len() as i64);
            assert!(!rest.overlaps(&table) && rest.union(&table).is_always());
        }
    }
}
