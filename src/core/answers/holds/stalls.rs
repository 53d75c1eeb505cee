//! Karpenter itself is stuck: it would disrupt a node, and cannot.

use chrono::TimeDelta;
use itertools::Itertools;

use super::facts::PoolFacts;
use super::hold::{Hold, Starting, Stops, Why};
use crate::core::audit::history::{Claim, History};
use crate::core::basics::text::NAMED;
use crate::core::basics::{Name, quantity};
use crate::core::karpenter::protection::Clears;

/// Every launch leaves the cluster state unsynced for some seconds.
const LONGEST_LAUNCH: TimeDelta = TimeDelta::minutes(2);
/// As long as Karpenter gives a node to register. It sets no limit on initializing.
const LONGEST_START: TimeDelta = TimeDelta::minutes(15);
/// Karpenter creates a replacement right after the mark.
const LAUNCHED_WITHIN: TimeDelta = TimeDelta::seconds(10);

fn stall(why: Why) -> Hold {
    Hold::new(why, Stops::Disruption, Clears::Never)
}

/// Those that keep every drifted node of the pool from being replaced.
pub fn of_pool<'a>(facts: &'a PoolFacts) -> &'a [Hold] {
    facts
        .stalls
        .get_or_init(|| [unsynced(facts), node_class(facts), at_limit(facts)].into_iter().flatten().collect())
}

/// The one that concerns only this node.
pub fn of_node(facts: &PoolFacts, claim: &Claim) -> Option<Hold> {
    if !claim.object.initialized {
        return Some(not_initialized(facts, Starting::of(claim)?, 0));
    }
    // One mark that is taken back may be no more than a restart of Karpenter.
    let abandoned =
        facts.memory.node(claim).abandoned.filter(|all| all.times >= 2 && all.is_going_on(facts.now))?;
    let failure = facts
        .remembered()?
        .launch_failure
        .as_ref()
        .filter(|(at, _)| (abandoned.last - *at).abs() < LONGEST_START);
    let (nodeclaim, failure) = (claim.object.meta.name.clone(), failure.map(|(_, why)| why.clone()));
    Some(Hold {
        since: Some(abandoned.since),
        ..stall(Why::ReplacementFailing { nodeclaim, abandoned, failure })
    })
}

/// About the pool's oldest node that should have been initialized long ago.
pub fn overdue(facts: &PoolFacts) -> Option<Hold> {
    let mut overdue = starting(facts.history, facts.name, LONGEST_START)
        .filter(|(claim, _)| claim.object.provider_id.is_some());
    Some(not_initialized(facts, overdue.next()?.1, overdue.count()))
}

/// The claims that a marked node is probably waiting for. They can be in any pool.
pub fn replacements(history: &History, claim: &Claim) -> Vec<Hold> {
    let Some(at) = claim.standing_mark().map(|mark| mark.decided_at()) else { return Vec::new() };
    let around = history.pools().keys().flat_map(|pool| {
        let later = history.members(pool).starting.range((Some(at - LAUNCHED_WITHIN), Name::default())..);
        later.take(NAMED).take_while(|(created_at, _)| *created_at <= Some(at + LAUNCHED_WITHIN))
    });
    let starting = around.k_smallest(NAMED).filter_map(|(_, uid)| Starting::of(history.claim(uid)?));
    // Karpenter takes the mark back if it waits too long.
    starting
        .map(|one| Hold { since: Some(one.since), clears: Clears::Soon, ..stall(Why::Replacement(one)) })
        .collect()
}

fn not_initialized(facts: &PoolFacts, starting: Starting, more: usize) -> Hold {
    let clears = if facts.now - starting.since > LONGEST_START { Clears::Never } else { Clears::Soon };
    Hold { since: Some(starting.since), clears, ..stall(Why::NotInitialized(starting, more)) }
}

fn unsynced(facts: &PoolFacts) -> Option<Hold> {
    let (history, class) = (facts.history, &facts.pool()?.0.node_class);
    let culprit = || {
        let alike = history.pools().iter().filter(|(_, pool)| pool.node_class == *class);
        let unlaunched = alike.filter_map(|(name, _)| {
            starting(history, name, LONGEST_LAUNCH).find(|(claim, _)| claim.object.provider_id.is_none())
        });
        unlaunched.map(|(_, one)| one).min_by_key(|one| one.since)
    };
    let since = match facts.karpenter() {
        Some(signs) => signs.unsynced_since.filter(|since| facts.now - *since >= LONGEST_LAUNCH)?,
        None => culprit()?.since,
    };
    Some(Hold { since: Some(since), ..stall(Why::Unsynced(culprit())) })
}

fn node_class(facts: &PoolFacts) -> Option<Hold> {
    let failure = facts.pool()?.0.status.node_class_failure.as_ref()?;
    Some(Hold { since: failure.since, ..stall(Why::NodeClassNotReady(failure.detail.clone())) })
}

/// Karpenter lets a replacement take a pool past its limits, but launches none once it is past them.
/// A static pool must have room beforehand, unless Karpenter deletes first.
fn at_limit(facts: &PoolFacts) -> Option<Hold> {
    let (pool, spec) = facts.pool()?;
    let deletes_first = facts.karpenter().is_some_and(|signs| signs.terminates_first);
    let why = match spec.replicas() {
        _ if facts.history.members(facts.name).drifted.is_empty() => return None,
        Some(replicas) => {
            (spec.spare_nodes()? == 0 && !deletes_first).then_some(Why::NoSpareNode { replicas })?
        }
        None => spec.document["spec"]["limits"].as_object()?.iter().find_map(|(resource, limit)| {
            let limit = limit.as_str().map_or_else(|| limit.to_string(), Into::into);
            let used = pool.status.resources.get(resource.as_str())?.clone();
            (quantity::parse(&used)? > quantity::parse(&limit)?).then(|| Why::OverLimit {
                resource: resource.into(),
                used,
                limit,
            })
        })?,
    };
    Some(Hold::new(why, Stops::Drift, Clears::Never))
}

impl Starting {
    /// A reboot makes a node start again once it is over.
    fn of(claim: &Claim) -> Option<Self> {
        let object = Some(&claim.object).filter(|object| !object.is_rebooting())?;
        Some(Self {
            nodeclaim: object.meta.name.clone(),
            since: object.meta.created_at.max(object.reboot.as_ref().and_then(|reboot| reboot.since))?,
            is_launched: object.launched,
            is_registered: object.registered,
            error: object.start_error.clone(),
        })
    }
}

/// The pool's claims that have been starting for longer than this, the oldest first.
fn starting<'a>(
    history: &'a History,
    pool: &str,
    longer: TimeDelta,
) -> impl Iterator<Item = (&'a Claim, Starting)> + use<'a> {
    let old = history.members(pool).starting.range(..(Some(history.now() - longer), Name::default()));
    let claims = old.filter_map(|(_, uid)| history.claim(uid));
    claims
        .filter_map(|claim| Some((claim, Starting::of(claim)?)))
        .filter(move |(_, one)| history.now() - one.since > longer)
}
