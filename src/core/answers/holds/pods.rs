//! The pods and the annotations that keep a node from being marked or drained.

use super::cutoff::Cutoff;
use super::events;
use super::hold::{Hold, Said, Stops, Why};
use crate::core::audit::history::{Claim, History, Pod};
use crate::core::karpenter::protection::{Clears, Protection, ProtectionKind};

pub fn holds(history: &History, claim: &Claim) -> Vec<Hold> {
    let mut holds = holds_of_pods(history, claim, history.pods_of(claim).into_iter().flatten());
    if claim.deletion.is_some() {
        return holds;
    }
    if !claim.is_marked() && history.node_of(claim).is_some_and(|node| node.object.do_not_disrupt) {
        holds.insert(0, Hold::new(Why::NodeAnnotation, Stops::Disruption, Clears::Never));
    } else if let Some((said, quote)) = events::blocked(history, claim) {
        let how = match said {
            Said::Protected(_) if history.pods().is_some() => None,
            Said::Protected(ProtectionKind::MultiplePdbs) => stopped(claim, true).zip(Some(Clears::Never)),
            Said::Protected(_) => stopped(claim, true).zip(Some(Clears::Unknown)),
            _ if claim.is_marked() => None,
            Said::NoPlace => Some((Stops::Disruption, Clears::Never)),
            _ => Some((Stops::Disruption, Clears::Soon)),
        };
        // Karpenter marks no node that such a pod still holds, unless a grace period lets it.
        let is_outdated = claim.is_marked() && claim.object.grace_period.is_none();
        if let Some((stops, clears)) = how
            && !is_outdated
        {
            holds.push(Hold::new(Why::Said(said, quote), stops, clears));
        }
    }
    holds
}

/// `own` are pods of that claim's node.
pub fn holds_of_pods<'a>(
    history: &History,
    claim: &Claim,
    own: impl IntoIterator<Item = &'a Pod>,
) -> Vec<Hold> {
    let (Some(pods), rules) = (history.pods(), history.pod_rules(claim)) else { return Vec::new() };
    let holds = own.into_iter().filter_map(|pod| {
        let protection = Protection::of(&pod.traits, &pod.state, pods.pdbs_of(pod), rules, history.now())?;
        hold_of_pod(history, claim, pod, protection)
    });
    holds.collect()
}

fn hold_of_pod(history: &History, claim: &Claim, pod: &Pod, protection: Protection) -> Option<Hold> {
    let stops = stopped(claim, protection.stops_eviction)?;
    let ends_by_itself =
        protection.kind == ProtectionKind::DoNotDisrupt && protection.clears != Clears::Never;
    let takes_pods = ends_by_itself
        && history.node_of(claim).is_some_and(|node| !node.object.tainted && !node.object.is_cordoned);
    let relay = if takes_pods { history.pods()?.relay_on(claim.label()) } else { None };
    let (since, clears) =
        relay.map_or((protection.since, protection.clears), |relay| (Some(relay.since), Clears::Never));
    let clears = Cutoff::of_drain(history, claim).map(Cutoff::clears).fold(clears, Clears::min);
    Some(Hold { why: Why::Pod(Box::new(pod.clone()), protection, relay), stops, since, clears })
}

/// What a protected pod stops on this node. With a terminationGracePeriod, drift goes ahead whatever the pods say.
fn stopped(claim: &Claim, stops_eviction: bool) -> Option<Stops> {
    if claim.deletion.is_some() || claim.is_marked() {
        stops_eviction.then_some(Stops::Drain)
    } else if claim.object.grace_period.is_none() {
        Some(Stops::Disruption)
    } else if claim.object.drifted.is_some() && stops_eviction {
        Some(Stops::Drain)
    } else {
        Some(Stops::Consolidation)
    }
}
