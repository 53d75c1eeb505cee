//! How many nodes a pool has in each state that its budgets tell apart.

use std::collections::VecDeque;

use super::count::Count;
use super::limits::{LAG, LONGEST_LAG};
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::Reason;

/// What one NodeClaim and its Node count as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NodeState {
    /// It has no initialized Node, so it is no part of the pool's size.
    #[default]
    Uncounted,
    Idle,
    /// Tainted, by Karpenter or by a person.
    Tainted,
    Marked,
    /// NotReady, rebooting, or its NodeClaim is deleting.
    Impaired,
    /// `InstanceTerminating`, which only the first v1 releases count.
    Terminating,
}

impl NodeState {
    pub fn is_in_size(self) -> bool {
        !matches!(self, Self::Uncounted | Self::Terminating)
    }
}

/// A count of nodes that join and leave, which two watches show between them.
#[derive(Clone, Debug, Default)]
struct Size {
    count: Count,
    /// When nodes left lately.
    departures: VecDeque<Time>,
}

impl Size {
    fn step(&mut self, was: bool, is: bool, first_sign: Time, now: Time) {
        self.count.step(was, is, now);
        self.departures.drain(..self.departures.partition_point(|at| *at < now - LONGEST_LAG));
        if was && !is {
            self.departures.push_back(now);
        } else if is && !was {
            // It may really have come before those left, and the peak be hidden by a late watch.
            let overlapping =
                self.departures.len() - self.departures.partition_point(|at| *at < first_sign - LAG);
            self.count.may_have_been(self.count.now() + overlapping as u32);
        }
    }

    fn forget_before(&mut self, time: Time) {
        self.count.forget_before(time);
        self.departures.retain(|at| *at >= time);
    }
}

#[derive(Clone, Debug, Default)]
pub struct NodeCounts {
    size: Size,
    size_with_terminating: Size,
    pub impaired: Count,
    pub marked: Count,
    pub tainted: Count,
    pub terminating: Count,
    /// Those of the impaired that are only NotReady, and not marked.
    pub(super) merely_not_ready: u32,
}

impl NodeCounts {
    /// The total that percentages apply to.
    pub fn size(&self) -> &Count {
        &self.size.count
    }

    /// How many nodes are known to consume the budget.
    pub fn consuming(&self) -> u32 {
        self.impaired.now() + self.marked.now()
    }

    /// NotReady is what repair is for, so it does not use that reason's budget.
    pub fn consuming_for(&self, reason: Reason) -> u32 {
        self.consuming() - if reason == Reason::Unhealthy { self.merely_not_ready } else { 0 }
    }

    pub fn largest_size(&self, from: Time, until: Time, with_terminating: bool) -> u32 {
        if with_terminating { &self.size_with_terminating } else { &self.size }.count.most(from, until)
    }

    /// `first_sign` is when either watch first showed the node initialized.
    pub(super) fn change(&mut self, from: NodeState, to: NodeState, first_sign: Time, now: Time) {
        self.size.step(from.is_in_size(), to.is_in_size(), first_sign, now);
        self.size_with_terminating.step(
            from != NodeState::Uncounted,
            to != NodeState::Uncounted,
            first_sign,
            now,
        );
        for (state, count) in self.by_state() {
            count.step(from == state, to == state, now);
        }
    }

    pub(super) fn forget_before(&mut self, time: Time) {
        self.size.forget_before(time);
        self.size_with_terminating.forget_before(time);
        self.by_state().into_iter().for_each(|(_, count)| count.forget_before(time));
    }

    fn by_state(&mut self) -> [(NodeState, &mut Count); 4] {
        [
            (NodeState::Impaired, &mut self.impaired),
            (NodeState::Marked, &mut self.marked),
            (NodeState::Tainted, &mut self.tainted),
            (NodeState::Terminating, &mut self.terminating),
        ]
    }
}
