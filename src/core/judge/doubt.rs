//! Why a mark is `unverifiable`.

use chrono::TimeDelta;

use crate::core::budget::Unjudgeable;
use crate::core::release::NEWEST;
use crate::core::time::rough;
use crate::core::words::count;

/// Each reads as the end of a sentence, after "but".
#[derive(Debug, thiserror::Error)]
pub enum Doubt {
    #[error("the exporter did not see the decision being made")]
    Unseen,
    #[error("the exporter could not see its NodePool then")]
    NoPool,
    #[error("its pool cannot be judged: {0}")]
    Budgets(Unjudgeable),
    #[error("this release of karpenter-audit does not know that reason")]
    UnknownReason,
    #[error("the exporter did not see all of the {} before the mark and the seconds after it", rough(*.0))]
    Gap(TimeDelta),
    #[error("the exporter stopped before it had seen enough")]
    Stopped,
    #[error("the exporter could not prove in time that its watches were current")]
    Unchecked,
    #[error("the exporter's clock and the cluster's are {} apart", rough(*.0))]
    Clocks(TimeDelta),
    #[error("the node had only just initialized, and Karpenter needs no budget to repair one that has not")]
    JustInitialized,
    #[error(
        "this Karpenter is newer than {NEWEST}, the newest that the exporter knows, and may count nodes differently"
    )]
    NewerRelease,
    #[error("the exporter does not know this Karpenter's release, which may be able to parse the schedule")]
    ScheduleMayParse,
    #[error("only by counting {} that Karpenter has not confirmed", count(*.0, "earlier taint"))]
    UnconfirmedTaints(usize),
}
