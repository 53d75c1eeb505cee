//! A pool that drops a node as each job ends, and launches another for the next.

use std::collections::VecDeque;

use chrono::TimeDelta;
use foldhash::HashSet;
use itertools::Itertools;
use serde::Serialize;

use crate::core::audit::history::{Claim, Confirmation, Consumption, EventKind, History, LAG, SKEW};
use crate::core::audit::terminations::{Cause, Termination, Terminations};
use crate::core::basics::time::Time;
use crate::core::basics::{Name, duration};
use crate::core::karpenter::budget::Reason;

/// A launch this soon after a consolidation shows that the node was still needed.
pub const SOON: TimeDelta = TimeDelta::minutes(10);
pub const REMEMBERED: usize = 500;
/// A launch this soon after pods were evicted is for those very pods, however long they had been still.
const FOR_THE_SAME_PODS: TimeDelta = TimeDelta::minutes(2);
/// A longer `consolidateAfter` is hardly consolidation at all.
const LONGEST_WAIT: TimeDelta = TimeDelta::hours(1);
const EMPTY: Confirmation = Confirmation::For(Reason::Empty);

#[derive(Clone, Debug, PartialEq)]
pub struct Consolidation {
    /// That of the NodeClaim.
    pub uid: Name,
    pub at: Time,
    /// For how long no pod had come or gone. That is at least the pool's `consolidateAfter`.
    pub waited: TimeDelta,
    pub was_empty: bool,
    /// How much later a node was launched that would not have been needed without it.
    pub relaunched: Option<TimeDelta>,
}

impl Consolidation {
    pub(super) fn of(history: &History, claim: &Claim, termination: &Termination) -> Option<Self> {
        if !matches!(termination.cause, Cause::Empty | Cause::Underutilized) {
            return None;
        }
        let decided_at = termination.time();
        let least = history
            .pool(&termination.nodepool)
            .and_then(|pool| pool.versions.at(decided_at)?.spec.consolidate_after());
        Some(Self {
            uid: termination.uid.clone(),
            at: termination.deleted_at.unwrap_or(decided_at),
            waited: least.max(claim.still_since.map(|since| decided_at - since)).unwrap_or_default(),
            was_empty: termination.cause == Cause::Empty,
            relaunched: None,
        })
    }

    /// The `consolidateAfter` that would have kept the node until it was needed again, if there is one.
    fn pause(&self) -> Option<TimeDelta> {
        let relaunched = self.relaunched.filter(|after| self.was_empty || *after > FOR_THE_SAME_PODS)?;
        Some(self.waited + relaunched).filter(|pause| *pause < LONGEST_WAIT)
    }
}

/// A consolidation that saved nothing.
#[derive(Clone, Copy, Debug)]
pub struct Undone {
    pub after: TimeDelta,
    pub waited: TimeDelta,
    pub could_have_waited: bool,
    /// How often that has happened in the pool.
    pub times: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Consolidations {
    removals: VecDeque<Consolidation>,
    churned: u64,
    /// How many of those an earlier run counted.
    inherited: u64,
}

#[derive(Debug, Default, Serialize)]
pub struct Churn {
    pub churned_nodes: u64,
    /// For the counter, which starts from 0 like the others.
    #[serde(skip)]
    pub since_start: u64,
    pub suggestion: Option<Suggestion>,
    /// No `consolidateAfter` would have saved most of those launches.
    #[serde(skip)]
    pub is_beyond_waiting: bool,
}

/// What a longer wait would have done over the consolidations that are remembered.
#[derive(Debug, Serialize)]
pub struct Suggestion {
    pub consolidate_after: String,
    pub launches_saved: usize,
    pub idle_seconds: i64,
    pub consolidations: usize,
}

impl Consolidations {
    /// One that has been relaunched already is an earlier run's.
    pub fn add(&mut self, one: Consolidation) {
        if self.removals.len() == REMEMBERED {
            self.removals.pop_front();
        }
        self.inherited += u64::from(one.relaunched.is_some());
        self.removals.push_back(one);
    }

    /// Pairs a launch with the latest removal, which is the one that the shortest wait would have spared.
    pub fn launched(&mut self, at: Time) -> Option<&Consolidation> {
        let mut recent = self.removals.iter_mut().rev().take_while(|removal| at - removal.at <= SOON);
        let removal = recent.find(|removal| removal.relaunched.is_none() && removal.at <= at)?;
        removal.relaunched = Some(at - removal.at);
        self.churned += 1;
        Some(removal)
    }

    pub fn undone(&self, uid: &str) -> Option<Undone> {
        let one = self.removals.iter().rfind(|removal| removal.uid == uid)?;
        let (could_have_waited, times) = (one.pause().is_some(), self.inherited + self.churned);
        Some(Undone { after: one.relaunched?, waited: one.waited, could_have_waited, times })
    }

    /// `wait` is the pool's present `consolidateAfter`.
    pub fn churn(&self, wait: Option<TimeDelta>) -> Churn {
        let pauses = self.removals.iter().filter_map(Consolidation::pause).sorted().collect_vec();
        let is_beyond_waiting =
            pauses.len() * 2 < self.removals.iter().filter(|one| one.relaunched.is_some()).count();
        Churn {
            churned_nodes: self.inherited + self.churned,
            since_start: self.churned,
            suggestion: if is_beyond_waiting {
                None
            } else {
                wait.and_then(|wait| self.suggest(&pauses, wait))
            },
            is_beyond_waiting,
        }
    }

    /// The whole minutes that would have spanned nine in ten of the pauses.
    fn suggest(&self, pauses: &[TimeDelta], present: TimeDelta) -> Option<Suggestion> {
        let covered = *pauses.get((pauses.len() * 9).div_ceil(10).checked_sub(1)?)?;
        let wait = TimeDelta::minutes(covered.num_minutes() + 1);
        let idle = |removal: &Consolidation| {
            (removal.pause().map_or(wait, |pause| pause.min(wait)) - removal.waited).num_seconds().max(0)
        };
        (wait > present).then(|| Suggestion {
            consolidate_after: duration::format(wait),
            launches_saved: pauses.partition_point(|pause| *pause <= wait),
            idle_seconds: self.removals.iter().map(idle).sum(),
            consolidations: self.removals.len(),
        })
    }
}

/// The claims for which a launch has been taken as the replacement. Each has only one.
#[derive(Clone, Debug, Default)]
pub struct Replacements(HashSet<Name>);

impl Replacements {
    /// Whether the claim was launched to take the place of another, and so is no churn.
    pub fn explain(
        &mut self,
        history: &History,
        terminations: &Terminations,
        launched: &Claim,
        seen_at: Time,
    ) -> bool {
        let Some(pool) = history.pool(&launched.object.meta.pool) else { return false };
        let unused = |going: &Consumption| !self.0.contains(&going.claim);
        // A marked node waits for its replacement, unless it is empty.
        let waits = |going: &Consumption| {
            let confirmation = || history.claim(&going.claim)?.standing_mark()?.confirmation;
            going.deletion_seen_at.is_none_or(|deleted| deleted > seen_at + LAG / 2)
                && confirmation() != Some(EMPTY)
        };
        let lost_at = |going: &Consumption| {
            let at = going.deletion_seen_at.filter(|at| (seen_at - SKEW..=seen_at).contains(at))?;
            let cause = terminations.listed(&going.claim)?.cause;
            (!matches!(cause, Cause::Empty | Cause::Underutilized)).then_some(at)
        };
        let mut marked =
            pool.consumption.marked_since(seen_at - LAG / 2).take_while(|(at, _)| *at <= seen_at + LAG / 2);
        let replaced = marked.find(|(_, going)| unused(going) && waits(going)).or_else(|| {
            let lost = pool.consumption.now().filter_map(|going| Some((lost_at(going)?, going)));
            lost.filter(|(_, going)| unused(going)).min_by_key(|(at, _)| *at)
        });
        replaced.is_some_and(|(_, going)| self.0.insert(going.claim.clone()))
            || history.events_about(launched).any(|event| event.kind == EventKind::Replacement)
    }

    pub fn forget_old(&mut self, history: &History) {
        self.0.retain(|uid| history.claim(uid).is_some());
    }
}
