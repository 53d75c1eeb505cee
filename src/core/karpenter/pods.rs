//! Pods and PodDisruptionBudgets, cut down to what decides whether they hold a node.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use serde::{Deserialize, Serialize};

use crate::core::basics::Name;
use crate::core::basics::time::Time;

#[derive(Clone, Debug)]
pub struct PodObject {
    pub uid: Name,
    pub name: Name,
    pub node: Name,
    pub traits: PodTraits,
    pub state: PodState,
    /// When it was evicted or lost, or else when its deletion began.
    pub stopping_since: Option<Time>,
}

/// What the pods of one workload have in common, so that they can share one copy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodTraits {
    pub namespace: Name,
    /// Such as `Deployment/cart`; `None` for a pod that no workload owns.
    pub workload: Option<Name>,
    pub role: Role,
    pub labels: Box<[Label]>,
    /// The few labels that most likely tell its workload from others, as `key=value,key=value`.
    pub selector: Name,
    pub do_not_disrupt: Option<Name>,
    /// An annotation that is meant to keep it from being evicted, and that Karpenter does not read.
    pub foreign_annotation: Option<&'static (&'static str, &'static str)>,
    /// The kinds of risk that its owner has accepted.
    pub accepted_risks: Option<Name>,
    /// It tolerates `karpenter.sh/disrupted:NoSchedule`.
    pub tolerates_disruption: bool,
}

impl PodTraits {
    /// Set for a pod of a workload that is meant to stay up.
    pub fn service(&self) -> Option<Owner> {
        let is_service = |name: &&Name| {
            ["Deployment/", "StatefulSet/", "Rollout/"].iter().any(|kind| name.starts_with(kind))
        };
        Some((self.namespace.clone(), self.workload.as_ref().filter(is_service)?.clone()))
    }
}

/// A namespace, and a workload in it such as `Deployment/cart`.
pub type Owner = (Name, Name);

/// Those of Karpenter before its API's version 1, and of the Cluster Autoscaler.
pub static FOREIGN_ANNOTATIONS: [(&str, &str); 2] =
    [("karpenter.sh/do-not-evict", "true"), ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false")];

/// The CronJob that made a workload such as `Job/backup-29978340`. It names each Job for its minute since 1970.
pub fn cron_job_of(workload: &str) -> Option<&str> {
    let (name, minute) = workload.strip_prefix("Job/")?.rsplit_once('-')?;
    (minute.len() == 8 && minute.bytes().all(|byte| byte.is_ascii_digit())).then_some(name)
}

/// A label is only ever compared with selectors, so digests of its key and of the whole label stand for it.
/// Pods that each have fifty labels of their own would otherwise take kilobytes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    key: u32,
    whole: [u32; 2],
}

impl Label {
    pub fn new(key: &str, value: &str) -> Self {
        let hasher = FixedState::default();
        let whole = hasher.hash_one((key, value));
        Self { key: hasher.hash_one(key) as u32, whole: [whole as u32, (whole >> 32) as u32] }
    }

    /// Labels with one key have the same.
    pub fn key_bit(self) -> u64 {
        1 << (self.key % u64::BITS)
    }

    /// It stands for this label's key, whatever the value.
    pub fn with_any_value(self) -> Self {
        Self { whole: [0; 2], ..self }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Role {
    /// It would have to run elsewhere if its node went.
    #[default]
    Movable,
    DaemonSet,
    Static,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PodState {
    pub started_at: Option<Time>,
    /// `None` while its Ready condition is missing or Unknown.
    pub ready: Option<bool>,
    pub ready_changed_at: Option<Time>,
    /// The deletionTimestamp, which is when its grace period ends.
    pub deleted_at: Option<Time>,
    pub is_pending: bool,
    /// It has Succeeded or Failed.
    pub is_finished: bool,
    pub disruption: Option<PodDisruption>,
}

impl PodState {
    pub fn is_active(&self) -> bool {
        !self.is_finished && self.deleted_at.is_none()
    }
}

/// How a pod left its node.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Fate {
    Evicted,
    /// Without an eviction.
    Deleted,
    DiedWithNode,
    /// By itself, and first.
    Finished,
}

impl Fate {
    /// From the first state in which a pod is no longer active.
    pub fn of(state: &PodState) -> Self {
        match state.disruption {
            Some(PodDisruption::Evicted) => Self::Evicted,
            Some(PodDisruption::NodeLost) => Self::DiedWithNode,
            None if state.is_finished && state.deleted_at.is_none() => Self::Finished,
            None => Self::Deleted,
        }
    }
}

/// The reason of a pod's `DisruptionTarget` condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodDisruption {
    Evicted,
    /// Its node shut down, failed or no longer exists.
    NodeLost,
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pdb {
    pub uid: Name,
    pub namespace: Name,
    pub name: Name,
    /// All of these must hold. Without a selector it selects nothing.
    pub selector: Option<Box<[Term]>>,
    /// `minAvailable` or `maxUnavailable`, and its value.
    pub setting: Option<(&'static str, Name)>,
    pub always_evicts_unready: bool,
    pub disruptions_allowed: i64,
    pub expected_pods: i64,
    pub current_healthy: i64,
    pub desired_healthy: i64,
    /// Since when it has allowed no disruption.
    pub blocking_since: Option<Time>,
}

impl Pdb {
    /// How many of its pods it lets go at a time, when all are Ready.
    pub fn at_once(&self) -> i64 {
        self.expected_pods.saturating_sub(self.desired_healthy)
    }

    pub fn selects(&self, labels: &[Label]) -> bool {
        let has =
            |wanted: &Label| labels.iter().any(|label| label == wanted || label.with_any_value() == *wanted);
        self.selector
            .as_ref()
            .is_some_and(|all| all.iter().all(|term| term.any_of.iter().any(has) == term.is_wanted))
    }
}

/// One term of a selector: a pod must have one of these labels, or else none of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    pub any_of: Box<[Label]>,
    pub is_wanted: bool,
}

impl From<Requirement> for Term {
    fn from(Requirement { key, operator, values }: Requirement) -> Self {
        let any_of = match &*operator {
            "In" | "NotIn" => values.iter().flatten().map(|value| Label::new(&key, value)).collect(),
            "Exists" | "DoesNotExist" => [Label::new(&key, "").with_any_value()].into(),
            _ => Box::default(),
        };
        Self { any_of, is_wanted: !matches!(&*operator, "NotIn" | "DoesNotExist") }
    }
}

/// One term of a label selector, or of a NodePool's requirements.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Requirement {
    pub key: Name,
    pub operator: Name,
    pub values: Option<Vec<Name>>,
}

impl Requirement {
    /// `value` is that of the label with its key.
    pub fn admits(&self, value: Option<&str>) -> bool {
        let is_listed = || self.values.iter().flatten().any(|listed| Some(&**listed) == value);
        match &*self.operator {
            "In" => is_listed(),
            "NotIn" => !is_listed(),
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            _ => false,
        }
    }
}
