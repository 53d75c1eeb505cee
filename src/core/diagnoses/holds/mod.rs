//! What keeps a node from being disrupted, repaired or drained, in words.

mod blocked;
mod budgets;
mod consolidation;
mod repair;

use serde::{Deserialize, Serialize};

pub use self::blocked::HoldingPod;
pub(super) use self::blocked::of_blockers;
use super::blockers::Blockers;
use super::stalls::Stall;
use crate::core::budget::Reason;
use crate::core::history::{Claim, Event, EventKind, History, Pool};
use crate::core::observation::Kind;
use crate::core::pool::NodePool;
use crate::core::time::{Time, rough};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hold {
    pub kind: String,
    /// What it stands in the way of: `drift`, `consolidation`, `repair`, `disruption`, `drain` or `deletion`.
    pub holds: String,
    pub explanation: String,
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// For one known only from an Event, when that was sent.
    pub event_at: Option<Time>,
    /// `namespace/name` of all the pods that hold the node in this way.
    pub pods: Vec<String>,
    /// The same pods, each with what protects it and how that can end.
    pub pod_details: Vec<HoldingPod>,
    pub commands: Vec<String>,
}

impl Hold {
    /// What it stands in the way of, as a sentence without its full stop.
    pub fn heading(&self) -> String {
        let subject = match self.holds.as_str() {
            "drift" => "Replacing this node for drift",
            "consolidation" => "Consolidation of this node",
            "repair" => "Node repair",
            "drain" => "Draining this node",
            "deletion" => "Deleting this node",
            _ => "Disruption of this node",
        };
        format!("{subject} is held up")
    }

    /// Whether it is known to last beyond this time. A freeze without an end lasts for good.
    pub(super) fn outlasts(&self, time: Time) -> bool {
        self.until.map_or(self.kind == "frozen", |until| until > time)
    }
}

pub(super) fn hold(kind: &str, holds: &str, explanation: String) -> Hold {
    Hold { kind: kind.into(), holds: holds.into(), explanation, ..Hold::default() }
}

pub(super) fn quoting(kind: &str, what: &str, lead: &str, event: &Event, message: &str, now: Time) -> Hold {
    let text =
        format!("{lead}. Karpenter last reported this in an Event {} ago: {message}", rough(now - event.at));
    Hold { event_at: Some(event.at), ..hold(kind, what, text) }
}

impl From<Stall> for Hold {
    fn from(stall: Stall) -> Self {
        Self { since: stall.since, ..hold(stall.kind.into(), stall.kind.holds(), stall.summary) }
    }
}

pub(super) struct Holds<'a> {
    pub history: &'a History,
    pub claim: &'a Claim,
    pub pool: &'a Pool,
    pub spec: &'a NodePool,
    pub now: Time,
}

impl Holds<'_> {
    /// `stalls` are those that concern this node.
    pub fn all(&self, stalls: Vec<Stall>) -> Vec<Hold> {
        let (mut holds, expiry) = (self.in_order(stalls), self.history.expires_at(self.claim));
        for hold in holds.iter_mut().filter(|hold| expiry.is_some_and(|at| hold.outlasts(at))) {
            hold.explanation += " The node will expire while this still applies.";
        }
        holds
    }

    /// Those on repair come first, and those on consolidation last.
    fn in_order(&self, stalls: Vec<Stall>) -> Vec<Hold> {
        let mut holds = self.repair().unwrap_or_default();
        let stalls = stalls.into_iter().map(Hold::from);
        if !self.claim.object.initialized {
            holds.extend(stalls);
            return holds;
        }
        let drifted = self.claim.object.drifted.is_some();
        let mut found = Vec::from_iter(stalls);
        found.extend(if drifted { self.budgets(&[Reason::Drifted], "drift") } else { Vec::new() });
        found.extend(of_blockers(self.claim, Blockers::new(self.history).of(self.claim), self.now));
        let on_consolidation = self.consolidation();
        let is_explained =
            found.iter().any(|hold| hold.holds != "drain") || !drifted && !on_consolidation.is_empty();
        found.extend((!is_explained).then(|| self.unknown()));
        holds.extend(found.into_iter().chain(on_consolidation));
        holds
    }

    fn unknown(&self) -> Hold {
        let events = match self.history.watches().is_synced(Kind::Event) {
            true => "No Event names a blocker, but Karpenter does not send one every time.",
            false => "The exporter cannot read Events.",
        };
        let text = match self.history.pods() {
            Some(_) => format!(
                "The budgets have room, and no pod blocks its disruption. Karpenter may not have reached this node yet, or may find no other place for its pods. {events}"
            ),
            None => format!(
                "The budgets have room, and it is unknown whether anything else blocks it. Without `--workloads`, the exporter learns of a PodDisruptionBudget or a pod's do-not-disrupt annotation only from Events. {events}"
            ),
        };
        hold("unknown", "disruption", text)
    }

    fn latest(&self, message: impl Fn(&EventKind) -> Option<&Box<str>>) -> Option<(&Event, &str)> {
        self.history.latest_message(self.claim, message)
    }
}
