//! Puts a plan's list together: the pool's own budgets in their order, and then the new ones.

use itertools::Itertools;

use super::{MAX_BUDGETS, PlanError, Request, dated, enforcing, horizon, repair, translate};
use crate::core::basics::spans::Span;
use crate::core::basics::text::list;
use crate::core::karpenter::budget::{
    Budget, Budgets, DatedFreeze, Draft, Limit, PerReason, Reason, Window, describe,
};
use crate::core::karpenter::pool::FREEZE_ANNOTATION;

pub struct Composed {
    pub budgets: Vec<Draft>,
    /// The freezes that the plan itself has made for its windows.
    pub for_windows: Budgets,
    /// Open time was given up in order to fit.
    pub simplified: bool,
}

pub fn compose(request: &Request) -> Result<Composed, PlanError> {
    let (horizon, windows) = (horizon(request.at), request.windows());
    let default = Budgets::default();
    let before =
        request.from.map_or(Ok(&default), |pool| pool.policy.budgets.as_ref().map_err(Clone::clone))?;
    match () {
        () if before.has_invalid_schedule() => return Err(PlanError::InvalidSchedule),
        () if !request.is_v1() && !request.others().is_empty() => return Err(PlanError::OldApi),
        () if request.reasons.contains(&Reason::Unhealthy)
            && !request.release.newest().has_budgeted_repair =>
        {
            return Err(PlanError::NoRepairReason);
        }
        () => {}
    }

    if let Some(Err(error)) =
        request.from.and_then(|pool| pool.annotation(FREEZE_ANNOTATION)).map(DatedFreeze::parse_all)
    {
        return Err(PlanError::InvalidFreeze(FREEZE_ANNOTATION, error.to_string()));
    }

    let dropped = Dropped::of(request, before, horizon);
    let mut budgets = before.all().iter().filter_map(|budget| dropped.keep(request, budget)).collect_vec();
    add_standing(request, &mut budgets, horizon);
    let was_limited = request.from.is_none() || before.covering(Reason::Unhealthy).next().is_some();
    if request.is_v1()
        && !request.others().contains(&Reason::Unhealthy)
        && (was_limited || request.others().is_empty())
    {
        repair::limit_repair(&mut budgets, request.at);
    }

    let (mut own, mut simplified) = (Vec::new(), false);
    for freeze in request.dated_freezes() {
        own.extend(dated::drafts(&freeze, horizon)?);
    }
    let for_dates = own.len();
    for (window, reasons) in &windows {
        let Window::During(openings) = window else { continue };
        let room = MAX_BUDGETS.checked_sub(budgets.len() + own.len()).ok_or(PlanError::Inexpressible)?;
        let (freezes, gave_up) =
            translate::fitting(openings, horizon, room).ok_or(PlanError::Inexpressible)?;
        own.extend(freezes.iter().map(|freeze| freeze.draft(reasons)));
        simplified |= gave_up;
    }
    let kept = Draft::read_back(&budgets)?;
    let (own_budgets, for_windows) = (Draft::read_back(&own)?, Draft::read_back(&own[for_dates..])?);
    for (window, reasons) in &windows {
        reasons.iter().try_for_each(|reason| check_opens(window, *reason, &kept, &for_windows, horizon))?;
    }
    for (draft, new) in own.into_iter().zip(own_budgets.all()) {
        let is_there = |reason: &Reason| {
            kept.covering(*reason)
                .any(|old| old.limit.is_frozen() && old.active.scheduled() == new.active.scheduled())
        };
        let there = Reason::ALL.into_iter().filter(is_there).collect_vec();
        budgets.extend(if there.is_empty() { Some(draft) } else { draft.without(&there, &Reason::ALL) });
    }
    if !request.is_v1() {
        repair::drop_full_lists(&mut budgets);
    }
    if budgets.len() > MAX_BUDGETS {
        return Err(PlanError::Inexpressible);
    }
    Ok(Composed { budgets, for_windows, simplified })
}

/// Fails if the pool's own freezes leave nothing of a window.
fn check_opens(
    window: &Window,
    reason: Reason,
    kept: &Budgets,
    own: &Budgets,
    horizon: Span,
) -> Result<(), PlanError> {
    let open = |period| window.timetable(period).without(&own.frozen(reason, period));
    // Nearly always, the first weeks are enough to tell.
    let is_shut = |period| open(period).without(&kept.frozen(reason, period)).is_never();
    if !(is_shut(Span::days(horizon.start, 8)) && is_shut(horizon)) {
        return Ok(());
    }
    let open = open(horizon);
    let in_the_way = kept
        .covering(reason)
        .filter(|budget| budget.limit.is_frozen() && budget.active.timetable(horizon).overlaps(&open));
    match list(in_the_way.map(|budget| format!("freeze {}", describe::activity(budget)))) {
        freezes if freezes.is_empty() => Ok(()),
        freezes => Err(PlanError::KeptShut { reason, freezes }),
    }
}

/// For each reason, the indices of the pool's freezes that the plan has no more use for, or writes anew.
struct Dropped(PerReason<Vec<usize>>);

impl Dropped {
    fn of(request: &Request, before: &Budgets, horizon: Span) -> Self {
        let of_dated =
            request.old_freezes().iter().flat_map(|freeze| enforcing::of_dated(before, freeze, horizon));
        let of_dated = of_dated.collect_vec();
        let mut dropped =
            PerReason::from_fn(
                |reason| if reason == Reason::Unhealthy { Vec::new() } else { of_dated.clone() },
            );
        let mut planned: Option<(&Window, Vec<usize>)> = None;
        for &reason in request.reasons {
            if let Some(window) = request.old_window(reason) {
                planned.take_if(|(known, _)| *known != window);
                let (_, planned) =
                    planned.get_or_insert_with(|| (window, enforcing::as_planned(before, window, horizon)));
                dropped[reason].extend(enforcing::of_window(before, reason, window, planned, horizon));
            }
        }
        Self(dropped)
    }

    /// What is left of one of the pool's budgets.
    fn keep(&self, request: &Request, budget: &Budget) -> Option<Draft> {
        let window = |reason| request.window.map(|(window, _)| window).or(request.old_window(reason));
        let allow = request.allow.and_then(Limit::parse);
        let gives_way = |reason: &Reason| match (budget.limit.is_frozen(), budget.schedule.is_some()) {
            _ if self.0[*reason].contains(&budget.index) => true,
            _ if !request.reasons.contains(reason) => false,
            (true, true) => request.replace,
            (true, false) => window(*reason).is_some_and(|window| *window != Window::Never),
            (false, true) => false,
            // One that is no lower can stay whole, and so goes on limiting repair.
            (false, false) => allow.is_some_and(|allow| allow.and(budget.limit) != allow),
        };
        let given_up =
            Reason::ALL.into_iter().filter(|reason| budget.covers(*reason)).filter(gives_way).collect_vec();
        let draft = Draft::from(budget).commented(format!("As before: {}.", describe::activity(budget)));
        let stops_repair =
            budget.freezes_everything() && !request.from.is_some_and(|pool| pool.policy.has_repair_window());
        match () {
            () if stops_repair => draft.without(&given_up, &Reason::EXCEPT_REPAIR),
            () if given_up.is_empty() => Some(draft),
            () => draft.without(&given_up, request.nameable()),
        }
    }
}

/// The standing budgets that are still missing: a 0 for `never`, `--allow`, and a limit where there is none.
fn add_standing(request: &Request, budgets: &mut Vec<Draft>, horizon: Span) {
    let kept = Draft::read_back(budgets).unwrap_or_default();
    let standing = |reason| {
        let unscheduled = kept.covering(reason).filter(|budget| budget.schedule.is_none());
        unscheduled.map(|budget| budget.limit).fold(Limit::NONE, Limit::and)
    };
    let period = if kept.repeat_weekly() { Span::days(request.at, 8) } else { horizon };
    let windows = request.windows();
    let wanted = |reason: Reason| -> Option<&str> {
        let window = windows.iter().find(|(_, reasons)| reasons.contains(&reason)).map(|(window, _)| *window);
        let is_asked = request.reasons.contains(&reason);
        match request.allow.filter(|_| is_asked) {
            _ if window == Some(&Window::Never) => Some("0"),
            Some(allow) => Some(allow),
            None if request.from.is_none() => Some("10%"),
            None if window.is_none() || standing(reason) != Limit::NONE => None,
            None if kept.unlimited(reason, period).is_never() => None,
            // The highest leaves every scheduled limit as it is.
            None => {
                let limits = kept.covering(reason).filter(|budget| !budget.limit.is_frozen());
                Some(limits.max_by_key(|budget| budget.limit.of(100)).map_or("10%", |budget| &budget.nodes))
            }
        }
    };
    let missing = request.reasons.iter().copied().chain(request.others()).filter_map(|reason| {
        let nodes = wanted(reason)?;
        (standing(reason).and(Limit::parse(nodes)?) != standing(reason)).then_some((nodes, reason))
    });
    let missing = missing.collect_vec();
    for nodes in missing.iter().map(|(nodes, _)| *nodes).unique() {
        let reasons =
            missing.iter().filter(|(own, _)| *own == nodes).map(|(_, reason)| *reason).sorted().collect_vec();
        let comment = match nodes {
            "0" => format!("No disruption is ever allowed for {}.", list(&reasons)),
            _ => format!(
                "This allows {nodes} at a time for {}, unless a budget of 0 is active.",
                list(&reasons)
            ),
        };
        budgets.push(Draft::standing(nodes, &reasons).commented(comment));
    }
}
