//! Karpenter itself is stuck: it would disrupt a node, and cannot.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use serde::Serialize;
use serde_json::Value;

use crate::core::history::{Claim, History, NodeClass, Pool};
use crate::core::observation::Name;
use crate::core::pool::NodePool;
use crate::core::quantity;
use crate::core::time::{Time, rough};
use crate::core::words::count;

/// Every launch leaves the cluster state unsynced for some seconds.
const LONGEST_LAUNCH: TimeDelta = TimeDelta::minutes(2);
/// As long as Karpenter gives a node to register. It sets no limit on initializing.
const LONGEST_START: TimeDelta = TimeDelta::minutes(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum StallKind {
    ControllerUnsynced,
    NodeClassNotReady,
    AtLimit,
    ReplacementFailing,
    NotInitialized,
}

impl StallKind {
    pub fn holds(self) -> &'static str {
        if self == Self::AtLimit { "drift" } else { "disruption" }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Stall {
    pub kind: StallKind,
    pub since: Option<Time>,
    pub summary: String,
}

/// By pool, when a launch last failed, and why.
pub(super) type LaunchFailures = BTreeMap<Name, (Time, String)>;

pub struct Stalls<'a> {
    history: &'a History,
    launch_failures: &'a LaunchFailures,
    /// For each controller, its oldest claim that has been without an instance for too long.
    unlaunched: BTreeMap<Option<&'a NodeClass>, &'a Claim>,
}

impl<'a> Stalls<'a> {
    pub(super) fn new(history: &'a History, launch_failures: &'a LaunchFailures) -> Self {
        let mut unlaunched = BTreeMap::new();
        for (name, pool) in history.pools() {
            for claim in
                starting(history, name, LONGEST_LAUNCH).filter(|claim| claim.object.provider_id.is_none())
            {
                let oldest: &mut &Claim = unlaunched.entry(pool.node_class.as_ref()).or_insert(claim);
                *oldest = std::cmp::min_by_key(*oldest, claim, |claim| claim.object.meta.created_at);
            }
        }
        Self { history, launch_failures, unlaunched }
    }

    /// Those that keep every drifted node of the pool from being replaced.
    pub fn of_pool(&self, name: &str, pool: &Pool, spec: &NodePool) -> Vec<Stall> {
        let has_drifted = !self.history.members(name).drifted.is_empty();
        let at_limit = at_limit(pool, spec).filter(|_| has_drifted);
        self.unsynced(name, pool).into_iter().chain(self.node_class(pool)).chain(at_limit).collect()
    }

    /// The one that concerns only this node.
    pub fn of_claim(&self, claim: &Claim) -> Option<Stall> {
        if claim.object.initialized { self.replacement(claim) } else { self.not_initialized(claim) }
    }

    /// About the pool's oldest node that should have been initialized long ago.
    pub fn overdue(&self, pool: &str) -> Option<Stall> {
        let mut overdue =
            starting(self.history, pool, LONGEST_START).filter(|claim| claim.object.provider_id.is_some());
        let mut stall = self.not_initialized(overdue.next()?)?;
        if let more @ 1.. = overdue.count() {
            stall.summary +=
                &format!(" The NodePool has {} in the same state.", count(more, "more NodeClaim"));
        }
        Some(stall)
    }

    fn unsynced(&self, name: &str, pool: &Pool) -> Option<Stall> {
        let (history, culprit) = (self.history, self.unlaunched.get(&pool.node_class.as_ref()));
        let since = match history.controller().leader().filter(|_| history.is_scraped(name)) {
            Some(_) => history
                .controller()
                .unsynced_since()
                .filter(|since| history.now() - *since >= LONGEST_LAUNCH)?,
            None => culprit?.object.meta.created_at?,
        };
        let cause = match culprit {
            Some(claim) => format!(
                "It is waiting for the NodeClaim {} to get an instance{}.",
                claim.object.meta.name,
                why_not_started(claim)
            ),
            None => "Every NodeClaim has an instance, so look for the cause in Karpenter's log.".into(),
        };
        let age = rough(history.now() - since);
        let summary = format!(
            "Karpenter's cluster state has been unsynced for {age}, and Karpenter disrupts nothing until it is synced. {cause}"
        );
        Some(Stall { kind: StallKind::ControllerUnsynced, since: Some(since), summary })
    }

    fn node_class(&self, pool: &Pool) -> Option<Stall> {
        let failure = pool.status.node_class_failure.as_ref()?;
        let age = failure
            .since
            .map(|since| format!(" for {}", rough(self.history.now() - since)))
            .unwrap_or_default();
        let summary = format!(
            "The NodePool's NodeClass has not been ready{age}, so Karpenter cannot launch replacement nodes. {}",
            failure.detail
        );
        Some(Stall {
            kind: StallKind::NodeClassNotReady,
            since: failure.since,
            summary: summary.trim_end().into(),
        })
    }

    /// One mark that is taken back may be no more than a restart of Karpenter.
    fn replacement(&self, claim: &Claim) -> Option<Stall> {
        let (history, pool) = (self.history, &claim.object.meta.pool);
        let abandoned = match history.release(pool).rules().has_reason_condition {
            true => claim.abandoned,
            false => history.node_of(claim)?.abandoned,
        };
        let (times, last) = abandoned.lately(history.now()).filter(|(times, _)| *times >= 2)?;
        let cause = match self.launch_failures.get(pool).filter(|(at, _)| (last - *at).abs() < LONGEST_START)
        {
            Some((_, why)) => format!("The NodePool's last launch failed: {why}"),
            None => "That happens when the replacement does not launch or initialize in time.".into(),
        };
        let (name, ago) = (&claim.object.meta.name, rough(history.now() - last));
        let summary = format!(
            "Karpenter has marked {name} for disruption and then given up {times} times in a row, most recently {ago} ago. {cause}"
        );
        Some(Stall { kind: StallKind::ReplacementFailing, since: None, summary })
    }

    fn not_initialized(&self, claim: &Claim) -> Option<Stall> {
        let (object, since) = (&claim.object, starting_since(claim)?);
        let stage = match () {
            () if !object.launched => "launch",
            () if !object.registered => "register",
            () => "initialize",
        };
        let (name, age) = (&object.meta.name, rough(self.history.now() - since));
        let summary = format!("The NodeClaim {name} has waited {age} to {stage}{}.", why_not_started(claim));
        Some(Stall { kind: StallKind::NotInitialized, since: Some(since), summary })
    }
}

fn why_not_started(claim: &Claim) -> String {
    claim.object.start_error.as_ref().map(|error| format!(" ({error})")).unwrap_or_default()
}

/// A reboot makes a node start again.
fn starting_since(claim: &Claim) -> Option<Time> {
    let object = Some(&claim.object).filter(|object| !object.is_rebooting())?;
    object.meta.created_at.max(object.reboot.as_ref().and_then(|reboot| reboot.since))
}

/// The pool's claims that have been starting for longer than this, the oldest first.
fn starting<'a>(
    history: &'a History,
    pool: &str,
    longer: TimeDelta,
) -> impl Iterator<Item = &'a Claim> + use<'a> {
    let claims = history.members(pool).starting.iter().filter_map(|(_, uid)| history.claim(uid));
    claims.filter(move |claim| starting_since(claim).is_some_and(|since| history.now() - since > longer))
}

pub(super) fn is_overdue(stall: &Stall, now: Time) -> bool {
    stall.kind != StallKind::NotInitialized || stall.since.is_some_and(|since| now - since > LONGEST_START)
}

/// Karpenter lets a replacement take a pool past its limits, but launches none once it is past them.
/// A static pool must have room beforehand.
fn at_limit(pool: &Pool, spec: &NodePool) -> Option<Stall> {
    let limits = spec.document["spec"]["limits"].as_object()?;
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let summary = match spec.replicas() {
        Some(replicas) => {
            let limit = quantity::parse(&text(limits.get("nodes")?)).filter(|limit| *limit <= replicas as f64)?;
            format!("The NodePool has {replicas} replicas and `limits.nodes: {limit}`, which leaves no room to launch a replacement. Raise the limit to {}.", replicas + 1)
        }
        None => limits.iter().find_map(|(resource, limit)| {
            let (limit, used) = (text(limit), pool.status.resources.get(resource.as_str())?);
            (quantity::parse(used)? > quantity::parse(&limit)?).then(|| {
                format!("The NodePool's {resource} total is {used}, above its limit of {limit}, so Karpenter cannot launch a replacement in it.")
            })
        })?,
    };
    Some(Stall { kind: StallKind::AtLimit, since: None, summary })
}
