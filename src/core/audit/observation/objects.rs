//! The objects of the cluster, cut down to what the audit reads.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::pods::{Pdb, PodObject};
use crate::core::karpenter::provider::{SilentDeletion, UnhealthyCondition};

pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
pub const ARCHITECTURE: &str = "kubernetes.io/arch";

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
pub enum Kind {
    NodePool,
    NodeClaim,
    Node,
    Event,
    Pod,
    PodDisruptionBudget,
}

impl Kind {
    pub const ALWAYS_WATCHED: [Self; 4] = [Self::NodePool, Self::NodeClaim, Self::Node, Self::Event];
    /// The kinds that `--workloads` adds.
    pub const WORKLOADS: [Self; 2] = [Self::Pod, Self::PodDisruptionBudget];
    pub const COUNT: usize = Self::ALWAYS_WATCHED.len() + Self::WORKLOADS.len();
    /// The kinds without which nothing can be judged.
    pub const REQUIRED: [Self; 3] = [Self::NodePool, Self::NodeClaim, Self::Node];

    pub fn watched(with_workloads: bool) -> impl Iterator<Item = Self> {
        Self::ALWAYS_WATCHED.into_iter().chain(Self::WORKLOADS.into_iter().filter(move |_| with_workloads))
    }

    pub fn is_workload(self) -> bool {
        Self::WORKLOADS.contains(&self)
    }

    /// The name of its resource, and of its source in metrics.
    pub fn plural(self) -> &'static str {
        match self {
            Self::NodePool => "nodepools",
            Self::NodeClaim => "nodeclaims",
            Self::Node => "nodes",
            Self::Event => "events",
            Self::Pod => "pods",
            Self::PodDisruptionBudget => "poddisruptionbudgets",
        }
    }
}

/// A claim or a Node stays in its box when the history takes it. Copying a whole list would leave as much
/// memory unused as the list had taken.
#[derive(Clone, Debug)]
pub enum Object {
    Pool(Box<PoolObject>),
    Claim(Box<ClaimObject>),
    Node(Box<NodeObject>),
    Event(Box<EventObject>),
    Pod(Box<PodObject>),
    Pdb(Box<Pdb>),
    Unreadable(Box<Unreadable>),
}

impl Object {
    /// `None` for the kinds that no verdict rests on.
    pub fn identity(&self) -> Option<(Kind, &Meta)> {
        match self {
            Self::Pool(pool) => Some((Kind::NodePool, &pool.meta)),
            Self::Claim(claim) => Some((Kind::NodeClaim, &claim.meta)),
            Self::Node(node) => Some((Kind::Node, &node.meta)),
            Self::Unreadable(object) if Kind::REQUIRED.contains(&object.kind) => {
                Some((object.kind, &object.meta))
            }
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meta {
    pub uid: Name,
    pub name: Name,
    /// The `karpenter.sh/nodepool` label, or a NodePool's own name; empty without one.
    pub pool: Name,
    pub created_at: Option<Time>,
    pub deleted_at: Option<Time>,
}

#[derive(Clone, Debug)]
pub struct PoolObject {
    pub meta: Meta,
    /// The NodePool without its status.
    pub document: serde_json::Value,
    pub status: PoolStatus,
    pub revision: Revision,
}

/// Which write to a NodePool this is, and who has written to it.
#[derive(Clone, Debug, Default)]
pub struct Revision {
    pub resource_version: Option<Name>,
    pub managers: Vec<FieldManager>,
}

/// The one field of a policy that is no annotation.
pub const BUDGETS: &str = "budgets";

/// An entry of a NodePool's `managedFields`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FieldManager {
    pub name: Name,
    /// When it last changed any field.
    pub at: Option<Time>,
    /// Which of `budgets` and our annotations it owns.
    pub fields: Vec<Name>,
}

#[derive(Clone, Debug, Default)]
pub struct PoolStatus {
    /// Set while its `NodeClassReady` is False.
    pub node_class_failure: Option<Condition>,
    /// What its nodes add up to, which its limits are held against.
    pub resources: BTreeMap<Name, Name>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClaimObject {
    pub meta: Meta,
    pub owner_uid: Option<Name>,
    pub provider_id: Option<Name>,
    pub node_name: Option<Name>,
    pub expire_after: Option<TimeDelta>,
    pub grace_period: Option<TimeDelta>,
    /// The annotation that says when draining gives up.
    pub drain_deadline: Option<Time>,
    /// That annotation is there, and is no time. Karpenter then does not drain the node at all.
    pub has_invalid_deadline: bool,
    pub launched: bool,
    pub registered: bool,
    pub initialized: bool,
    pub instance_terminating: bool,
    pub consolidatable: bool,
    /// When a pod last came or went, or else when it was initialized.
    pub last_pod_event: Option<Time>,
    pub drifted: Option<Box<Condition>>,
    pub disruption_reason: Option<Box<Condition>>,
    /// The latest.
    pub reboot: Option<Box<Reboot>>,
    /// Why it has not launched, registered or initialized, as its conditions have it.
    pub start_error: Option<Box<str>>,
    /// Whether Karpenter is waiting for its volumes to detach. `None` until its pods are gone, and in
    /// releases that do not say.
    pub awaits_volumes: Option<bool>,
    pub image: Option<Name>,
    pub architecture: Option<Name>,
    pub instance_type: Option<Name>,
    pub millicpus: Option<u32>,
    pub zone: Option<Name>,
    pub capacity_type: Option<Name>,
    pub silent_deletion: Option<&'static SilentDeletion>,
}

impl ClaimObject {
    pub fn expires_at(&self) -> Option<Time> {
        self.meta.created_at?.checked_add_signed(self.expire_after?)
    }

    pub fn is_rebooting(&self) -> bool {
        self.reboot.as_ref().is_some_and(|reboot| reboot.is_under_way)
    }
}

/// The `Rebooting` condition. Karpenter may repair a node by rebooting it, which deletes nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct Reboot {
    pub is_under_way: bool,
    /// When it began, or else when it ended.
    pub since: Option<Time>,
    pub message: Name,
}

/// A condition that has the status which is of interest.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub since: Option<Time>,
    pub detail: Name,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeObject {
    pub meta: Meta,
    pub provider_id: Option<Name>,
    pub initialized: bool,
    pub ready: bool,
    /// Has `karpenter.sh/disrupted:NoSchedule`.
    pub tainted: bool,
    pub is_cordoned: bool,
    pub do_not_disrupt: bool,
    pub do_not_repair: bool,
    pub unhealthy: Box<[UnhealthyCondition]>,
}

#[derive(Clone, Debug)]
pub struct EventObject {
    pub about: Kind,
    pub name: Name,
    pub uid: Option<Name>,
    pub reason: Name,
    pub message: String,
    pub at: Option<Time>,
}

/// An object of which only the metadata could be decoded.
#[derive(Clone, Debug)]
pub struct Unreadable {
    pub kind: Kind,
    pub meta: Meta,
    pub error: String,
}
