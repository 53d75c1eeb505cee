//! Why a mark is `unverifiable`.

use chrono::TimeDelta;

use crate::core::basics::text::count;
use crate::core::basics::time::rough;
use crate::core::karpenter::budget::Unjudgeable;
use crate::core::karpenter::release::NEWEST;

/// Each reads as the end of a sentence, after "but".
#[derive(Debug, thiserror::Error)]
pub enum Doubt {
    #[error("the exporter did not see that decision when it was made")]
    Unseen,
    #[error("the exporter could not read its NodePool at the time")]
    NoPool,
    #[error("its NodePool cannot be judged: {0}")]
    Budgets(Unjudgeable),
    #[error("this release of karpenter-audit does not know that reason")]
    UnknownReason,
    #[error("the exporter missed part of the time from {} before the node was marked until just after", rough(*.0))]
    Gap(TimeDelta),
    #[error("the exporter stopped before it had seen enough to be sure")]
    Stopped,
    #[error("the exporter could not confirm in time that its view of the cluster was up to date")]
    Unchecked,
    #[error("the exporter received the NodeClaim's changes {} late", rough(*.0))]
    Late(TimeDelta),
    #[error("the exporter's clock and the cluster's are {} apart", rough(*.0))]
    Clocks(TimeDelta),
    #[error(
        "the node had only just initialized, and Karpenter needs no budget to repair a node that is not initialized"
    )]
    JustInitialized,
    #[error(
        "this Karpenter is newer than {NEWEST}, the newest that the exporter knows, and may count nodes differently"
    )]
    NewerRelease,
    #[error(
        "only if nodes that were marked for another reason count, and the exporter does not know whether they do in this Karpenter's version"
    )]
    OtherReasons,
    #[error(
        "the exporter does not know this Karpenter's version, and some versions may be able to parse the schedule"
    )]
    ScheduleMayParse,
    #[error("only if one counts {} that may not have come from Karpenter", count(*.0, "earlier disruption taint"))]
    UnconfirmedTaints(usize),
    #[error("{} may have come from Karpenter, and would have filled the budget", count(*.0, "earlier disruption taint"))]
    UnsureTaints(usize),
}
