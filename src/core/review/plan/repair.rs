//! Keeps the budgets that we write from stopping node repair, without naming its reason.
//!
//! Where repair obeys budgets, one without `reasons` covers it. Earlier CRDs refuse the word
//! `Unhealthy`, so a freeze names the other reasons, and a budget that names none limits repair.

use itertools::Itertools;

use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::{Draft, Limit, Reason};
use crate::core::karpenter::release::first_with_budgeted_repair;

/// Gives every freeze without `reasons` the three that are not repair. Returns whether there was one.
pub fn name_reasons_of_freezes(drafts: &mut [Draft]) -> bool {
    let mut any = false;
    for draft in drafts.iter_mut().filter(|draft| draft.reasons.is_none() && draft.is_frozen()) {
        draft.reasons = Draft::standing("0", &Reason::EXCEPT_REPAIR).reasons;
        any = true;
    }
    any
}

/// If repair would at times have no limit, gives it the lowest that leaves the other reasons as they are.
/// There is none while one of those has no limit either.
pub fn limit_repair(drafts: &mut Vec<Draft>, at: Time) {
    let Ok(budgets) = Draft::read_back(drafts) else { return };
    let period = Span::days(at, if budgets.repeat_weekly() { 8 } else { 370 });
    if budgets.unlimited(Reason::Unhealthy, period).is_never() {
        return;
    }
    let in_force =
        Reason::EXCEPT_REPAIR.iter().flat_map(|reason| budgets.levels(*reason, None, period).into_keys());
    let in_force = in_force.collect_vec();
    let binds_nothing = |nodes: &str| {
        let keeps =
            |limit: Limit| in_force.iter().all(|other| other.and(limit).simplified() == other.simplified());
        Limit::parse(nodes).is_some_and(|limit| !limit.is_frozen() && keeps(limit))
    };
    let since = first_with_budgeted_repair();
    let is_standing = |draft: &Draft| {
        draft.schedule.is_none() && draft.reasons.as_ref().is_some_and(|names| !names.is_empty())
    };
    if let Some(draft) = drafts.iter_mut().find(|draft| is_standing(draft) && binds_nothing(&draft.nodes)) {
        let said = draft.comment.take().map(|comment| comment + " ").unwrap_or_default();
        draft.comment =
            Some(format!("{said}It has no `reasons`, so from Karpenter {since} it also limits node repair."));
        draft.reasons = None;
        return;
    }
    let choices = drafts.iter().map(|draft| &*draft.nodes).chain(["10%", "100%"]);
    let chosen = choices.into_iter().find(|nodes| binds_nothing(nodes)).map(String::from);
    if let Some(nodes) = chosen {
        let comment = format!(
            "This limits node repair from Karpenter {since}. It changes nothing for the other reasons."
        );
        drafts.push(Draft::standing(&nodes, &Reason::ALL).commented(comment));
    }
}

/// For v1beta1, which has no `reasons`, and no budget for repair.
pub fn drop_full_lists(drafts: &mut [Draft]) {
    let full = Draft::standing("0", &Reason::EXCEPT_REPAIR).reasons;
    drafts.iter_mut().for_each(|draft| _ = draft.reasons.take_if(|names| Some(&*names) == full.as_ref()));
}
