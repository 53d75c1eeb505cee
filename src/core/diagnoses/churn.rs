//! A pool that drops a node as each job ends, and launches another for the next.

use std::collections::VecDeque;

use chrono::TimeDelta;
use foldhash::HashSet;
use itertools::Itertools;
use serde::Serialize;

use crate::core::budget::{Reason, duration};
use crate::core::history::{Claim, Confirmation, Consumption, EventKind, History, LAG, SKEW};
use crate::core::observation::Name;
use crate::core::terminations::{Cause, Terminations};
use crate::core::time::{Time, rough};
use crate::core::words::count;

/// A launch this soon after a consolidation shows that the node was still needed.
pub const SOON: TimeDelta = TimeDelta::minutes(10);
pub const REMEMBERED: usize = 500;
const EMPTY: Confirmation = Confirmation::For(Reason::Empty);

#[derive(Clone, Debug, PartialEq)]
pub struct Consolidation {
    /// That of the NodeClaim.
    pub uid: Name,
    pub at: Time,
    /// The pool's `consolidateAfter` then.
    pub waited: TimeDelta,
    /// How much later a node was launched that would not have been needed without it.
    pub relaunched: Option<TimeDelta>,
}

#[derive(Debug, Default)]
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

    pub fn churn(&self, wait: Option<TimeDelta>) -> Churn {
        let suggestion = wait.and_then(|wait| self.suggest(wait));
        Churn { churned_nodes: self.inherited + self.churned, since_start: self.churned, suggestion }
    }

    /// The whole minutes that would have spanned nine in ten of the pauses.
    fn suggest(&self, present: TimeDelta) -> Option<Suggestion> {
        let pause = |removal: &Consolidation| Some(removal.waited + removal.relaunched?);
        let pauses = self.removals.iter().filter_map(pause).sorted().collect_vec();
        let covered = *pauses.get((pauses.len() * 9).div_ceil(10).checked_sub(1)?)?;
        let wait = TimeDelta::minutes(covered.num_minutes() + 1);
        let idle = |removal: &Consolidation| {
            (pause(removal).map_or(wait, |pause| pause.min(wait)) - removal.waited).num_seconds().max(0)
        };
        (wait > present).then(|| Suggestion {
            consolidate_after: duration::format(wait),
            launches_saved: pauses.partition_point(|pause| *pause <= wait),
            idle_seconds: self.removals.iter().map(idle).sum(),
            consolidations: self.removals.len(),
        })
    }
}

impl Churn {
    pub fn summary(&self) -> Option<String> {
        let nodes = count(Some(self.churned_nodes).filter(|nodes| *nodes > 0)?, "node");
        let mut text = format!(
            "Consolidation removed {nodes} that Karpenter had to launch again within {}.",
            rough(SOON)
        );
        if let Some(better) = &self.suggestion {
            text += &format!(
                " Over the last {}, `consolidateAfter: {}` would have saved {}, at the cost of {} of idle node time.",
                count(better.consolidations, "consolidation"),
                better.consolidate_after,
                if better.launches_saved == 1 {
                    "1 launch".into()
                } else {
                    format!("{} launches", better.launches_saved)
                },
                rough(TimeDelta::seconds(better.idle_seconds)),
            );
        }
        Some(text)
    }
}

/// The claims for which a launch has been taken as the replacement. Each has only one.
#[derive(Debug, Default)]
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
