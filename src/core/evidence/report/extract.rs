//! What one exporter's ledger has on a span.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::core::answers::impact::Outage;
use crate::core::audit::judge::{Verdict, Violation};
use crate::core::audit::terminations::{Cause, Instance, Termination};
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::evidence::coverage::Observed;
use crate::core::evidence::journal::{CostKind, PolicyVersion};

#[derive(Debug, Default)]
pub struct Extract {
    pub overview: Overview,
    pub terminations: Vec<Brief>,
    /// With each pool's last one before the span.
    pub policies: Vec<PolicyVersion>,
    pub costs: Vec<Cost>,
    pub outages: Vec<Outage>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Overview {
    /// As `--cluster-name` gives it.
    pub cluster: Option<Name>,
    /// UIDs that only this cluster has.
    pub uids: BTreeSet<Name>,
    #[serde(flatten)]
    pub observed: Observed,
    /// From when on it is watching, but has yet to show that it saw everything.
    /// It must be stated: an exporter that lacks it does not show that its watches were current.
    #[serde(deserialize_with = "Option::deserialize")]
    pub pending_since: Option<Time>,
    /// The time of the span's latest violation or `unverifiable` termination.
    pub last_uncleared_at: Option<Time>,
}

impl Overview {
    /// If a name were enough, one cluster could cover the gaps of another that was given the same.
    pub fn is_same_cluster(&self, other: &Self) -> bool {
        match (&self.cluster, &other.cluster) {
            (Some(own), Some(theirs)) if own != theirs => false,
            (Some(_), Some(_)) if self.is_blank() || other.is_blank() => true,
            _ => !self.uids.is_disjoint(&other.uids),
        }
    }

    /// It has never reached its cluster.
    fn is_blank(&self) -> bool {
        self.uids.is_empty() && self.observed.watched.is_empty()
    }
}

/// As much of a termination as a report needs.
#[derive(Debug, Serialize, Deserialize)]
pub struct Brief {
    pub uid: Name,
    pub time: Time,
    pub nodepool: Name,
    pub cause: Cause,
    pub verdict: Verdict,
    /// The verdict rests on watches that were shown to be current.
    pub watches_current: bool,
    /// Only for those that a report names one by one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Box<Details>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Details {
    pub nodeclaim: Name,
    pub node: Option<Name>,
    pub instance: Option<Instance>,
    pub candidates: Vec<Cause>,
    pub suspected: Option<Violation>,
    pub expired_in_freeze: Option<bool>,
    pub decided_at: Option<Time>,
    pub unmarked_at: Option<Time>,
    pub deleted_at: Option<Time>,
    pub explanation: String,
}

impl From<Termination> for Details {
    fn from(one: Termination) -> Self {
        Self {
            nodeclaim: one.nodeclaim,
            node: one.node,
            instance: one.instance,
            candidates: one.candidates,
            suspected: one.suspected,
            expired_in_freeze: one.expired_in_freeze,
            decided_at: one.decided_at,
            unmarked_at: one.unmarked_at,
            deleted_at: one.deleted_at,
            explanation: one.explanation,
        }
    }
}

impl Brief {
    pub fn is_suspected(&self) -> bool {
        self.details.as_ref().is_some_and(|details| details.suspected.is_some())
    }

    /// Whether it has no verdict, although Karpenter chose the node or may have.
    pub fn is_unverified_disruption(&self) -> bool {
        let may_be_voluntary = self.details.as_ref().is_none_or(|details| {
            details.decided_at.is_some() || self.cause.may_be_voluntary(&details.candidates)
        });
        self.verdict == Verdict::Unverifiable && may_be_voluntary
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cost {
    pub nodepool: Name,
    pub kind: CostKind,
    pub instance_type: Option<Name>,
    pub node_hours: f64,
    /// `None` if a NodeClaim did not give its capacity.
    pub vcpu_hours: Option<f64>,
}

/// One for each kind, pool and instance type, in that order.
pub fn added_up(costs: impl IntoIterator<Item = Cost>) -> Vec<Cost> {
    let mut sums = BTreeMap::<_, Cost>::new();
    for one in costs {
        let add = |sum: &mut Cost| {
            sum.node_hours += one.node_hours;
            sum.vcpu_hours = sum.vcpu_hours.zip(one.vcpu_hours).map(|(sum, more)| sum + more);
        };
        sums.entry((one.kind, one.nodepool.clone(), one.instance_type.clone()))
            .and_modify(add)
            .or_insert(one);
    }
    let round = |hours: f64| (hours * 1e4).round() / 1e4;
    sums.into_values()
        .map(|sum| Cost { node_hours: round(sum.node_hours), vcpu_hours: sum.vcpu_hours.map(round), ..sum })
        .collect()
}
