//! Which runbook says what to do about each thing.

use crate::core::answers::holds::HoldKind;
use crate::core::audit::judge::Verdict;
use crate::core::auditor::attention::About;
use crate::core::review::lint::Rule;

/// Each is that of the alert `KarpenterAudit` followed by its name.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::VariantArray)]
pub enum Runbook {
    DisruptedOutsideWindow,
    DisruptedDuringFreeze,
    DisruptedOverBudget,
    Test,
    ViolationSuspected,
    DisruptedWithoutLimit,
    PoolClosedByInvalidSchedule,
    WindowNotEnforced,
    FreezeLifted,
    InvalidAnnotation,
    BudgetHeldByStuckNodes,
    GaugeWrong,
    RepairBlocked,
    RepairHeldByBudget,
    DriftStalled,
    DrainStuck,
    KarpenterStalled,
    ReplacementLoop,
    WorkloadBlocksNodes,
    WorkloadDown,
    ExpiryDuringFreeze,
    Blind,
    NotCurrent,
    PoolNotJudged,
    LedgerDown,
    GaugeStale,
    Churn,
}

impl Runbook {
    pub fn for_hold(kind: HoldKind) -> Option<Self> {
        use HoldKind::*;
        Some(match kind {
            BudgetUsedUp => Self::BudgetHeldByStuckNodes,
            BudgetUnknown => Self::PoolNotJudged,
            ControllerUnsynced | NodeClassNotReady | AtLimit | ReplacementFailing | NotInitialized => {
                Self::KarpenterStalled
            }
            DoNotDisrupt | MultiplePdbs | PodDisruptionBudget => Self::WorkloadBlocksNodes,
            PodsWouldNotSchedule => Self::DriftStalled,
            Draining | VolumesAttached | InstanceTerminating => Self::DrainStuck,
            RepairBlocked => Self::RepairBlocked,
            Frozen
            | Blocked
            | ConsolidationOff
            | OnlyWhenEmpty
            | ConsolidateAfter
            | NoCheaperNode
            | CapacityBuffer
            | Unconsolidatable
            | ConsolidationTimesOut
            | Balanced
            | RepairOff
            | RepairToleration
            | DoNotRepair
            | Unknown => return None,
        })
    }

    pub fn for_verdict(verdict: Verdict) -> Option<Self> {
        match verdict {
            Verdict::DuringFreeze => Some(Self::DisruptedDuringFreeze),
            Verdict::OverBudget => Some(Self::DisruptedOverBudget),
            Verdict::OutOfWindow => Some(Self::DisruptedOutsideWindow),
            Verdict::Unlimited => Some(Self::DisruptedWithoutLimit),
            Verdict::Exempt | Verdict::Unverifiable | Verdict::WithinBudget => None,
        }
    }

    pub fn for_concern(about: &About) -> Option<Self> {
        Some(match about {
            About::SourceDown { .. } | About::Gap { .. } => Self::Blind,
            About::Clocks => Self::NotCurrent,
            About::NewerKarpenter => return None,
            About::LedgerDown(_) => Self::LedgerDown,
            About::Violation { violation, .. } => Self::for_verdict((*violation).into())?,
            About::TestAlert { .. } => Self::Test,
            About::Suspicion { .. } => Self::ViolationSuspected,
            About::Loosened(one) => one.loosening.lifts_freeze.then_some(Self::FreezeLifted)?,
            About::NotJudged(_) => Self::PoolNotJudged,
            About::Lint(finding) => Self::for_rule(finding.rule)?,
            About::RepairBlocked(_) => Self::RepairBlocked,
            About::RepairHeld(_) => Self::RepairHeldByBudget,
            About::Stalled(hold) => Self::for_hold(hold.kind())?,
            About::Loop(_) => Self::ReplacementLoop,
            About::StuckDrain { .. } => Self::DrainStuck,
            About::GaugeWrong(_) => Self::GaugeWrong,
            About::GaugeStale(_) => Self::GaugeStale,
            About::Expiry(_) => Self::ExpiryDuringFreeze,
            About::BudgetUsedUp { .. } => Self::BudgetHeldByStuckNodes,
            About::Drift(_) => Self::DriftStalled,
            About::Churn(_) => Self::Churn,
            About::Outage { .. } => Self::WorkloadDown,
        })
    }

    /// The other rules raise no alert, and their findings have their own advice.
    fn for_rule(rule: Rule) -> Option<Self> {
        match rule {
            Rule::InvalidSchedule => Some(Self::PoolClosedByInvalidSchedule),
            Rule::WindowNotEnforced => Some(Self::WindowNotEnforced),
            Rule::InvalidAnnotation => Some(Self::InvalidAnnotation),
            Rule::OpenOutsideWindow | Rule::ReasonUnbounded => Some(Self::DisruptedWithoutLimit),
            Rule::ExpiryIgnoresBudgets => Some(Self::ExpiryDuringFreeze),
            _ => None,
        }
    }
}
