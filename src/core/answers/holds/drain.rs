//! What a node whose deletion has begun is waiting for.

use chrono::TimeDelta;
use itertools::Itertools;

use super::facts::PoolFacts;
use super::hold::{Hold, Stops, Why};
use super::pods;
use crate::core::audit::history::{Claim, History, Pod, SKEW, Topic};
use crate::core::basics::text::NAMED;
use crate::core::karpenter::protection::{Clears, is_drained};

/// A deletion that has taken longer than this has no end that can be counted on.
const LONGEST_DELETION: TimeDelta = TimeDelta::hours(1);

pub fn holds(facts: &PoolFacts, claim: &Claim) -> Vec<Hold> {
    let (history, object) = (facts.history, &claim.object);
    let since = claim.deletion.map(|deletion| deletion.at);
    let usual = if since.is_some_and(|since| facts.now - since > LONGEST_DELETION) {
        Clears::Never
    } else {
        Clears::Soon
    };
    let hold = |why, stops, clears| Hold { why, stops, since, clears };
    let by_deadline =
        claim.drain_deadline().filter(|at| *at > facts.now).map_or(usual, |at| usual.min(Clears::At(at)));

    let has_node = history.node_of(claim).is_some_and(|node| node.gone_at.is_none());
    if object.instance_terminating || !has_node || object.awaits_volumes == Some(false) {
        return vec![hold(
            Why::Terminating { is_accepted: object.instance_terminating },
            Stops::Deletion,
            usual,
        )];
    }
    if object.has_invalid_deadline {
        return vec![hold(Why::InvalidDeadline, Stops::Drain, Clears::Never)];
    }
    // Older releases tell of volumes only in an Event.
    let draining = history.latest_remark(claim, Topic::Draining);
    let detaching = history.latest_remark(claim, Topic::Detaching);
    let detaching = detaching.filter(|quote| draining.as_ref().is_none_or(|earlier| earlier.at <= quote.at));
    if object.awaits_volumes.is_some() || detaching.is_some() {
        return vec![hold(Why::Volumes(detaching), Stops::Drain, by_deadline)];
    }
    let Some(on_node) = history.pods_of(claim) else {
        return vec![hold(Why::Evicting(draining), Stops::Drain, by_deadline)];
    };
    let mut holds = pods::holds(history, claim);
    let is_protected = |pod: &Pod| {
        holds.iter().any(
            |hold| matches!(&hold.why, Why::Pod(own, ..) if own.name == pod.name && own.traits == pod.traits),
        )
    };
    // Karpenter does not wait for a pod that is a minute past its own grace period.
    let is_awaited =
        |pod: &&Pod| is_drained(&pod.traits) && pod.state.deleted_at.is_none_or(|due| facts.now < due + SKEW);
    let others = on_node.filter(is_awaited).filter(|pod| !is_protected(pod)).collect_vec();
    if !others.is_empty() || holds.is_empty() {
        let (why, clears) = stopping(history, claim, &others, by_deadline);
        holds.push(hold(why, Stops::Drain, clears));
    }
    holds
}

fn stopping(history: &History, claim: &Claim, pods: &[&Pod], usual: Clears) -> (Why, Clears) {
    let node = history.node_of(claim).filter(|node| !node.object.ready);
    let down_since = node.and_then(|node| {
        let ready = node.object.unhealthy.iter().find(|one| one.condition == "Ready");
        ready.and_then(|ready| ready.since).or(node.not_ready_since)
    });
    // Without a kubelet no pod finishes stopping, so each is waited for to the end.
    let given_up = pods.iter().map(|pod| Some(pod.state.deleted_at? + SKEW)).collect::<Option<Vec<_>>>();
    let clears = match given_up.and_then(|all| all.into_iter().max()) {
        Some(end) if down_since.is_some() || usual != Clears::Soon => {
            Clears::At(claim.drain_deadline().map_or(end, |deadline| end.min(deadline + SKEW)))
        }
        _ => usual,
    };
    let first = pods
        .iter()
        .k_smallest_by_key(NAMED, |pod| (&pod.traits.namespace, &pod.name))
        .map(|pod| pod.full_name());
    (Why::Stopping { first: first.collect(), pods: pods.len(), down_since }, clears)
}
