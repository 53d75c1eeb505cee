//! Whether Karpenter counted one deletion under some reason.
//!
//! The counter names the pool but no node, and one rise is one deletion. Those that have an Event of
//! their own use up their rises first. What is left explains the others only if it is enough for all.

use chrono::TimeDelta;
use itertools::Itertools;

use super::removal::Removal;
use super::signs::AT_ONCE;
use crate::core::audit::history::{Confirmation, LAG, LONGEST_LAG, Rise, Seen};
use crate::core::audit::observation::Kind;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::Reason;
use crate::core::karpenter::provider::Provider;

/// The reasons of Karpenter's core. A provider may add its own.
const LAUNCH_FAILURES: [&str; 5] =
    ["insufficient_capacity", "nodeclass_not_ready", "liveness", "launch_timeout", "registration_timeout"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Counted {
    Yes,
    /// There is a rise to spare, but more deletions that it could be counting.
    Perhaps,
    No,
    /// No scrapes cover the moment.
    Unseen,
}

impl Counted {
    pub fn is_possible(self) -> bool {
        matches!(self, Self::Yes | Self::Perhaps)
    }
}

/// What another deletion has to do with some reasons.
#[derive(PartialEq)]
enum Share {
    /// Its own Event shows that it was counted under one of them.
    Takes,
    MayTake,
    None,
}

impl Share {
    fn of(other: Removal, takes: bool, may_take: bool) -> Self {
        match () {
            () if takes => Self::Takes,
            () if may_take && !other.explains_itself() => Self::MayTake,
            () => Self::None,
        }
    }
}

impl<'a> Removal<'a> {
    pub(super) fn is_covered(self) -> bool {
        let (seen_at, watches) = (self.deletion.seen_at, self.history.watches());
        // Its count would be in an earlier scrape than those that are looked at.
        let came_late = watches.show_currency() && seen_at + watches.clock_offset() - self.deletion.at > LAG;
        self.deletion.seen == Seen::Live
            && !came_late
            && self.history.counters_cover(self.pool(), seen_at, seen_at)
    }

    /// The counters would also have shown it if its watch had stalled, or a scrape was slow. A command
    /// deletes nothing before its taint, so they need not reach back further.
    pub(super) fn is_long_covered(self) -> bool {
        let seen_at = self.deletion.seen_at;
        let tainted_at = self.claim.standing_mark().filter(|mark| mark.live).map(|mark| mark.taint.at);
        let from = tainted_at.into_iter().fold(seen_at - LONGEST_LAG, Time::max).min(seen_at);
        self.history.counters_cover(self.pool(), from, seen_at + AT_ONCE)
    }

    /// Every reason under which the pool's counter rose just then.
    pub(super) fn counted_reasons(self) -> impl Iterator<Item = &'a str> {
        let reasons = self.history.deletions_around(self.pool(), self.deletion.seen_at);
        reasons.filter(|_| self.deletion.seen == Seen::Live).into_iter().flatten()
    }

    pub(super) fn counted_as_interruption(self) -> Counted {
        self.counted(
            |reason| Provider::all_interruptions().any(|one| one.kind == reason),
            |other| Share::of(other, other.has_interruption_event() || other.was_announced(), true),
            TimeDelta::zero(),
        )
    }

    /// As one of the interruptions that look like a repair.
    pub(super) fn counted_as_forceful(self) -> Counted {
        self.counted(
            |reason| Provider::all_interruptions().any(|one| one.is_forceful && one.kind == reason),
            |other| {
                Share::of(
                    other,
                    other.deletion.forced && other.has_interruption_event(),
                    other.deletion.forced,
                )
            },
            TimeDelta::zero(),
        )
    }

    /// Garbage collection takes only claims whose Node is missing or NotReady.
    pub(super) fn counted_as_garbage(self) -> Counted {
        if self.lost().is_none() {
            return Counted::No;
        }
        let share = |other: Removal| Share::of(other, false, other.lost().is_some());
        self.counted(|reason| reason == "garbage_collected", share, TimeDelta::zero())
    }

    pub(super) fn is_launch_failure(reason: &str) -> bool {
        LAUNCH_FAILURES.contains(&reason) || Provider::all_launch_failures().any(|own| own == reason)
    }

    pub(super) fn counted_as_launch_failure(self) -> Counted {
        let share = |other: Removal| {
            Share::of(other, other.launch_refusal().is_some(), !other.claim.object.initialized)
        };
        self.counted(Self::is_launch_failure, share, TimeDelta::zero())
    }

    /// `No` overrules a mark, so it allows for a watch that has stalled.
    pub(super) fn counted_as_disruption(self, reason: Reason) -> Counted {
        let share = |other: Removal| {
            let is_like = other.history.stated_confirmation(other.claim) == Some(Confirmation::For(reason));
            Share::of(other, is_like && other.has_disruption_event(LAG), is_like)
        };
        self.counted(|name| name.parse() == Ok(reason), share, LONGEST_LAG - LAG)
    }

    fn was_announced(self) -> bool {
        self.notice().is_some() && !self.has_disruption_event(AT_ONCE)
    }

    /// `stall` is how much later than usual our own deletion may have been delivered.
    fn counted(
        self,
        wanted: impl Fn(&str) -> bool,
        share: impl Fn(Removal) -> Share,
        stall: TimeDelta,
    ) -> Counted {
        if !self.is_covered() {
            return Counted::Unseen;
        }
        let (history, pool) = (self.history, self.pool());
        let rises = history.controller().deletion_rises(pool).filter(|(reason, _)| wanted(reason));
        let rises = rises.map(|(_, rise)| rise).collect_vec();
        // A rise may count a neighbour that could also belong to the next rise, so the stretch grows
        // until it holds every rise of its deletions and every deletion of its rises.
        let mut stretch = (self.deletion.seen_at - stall, self.deletion.seen_at);
        loop {
            let reaches =
                |rise: &&&Rise| *rise.reach().start() <= stretch.1 && stretch.0 <= *rise.reach().end();
            let near = rises.iter().filter(reaches).collect_vec();
            let Some((first, last)) = near.first().zip(near.last()) else { return Counted::No };
            let (from, until) = (*first.reach().start(), *last.reach().end());
            let others = self.neighbours(from, until, &share);
            let grown = others.iter().fold(stretch, |(from, until), (at, _)| (from.min(*at), until.max(*at)));
            if std::mem::replace(&mut stretch, grown) != grown {
                continue;
            }
            // The rise of one that no scrape has reached yet is still to come.
            let (sure, unsure): (Vec<_>, Vec<_>) = others
                .iter()
                .partition(|(at, share)| *share == Share::Takes && history.counters_cover(pool, *at, *at));
            let spare = near
                .iter()
                .fold(0, |sum, rise| rise.by.saturating_add(sum))
                .saturating_sub(sure.len() as u64);
            let saw_all = history.watches().unbroken(Kind::NodeClaim, first.after, last.seen_at);
            return match spare {
                0 => Counted::No,
                _ if saw_all && spare > unsure.len() as u64 => Counted::Yes,
                _ => Counted::Perhaps,
            };
        }
    }

    /// The pool's other deletions that may have been counted. One that is forgotten may have been anything.
    fn neighbours(self, from: Time, until: Time, share: impl Fn(Removal) -> Share) -> Vec<(Time, Share)> {
        let others = self.history.deletions_between(self.pool(), from, until);
        let others = others.filter(|(_, claim)| claim.is_none_or(|claim| claim.uid() != self.claim.uid()));
        let shares = others.map(|(at, claim)| {
            (at, claim.and_then(|claim| Removal::of(self.history, claim)).map_or(Share::MayTake, &share))
        });
        shares.filter(|(_, share)| *share != Share::None).collect()
    }
}
