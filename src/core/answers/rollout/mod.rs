//! When the last drifted node of each pool will be gone, and what blocks it.
//!
//! `openings` has the room in the budgets and `speed` the time that each step takes. From those, `simulation` plays
//! one pool ahead, and `sharing` allows for the other pools. `forecast` asks it what the answer needs.

mod blockers;
mod forecast;
mod openings;
mod sharing;
mod simulation;
mod speed;
mod suggestions;

use std::borrow::Cow;
use std::cell::LazyCell;

use chrono::TimeDelta;
use itertools::Itertools;

pub use self::blockers::{NamedNode, NodeState, RolloutBlocker};
use self::forecast::Course;
pub use self::forecast::{Finish, Forecast, Outlook, Pacer, Played, PoolRollout};
pub use self::openings::HORIZON_DAYS;
pub use self::speed::{ReplaceTime, TimeSource};
pub use self::suggestions::{Suggestion, SuggestionKind};
use super::holds::{Held, PoolFacts};
use super::impact::{Profile, Risk, RiskFinder, RiskKind};
use super::memory::Memory;
use crate::core::audit::history::History;
use crate::core::audit::observation::Kind;
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::basics::typed::{self, When};
use crate::core::karpenter::budget::Reason;

const RISKS_LISTED: usize = 1_000;

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The pools of which every node is taken to drift now.
    pub if_drifted: Vec<Name>,
    pub deadline: Option<When>,
    /// For the pools in which no replacement has been timed.
    pub replace_time: Option<TimeDelta>,
}

pub fn parse_replace_time(text: &str) -> Result<TimeDelta, String> {
    let length =
        typed::length(text).ok().filter(|length| (1..=HORIZON_DAYS * 86_400).contains(&length.num_seconds()));
    length.ok_or_else(|| format!("{text:?} is not a length from 1s to {HORIZON_DAYS}d, such as 5m"))
}

#[derive(Debug)]
pub struct Rollout {
    pub at: Time,
    pub deadline: Option<Time>,
    /// Without them, blockers are known only from Events, which miss many.
    pub sees_pods: bool,
    /// Whether every NodePool could be read.
    pub sees_pools: bool,
    pub pools: Vec<PoolRollout>,
    /// Those that hold most nodes first.
    pub blockers: Vec<RolloutBlocker>,
    pub if_drifted: Vec<Name>,
    /// The workloads that it takes down, or whose protection it overrides.
    pub at_risk: Vec<Risk>,
}

impl Rollout {
    pub fn of(history: &History, memory: &Memory, request: Request) -> Self {
        let mut history = Cow::Borrowed(history);
        request.if_drifted.iter().for_each(|pool| history.to_mut().suppose_drifted(pool));
        let history = &*history;
        let (now, is_listed) = (history.now(), history.watches().is_synced(Kind::NodePool));
        let deadline = request.deadline.map(|deadline| deadline.after(now));
        let existing = history.pools().iter().filter(|(_, pool)| is_listed && pool.stored().is_some());
        let profiles = Profile::all(history, None);
        let pools = existing.map(|(name, _)| (name, PoolFacts::new(history, memory, name)));
        let pools = pools.map(|(name, facts)| (name, Held::of(&facts), facts)).collect_vec();
        let courses = pools
            .iter()
            .map(|(_, held, facts)| Course::of(facts, held.as_ref(), request.replace_time, deadline));
        let mut courses = courses.collect_vec();
        sharing::allow_for_each_other(
            courses.iter_mut().flatten().map(|course| &mut course.simulation).collect(),
        );
        let forecasts = pools
            .iter()
            .zip(courses)
            .map(|((name, held, _), course)| PoolRollout::of(name, held.as_ref(), course, deadline, now));
        Self {
            at: now,
            deadline,
            sees_pods: history.pods().is_some(),
            sees_pools: is_listed && history.unreadable().all(|object| object.kind != Kind::NodePool),
            pools: forecasts.collect(),
            blockers: blockers::of(
                pools.iter().filter_map(|(name, held, _)| Some((*name, held.as_ref()?))),
                &profiles,
            ),
            at_risk: at_risk(history, memory, &profiles),
            if_drifted: request.if_drifted,
        }
    }
}

fn at_risk(history: &History, memory: &Memory, profiles: &[Profile]) -> Vec<Risk> {
    let finder = LazyCell::new(|| RiskFinder::for_reasons(history, memory, &[Reason::Drifted]));
    let risks = profiles.iter().flat_map(|profile| {
        let [some, all] = profile.is_on_drifted_nodes();
        let risks = if some { finder.of(profile) } else { Vec::new() };
        risks
            .into_iter()
            .filter(move |risk| all && risk.is_outage_on_drift() || risk.kind() == RiskKind::ProtectionEnds)
    });
    risks
        .sorted_by_cached_key(|risk| Risk::rank(risk.severity, risk.kind(), risk.from))
        .take(RISKS_LISTED)
        .collect()
}
