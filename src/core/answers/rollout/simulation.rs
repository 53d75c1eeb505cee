//! Plays a pool's rollout ahead: each node takes the next place that the budgets have, unless it expires first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use chrono::TimeDelta;
use itertools::Itertools;

use super::openings::Openings;
use super::speed::{Speed, Speeds};
use crate::core::answers::holds::{Held, HeldNode};
use crate::core::basics::time::Time;
use crate::core::karpenter::protection::Clears;

const NEVER: Time = Time::MAX_UTC;

/// Which holds it is played with. The others are taken to be gone now.
#[derive(Clone, Copy, PartialEq)]
pub enum Heeds {
    All,
    /// Those that will not end by themselves.
    Permanent,
    /// Those of the nodes that use the budget and have not drifted.
    Bystanders,
    Nothing,
}

pub struct Simulation<'a> {
    pub held: &'a Held,
    pub openings: Openings,
    pub speeds: Speeds,
    pub now: Time,
    pub last_mark: Option<Time>,
    /// How many nodes of all pools Karpenter marks, for each of this one.
    pub share: f64,
}

/// When each node is marked, and when the last drifted one is gone.
pub struct Play {
    pub marks: Vec<Time>,
    /// `None` if one never goes, as far as the openings reach.
    pub finish: Option<Time>,
}

impl Simulation<'_> {
    pub fn likely(&self, heeds: Heeds, openings: &Openings) -> Play {
        self.play(heeds, openings, self.speeds.all[1])
    }

    pub fn play(&self, heeds: Heeds, openings: &Openings, speed: Speed) -> Play {
        let work = TimeDelta::milliseconds((speed.work.num_milliseconds() as f64 * self.share) as i64);
        let (under_way, waiting): (Vec<_>, Vec<_>) =
            self.held.nodes.iter().partition(|node| node.going_since.is_some());
        let last_mark = under_way
            .iter()
            .filter(|node| node.is_drifted)
            .map(|node| node.going_since)
            .fold(self.last_mark, Option::max);
        let first_mark = self.now + (work - speed.work) / 2 + speed.reaction;
        let not_ready = if heeds == Heeds::Nothing { 0 } else { self.held.not_ready };
        let mut places = Places {
            openings,
            speed,
            time: last_mark.map_or(first_mark, |last| first_mark.max(last + speed.spacing)),
            taken: (0..not_ready).map(|_| Reverse(NEVER)).collect(),
        };
        let (mut marks, mut ends) = (Vec::new(), Vec::new());
        for node in under_way {
            let gone = self.gone(heeds, node, node.going_since.unwrap_or(self.now), speed);
            if node.uses_budget {
                places.take(gone);
            }
            ends.extend(node.is_drifted.then_some(gone));
        }
        let ready = waiting.into_iter().map(|node| (self.cleared(heeds, node, node.mark), node));
        for (ready_at, node) in ready.sorted_by_key(|(ready_at, _)| *ready_at) {
            let (marked_at, expires_at) =
                (places.next(ready_at), node.expires_at.unwrap_or(NEVER).max(self.now));
            let gone = self.gone(heeds, node, marked_at.min(expires_at), speed);
            if marked_at <= expires_at && marked_at != NEVER {
                places.take(gone);
                places.time = marked_at + work.max(speed.spacing);
                marks.push(marked_at);
            }
            ends.push(gone);
        }
        let (first, last) = ends.into_iter().minmax().into_option().unwrap_or((self.now, self.now));
        Play {
            marks,
            finish: Some(last.max(later(first, speed.evictions))).filter(|finish| *finish != NEVER),
        }
    }

    fn cleared(&self, heeds: Heeds, node: &HeldNode, clears: Clears) -> Time {
        match heeds {
            Heeds::Nothing => self.now,
            Heeds::Bystanders if node.is_drifted => self.now,
            Heeds::Permanent if clears != Clears::Never => {
                clears.time(self.now).unwrap_or(self.now).max(self.now)
            }
            _ => clears.time(self.now).unwrap_or(NEVER).max(self.now),
        }
    }

    fn gone(&self, heeds: Heeds, node: &HeldNode, start: Time, speed: Speed) -> Time {
        let forced =
            node.deadline.or_else(|| later(start, speed.turn).checked_add_signed(node.grace_period?));
        // A deadline that has passed has evidently not ended it.
        let forced = forced.filter(|deadline| *deadline + speed.total > self.now).unwrap_or(NEVER);
        let drained = self.cleared(heeds, node, node.drain).min(forced).max(self.now);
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
        let Speed { turn, total, reaction, recovery, .. } = self.speed;
        self.taken.push(Reverse(if gone == NEVER {
            NEVER
        } else {
            later(gone, turn - total + reaction + recovery)
        }));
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
            let places = self.openings.spare.map_or(*allowed, |spare| spare.min(*allowed));
            match self.taken.peek() {
                Some(Reverse(free)) if self.taken.len() >= places as usize => self.time = span.end.min(*free),
                _ => return self.time,
            }
        }
        NEVER
    }
}
