//! Spans of time, and a set of them that is exact to the instant, unlike a timetable, which has whole minutes.

use std::ops::Range;

use chrono::TimeDelta;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::time::{Time, minute_of, start_of};

/// From `start` up to, but without, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Span {
    pub start: Time,
    pub end: Time,
}

impl Span {
    pub fn days(start: Time, days: i64) -> Self {
        let start = start_of(minute_of(start));
        Self { start, end: start + TimeDelta::days(days) }
    }

    /// The whole minutes that hold every instant from `first` to `last`.
    pub fn covering(first: Time, last: Time) -> Self {
        Self { start: start_of(minute_of(first)), end: start_of(minute_of(last.max(first)) + 1) }
    }

    pub fn length(self) -> TimeDelta {
        self.end - self.start
    }

    pub fn minutes(self) -> Range<i64> {
        minute_of(self.start)..minute_of(self.end)
    }
}

/// In order. None is empty, and none touches another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Written>", into = "Vec<Written>")]
pub struct Spans(Vec<Span>);

#[derive(Serialize, Deserialize)]
struct Written {
    from: Time,
    to: Time,
}

impl From<Vec<Written>> for Spans {
    fn from(all: Vec<Written>) -> Self {
        all.into_iter().map(|Written { from, to }| Span { start: from, end: to }).collect()
    }
}

impl From<Spans> for Vec<Written> {
    fn from(spans: Spans) -> Self {
        spans.iter().map(|Span { start, end }| Written { from: start, to: end }).collect()
    }
}

impl From<Span> for Spans {
    fn from(span: Span) -> Self {
        Self::from_iter([span])
    }
}

impl FromIterator<Span> for Spans {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        let in_order =
            spans.into_iter().filter(|span| span.start < span.end).sorted_by_key(|span| span.start);
        let join = |one: Span, next: Span| match next.start <= one.end {
            true => Ok(Span { end: one.end.max(next.end), ..one }),
            false => Err((one, next)),
        };
        Self(in_order.coalesce(join).collect())
    }
}

impl Spans {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Span> + ExactSizeIterator + Clone {
        self.0.iter().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn length(&self) -> TimeDelta {
        self.iter().map(Span::length).sum()
    }

    /// From the start of the first to the end of the last.
    pub fn extent(&self) -> Option<Span> {
        Some(Span { start: self.0.first()?.start, end: self.0.last()?.end })
    }

    pub fn union(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).collect()
    }

    pub fn within(&self, bounds: Span) -> Self {
        let overlapping = self.ending_after(bounds.start).take_while(|span| span.start < bounds.end);
        overlapping
            .map(|span| Span { start: span.start.max(bounds.start), end: span.end.min(bounds.end) })
            .collect()
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut left = Vec::new();
        for Span { mut start, end } in self.iter() {
            for hole in other.ending_after(start).take_while(|hole| hole.start < end) {
                left.push(Span { start, end: hole.start });
                start = hole.end;
            }
            left.push(Span { start, end });
        }
        left.into_iter().collect()
    }

    fn ending_after(&self, time: Time) -> impl Iterator<Item = Span> + use<'_> {
        self.0[self.0.partition_point(|span| span.end <= time)..].iter().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operation_agrees_with_a_set_of_bits() {
        let mut random = fastrand::Rng::with_seed(15);
        let time = |bit: u32| Time::UNIX_EPOCH + TimeDelta::milliseconds(bit.into());
        let bits = |span: Span| {
            (0..64).filter(|bit| (span.start..span.end).contains(&time(*bit))).map(|bit| 1u64 << bit).sum()
        };
        let all_bits = |spans: &Spans| {
            assert!(spans.iter().all(|span| span.start < span.end));
            assert!(spans.iter().tuple_windows().all(|(one, next)| one.end < next.start));
            spans.iter().map(bits).sum::<u64>()
        };
        for _ in 0..2_000 {
            let mut span = || {
                let start = random.u32(3..50);
                Span { start: time(start), end: time(start + random.u32(0..14) - 3) }
            };
            let (some, others, bounds) = ([(); 5].map(|()| span()), [(); 4].map(|()| span()), span());
            let (one, other) = (Spans::from_iter(some), Spans::from_iter(others));
            let (ones, other_bits) =
                (some.into_iter().map(bits).fold(0, |all, one: u64| all | one), all_bits(&other));
            assert_eq!((all_bits(&one), one.length().num_milliseconds()), (ones, ones.count_ones().into()));
            assert_eq!(all_bits(&one.union(&other)), ones | other_bits);
            assert_eq!(all_bits(&one.without(&other)), ones & !other_bits);
            assert_eq!(all_bits(&one.within(bounds)), ones & bits(bounds));
            assert_eq!(serde_json::from_value::<Spans>(serde_json::json!(one)).unwrap(), one);
        }
    }
}
