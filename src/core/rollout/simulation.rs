//! Plays a pool's rollout ahead: each node takes the next place that the budgets have, unless it expires first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use chrono::TimeDelta;
use itertools::Itertools;

use super::openings::Openings;
use super::speed::Speed;
use crate::core::diagnoses::held::{Held, HeldNode, Obstacle};
use crate::core::time::Time;

const NEVER: Time = Time::MAX_UTC;

#[derive(Clone, Copy)]
pub struct Simulation<'a> {
    pub held: &'a Held,
    pub now: Time,
    /// Without this, it is played as if all that blocks a node had been removed.
    pub heeds_obstacles: bool,
}

impl Simulation<'_> {
    /// When the last drifted node is gone. `None` if one never goes, as far as `openings` reach.
    pub fn finish(&self, openings: &Openings, speed: Speed) -> Option<Time> {
        let not_ready = if self.heeds_obstacles { self.held.not_ready } else { 0 };
        let mut places = Places {
            openings,
            speed,
            time: self.now,
            taken: (0..not_ready).map(|_| Reverse(NEVER)).collect(),
        };
        let mut finish = self.now;
        let (under_way, waiting): (Vec<_>, Vec<_>) =
            self.held.nodes.iter().partition(|node| node.going_since.is_some());
        for node in under_way {
            let gone = self.gone(node, node.going_since?, speed);
            if node.uses_budget {
                places.take(gone);
            }
            finish = if node.is_drifted { finish.max(gone) } else { finish };
        }
        let ready = waiting.into_iter().map(|node| (self.cleared(node, |one| one.stops_mark), node));
        for (ready_at, node) in ready.sorted_by_key(|(ready_at, _)| *ready_at) {
            let (marked_at, expires_at) =
                (places.next(ready_at), node.expires_at.unwrap_or(NEVER).max(self.now));
            let gone =
                self.gone(node, Some(marked_at.min(expires_at)).filter(|start| *start != NEVER)?, speed);
            if marked_at <= expires_at {
                places.take(gone);
                places.time = marked_at + speed.spacing;
            }
            finish = finish.max(gone);
        }
        Some(finish).filter(|finish| *finish != NEVER)
    }

    /// When the last of these obstacles is out of the way.
    fn cleared(&self, node: &HeldNode, matters: impl Fn(&Obstacle) -> bool) -> Time {
        let obstacles = node.obstacles.iter().filter(|one| self.heeds_obstacles && matters(one));
        obstacles.map(|one| one.clears.time(self.now).unwrap_or(NEVER)).fold(self.now, Time::max)
    }

    fn gone(&self, node: &HeldNode, start: Time, speed: Speed) -> Time {
        let forced =
            node.deadline.or_else(|| later(start, speed.turn).checked_add_signed(node.grace_period?));
        let drained = self.cleared(node, |one| one.stops_drain).min(forced.unwrap_or(NEVER)).max(self.now);
        later(start, speed.total).max(later(drained, speed.total - speed.turn))
    }
}

fn later(time: Time, by: TimeDelta) -> Time {
    time.checked_add_signed(by).unwrap_or(NEVER)
}

/// The room in the budgets, as time goes on.
struct Places<'a> {
    openings: &'a Openings,
    speed: Speed,
    /// No node can be marked before this.
    time: Time,
    /// When each place that is taken will be free.
    taken: BinaryHeap<Reverse<Time>>,
}

impl Places<'_> {
    fn take(&mut self, gone: Time) {
        let Speed { turn, total, reaction, .. } = self.speed;
        self.taken.push(Reverse(if gone == NEVER { NEVER } else { later(gone, turn - total + reaction) }));
    }

    /// The first time from `ready_at` on at which a node can be marked.
    fn next(&mut self, ready_at: Time) -> Time {
        self.time = self.time.max(ready_at);
        while let Some((span, allowed)) = self.openings.from(self.time).first() {
            if self.time < span.start {
                self.time = span.start + self.speed.reaction;
                continue;
            }
            while self.taken.peek().is_some_and(|Reverse(free)| *free <= self.time) {
                self.taken.pop();
            }
            match self.taken.peek() {
                Some(Reverse(free)) if self.taken.len() >= *allowed as usize => {
                    self.time = span.end.min(*free)
                }
                _ => return self.time,
            }
        }
        NEVER
    }
}
