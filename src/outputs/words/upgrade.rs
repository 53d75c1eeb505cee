//! What another release does differently, in words.

use crate::core::basics::text::capitalized;
use crate::core::basics::time::hours;
use crate::core::review::upgrade::{Difference, RepairWeek};

pub const NOT_COVERED: &str = "This covers what bears on disruption budgets in Karpenter's core. Read the release notes for the rest, and for your provider's changes, which can drift every node.";

pub fn difference(difference: &Difference) -> String {
    let text = match difference {
        Difference::RepairUnderBudgets(true, week) => return repair(week.as_ref()),
        Difference::Finding(one) => {
            return format!("{}. {} {}", capitalized(&one.title), one.effect, one.whole_advice());
        }
        Difference::RepairUnderBudgets(false, _) => {
            "Node repair will ignore the budgets, also during a freeze."
        }
        Difference::ExpiryIgnoresBudgets(true) => "Expiry will ignore the budgets, also during a freeze.",
        Difference::ExpiryIgnoresBudgets(false) => "Expiry will obey the budgets.",
        Difference::CheapPodsAreEmpty(true) => {
            "A node will count as empty even if it has pods, as long as their priority or deletion cost is very low."
        }
        Difference::CheapPodsAreEmpty(false) => {
            "A node will no longer count as empty while it has pods of very low priority or deletion cost."
        }
        Difference::TerminatingUsesBudget(true) => {
            "A node will use the budget until it is gone, so rollouts will be slower."
        }
        Difference::TerminatingUsesBudget(false) => {
            "A node will stop using the budget once its instance is terminating, so the next one goes sooner."
        }
        Difference::MultiplePdbsBlockMark(true) => {
            "A pod with several PodDisruptionBudgets will keep its node from being disrupted, where it used to stall the drain."
        }
        Difference::MultiplePdbsBlockMark(false) => {
            "A node will be disrupted even if a pod has several PodDisruptionBudgets, and its drain will then never end."
        }
        Difference::TimedDoNotDisrupt(true) => {
            "A duration in a pod's `karpenter.sh/do-not-disrupt` will protect the pod, where it was ignored."
        }
        Difference::TimedDoNotDisrupt(false) => {
            "A duration in a pod's `karpenter.sh/do-not-disrupt` will be ignored."
        }
        Difference::GaugeIsGross(true) => {
            "Karpenter's gauge of allowed disruptions will no longer subtract the nodes that use the budget."
        }
        Difference::GaugeIsGross(false) => {
            "Karpenter's gauge of allowed disruptions will subtract the nodes that use the budget."
        }
        Difference::GaugeInLowerCase(true) => {
            "The label `reason` of Karpenter's gauge of allowed disruptions will be in lower case, so check your own queries."
        }
        Difference::GaugeInLowerCase(false) => {
            "The label `reason` of Karpenter's gauge of allowed disruptions will be capitalised, so check your own queries."
        }
    };
    text.into()
}

fn repair(week: Option<&RepairWeek>) -> String {
    let lead = "Node repair will obey the budgets, under the reason Unhealthy.";
    let Some(RepairWeek { now, frozen, unlimited, is_off }) = week else {
        return format!("{lead} What they allow is not known.");
    };
    let limit = match () {
        () if !frozen.is_zero() => {
            format!("It will be frozen for {} of 168 hours in a week like the coming one.", hours(*frozen))
        }
        () if !unlimited.is_zero() => format!(
            "It will have no limit for {} of 168 hours in a week like the coming one.",
            hours(*unlimited)
        ),
        () => format!(
            "It will be limited, now to {}, but not frozen in a week like the coming one.",
            now.at_a_time()
        ),
    };
    format!("{lead} {limit}{}", if *is_off { " That matters only once you turn repair on." } else { "" })
}
