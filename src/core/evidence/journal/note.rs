//! One entry of the journal.

use serde::{Deserialize, Serialize};

use super::version::PolicyVersion;
use crate::core::answers::impact::Outage;
use crate::core::answers::trends::churn::Consolidation;
use crate::core::basics::Name;
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;

#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    /// This time was observed, and all its terminations have been told. It is told again, with a later end, while that lasts.
    Watched(Span),
    /// This pool could not be judged. It is told again in the same way.
    Unjudged(Name, Span),
    /// Pods and PodDisruptionBudgets were being watched. It is told again in the same way.
    PodsWatched(Span),
    /// It may be the same as the last one of an earlier run.
    Policy(Box<PolicyVersion>),
    /// These are all the NodePools, so any other that an earlier run knew has been deleted.
    Pools(Time, Vec<Name>),
    Cost(Box<NodeTime>),
    /// It is told again if a launch turns out to have followed it.
    Consolidation(Name, Box<Consolidation>),
    /// It is told again when it ends.
    Outage(Box<Outage>),
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CostKind {
    DriftedInFreeze,
    EmptyInFreeze,
    StuckDraining,
    Churn,
}

/// So many nodes that are alike, for so long.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeTime {
    pub nodepool: Name,
    pub kind: CostKind,
    pub instance_type: Option<Name>,
    /// The capacity of one node.
    pub millicpus: Option<u32>,
    pub nodes: u32,
    pub span: Span,
}
