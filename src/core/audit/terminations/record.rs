//! What is said about a node that went: the log line, the API's item and the ledger's row.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::core::audit::Name;
use crate::core::budget::Reason;
use crate::core::time::Time;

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
pub enum Verdict {
    Exempt,
    Unverifiable,
    DuringFreeze,
    OverBudget,
    OutOfWindow,
    Unlimited,
    WithinBudget,
}

impl Verdict {
    pub fn is_violation(self) -> bool {
        matches!(self, Self::DuringFreeze | Self::OverBudget | Self::OutOfWindow)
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
    pub decided_at: Option<Time>,
    pub deleted_at: Option<Time>,
    pub explanation: String,
    /// It is in `terminations_total`, and will not change again.
    pub counted: bool,
    pub evidence: Evidence,
}

impl Termination {
    /// When it happened, for putting terminations in order.
    pub fn time(&self) -> Time {
        self.decided_at.or(self.deleted_at).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    /// The pool's budgets as stored, at the mark or else at the deletion.
    pub budgets: Arc<serde_json::Value>,
    /// The window declared for this reason.
    pub window: Option<String>,
    pub pool_size: Option<u32>,
    /// How many other nodes certainly used the budget, and some of them.
    pub using_count: usize,
    pub using: Arc<[Consumer]>,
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Consumer {
    pub node: Name,
    pub state: Usage,
}

/// Why a node uses the budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
pub enum Usage {
    #[strum(to_string = "marked for disruption")]
    Marked,
    #[strum(to_string = "NotReady")]
    NotReady,
    #[strum(to_string = "being deleted")]
    Deleting,
}

impl Usage {
    pub fn impaired(deleting: bool) -> Self {
        if deleting { Self::Deleting } else { Self::NotReady }
    }
}

impl std::fmt::Display for Consumer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.node, self.state)
    }
}
