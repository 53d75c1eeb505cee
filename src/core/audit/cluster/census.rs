//! How many nodes a pool has and how many use its budget, now and over the recent past.

use std::collections::VecDeque;

use super::tally::Tally;
use crate::core::audit::LAG;
use crate::core::time::Time;

/// What one NodeClaim and its Node count as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    pub standing: Standing,
    /// Neither deleting nor marked, whether or not it has a Node: what a static pool counts.
    pub steady: bool,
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

impl Standing {
    pub fn is_in_total(self) -> bool {
        !matches!(self, Self::Uncounted | Self::Terminating)
    }
}

#[derive(Debug, Default)]
pub struct Census {
    /// The total that percentages apply to.
    pub size: Tally,
    pub impaired: Tally,
    pub marked: Tally,
    pub tainted: Tally,
    pub terminating: Tally,
    pub steady: u32,
    /// When nodes left the total, over the last [`LAG`].
    departures: VecDeque<Time>,
}

impl Census {
    /// How many nodes are known to use the budget.
    pub fn consuming(&self) -> u32 {
        self.impaired.now() + self.marked.now()
    }

    pub fn largest_since(&self, time: Time, with_terminating: bool) -> u32 {
        self.size.most_since(time) + if with_terminating { self.terminating.most_since(time) } else { 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.size.now() + self.terminating.now() + self.steady == 0
    }

    pub fn change(&mut self, from: Share, to: Share, now: Time) {
        let (was, is) = (from.standing.is_in_total(), to.standing.is_in_total());
        if was != is {
            self.departures.drain(..self.departures.partition_point(|at| *at < now - LAG));
            self.size.step(was, is, now);
            if was {
                self.departures.push_back(now);
            } else {
                // It may really have come before those left, and the peak be hidden by a late watch.
                self.size.may_have_been(self.size.now() + self.departures.len() as u32, now);
            }
        }
        for (standing, tally) in self.by_standing() {
            tally.step(from.standing == standing, to.standing == standing, now);
        }
        self.steady = self.steady + u32::from(to.steady) - u32::from(from.steady);
    }

    pub fn forget_old(&mut self, now: Time) {
        self.size.forget_old(now);
        self.by_standing().into_iter().for_each(|(_, tally)| tally.forget_old(now));
        self.departures.retain(|at| *at >= now - LAG);
    }

    fn by_standing(&mut self) -> [(Standing, &mut Tally); 4] {
        [
            (Standing::Impaired, &mut self.impaired),
            (Standing::Marked, &mut self.marked),
            (Standing::Tainted, &mut self.tainted),
            (Standing::Terminating, &mut self.terminating),
        ]
    }
}
