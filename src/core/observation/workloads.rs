//! Pods and PodDisruptionBudgets, cut down to what decides whether they hold a node.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Name;
use crate::core::time::Time;

#[derive(Debug)]
pub struct PodObject {
    pub uid: Name,
    pub name: Name,
    pub node: Name,
    pub traits: PodTraits,
    pub state: PodState,
}

/// What the pods of one workload have in common, so that they can share one copy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodTraits {
    pub namespace: Name,
    /// Such as `Deployment/cart`; `None` for a pod that no workload owns.
    pub workload: Option<Name>,
    pub role: Role,
    pub labels: PodLabels,
    pub do_not_disrupt: Option<Name>,
    /// It tolerates `karpenter.sh/disrupted:NoSchedule`.
    pub tolerates_disruption: bool,
}

/// One text, in which each label is `key=value,`. Kubernetes allows neither character in a label.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodLabels(Box<str>);

impl PodLabels {
    pub fn new<'a>(labels: impl Iterator<Item = (&'a str, &'a str)> + Clone) -> Self {
        let mut text =
            String::with_capacity(labels.clone().map(|(key, value)| key.len() + value.len() + 2).sum());
        labels.for_each(|(key, value)| text.extend([key, "=", value, ","]));
        Self(text.into())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.split(',').filter_map(|label| label.split_once('='))
    }

    pub fn get(&self, wanted: &str) -> Option<&str> {
        self.iter().find(|(key, _)| *key == wanted).map(|(_, value)| value)
    }
}

impl Serialize for PodLabels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for PodLabels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let labels = BTreeMap::<Name, Name>::deserialize(deserializer)?;
        Ok(Self::new(labels.iter().map(|(key, value)| (&**key, &**value))))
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
    /// It has Succeeded or Failed.
    pub is_finished: bool,
    pub disruption: Option<PodDisruption>,
}

impl PodState {
    pub fn is_active(&self) -> bool {
        !self.is_finished && self.deleted_at.is_none()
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
    pub selector: Option<Box<[Requirement]>>,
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
    pub fn selects(&self, labels: &[(&str, &str)]) -> bool {
        let value = |key: &str| labels.iter().find(|(own, _)| *own == key).map(|(_, value)| *value);
        self.selector.as_ref().is_some_and(|all| all.iter().all(|one| one.admits(value(&one.key))))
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
