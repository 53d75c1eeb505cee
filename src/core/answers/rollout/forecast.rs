//! One pool's forecast, and the facts that explain it.

use std::sync::Arc;

use chrono::TimeDelta;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::blockers::NamedNode;
use super::openings::{HORIZON_DAYS, Openings};
use super::simulation::{Heeds, Simulation};
use super::speed::{ReplaceTime, SIMULATION, Speeds};
use super::suggestions::{self, Suggestion};
use crate::core::answers::holds::{Held, HeldNode, HoldKind, PoolFacts};
use crate::core::answers::trends::pace::PROMPT;
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::pods::Pdb;
use crate::core::karpenter::pool::NodePool;

/// Enough for most rollouts, and it costs far less than the whole horizon.
const NEAR_DAYS: i64 = 15;

#[derive(Debug)]
pub struct PoolRollout {
    pub forecast: Forecast,
    pub outlook: Outlook,
    /// Each would meet the deadline by itself, once nothing blocks.
    pub suggestions: Vec<Suggestion>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Forecast {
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
    pub nodes: Vec<NamedNode>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Finish {
    pub earliest: Time,
    pub likely: Time,
    pub latest: Time,
}

#[derive(Debug)]
pub enum Outlook {
    Unseen,
    NothingDrifted,
    /// Why its budgets are not.
    NotUnderstood(String),
    Played(Box<Played>),
}

#[derive(Debug)]
pub struct Played {
    /// The likely finish if no hold were there, and if all that can end by themselves had.
    pub if_unblocked: Option<Time>,
    pub if_waited_for: Option<Time>,
    /// The nodes whose holds delay it, each with whether it has drifted, and the kinds of those holds.
    pub in_the_way: Vec<(Name, bool)>,
    pub kinds: Vec<HoldKind>,
    /// How many NotReady nodes delay it.
    pub not_ready: u32,
    pub never_opens: bool,
    /// For how long the budgets allow drift before the deadline, and for at most how many nodes.
    pub before_deadline: Option<(TimeDelta, u32)>,
    /// How many nodes expire before the budgets next allow drift.
    pub expiring_first: usize,
    pub pacers: Vec<Pacer>,
    /// No budget or window would meet the deadline.
    pub is_hopeless: bool,
    /// Neither pods nor the time between marks have been seen, so a PodDisruptionBudget may slow it unnoticed.
    pub is_blind: bool,
}

/// What sets the pace, besides the budgets.
#[derive(Debug)]
pub enum Pacer {
    Spacing(TimeDelta),
    Pdb(Arc<Pdb>),
    /// With how many nodes its `limits.nodes` leaves room for.
    Static(u32),
    OtherPools,
}

/// A pool that has a rollout to be played.
pub(super) struct Course<'a> {
    pub simulation: Simulation<'a>,
    spec: &'a NodePool,
    is_blind: bool,
}

impl<'a> Course<'a> {
    pub fn of(
        facts: &PoolFacts<'a>,
        held: Option<&'a Held>,
        given: Option<TimeDelta>,
        deadline: Option<Time>,
    ) -> Result<Self, Outlook> {
        let (Some(held), Some((pool, spec))) = (held, facts.pool()) else { return Err(Outlook::Unseen) };
        if !held.nodes.iter().any(|node| node.is_drifted) {
            return Err(Outlook::NothingDrifted);
        }
        let budgets = spec.policy.budgets.as_ref().map_err(|why| Outlook::NotUnderstood(why.to_string()))?;
        let (history, now) = (facts.history, facts.history.now());
        let pace = facts.remembered().map(|memory| memory.pace.clone()).unwrap_or_default();
        // With no room at all it is either stalled, or deletes first.
        let deletes_first = facts.karpenter().is_some_and(|signs| signs.terminates_first);
        let spare = spec.spare_nodes().filter(|spare| *spare > 0 || !deletes_first).map(|spare| spare.max(1));
        let openings = |days| Openings::of(budgets, pool.counts.size().now(), spare, now, days);
        let speeds = Speeds::of(history, &spec.name, &pace, given);
        let mut simulation = Simulation {
            held,
            openings: openings(NEAR_DAYS),
            speeds,
            now,
            last_mark: pace.last_mark,
            share: 1.0,
        };
        // What other pools add is far less than a day.
        let near = simulation.openings.period.end - TimeDelta::days(1);
        if deadline > Some(near) || finish(&simulation, Heeds::All).is_none_or(|finish| finish.latest > near)
        {
            simulation.openings = openings(HORIZON_DAYS);
        }
        Ok(Self { simulation, spec, is_blind: history.pods().is_none() && pace.spacing().is_none() })
    }
}

fn finish(simulation: &Simulation, heeds: Heeds) -> Option<Finish> {
    let [earliest, likely, latest] =
        simulation.speeds.all.map(|speed| simulation.play(heeds, &simulation.openings, speed).finish);
    let [earliest, likely, latest] = [earliest?, likely?, latest?];
    Some(Finish { earliest: earliest.min(likely), likely, latest: latest.max(likely) })
}

impl PoolRollout {
    pub(super) fn of(
        name: &Name,
        held: Option<&Held>,
        course: Result<Course, Outlook>,
        deadline: Option<Time>,
        now: Time,
    ) -> Self {
        let drifted = || held.map(|held| held.nodes.iter().filter(|node| node.is_drifted));
        let mut forecast = Forecast {
            name: name.clone(),
            drifted: drifted().map(Iterator::count),
            blocked: drifted().map(|nodes| nodes.filter(|node| node.is_blocked).count()),
            nodes: held.map(NamedNode::all).unwrap_or_default(),
            ..Forecast::default()
        };
        let Course { simulation, spec, is_blind } = match course {
            Ok(course) => course,
            Err(outlook) => {
                if matches!(outlook, Outlook::NothingDrifted) {
                    forecast.finish = Some(Finish { earliest: now, likely: now, latest: now });
                    forecast.meets_deadline = deadline.map(|_| true);
                }
                return Self { forecast, outlook, suggestions: Vec::new() };
            }
        };
        let (held, openings) = (simulation.held, &simulation.openings);
        let likely = |heeds| simulation.likely(heeds, openings).finish;
        let is_in_time = |finish: Option<Time>| {
            finish.is_some_and(|finish| deadline.is_none_or(|deadline| finish <= deadline))
        };
        forecast.finish = finish(&simulation, Heeds::All);
        forecast.finish_if_unblocked =
            if forecast.finish.is_none() { finish(&simulation, Heeds::Nothing) } else { None };
        forecast.meets_deadline = deadline.map(|_| is_in_time(forecast.finish.map(|finish| finish.likely)));
        forecast.replace_time = Some(simulation.speeds.basis);

        let needs_more_room = !is_in_time(likely(Heeds::Bystanders));
        let missed = deadline.filter(|_| needs_more_room && forecast.meets_deadline == Some(false));
        let suggestions = missed.map(|deadline| suggestions::for_deadline(&simulation, spec, deadline));
        let is_in_the_way = |node: &&HeldNode| {
            !node.lasting.is_empty() && (node.is_drifted || node.uses_budget && needs_more_room)
        };
        let opens = openings.from(now).first().map_or(openings.period.end, |(span, _)| span.start);
        let expires_first = |node: &&HeldNode| {
            node.going_since.is_none() && node.expires_at.is_some_and(|at| at.max(now) < opens)
        };
        let played = Played {
            if_unblocked: likely(Heeds::Nothing),
            if_waited_for: likely(Heeds::Permanent),
            in_the_way: held
                .nodes
                .iter()
                .filter(is_in_the_way)
                .map(|node| (node.nodeclaim.clone(), node.is_drifted))
                .collect(),
            kinds: held
                .nodes
                .iter()
                .filter(is_in_the_way)
                .flat_map(|node| &node.lasting)
                .copied()
                .sorted()
                .dedup()
                .collect(),
            not_ready: if needs_more_room { held.not_ready } else { 0 },
            never_opens: openings.most_nodes() == 0,
            before_deadline: deadline.and_then(|deadline| openings.before(now, deadline)),
            expiring_first: held.nodes.iter().filter(expires_first).count(),
            pacers: pacers(&simulation, forecast.drifted.unwrap_or_default()),
            is_hopeless: suggestions.as_ref().is_some_and(Vec::is_empty),
            is_blind,
        };
        Self {
            forecast,
            outlook: Outlook::Played(Box::new(played)),
            suggestions: suggestions.unwrap_or_default(),
        }
    }
}

fn pacers(simulation: &Simulation, nodes: usize) -> Vec<Pacer> {
    let (openings, speed) = (&simulation.openings, simulation.speeds.all[1]);
    let at_once = openings.most_nodes().min(nodes as u32);
    let (is_spaced, shared) = (speed.spacing > PROMPT, SIMULATION.as_seconds_f64() * simulation.share);
    let waits_for_others =
        simulation.share >= 1.5 && shared * f64::from(at_once) * 4.0 > speed.turn.as_seconds_f64();
    let all = [
        is_spaced.then_some(Pacer::Spacing(speed.spacing)),
        simulation
            .speeds
            .slowest_pdb
            .clone()
            .filter(|_| is_spaced || !speed.recovery.is_zero())
            .map(Pacer::Pdb),
        openings.spare.filter(|spare| *spare < at_once).map(Pacer::Static),
        waits_for_others.then_some(Pacer::OtherPools),
    ];
    all.into_iter().flatten().collect()
}
