//! Which of a pool's freezes are only there to enforce what it declares. All others are someone's
//! own, and a plan keeps them.

use itertools::Itertools;

use super::{MAX_BUDGETS, dated, translate};
use crate::core::basics::spans::Span;
use crate::core::basics::time::start_of;
use crate::core::karpenter::budget::window::offsets;
use crate::core::karpenter::budget::{Budget, Budgets, DatedFreeze, Draft, Reason, Timetable, Window};

/// Whether both are active at the same times, however they are spelt.
fn has_times_of(budget: &Budget, others: &Budgets) -> bool {
    budget.active.scheduled().is_some()
        && others.all().iter().any(|other| other.active.scheduled() == budget.active.scheduled())
}

fn scheduled_freezes(budgets: &Budgets) -> impl Iterator<Item = &Budget> {
    budgets.all().iter().filter(|budget| budget.limit.is_frozen() && budget.active.scheduled().is_some())
}

/// The indices of the budgets that `plan` writes for this freeze.
pub fn of_dated(budgets: &Budgets, freeze: &DatedFreeze, horizon: Span) -> Vec<usize> {
    let own = dated::drafts(freeze, horizon).ok().and_then(|drafts| Draft::read_back(&drafts).ok());
    let own = own.unwrap_or_default();
    scheduled_freezes(budgets)
        .filter(|budget| has_times_of(budget, &own))
        .map(|budget| budget.index)
        .collect()
}

/// The indices of the budgets that `plan` writes for this window.
pub fn as_planned(budgets: &Budgets, window: &Window, horizon: Span) -> Vec<usize> {
    let Window::During(openings) = window else { return Vec::new() };
    if scheduled_freezes(budgets).next().is_none() {
        return Vec::new();
    }
    // Only a long list can come from a plan that ran out of room, and gave up more than it had to.
    let had_room = scheduled_freezes(budgets).count();
    let attempts = translate::attempts(openings, horizon).filter(|freezes| freezes.len() <= MAX_BUDGETS);
    let attempts = attempts
        .take_while_inclusive(|freezes| freezes.len() > had_room && budgets.all().len() > MAX_BUDGETS / 2);
    let drafts = attempts.flatten().map(|freeze| freeze.draft(&[])).collect_vec();
    let own = Draft::read_back(&drafts).unwrap_or_default();
    scheduled_freezes(budgets)
        .filter(|budget| has_times_of(budget, &own))
        .map(|budget| budget.index)
        .collect()
}

/// The indices of those that enforce this reason's window. Where `planned` do not do so alone, weekly
/// freezes that leave the window open were written for it by hand.
pub fn of_window(
    budgets: &Budgets,
    reason: Reason,
    window: &Window,
    planned: &[usize],
    horizon: Span,
) -> Vec<usize> {
    let Window::During(openings) = window else { return Vec::new() };
    let (mut found, others): (Vec<_>, Vec<_>) = scheduled_freezes(budgets)
        .filter(|budget| budget.covers(reason))
        .partition(|budget| planned.contains(&budget.index));
    let is_weekly =
        |budget: &&Budget| budget.active.scheduled().is_some_and(|(when, _)| when.repeats_weekly());
    let weekly = others.into_iter().filter(is_weekly).collect_vec();
    let year = Span::days(horizon.start, 366);
    let is_enforced = || {
        let frozen = found.iter().map(|budget| budget.active.timetable(year));
        frozen.fold(window.timetable(year), |all, one| all.union(&one)).is_always()
    };
    if !weekly.is_empty() && (found.is_empty() || !is_enforced()) {
        // Such a freeze is an hour off for half of the year, so it must spare the window in one season.
        let month = Span::days(horizon.start, 35);
        let seasons =
            offsets(window.zone(), year).into_iter().map(|(minutes, _)| minutes.start).map(|minute| {
                let mut open = Timetable::never(month);
                for opening in openings {
                    let pieces = offsets(opening.zone, Span::days(start_of(minute), 1));
                    opening.insert_into(&mut open, month.minutes(), pieces[0].1);
                }
                open
            });
        let seasons = seasons.collect_vec();
        found.extend(weekly.into_iter().filter(|budget| {
            let active = budget.active.timetable(month);
            seasons.iter().any(|open| !open.overlaps(&active))
        }));
    }
    found.into_iter().map(|budget| budget.index).collect()
}
