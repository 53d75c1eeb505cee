//! What is said about a node that went: the log line, the API's item and the ledger's row.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::core::budget::Reason;
use crate::core::judge::{Grounds, Verdict, Violation};
use crate::core::observation::Name;
use crate::core::time::Time;

/// In an explanation, what stands between the verdict on a mark and what then took the node.
pub(super) const AFTERWARDS: &str = " Afterwards: ";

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
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    Empty,
    Underutilized,
    Drifted,
    Expired,
    Repaired,
    Interrupted,
    InstanceGone,
    LaunchFailed,
    ScaledDown,
    NodepoolDeleted,
    External,
    Unknown,
}

impl Cause {
    /// Whether budgets apply, or may have.
    pub fn is_judged(self) -> bool {
        matches!(self, Self::Empty | Self::Underutilized | Self::Drifted | Self::Unknown)
    }

    /// Whether a pool's counter starts with this pair.
    pub fn usually_gets(self, verdict: Verdict) -> bool {
        self.is_judged() != (verdict == Verdict::Exempt)
    }
}

impl From<Reason> for Cause {
    fn from(reason: Reason) -> Self {
        match reason {
            Reason::Empty => Self::Empty,
            Reason::Drifted => Self::Drifted,
            Reason::Underutilized => Self::Underutilized,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Termination {
    pub uid: Name,
    pub nodeclaim: Name,
    pub node: Option<Name>,
    pub nodepool: Name,
    pub cause: Cause,
    pub verdict: Verdict,
    /// The violation that it looked like, when it is `unverifiable`. Earlier releases wrote none.
    #[serde(default)]
    pub suspected: Option<Violation>,
    pub decided_at: Option<Time>,
    pub deleted_at: Option<Time>,
    pub explanation: String,
    /// It is in `terminations_total`, and changes again only if the claim turns out to be alive.
    pub counted: bool,
    pub evidence: Evidence,
}

impl Termination {
    /// When it happened, for putting terminations in order.
    pub fn time(&self) -> Time {
        self.decided_at.or(self.deleted_at).unwrap_or_default()
    }

    /// Whether it records a deletion that never was, given the deletionTimestamp of the living claim.
    pub fn is_refuted_by(&self, deleted_at: Option<Time>) -> bool {
        self.counted && self.deleted_at != deleted_at
    }

    /// What is left of a record whose deletion never was: the violation by its mark, if there was one.
    pub fn without_deletion(&self) -> Option<Self> {
        let (explanation, _) = self.explanation.split_once(AFTERWARDS).unwrap_or((&self.explanation, ""));
        let mut kept =
            Self { deleted_at: None, counted: false, explanation: explanation.into(), ..self.clone() };
        kept.evidence.timeline.retain(|step| Some(step.at) != self.deleted_at);
        kept.verdict.is_violation().then_some(kept)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    #[serde(flatten)]
    pub grounds: Grounds,
    pub timeline: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub at: Time,
    pub basis: Basis,
    pub what: Cow<'static, str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Basis {
    /// An object or an Event said so.
    Seen,
    Inferred,
}
