//! What Karpenter finds on a node that keeps it from disrupting or draining it.
//!
//! If pods are watched, every blocker is worked out from them. Otherwise there is only Karpenter's
//! last Event, which names one blocker of possibly many.

use std::sync::Arc;

use chrono::TimeDelta;
use foldhash::HashMap;

use crate::core::history::{Claim, Event, EventKind, History, Pod};
use crate::core::observation::{Name, Pdb, PodTraits};
use crate::core::protection::{Clears, Protection, ProtectionKind, is_drained};

/// A node is nominated for seconds, and Karpenter would repeat the Event after two minutes.
const NOMINATION: TimeDelta = TimeDelta::minutes(2);

pub enum Blocker<'a> {
    /// The Node's own `do-not-disrupt`.
    Node,
    Pod(&'a Pod, Protection),
    Event {
        said: Said,
        lead: &'static str,
        event: &'a Event,
        message: &'a str,
    },
}

/// What a `DisruptionBlocked` Event is about.
#[derive(Clone, Copy, PartialEq)]
pub enum Said {
    Protected(ProtectionKind),
    NoRoom,
    Other,
}

impl Blocker<'_> {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Node => ProtectionKind::DoNotDisrupt.into(),
            Self::Pod(_, Protection { kind, .. }) | Self::Event { said: Said::Protected(kind), .. } => {
                (*kind).into()
            }
            Self::Event { said: Said::NoRoom, .. } => "pods_would_not_schedule",
            Self::Event { said: Said::Other, .. } => "blocked",
        }
    }

    pub fn is_a_pod(&self) -> bool {
        matches!(self, Self::Pod(..) | Self::Event { said: Said::Protected(_), .. })
    }

    pub fn clears(&self) -> Clears {
        match self {
            Self::Pod(_, protection) => protection.clears,
            Self::Event { said: Said::Other, .. } => Clears::Soon,
            Self::Node | Self::Event { .. } => Clears::Never,
        }
    }

    /// Its namespace, and its workload or whatever else an Event names.
    pub fn owner(&self) -> Option<(Name, Name)> {
        match self {
            Self::Pod(pod, _) => Some((pod.traits.namespace.clone(), pod.workload())),
            Self::Event { said: Said::Protected(protection), message, .. } => {
                let words = message.split(|one: char| !one.is_ascii_alphanumeric() && !"-./".contains(one));
                // Unlike the prefix of an annotation, a namespace has no dot.
                let (namespace, name) =
                    words.filter_map(|word| word.split_once('/')).find(|(first, _)| !first.contains('.'))?;
                let kind =
                    if *protection == ProtectionKind::DoNotDisrupt { "Pod" } else { "PodDisruptionBudget" };
                Some((namespace.into(), format!("{kind}/{name}").into()))
            }
            _ => None,
        }
    }
}

/// No hold outlasts the deadline of a drain that has begun.
pub fn by_deadline(claim: &Claim, clears: Clears) -> Clears {
    claim.deletion.and(claim.drain_deadline()).map_or(clears, |deadline| clears.min(Clears::At(deadline)))
}

pub struct Blockers<'a> {
    history: &'a History,
    /// The pods of a workload share their traits, so these are matched against the selectors once.
    selecting: HashMap<*const PodTraits, Vec<Arc<Pdb>>>,
}

impl<'a> Blockers<'a> {
    pub fn new(history: &'a History) -> Self {
        Self { history, selecting: HashMap::default() }
    }

    pub fn of(&mut self, claim: &'a Claim) -> Vec<Blocker<'a>> {
        let (history, is_leaving) = (self.history, claim.deletion.is_some());
        let node = history.node_of(claim).filter(|node| node.object.do_not_disrupt && !is_leaving);
        let pods =
            history.pods_of(claim).into_iter().flatten().filter(|pod| !is_leaving || is_drained(&pod.traits));
        let mut all = Vec::from_iter(node.map(|_| Blocker::Node));
        all.extend(pods.filter_map(|pod| Some(Blocker::Pod(pod, self.protection(claim, pod)?))));
        if node.is_none() && !is_leaving {
            all.extend(self.by_event(claim).filter(|said| history.pods().is_none() || !said.is_a_pod()));
        }
        all
    }

    pub fn protection(&mut self, claim: &Claim, pod: &Pod) -> Option<Protection> {
        let history = self.history;
        let selecting = || history.pods().map(|pods| pods.pdbs_selecting(&pod.traits)).unwrap_or_default();
        let pdbs = self.selecting.entry(Arc::as_ptr(&pod.traits)).or_insert_with(selecting);
        Protection::of(&pod.traits, &pod.state, pdbs, history.pod_rules(claim), history.now())
    }

    fn by_event(&self, claim: &Claim) -> Option<Blocker<'a>> {
        let (event, message) = self.history.latest_message(claim, |kind| {
            if let EventKind::Blocked(message) = kind { Some(message) } else { None }
        })?;
        let lower = message.to_lowercase();
        let (said, lead) = match () {
            // That was the Node's own annotation, which we see for ourselves.
            () if lower.contains("disruption is blocked") => return None,
            () if lower.contains("nominated") && self.history.now() - event.at > NOMINATION => return None,
            // Released JSON gives this Event the same kind as any other PodDisruptionBudget.
            () if lower.contains("multiple pdbs") => (
                Said::Protected(ProtectionKind::PodDisruptionBudget),
                "More than one PodDisruptionBudget selects a pod on it",
            ),
            () if lower.contains("pdb") => (
                Said::Protected(ProtectionKind::PodDisruptionBudget),
                "A PodDisruptionBudget protects a pod on it",
            ),
            () if lower.contains("do-not-disrupt") => (
                Said::Protected(ProtectionKind::DoNotDisrupt),
                "A pod on it has the do-not-disrupt annotation",
            ),
            // That passes once another node's replacement has started.
            () if lower.contains("=>")
                && lower.split("=>").skip(1).all(|why| why.contains("against uninitialized")) =>
            {
                (Said::Other, "Its pods would go to a node that is still starting")
            }
            () if lower.contains("would schedule") => (Said::NoRoom, "Its pods would not fit elsewhere"),
            () => (Said::Other, "Its disruption is blocked"),
        };
        Some(Blocker::Event { said, lead, event, message })
    }
}
