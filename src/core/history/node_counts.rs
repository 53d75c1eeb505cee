//! How many nodes a pool has in each state that its budgets tell apart.

use std::collections::VecDeque;

use super::count::Count;
use super::limits::LAG;
use crate::core::time::Time;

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
    /// NotReady, or its NodeClaim is deleting.
    Impaired,
    /// `InstanceTerminating`, which only the first 1.0 releases count.
    Terminating,
}

impl NodeState {
    pub fn is_in_size(self) -> bool {
        !matches!(self, Self::Uncounted | Self::Terminating)
    }
}

#[derive(Debug, Default)]
pub struct NodeCounts {
    /// The total that percentages apply to.
    pub size: Count,
    pub impaired: Count,
    pub marked: Count,
    pub tainted: Count,
    pub terminating: Count,
    /// When nodes left the size, over the last [`LAG`].
    departures: VecDeque<Time>,
}

impl NodeCounts {
    /// How many nodes are known to consume the budget.
    pub fn consuming(&self) -> u32 {
        self.impaired.now() + self.marked.now()
    }

    pub fn largest_size(&self, from: Time, until: Time, with_terminating: bool) -> u32 {
        self.size.most(from, until) + if with_terminating { self.terminating.most(from, until) } else { 0 }
    }

    pub(super) fn change(&mut self, from: NodeState, to: NodeState, now: Time) {
        let (was, is) = (from.is_in_size(), to.is_in_size());
        self.size.step(was, is, now);
        self.departures.drain(..self.departures.partition_point(|at| *at < now - LAG));
        if was && !is {
            self.departures.push_back(now);
        } else if is && !was {
            // It may really have come before those left, and the peak be hidden by a late watch.
            self.size.may_have_been(self.size.now() + self.departures.len() as u32);
        }
        for (state, count) in self.by_state() {
            count.step(from == state, to == state, now);
        }
    }

    pub(super) fn forget_before(&mut self, time: Time) {
        self.size.forget_before(time);
        self.by_state().into_iter().for_each(|(_, count)| count.forget_before(time));
        self.departures.retain(|at| *at >= time);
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
