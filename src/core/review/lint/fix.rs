//! What holds for the fix of every rule: it is whole, it leaves node repair possible, and it says
//! what it loosens.

use itertools::Itertools;

use super::checks::as_found;
use super::subject::Subject;
use super::{Finding, Rule, Severity};
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::{Budgets, Draft, Reason, Shift};
use crate::core::karpenter::pool::NodePool;
use crate::core::karpenter::release::first_with_budgeted_repair;
use crate::core::review::plan::{MAX_BUDGETS, repair};

pub fn finish_all(subject: &Subject, findings: &mut [Finding]) {
    // One list mends all of a rule's findings, and all errors in the budgets.
    let kind = |finding: &Finding| (!is_budget_error(finding)).then_some(finding.rule);
    for own in findings.iter().map(kind).sorted().dedup().collect_vec() {
        let mut alike = findings.iter_mut().filter(|finding| kind(finding) == own).collect_vec();
        let Some(first) = alike.iter().find_map(|finding| finding.fix.clone()) else { continue };
        if own.is_none() || alike.len() > 1 {
            let whole = whole(subject, first, |finding| kind(finding) == own);
            // Each of a rule's findings keeps its own fix if they cannot all be mended.
            if whole.is_some() || own.is_none() {
                alike.iter_mut().for_each(|finding| finding.fix = whole.clone());
            }
        }
    }
    findings.iter_mut().for_each(|finding| finish(subject, finding));
    let Ok(before) = &subject.pool.policy.budgets else { return };
    for alike in findings.chunk_by_mut(|one, next| one.fix == next.fix) {
        if let Some(Ok(after)) = alike[0].fix.as_deref().map(Draft::read_back) {
            let loosens = loosened(subject.pool, subject.governed(), before, &after, subject.now);
            alike.iter_mut().for_each(|finding| finding.loosens = loosens.clone());
        }
    }
}

fn is_budget_error(finding: &Finding) -> bool {
    finding.severity == Severity::Error && finding.place.is_in_budgets()
}

/// Applies fixes until no such finding is left; `None` if one has no fix.
fn whole(
    subject: &Subject,
    mut drafts: Vec<Draft>,
    is_such: impl Fn(&Finding) -> bool,
) -> Option<Vec<Draft>> {
    for _ in 0..MAX_BUDGETS {
        let pool = subject.pool.edited(&drafts, &[]);
        let left = as_found(&Subject { pool: &pool, ..*subject }).into_iter().filter(&is_such).collect_vec();
        if left.is_empty() {
            return Some(drafts);
        }
        let mut next = left.into_iter().find_map(|finding| finding.fix)?;
        for draft in &mut next {
            let earlier = drafts.iter().find(|earlier| earlier.is_same(draft));
            draft.comment = draft.comment.take().or_else(|| earlier?.comment.clone());
        }
        drafts = next;
    }
    None
}

fn finish(subject: &Subject, finding: &mut Finding) {
    let (Some(drafts), policy) = (&mut finding.fix, &subject.pool.policy) else { return };
    let before = policy.budgets.as_ref().ok();
    if subject.pool.is_v1beta1() {
        repair::drop_full_lists(drafts);
    } else if !policy.has_repair_window() {
        let was_covered = before.is_some_and(|budgets| budgets.covering(Reason::Unhealthy).next().is_some());
        let has_grown = before.is_some_and(|budgets| budgets.all().len() < drafts.len());
        let has_new_reasons = repair::name_reasons_of_freezes(drafts);
        if has_new_reasons || has_grown || was_covered || finding.rule == Rule::ReasonUnbounded {
            repair::limit_repair(drafts, subject.now);
        }
        if has_new_reasons && finding.rule != Rule::FreezeStopsRepair {
            finding.advice += &format!(
                " The fix also lists `reasons` on each budget of 0, because from Karpenter {} such a budget would otherwise stop node repair.",
                first_with_budgeted_repair()
            );
        }
    }
    let unchanged = subject.drafts().filter(|_| finding.rule == Rule::ReasonUnbounded);
    // A list that the API server would refuse is no fix.
    finding.fix.take_if(|drafts| drafts.len() > MAX_BUDGETS || Some(&*drafts) == unchanged.as_ref());
}

/// A sentence for each way in which `after` allows more within a year.
pub fn loosened(
    pool: &NodePool,
    governed: &[Reason],
    before: &Budgets,
    after: &Budgets,
    now: Time,
) -> Vec<String> {
    let period = Span::days(now, if before.repeat_weekly() && after.repeat_weekly() { 14 } else { 366 });
    let shifts = Shift::loosening(before, after, &pool.possible_reasons(governed), period);
    shifts.iter().map(|shift| shift.describe(pool.zone())).collect()
}

/// A sentence for each way in which `after` only allows less within a year.
pub fn tightened(
    pool: &NodePool,
    governed: &[Reason],
    before: &Budgets,
    after: &Budgets,
    now: Time,
) -> Vec<String> {
    let (reasons, period) = (pool.possible_reasons(governed), Span::days(now, 366));
    let shifts = Shift::all(&reasons, None, |reason| {
        (before.levels(reason, None, period), after.levels(reason, None, period))
    });
    shifts.iter().filter(|shift| !shift.is_looser).map(|shift| shift.describe(pool.zone())).collect()
}
