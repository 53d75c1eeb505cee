//! When the last drifted node of each pool will be gone, and what blocks it.

mod blockers;
mod openings;
mod outlook;
mod past;
mod simulation;
mod speed;
mod suggestions;

use chrono::TimeDelta;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use self::blockers::{NamedNode, RolloutBlocker};
use self::openings::Openings;
use self::outlook::Outlook;
use self::simulation::Simulation;
use self::speed::Speeds;
pub use self::speed::{ReplaceTime, TimeSource};
pub use self::suggestions::Suggestion;
use super::audit::{PoolView, Snapshot};
use super::observation::Name;
use super::time::{Time, stamp};
use super::typed::{self, When};
use super::words::count;

/// How far ahead to look. The first is enough for most rollouts, and costs far less.
const HORIZONS: [i64; 2] = [15, 400];

#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    pub deadline: Option<When>,
    /// For the pools in which no replacement has been timed.
    pub replace_time: Option<TimeDelta>,
}

pub fn parse_replace_time(text: &str) -> Result<TimeDelta, String> {
    let length =
        typed::length(text).ok().filter(|length| (1..=HORIZONS[1] * 86_400).contains(&length.num_seconds()));
    length.ok_or_else(|| format!("{text:?} is not a length from 1s to {}d, such as 5m", HORIZONS[1]))
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Rollout {
    pub at: Time,
    pub deadline: Option<Time>,
    /// Without them, blockers are known only from Events, which miss many.
    pub sees_pods: bool,
    /// Whether every NodePool could be read.
    pub sees_pools: bool,
    pub nodepools: Vec<PoolRollout>,
    /// Those that hold most nodes first.
    pub blockers: Vec<RolloutBlocker>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PoolRollout {
    pub name: Name,
    /// With those that are under way. This and `blocked` are `None` while the pool cannot be seen.
    pub drifted: Option<usize>,
    pub blocked: Option<usize>,
    /// `None` while a node is blocked for good, or if that cannot be forecast.
    pub finish: Option<Finish>,
    /// Where there is no `finish`: what it would be if all that blocks were removed now.
    pub finish_if_unblocked: Option<Finish>,
    /// By the likely finish. `None` without a deadline, or if that cannot be forecast.
    pub meets_deadline: Option<bool>,
    pub replace_time: Option<ReplaceTime>,
    pub summary: String,
    /// Each would meet the deadline by itself, once nothing blocks.
    pub suggestions: Vec<Suggestion>,
    /// The blocked ones first.
    pub nodes: Vec<NamedNode>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Finish {
    pub earliest: Time,
    pub likely: Time,
    pub latest: Time,
}

impl Rollout {
    pub fn of(snapshot: &Snapshot, request: Request) -> Self {
        let deadline = request.deadline.map(|deadline| deadline.after(snapshot.at));
        let pools = snapshot.pools.iter().filter(|pool| pool.spec.is_some());
        Self {
            at: snapshot.at,
            deadline,
            sees_pods: snapshot.sees_pods,
            sees_pools: snapshot.sources.iter().any(|source| source.source == "nodepools" && source.up),
            nodepools: pools
                .map(|pool| PoolRollout::of(pool, request.replace_time, deadline, snapshot.at))
                .collect(),
            blockers: blockers::of(snapshot),
        }
    }

    /// The pools that have drifted nodes, or of which that is unknown.
    pub fn under_way(&self) -> impl Iterator<Item = &PoolRollout> {
        self.nodepools.iter().filter(|pool| pool.drifted != Some(0))
    }

    pub fn headline(&self) -> String {
        let drifted: usize = self.nodepools.iter().filter_map(|pool| pool.drifted).sum();
        let pools = self.nodepools.iter().filter(|pool| pool.drifted > Some(0)).count();
        let missing = self.nodepools.iter().filter(|pool| pool.meets_deadline == Some(false)).count();
        let mut text = match drifted {
            0 if self.is_incomplete() => "Some NodePools or their nodes cannot be read right now.".into(),
            0 => format!("No node has drifted in {}.", count(self.nodepools.len(), "NodePool")),
            _ => format!(
                "{} in {} of {}.",
                count(drifted, "drifted node"),
                pools,
                count(self.nodepools.len(), "NodePool")
            ),
        };
        text.extend(self.deadline.filter(|_| drifted > 0).map(|deadline| match missing {
            0 if self.is_incomplete() => " It is unknown whether all will be gone by the deadline.".into(),
            0 => format!(" All will likely be gone by {}.", stamp(deadline)),
            _ => format!(" {} will miss the deadline of {}.", count(missing, "NodePool"), stamp(deadline)),
        }));
        text
    }

    pub fn caveat(&self) -> Option<&'static str> {
        let text = "Pods are not watched, so blockers are known only from Karpenter's Events, which leave many out. To find them all, run `serve --workloads`.";
        (!self.sees_pods && self.under_way().next().is_some()).then_some(text)
    }

    /// Whether there is a pool for which there is no forecast.
    pub fn is_incomplete(&self) -> bool {
        !self.sees_pools
            || self.nodepools.iter().any(|pool| pool.finish.is_none() && pool.replace_time.is_none())
    }
}

impl PoolRollout {
    pub fn suggestions_heading(&self) -> &'static str {
        if self.blocked > Some(0) {
            "Once nothing is blocked, any one of these changes would meet the deadline:"
        } else {
            "Any one of these changes would meet the deadline:"
        }
    }

    /// `3 drifted, 1 blocked`.
    pub fn counts(&self) -> String {
        self.drifted
            .zip(self.blocked)
            .map_or("unknown".into(), |(drifted, blocked)| format!("{drifted} drifted, {blocked} blocked"))
    }

    fn of(pool: &PoolView, replace_time: Option<TimeDelta>, deadline: Option<Time>, now: Time) -> Self {
        let unknown = |summary: String| Self { name: pool.name.clone(), summary, ..Self::default() };
        let (Some(spec), Some(held), Some(size)) = (&pool.spec, &pool.held, pool.size) else {
            return unknown("Its nodes cannot be read right now.".into());
        };
        let drifted = held.nodes.iter().filter(|node| node.is_drifted).collect_vec();
        let blocked = drifted.iter().filter(|node| node.is_blocked()).count();
        let seen = |summary| Self {
            drifted: Some(drifted.len()),
            blocked: Some(blocked),
            nodes: NamedNode::all(pool),
            ..unknown(summary)
        };
        let budgets = match &spec.policy.budgets {
            _ if drifted.is_empty() => {
                let finish = Some(Finish { earliest: now, likely: now, latest: now });
                return Self {
                    finish,
                    meets_deadline: deadline.map(|_| true),
                    ..seen("No node has drifted.".into())
                };
            }
            Ok(budgets) => budgets,
            Err(why) => return seen(format!("What its budgets allow is unknown: {why}.")),
        };
        let speeds = Speeds::of(&pool.pace, pool.release, replace_time);
        let blocked = Simulation { held, now, heeds_obstacles: true };
        let unblocked = Simulation { heeds_obstacles: false, ..blocked };
        let days = deadline.map_or(0, |deadline| (deadline - now).num_days() + 1).min(HORIZONS[1]);
        let mut horizons = HORIZONS
            .into_iter()
            .filter(|horizon| *horizon >= days)
            .map(|days| Openings::of(budgets, size, now, days));
        let mut openings = horizons.next().expect("the last horizon is never left out");
        let finish_by = |simulation: Simulation, openings: &Openings| {
            let [earliest, likely, latest] = speeds.all().map(|speed| simulation.finish(openings, speed));
            let [earliest, likely, latest] = [earliest?, likely?, latest?];
            Some(Finish { earliest: earliest.min(likely), likely, latest: latest.max(likely) })
        };
        let is_within = |finish: Option<Finish>| finish.is_some_and(|finish| finish.latest < openings.end());
        if !is_within(finish_by(blocked, &openings)) {
            openings = horizons.next().unwrap_or(openings);
        }
        let finish = finish_by(blocked, &openings);
        let meets_deadline = deadline.map(|deadline| finish.is_some_and(|finish| finish.likely <= deadline));
        let missed = deadline.filter(|_| meets_deadline == Some(false));
        let if_unblocked = finish_by(unblocked, &openings);
        let suggestions =
            missed.filter(|deadline| if_unblocked.is_none_or(|finish| finish.likely > *deadline));
        let suggestions = suggestions
            .map(|deadline| suggestions::for_deadline(unblocked, &openings, speeds.likely, deadline));
        let is_hopeless = suggestions.as_ref().is_some_and(Vec::is_empty);
        let outlook = Outlook { is_hopeless, held, finish, if_unblocked, deadline, now };
        Self {
            finish,
            finish_if_unblocked: if_unblocked.filter(|_| finish.is_none()),
            meets_deadline,
            suggestions: suggestions.unwrap_or_default(),
            replace_time: Some(speeds.basis),
            ..seen(outlook.summary(&openings))
        }
    }
}
