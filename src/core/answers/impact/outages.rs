//! The times in which a Deployment or a StatefulSet had no Ready pod, because its last one left with a terminated node.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::TimeDelta;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::core::audit::history::{CORRECTABLE_FOR, Claim, History, LAG, Loss, SKEW, Turn};
use crate::core::audit::observation::Kind;
use crate::core::audit::terminations::{Cause, Terminations};
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::pods::{Fate, Owner};

/// A controller makes the next pod at once, so a workload that has none for this long wants none.
const LONGEST_WITHOUT_A_POD: TimeDelta = TimeDelta::minutes(2);
/// Kubernetes removes the pods of a Node that has gone within this time.
const LONGEST_AFTERLIFE: TimeDelta = TimeDelta::minutes(2);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outage {
    pub namespace: Name,
    pub workload: Name,
    pub from: Time,
    /// This and `end` are `None` while it lasts.
    pub to: Option<Time>,
    pub end: Option<End>,
    /// Those that took its last pods, the last at the end.
    pub nodeclaims: Arc<[Name]>,
    /// How many pods those took.
    pub pods: usize,
    /// These are of the last.
    pub nodepool: Name,
    pub cause: Cause,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    Ready,
    /// It had no pod any more, not even one that waits for a node.
    NoPods,
    /// At some time up to then, pods were not being watched.
    Unseen,
}

impl Outage {
    pub fn owner(&self) -> Owner {
        (self.namespace.clone(), self.workload.clone())
    }

    fn ended(self, at: Time, end: End) -> Self {
        Self { to: Some(at.max(self.from)), end: Some(end), ..self }
    }
}

/// A service has lost its last pod, and it is not yet known why.
#[derive(Clone, Debug)]
struct Suspect {
    owner: Owner,
    /// The last is at the end.
    losses: Arc<[Loss]>,
    last: Loss,
    seen_at: Time,
    end: Option<(Time, End)>,
}

enum Blame<'a> {
    Node(&'a Claim),
    Nothing,
    NotYetKnown,
}

#[derive(Clone, Debug, Default)]
pub struct Outages {
    suspects: Vec<Suspect>,
    /// Each with the time since which its workload has had no pod at all.
    open: BTreeMap<Owner, (Outage, Option<Time>)>,
    /// By namespace.
    pub counts: BTreeMap<(Name, Cause), u64>,
    pub latest: BTreeMap<Name, Time>,
}

impl Outages {
    pub fn open(&self) -> impl Iterator<Item = &Outage> {
        self.open.values().map(|(outage, _)| outage)
    }

    /// The earliest time of which an outage may still be missing.
    pub fn undecided_since(&self) -> Option<Time> {
        Some(self.suspects.first()?.last.at)
    }

    /// One of an earlier run.
    pub fn inherit(&mut self, outage: Outage) {
        self.note_latest(&outage);
        if outage.to.is_none() {
            self.open.insert(outage.owner(), (outage, None));
        }
    }

    /// Returns the outage that this ends.
    pub fn follow(&mut self, owner: Owner, turn: Turn, now: Time) -> Option<Outage> {
        match turn {
            Turn::Down(losses) => {
                self.suspects.push(Suspect {
                    owner,
                    last: losses.last()?.clone(),
                    losses: losses.into(),
                    seen_at: now,
                    end: None,
                });
                None
            }
            Turn::Gone => {
                self.open.get_mut(&owner)?.1 = Some(now);
                None
            }
            Turn::Up(at) => {
                let (at, end) = at.map_or((now, End::Unseen), |at| (at, End::Ready));
                if let Some(suspect) =
                    self.suspects.iter_mut().rfind(|one| one.end.is_none() && one.owner == owner)
                {
                    suspect.end = Some((at, end));
                }
                let (outage, _) = self.open.remove(&owner)?;
                let (at, end) = if at < outage.from { (now, End::Unseen) } else { (at, end) };
                Some(outage.ended(at, end))
            }
        }
    }

    /// Returns those that have now been shown to be outages.
    pub fn weigh(&mut self, history: &History, terminations: &Terminations) -> Vec<Outage> {
        let mut found = Vec::new();
        for suspect in std::mem::take(&mut self.suspects) {
            let claim = match suspect.blame(history) {
                Blame::Nothing => continue,
                Blame::NotYetKnown => None,
                Blame::Node(claim) => Some(claim),
            };
            let counted = claim.and_then(|claim| terminations.listed(claim.uid())).filter(|one| one.counted);
            let is_overdue = history.now() - suspect.seen_at > CORRECTABLE_FOR;
            match claim {
                Some(claim) if counted.is_some() || is_overdue => found.push(suspect.into_outage(
                    history,
                    claim,
                    counted.map_or(Cause::Unknown, |one| one.cause),
                )),
                _ => self.suspects.push(suspect),
            }
        }
        for outage in &found {
            *self.counts.entry((outage.namespace.clone(), outage.cause)).or_default() += 1;
            self.inherit(outage.clone());
        }
        found
    }

    /// Returns the open ones that have ended without a pod becoming Ready before our eyes.
    pub fn review(&mut self, history: &History) -> Vec<Outage> {
        let now = history.now();
        let end_of = |owner: &Owner, without_pods: &mut Option<Time>| {
            let Some(pods) = history.pods() else {
                return (!history.watches().has_workloads).then_some((now, End::Unseen));
            };
            let Some(service) = pods.service(owner) else {
                let since = *without_pods.get_or_insert(now);
                return (now - since >= LONGEST_WITHOUT_A_POD).then_some((since, End::NoPods));
            };
            *without_pods = None;
            (service.serving > 0).then_some((now, End::Unseen))
        };
        let mut ended = Vec::new();
        self.open.retain(|owner, (outage, without_pods)| {
            let end = end_of(owner, without_pods);
            ended.extend(end.map(|(at, end)| outage.clone().ended(at, end)));
            end.is_none()
        });
        // Namespaces come and go, so their series must not pile up.
        let is_down = |namespace: &Name| self.open.keys().any(|(own, _)| own == namespace);
        self.latest.retain(|namespace, at| now - *at < TimeDelta::days(7) || is_down(namespace));
        self.counts.retain(|(namespace, _), _| self.latest.contains_key(namespace));
        ended
    }

    fn note_latest(&mut self, outage: &Outage) {
        let latest = self.latest.entry(outage.namespace.clone()).or_default();
        *latest = outage.from.max(*latest);
    }
}

impl Suspect {
    fn blame<'a>(&self, history: &'a History) -> Blame<'a> {
        let (last, waited) = (&self.last, history.now() - self.seen_at);
        // News that came late has shown that another pod was Ready by then.
        if self.end.is_some_and(|(at, _)| at <= last.at) {
            return Blame::Nothing;
        }
        let Some(claim) = taken_by(history, last) else {
            let node = history.claim_on(&last.node).and_then(|claim| history.node_of(claim));
            let patience = if node.is_some_and(|node| node.not_ready_since.is_some()) { SKEW } else { LAG };
            return if waited < patience { Blame::NotYetKnown } else { Blame::Nothing };
        };
        // Only the Node watch has said that this pod is dead, and the Pod watch may be behind.
        let is_unconfirmed = last.fate == Some(Fate::DiedWithNode)
            && history.pods().is_none_or(|pods| {
                pods.on(&last.node)
                    .any(|pod| pod.state.is_active() && pod.traits.service().as_ref() == Some(&self.owner))
            });
        if !is_unconfirmed {
            Blame::Node(claim)
        } else if waited < LONGEST_AFTERLIFE {
            Blame::NotYetKnown
        } else if history.watches().unbroken(Kind::Pod, self.seen_at, self.seen_at + LAG) {
            Blame::Node(claim)
        } else {
            Blame::Nothing
        }
    }

    fn into_outage(self, history: &History, last: &Claim, cause: Cause) -> Outage {
        let claims = self.losses.iter().filter_map(|loss| taken_by(history, loss)).collect_vec();
        let mut nodeclaims =
            claims.iter().rev().map(|claim| claim.object.meta.name.clone()).unique().collect_vec();
        nodeclaims.reverse();
        let ((namespace, workload), (to, end)) = (self.owner, self.end.unzip());
        Outage {
            namespace,
            workload,
            from: self.last.at,
            to,
            end,
            nodeclaims: nodeclaims.into(),
            pods: claims.len(),
            nodepool: last.object.meta.pool.clone(),
            cause,
            fate: self.last.fate.unwrap_or(Fate::DiedWithNode),
        }
    }
}

/// The claim whose termination stopped this pod. A deploy, a scale-down or a crash during a drain is not that.
fn taken_by<'a>(history: &'a History, loss: &Loss) -> Option<&'a Claim> {
    let claim = history.claim_on(&loss.node)?;
    let (deletion, node) = (claim.deletion?, history.node_of(claim));
    let began_at =
        node.and_then(|node| node.object.meta.deleted_at).map_or(deletion.at, |at| at.min(deletion.at));
    let has_failed =
        || node.and_then(|node| node.not_ready_since).is_some_and(|since| since <= loss.at + LAG);
    let is_taken = match loss.fate {
        // Both times are the API server's, so an eviction that came before the drain is told from one of the drain.
        Some(Fate::Evicted) => began_at <= loss.stated_at,
        // Karpenter deletes a pod only so that it has stopped by the drain's deadline.
        Some(Fate::Deleted) => {
            began_at <= loss.at + LAG
                && claim.drain_deadline().is_some_and(|deadline| loss.stated_at >= deadline - LAG)
        }
        Some(Fate::DiedWithNode) => began_at <= loss.at + SKEW,
        Some(Fate::Finished) => false,
        None => began_at <= loss.at + SKEW && has_failed(),
    };
    is_taken.then_some(claim)
}
