//! A pool that drops a node as each job ends, and launches another for the next.

use std::collections::{BTreeSet, VecDeque};

use chrono::TimeDelta;
use itertools::Itertools;
use serde::Serialize;

use crate::core::audit::cluster::Cluster;
use crate::core::audit::cluster::claim::Claim;
use crate::core::audit::cluster::members::set;
use crate::core::audit::cluster::notes::Sign;
use crate::core::audit::terminations::Cause;
use crate::core::audit::{LAG, Name, SKEW};
use crate::core::budget::{Reason, duration};
use crate::core::time::{Time, rough};
use crate::core::words::count;

/// A launch this soon after a consolidation shows that the node was still needed.
pub const SOON: TimeDelta = TimeDelta::minutes(10);
const REMEMBERED: usize = 500;

#[derive(Clone, Copy, Debug)]
struct Removal {
    at: Time,
    /// The pool's `consolidateAfter` then.
    waited: TimeDelta,
    /// How much later the launch came that it is blamed for.
    relaunched: Option<TimeDelta>,
}

#[derive(Debug, Default)]
pub struct History {
    removals: VecDeque<Removal>,
    churned: u64,
    /// The claims that no launch has been put down to yet, by the two times of their [`Vacancy`].
    marked: BTreeSet<(Time, Name)>,
    lost: BTreeSet<(Time, Name)>,
}

#[derive(Debug, Serialize)]
pub struct Churn {
    pub churned_nodes: u64,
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

impl History {
    pub fn set_vacancy(&mut self, uid: &Name, vacancy: Vacancy, present: bool) {
        for (claims, at) in [(&mut self.marked, vacancy.marked_at), (&mut self.lost, vacancy.lost_at)] {
            at.into_iter().for_each(|at| set(claims, (at, uid.clone()), present));
        }
    }

    pub fn consolidated(&mut self, at: Time, waited: TimeDelta) {
        if self.removals.len() == REMEMBERED {
            self.removals.pop_front();
        }
        self.removals.push_back(Removal { at, waited, relaunched: None });
    }

    /// Blames the latest removal, which is the one that the shortest wait would have spared.
    fn launched(&mut self, at: Time) {
        let recent = self.removals.iter_mut().rev().take_while(|removal| at - removal.at <= SOON);
        if let Some(removal) =
            recent.into_iter().find(|removal| removal.relaunched.is_none() && removal.at <= at)
        {
            removal.relaunched = Some(at - removal.at);
            self.churned += 1;
        }
    }

    pub fn churn(&self, wait: Option<TimeDelta>) -> Churn {
        Churn { churned_nodes: self.churned, suggestion: wait.and_then(|wait| self.suggest(wait)) }
    }

    /// The whole minutes that would have spanned nine in ten of the pauses.
    fn suggest(&self, present: TimeDelta) -> Option<Suggestion> {
        let pause = |removal: &Removal| Some(removal.waited + removal.relaunched?);
        let pauses = self.removals.iter().filter_map(pause).sorted().collect_vec();
        let covered = *pauses.get((pauses.len() * 9).div_ceil(10).checked_sub(1)?)?;
        let wait = TimeDelta::minutes(covered.num_minutes() + 1);
        let idle = |removal: &Removal| {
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
        let mut text = format!("{nodes} consolidated away and launched again within {}.", rough(SOON));
        if let Some(better) = &self.suggestion {
            text += &format!(
                " Over the last {}, `consolidateAfter: {}` would have saved {} for {} of idle node time.",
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

/// When a launch would be explained by a claim's going, and so be no churn.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Vacancy {
    /// A marked node may wait for a replacement, unless it is empty.
    marked_at: Option<Time>,
    /// Its deletion, for any cause but consolidation.
    lost_at: Option<Time>,
}

impl Vacancy {
    pub fn of(claim: &Claim) -> Self {
        let Some(case) = claim.case.as_ref().filter(|_| !claim.replaced) else { return Self::default() };
        let empty = claim
            .statement
            .as_ref()
            .is_some_and(|statement| statement.condition.detail.parse() == Ok(Reason::Empty));
        let lost = case
            .listed
            .as_ref()
            .is_some_and(|listed| !matches!(listed.cause, Cause::Empty | Cause::Underutilized));
        Self {
            marked_at: case.mark.as_ref().filter(|_| !empty).map(|mark| mark.at),
            lost_at: claim.deletion.filter(|_| lost).map(|deletion| deletion.seen_at),
        }
    }
}

impl Cluster {
    /// Looks at a claim once the other watches have caught up with its launch.
    pub fn weigh_launch(&mut self, uid: &Name, seen_at: Time, now: Time) {
        let Some(claim) = self.claims.get(uid) else { return };
        let Some(pool) = self.pools.get(&claim.object.meta.pool) else { return };
        let waited = |uid: &&Name| {
            let deletion = self.claims.get(*uid).and_then(|marked| marked.deletion);
            deletion.is_none_or(|deletion| deletion.seen_at > seen_at + LAG / 2)
        };
        let replaced = between(&pool.churn.marked, seen_at - LAG / 2, seen_at + LAG / 2)
            .find(waited)
            .or_else(|| between(&pool.churn.lost, seen_at - SKEW, seen_at).next())
            .cloned();
        let replacement =
            replaced.is_some() || self.notes_on(claim).any(|note| note.sign == Sign::Replacement);
        if let Some(created) = claim.object.meta.created_at.filter(|_| !replacement) {
            let name = claim.object.meta.pool.clone();
            self.pool_mut(&name).churn.launched(created);
        }
        if let Some(uid) = replaced {
            self.claims.entry(uid.clone()).and_modify(|claim| claim.replaced = true);
            self.recount(&uid, now);
        }
    }
}

fn between(claims: &BTreeSet<(Time, Name)>, first: Time, last: Time) -> impl Iterator<Item = &Name> {
    claims.range((first, Name::default())..).take_while(move |(at, _)| *at <= last).map(|(_, uid)| uid)
}
