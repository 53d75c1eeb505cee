//! One thing that keeps a node from going.

use std::sync::Arc;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::core::answers::room::Room;
use crate::core::answers::trends::repair::Repair;
use crate::core::audit::history::{Consumer, Pod, Quote, Series};
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::{Budget, Reason};
use crate::core::karpenter::pods::Owner;
use crate::core::karpenter::protection::{Clears, Protection, ProtectionKind};

#[derive(Clone, Debug)]
pub struct Hold {
    pub why: Why,
    pub stops: Stops,
    pub since: Option<Time>,
    pub clears: Clears,
}

/// The first four are marks, and `Disruption` is one for drift or consolidation alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stops {
    Repair,
    Drift,
    Disruption,
    Consolidation,
    Drain,
    Deletion,
}

#[derive(Clone, Debug)]
pub enum Why {
    NoRoom(Arc<NoRoom>),
    BudgetUnknown(String),
    /// With the relay of protected pods that it is part of.
    Pod(Box<Pod>, Protection, Option<Series>),
    NodeAnnotation,
    Said(Said, Quote),

    /// With the claim that Karpenter waits for.
    Unsynced(Option<Starting>),
    NodeClassNotReady(Name),
    NoSpareNode {
        replicas: u64,
    },
    OverLimit {
        resource: Name,
        used: Name,
        limit: String,
    },
    ReplacementFailing {
        nodeclaim: Name,
        abandoned: Series,
        failure: Option<String>,
    },
    /// With how many more claims of the pool are in the same state.
    NotInitialized(Starting, usize),
    /// It was created along with the mark, which is all that links a replacement to its node.
    Replacement(Starting),

    /// Pods are not watched.
    Evicting(Option<Quote>),
    /// The first of the pods that nothing protects, and since when the Node has been NotReady.
    Stopping {
        first: Vec<String>,
        pods: usize,
        down_since: Option<Time>,
    },
    InvalidDeadline,
    Volumes(Option<Quote>),
    Terminating {
        is_accepted: bool,
    },

    ConsolidationOff(&'static str),
    OnlyWhenEmpty(&'static str),
    /// `consolidateAfter`, the last time that a pod came or went, and the resets that keep it from running out.
    Timer(TimeDelta, Time, Option<Series>),
    SearchTimesOut(Series),
    Balanced,

    RepairOff(Arc<Repair>),
    RepairBlocked(Arc<Repair>),
    /// Only the nodes that are being replaced take the pool over the limit.
    RepairCrowded(Arc<Repair>),
    /// The condition, and the relapses that keep its toleration from running out.
    Toleration(Arc<Repair>, String, Option<Series>),
    DoNotRepair,
}

/// What one of Karpenter's Events says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Said {
    Protected(ProtectionKind),
    /// Its pods would go to a node that is still starting.
    PlaceIsStarting,
    NoPlace,
    Blocked,
    RepairSkipped,
    NoCheaperNode,
    BufferPods,
    Unconsolidatable,
}

#[derive(Debug)]
pub struct NoRoom {
    pub reasons: Vec<Reason>,
    pub budget: Budget,
    pub room: Room,
    pub consumers: Vec<Consumer>,
    /// It is about repair, which obeys budgets only in some releases, and the release is unknown.
    pub may_not_apply: bool,
}

/// A claim that is not initialized.
#[derive(Clone, Debug)]
pub struct Starting {
    pub nodeclaim: Name,
    pub since: Time,
    pub is_launched: bool,
    pub is_registered: bool,
    pub error: Option<Box<str>>,
}

/// The label of a hold in JSON and in the metrics.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum HoldKind {
    Frozen,
    BudgetUsedUp,
    BudgetUnknown,
    ControllerUnsynced,
    NodeClassNotReady,
    AtLimit,
    ReplacementFailing,
    NotInitialized,
    DoNotDisrupt,
    MultiplePdbs,
    PodDisruptionBudget,
    PodsWouldNotSchedule,
    Blocked,
    Draining,
    VolumesAttached,
    InstanceTerminating,
    ConsolidationOff,
    OnlyWhenEmpty,
    ConsolidateAfter,
    NoCheaperNode,
    CapacityBuffer,
    Unconsolidatable,
    ConsolidationTimesOut,
    Balanced,
    RepairOff,
    RepairBlocked,
    RepairToleration,
    DoNotRepair,
    /// No hold is known, or a later release has sent one that this one lacks.
    #[serde(other)]
    Unknown,
}

impl Hold {
    pub(super) fn new(why: Why, stops: Stops, clears: Clears) -> Self {
        Self { why, stops, since: None, clears }
    }

    pub fn kind(&self) -> HoldKind {
        match &self.why {
            Why::NoRoom(full) if full.budget.limit.is_frozen() => HoldKind::Frozen,
            Why::NoRoom(_) => HoldKind::BudgetUsedUp,
            Why::BudgetUnknown(_) => HoldKind::BudgetUnknown,
            Why::Pod(_, Protection { kind: ProtectionKind::MultiplePdbs, .. }, _) => HoldKind::MultiplePdbs,
            Why::Pod(_, Protection { kind: ProtectionKind::DoNotDisrupt, .. }, _)
            | Why::Said(Said::Protected(ProtectionKind::DoNotDisrupt), _)
            | Why::NodeAnnotation => HoldKind::DoNotDisrupt,
            Why::Pod(..) | Why::Said(Said::Protected(_), _) => HoldKind::PodDisruptionBudget,
            Why::Said(Said::NoPlace, _) => HoldKind::PodsWouldNotSchedule,
            Why::Said(Said::PlaceIsStarting | Said::Blocked | Said::RepairSkipped, _) => HoldKind::Blocked,
            Why::Said(Said::NoCheaperNode, _) => HoldKind::NoCheaperNode,
            Why::Said(Said::BufferPods, _) => HoldKind::CapacityBuffer,
            Why::Said(Said::Unconsolidatable, _) => HoldKind::Unconsolidatable,
            Why::Unsynced(_) => HoldKind::ControllerUnsynced,
            Why::NodeClassNotReady(_) => HoldKind::NodeClassNotReady,
            Why::NoSpareNode { .. } | Why::OverLimit { .. } => HoldKind::AtLimit,
            Why::ReplacementFailing { .. } => HoldKind::ReplacementFailing,
            Why::NotInitialized(..) | Why::Replacement(_) => HoldKind::NotInitialized,
            Why::Evicting(_) | Why::Stopping { .. } | Why::InvalidDeadline => HoldKind::Draining,
            Why::Volumes(_) => HoldKind::VolumesAttached,
            Why::Terminating { .. } => HoldKind::InstanceTerminating,
            Why::ConsolidationOff(_) => HoldKind::ConsolidationOff,
            Why::OnlyWhenEmpty(_) => HoldKind::OnlyWhenEmpty,
            Why::Timer(..) => HoldKind::ConsolidateAfter,
            Why::SearchTimesOut(_) => HoldKind::ConsolidationTimesOut,
            Why::Balanced => HoldKind::Balanced,
            Why::RepairOff(_) => HoldKind::RepairOff,
            Why::RepairBlocked(_) | Why::RepairCrowded(_) => HoldKind::RepairBlocked,
            Why::Toleration(..) => HoldKind::RepairToleration,
            Why::DoNotRepair => HoldKind::DoNotRepair,
        }
    }

    /// For one that only an Event shows, it is whatever that names.
    pub fn owner(&self) -> Option<Owner> {
        match &self.why {
            Why::Pod(pod, ..) => Some((pod.traits.namespace.clone(), pod.workload())),
            Why::Said(Said::Protected(protection), quote) => {
                let words =
                    quote.message.split(|one: char| !one.is_ascii_alphanumeric() && !"-./".contains(one));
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

    pub fn protection(&self) -> Option<&Protection> {
        if let Why::Pod(_, protection, _) = &self.why { Some(protection) } else { None }
    }

    /// Whether it is in the way of a mark for drift.
    pub fn stops_drift(&self) -> bool {
        matches!(self.stops, Stops::Drift | Stops::Disruption)
    }

    /// Whether it would also be in the way once the node is being deleted, however that came about.
    pub fn stops_drain(&self) -> bool {
        match &self.why {
            Why::Pod(_, protection, _) => protection.stops_eviction,
            Why::Said(Said::Protected(_), _) => true,
            _ => matches!(self.stops, Stops::Drain | Stops::Deletion),
        }
    }

    /// Whether it is known to last beyond this time.
    pub fn outlasts(&self, time: Time) -> bool {
        self.clears == Clears::Never || matches!(self.clears, Clears::At(end) if end > time)
    }
}
