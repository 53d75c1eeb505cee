//! What holds for the fix of every rule.

use super::{Finding, Rule, Subject};
use crate::core::budget::Reason;
use crate::core::plan::{MAX_BUDGETS, repair};
use crate::core::release::first_with_budgeted_repair;

/// A fix leaves node repair possible, and a list that the API server would refuse is no fix.
pub fn finish(subject: &Subject, finding: &mut Finding) {
    let (Some(drafts), policy) = (&mut finding.fix, &subject.pool.policy) else { return };
    if subject.pool.is_v1beta1() {
        repair::drop_full_lists(drafts);
    } else if !policy.has_repair_window() {
        let before = policy.budgets.as_ref().ok();
        let was_covered = before.is_some_and(|budgets| budgets.covering(Reason::Unhealthy).next().is_some());
        let has_grown = before.is_some_and(|budgets| budgets.all().len() < drafts.len());
        let has_new_reasons = repair::name_reasons_of_freezes(drafts);
        if has_new_reasons || has_grown || was_covered || finding.rule == Rule::ReasonUnbounded {
            repair::limit_repair(drafts, subject.now);
        }
        if has_new_reasons && finding.rule != Rule::FreezeStopsRepair {
            finding.advice += &format!(
                " The fix also gives each freeze its `reasons`, or from Karpenter {} it would stop node repair.",
                first_with_budgeted_repair()
            );
        }
    }
    let unchanged = subject.drafts().filter(|_| finding.rule == Rule::ReasonUnbounded);
    finding.fix.take_if(|drafts| drafts.len() > MAX_BUDGETS || Some(&*drafts) == unchanged.as_ref());
}
