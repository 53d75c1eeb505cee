//! How many nodes a pool has and how many use its budget, now and over the recent past.

use std::cmp::Ordering;
use std::collections::VecDeque;

use crate::core::audit::{LAG, MEMORY};
use crate::core::time::Time;

/// What one NodeClaim and its Node count as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    pub standing: Standing,
    /// Neither deleting nor marked, whether or not it has a Node: what a static pool counts.
    pub steady: bool,
    pub drifted: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Standing {
    /// No initialized Node, so it is no part of the budget's total.
    #[default]
    Uncounted,
    Idle,
    /// Tainted, by Karpenter or by a person.
    Tainted,
    Marked,
    /// NotReady, or its NodeClaim is deleting.
    Impaired,
    /// `InstanceTerminating`, which only the first 1.0 releases count.
    Terminating,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// The total that percentages apply to.
    pub size: u32,
    pub impaired: u32,
    pub marked: u32,
    pub tainted: u32,
    pub terminating: u32,
    pub steady: u32,
    pub drifted: u32,
}

impl Census {
    /// How many nodes are known to use the budget.
    pub fn consuming(self) -> u32 {
        self.impaired + self.marked
    }

    fn of(Share { standing, steady, drifted }: Share) -> Self {
        let is = |wanted| u32::from(standing == wanted);
        Self {
            size: 1 - is(Standing::Uncounted) - is(Standing::Terminating),
            impaired: is(Standing::Impaired),
            marked: is(Standing::Marked),
            tainted: is(Standing::Tainted),
            terminating: is(Standing::Terminating),
            steady: steady.into(),
            drifted: drifted.into(),
        }
    }

    fn zip(self, other: Self, merge: impl Fn(u32, u32) -> u32) -> Self {
        Self {
            size: merge(self.size, other.size),
            impaired: merge(self.impaired, other.impaired),
            marked: merge(self.marked, other.marked),
            tainted: merge(self.tainted, other.tainted),
            terminating: merge(self.terminating, other.terminating),
            steady: merge(self.steady, other.steady),
            drifted: merge(self.drifted, other.drifted),
        }
    }
}

/// The least and the most of each count over some time.
#[derive(Clone, Copy, Debug)]
pub struct Extremes {
    pub least: Census,
    pub most: Census,
}

impl Extremes {
    fn just(census: Census) -> Self {
        Self { least: census, most: census }
    }

    fn and(self, other: Self) -> Self {
        Self { least: self.least.zip(other.least, u32::min), most: self.most.zip(other.most, u32::max) }
    }
}

#[derive(Debug, Default)]
pub struct CensusHistory {
    pub current: Census,
    /// The counts that ended in each second with a change, so a storm cannot grow this.
    past: VecDeque<(i64, Extremes)>,
    /// When nodes left the total, over the last [`LAG`].
    departures: VecDeque<Time>,
}

impl CensusHistory {
    pub fn change(&mut self, from: Share, to: Share, now: Time) {
        let mut ended = Extremes::just(self.current);
        self.departures.drain(..self.departures.partition_point(|at| *at < now - LAG));
        match Census::of(to).size.cmp(&Census::of(from).size) {
            Ordering::Less => self.departures.push_back(now),
            // It may really have come before those left, and the peak be hidden by a late watch.
            Ordering::Greater => ended.most.size += 1 + self.departures.len() as u32,
            Ordering::Equal => {}
        }
        match self.past.back_mut() {
            Some((second, extremes)) if *second >= now.timestamp() => *extremes = extremes.and(ended),
            _ => self.past.push_back((now.timestamp(), ended)),
        }
        self.current = self.current.zip(Census::of(to), |a, b| a + b).zip(Census::of(from), |a, b| a - b);
    }

    pub fn since(&self, time: Time) -> Extremes {
        let recent = self.past.iter().rev().take_while(|(second, _)| *second >= time.timestamp());
        recent.fold(Extremes::just(self.current), |all, (_, extremes)| all.and(*extremes))
    }

    pub fn forget_old(&mut self, now: Time) {
        let old = self.past.partition_point(|(second, _)| *second < (now - MEMORY).timestamp());
        self.past.drain(..old);
        self.departures.retain(|at| *at >= now - LAG);
    }
}
