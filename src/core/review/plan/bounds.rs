//! What limits a plan, and why one is refused.

use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::{Reason, Unjudgeable};
use crate::core::karpenter::release::first_with_budgeted_repair;

/// What Karpenter's CRD allows.
pub const MAX_BUDGETS: usize = 50;
/// Five years, whichever of them are leap years.
const HORIZON_DAYS: i64 = 5 * 365 + 2;

pub fn horizon(at: Time) -> Span {
    Span::days(at, HORIZON_DAYS)
}

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("the NodePool's budgets cannot be kept: {0}")]
    Unjudgeable(#[from] Unjudgeable),
    #[error(
        "the NodePool has a schedule that Karpenter cannot parse, which blocks disruption for every reason. `karpenter-audit lint` shows the fix"
    )]
    InvalidSchedule,
    #[error("the NodePool's annotation {0} does not parse, so its freezes cannot be kept: {1}")]
    InvalidFreeze(&'static str, String),
    #[error("a v1beta1 NodePool has no `reasons`, so a window must be for all of them; leave out --reasons")]
    OldApi,
    #[error(
        "only Karpenter {} and later has the reason Unhealthy; before that, repair ignores budgets",
        first_with_budgeted_repair()
    )]
    NoRepairReason,
    #[error(
        "this window cannot be expressed within Karpenter's limit of {MAX_BUDGETS} budgets without allowing disruption outside it. \
         Use fewer windows or freezes, make the windows longer than the hour by which the clocks change, or give them in UTC"
    )]
    Inexpressible,
    #[error(
        "the freeze {0} lasts about a year or more. A cron schedule has no year, so it would never end. Use --window never instead"
    )]
    FreezeTooLong(String),
    #[error(
        "the NodePool would have more than Karpenter's limit of {MAX_BUDGETS} budgets. Take out one that is over, or set one to 0 by hand"
    )]
    NoRoomForFreeze,
    #[error(
        "the window would never open for {reason}, because the NodePool's own {freezes} would be kept. Give --replace to remove its budgets of 0"
    )]
    KeptShut { reason: Reason, freezes: String },
    #[error("the budgets that were worked out failed their own check ({0}); this is a bug, please report it")]
    Unverified(String),
}
