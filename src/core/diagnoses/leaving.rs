//! A node whose deletion has begun, and that is still there.

use serde::{Deserialize, Serialize};

use super::blockers::Blockers;
use super::holds::{Hold, hold, of_blockers, quoting};
use crate::core::budget::Reason;
use crate::core::history::{Claim, EventKind, History, Pod, SKEW};
use crate::core::observation::Name;
use crate::core::protection::is_drained;
use crate::core::terminations::Instance;
use crate::core::time::{Time, rough, stamp};
use crate::core::words::{NAMED, count, list_some};

const WHAT: &str = "drain";

#[derive(Debug, Serialize, Deserialize)]
pub struct Leaving {
    pub nodeclaim: Name,
    pub node: Option<Name>,
    pub nodepool: Name,
    pub instance: Option<Instance>,
    pub summary: String,
    pub since: Time,
    /// When its drain is forced; `None` if never.
    pub deadline: Option<Time>,
    pub uses_budget: bool,
    pub holds: Vec<Hold>,
}

/// How far its deletion has got.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Phase {
    Draining,
    VolumesAttached,
    InstanceTerminating,
}

impl Phase {
    pub fn of(history: &History, claim: &Claim) -> Self {
        let has_node = history.node_of(claim).is_some_and(|node| node.gone_at.is_none());
        match claim.object.awaits_volumes {
            _ if claim.object.instance_terminating || !has_node => Self::InstanceTerminating,
            Some(false) => Self::InstanceTerminating,
            Some(true) => Self::VolumesAttached,
            None => Self::Draining,
        }
    }
}

impl Leaving {
    pub fn of(history: &History, claim: &Claim) -> Option<Self> {
        let (object, since, now) = (&claim.object, claim.deletion?.at, history.now());
        let (phase, deadline) = (Phase::of(history, claim), claim.drain_deadline());
        let end = match deadline {
            _ if phase == Phase::InstanceTerminating => "Its drain is over.".into(),
            Some(at) if at > now => format!("Karpenter will force the drain at {} (in {}).", stamp(at), rough(at - now)),
            Some(at) => format!("Karpenter was due to force the drain at {}.", stamp(at)),
            None => "It has no terminationGracePeriod, so Karpenter will never force the drain. Setting one on the NodePool now would apply only to new nodes.".into(),
        };
        let budget = budget_use(history, claim);
        let summary = format!("Its deletion began {} ago, at {}. {end}", rough(now - since), stamp(since));
        Some(Self {
            nodeclaim: object.meta.name.clone(),
            node: object.node_name.clone(),
            nodepool: object.meta.pool.clone(),
            instance: Instance::of(object),
            summary: budget.iter().fold(summary, |summary, budget| format!("{summary} {budget}")),
            since,
            deadline,
            uses_budget: budget.is_some(),
            holds: holds(history, claim, phase),
        })
    }
}

/// `None` unless it uses the budget.
fn budget_use(history: &History, claim: &Claim) -> Option<String> {
    let name = &claim.object.meta.pool;
    let pool = history.pool(name)?;
    pool.consumption.now().find(|one| one.claim == *claim.uid() && one.impaired_since.is_some())?;
    let budgets = pool.stored().and_then(|stored| stored.spec.policy.budgets.as_ref().ok());
    let allowed =
        budgets.map(|budgets| budgets.limit_at(Reason::Drifted, history.now()).of(pool.counts.size().now()));
    let others = pool.counts.consuming_for(Reason::Drifted) as usize;
    let is_used_up = allowed.is_some_and(|allowed| allowed.admits(0) && !allowed.admits(others));
    let drifted = history.members(name).drifted.iter().filter_map(|(_, uid)| history.claim(uid));
    let waiting = Vec::from_iter(drifted.filter(|other| is_used_up && !other.is_marked()));
    Some(match waiting.len() {
        0 => "Meanwhile it counts against the NodePool's budget.".into(),
        total => format!(
            "Meanwhile it counts against the NodePool's budget, which leaves no room to replace {} for drift.",
            list_some(waiting.iter().take(3).map(|other| &other.object.meta.name), total)
        ),
    })
}

fn holds(history: &History, claim: &Claim, phase: Phase) -> Vec<Hold> {
    let (kind, now) = (phase.into(), history.now());
    let draining = history.latest_message(claim, |kind| {
        if let EventKind::Draining(message) = kind { Some(message) } else { None }
    });
    let detaching = history.latest_message(claim, |kind| {
        if let EventKind::Detaching(message) = kind { Some(message) } else { None }
    });
    // Older releases tell of volumes only in an Event.
    let detaching = detaching.filter(|(event, _)| draining.is_none_or(|(earlier, _)| earlier.at <= event.at));
    vec![match (phase, history.pods_of(claim), detaching, draining) {
        // Karpenter sets `InstanceTerminating` only once the provider has accepted the request.
        (Phase::InstanceTerminating, ..) if !claim.object.instance_terminating => hold(
            kind,
            "deletion",
            "The cloud provider has not yet accepted Karpenter's request to terminate the instance. If that lasts, Karpenter's log has the provider's error.".into(),
        ),
        (Phase::InstanceTerminating, ..) => {
            hold(kind, "deletion", "Karpenter is waiting for the cloud provider to terminate the instance.".into())
        }
        _ if claim.object.has_invalid_deadline => hold(
            kind,
            WHAT,
            "The NodeClaim's annotation `karpenter.sh/nodeclaim-termination-timestamp` is not an RFC 3339 time. Karpenter does not continue the deletion until that is corrected.".into(),
        ),
        (_, _, Some((event, message)), _) => quoting(
            Phase::VolumesAttached.into(),
            WHAT,
            "It is waiting for volumes to detach",
            event,
            message,
            now,
        ),
        (Phase::VolumesAttached, ..) => {
            hold(kind, WHAT, "Its pods are gone, and it is waiting for their volumes to detach.".into())
        }
        (_, Some(pods), ..) => return by_pods(history, claim, pods),
        (_, None, _, Some((event, message))) => quoting(kind, WHAT, "It is waiting for pods to be evicted", event, message, now),
        (_, None, _, None) => hold(
            kind,
            WHAT,
            "It is waiting for its pods to be evicted. With `--workloads` the exporter would name them.".into(),
        ),
    }]
}

fn by_pods<'a>(history: &History, claim: &Claim, pods: impl Iterator<Item = &'a Pod>) -> Vec<Hold> {
    let mut holds = of_blockers(claim, Blockers::new(history).of(claim), history.now());
    // Karpenter does not wait for a pod that is a minute past its own grace period.
    let is_awaited = |pod: &&Pod| {
        is_drained(&pod.traits) && pod.state.deleted_at.is_none_or(|due| history.now() < due + SKEW)
    };
    let mut others = Vec::from_iter(pods.filter(is_awaited).map(Pod::full_name));
    others.retain(|pod| !holds.iter().any(|hold| hold.pods.contains(pod)));
    others.sort();
    let text = match others.len() {
        0 if !holds.is_empty() => return holds,
        0 => "Karpenter is no longer waiting for any pod.".into(),
        total => format!(
            "It is waiting for {} to terminate: {}.",
            count(total, "unprotected pod"),
            list_some(others.iter().take(NAMED), total)
        ),
    };
    holds.push(hold(Phase::Draining.into(), WHAT, text));
    holds
}
