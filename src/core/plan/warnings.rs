//! What the author of a plan may not expect of it.

use chrono::TimeDelta;
use itertools::Itertools;

use super::{Request, dated, enforcing};
use crate::core::budget::shift::how_often;
use crate::core::budget::{Budgets, DatedFreeze, Draft, Limit, Reason, Span, Timetable, duration};
use crate::core::drain;
use crate::core::pool::{Extent, NodePool};
use crate::core::provider::Provider;
use crate::core::release::first_with_budgeted_repair;
use crate::core::time::long;
use crate::core::words::list;

/// Karpenter replaces a few nodes at a time, and each takes minutes to launch and drain.
const SHORTEST_USEFUL: TimeDelta = TimeDelta::minutes(30);

pub fn all(request: &Request, budgets: &Budgets, for_windows: &Budgets, horizon: Span) -> Vec<String> {
    let frozen = budgets.frozen(Reason::Drifted, horizon);
    let about_drift = request.reasons.contains(&Reason::Drifted) && !frozen.is_never();
    let grace_period = request.from.and_then(NodePool::grace_period).filter(|_| about_drift);
    let drain = grace_period.and_then(|period| drain::outlasting(period, &frozen, request.zone()));
    let single = [
        short_opening(request, for_windows, horizon),
        about_drift.then(|| expiry(request, &frozen)).flatten(),
        drain.map(|drain| format!("{drain} {}", drain::PASSES_PROTECTION)),
        replaced(request),
        repair(request, budgets),
    ];
    let several = [
        void(request),
        kept(request, budgets, for_windows, horizon),
        ended(request, budgets, horizon),
        recurring(request, horizon),
    ];
    several.into_iter().flatten().chain(single.into_iter().flatten()).collect()
}

fn void(request: &Request) -> Vec<String> {
    let reasons = request.windows().into_iter().flat_map(|(_, reasons)| reasons).collect_vec();
    let ruled_out = |reason: &Reason| Some((*reason, request.from?.rules_out(*reason)?));
    // A general window that covers an idle reason as well is no mistake.
    let void = reasons.iter().filter_map(ruled_out).filter(|_| reasons.len() < Reason::EXCEPT_REPAIR.len());
    void.map(|(reason, why)| {
        format!("The window does nothing for {reason}, which never happens in this pool: {why}.")
    })
    .collect()
}

/// The pool's own freezes that shut some of a window.
fn kept(request: &Request, budgets: &Budgets, for_windows: &Budgets, horizon: Span) -> Vec<String> {
    let dated = request.dated_freezes();
    let dated = dated.iter().flat_map(|freeze| enforcing::of_dated(budgets, freeze, horizon)).collect_vec();
    let mut warnings = Vec::new();
    for budget in
        budgets.all().iter().filter(|budget| budget.limit.is_frozen() && !dated.contains(&budget.index))
    {
        for (window, reasons) in request.windows() {
            let reasons = reasons.into_iter().filter(|reason| budget.covers(*reason)).collect_vec();
            let Some(first) = reasons.first() else { continue };
            let open = window.timetable(horizon).without(&for_windows.frozen(*first, horizon));
            let shut = budget.active.timetable(horizon).intersection(&open);
            warnings.extend((!shut.is_never()).then(|| {
                format!(
                    "The pool's own freeze is kept as {budget}, and shuts the window for {} {}. --replace drops it.",
                    list(&reasons),
                    how_often(&shut, window.zone())
                )
            }));
        }
    }
    warnings
}

fn ended(request: &Request, budgets: &Budgets, horizon: Span) -> Vec<String> {
    let dated = request.dated_freezes();
    let wanted = dated.iter().flat_map(|freeze| enforcing::of_dated(budgets, freeze, horizon)).collect_vec();
    let tell = |freeze: &DatedFreeze| {
        let by_hand = budgets.all().iter().filter(|budget| {
            let is_dated = budget.active.scheduled().is_some_and(|(schedule, _)| schedule.is_yearly());
            let overlaps = |span: &Span| !budget.active.timetable(*span).is_never();
            budget.limit.is_frozen()
                && is_dated
                && !wanted.contains(&budget.index)
                && freeze.stretches().iter().any(overlaps)
        });
        let left =
            by_hand.map(|budget| format!(" The pool's own {budget} is kept, and comes back every year."));
        format!("The freeze {freeze} is over, and is taken out.{}", String::from_iter(left))
    };
    request.old_freezes().iter().filter(|freeze| freeze.is_over(request.at)).map(tell).collect()
}

/// Where the budgets of a dated freeze hold although it does not.
fn recurring(request: &Request, horizon: Span) -> Vec<String> {
    let tell = |freeze: &DatedFreeze| {
        let own = Draft::read_back(&dated::drafts(freeze, horizon).ok()?).ok()?;
        let extra = own.frozen(Reason::Drifted, horizon).without(&freeze.timetable(horizon));
        let first = extra.spans().next()?.start;
        Some(match freeze.stretches().first() {
            _ if freeze.is_yearly => format!(
                "Cron is UTC only, and {freeze} falls on other UTC times in some years. Its budgets also hold {}.",
                how_often(&extra, freeze.zone)
            ),
            Some(stretch) if first < stretch.start => format!(
                "Cron has no year, so the budget for {freeze} already holds from {}. Add it after that time.",
                long(first, freeze.zone)
            ),
            _ => format!(
                "Cron has no year, so the budget for {freeze} holds again from {}. `lint` warns once the freeze is over, and `plan` then takes it out.",
                long(first, freeze.zone)
            ),
        })
    };
    request.dated_freezes().iter().filter_map(tell).collect()
}

fn short_opening(request: &Request, for_windows: &Budgets, horizon: Span) -> Option<String> {
    let lengths = request.windows().into_iter().filter_map(|(_, reasons)| {
        let open = for_windows.frozen(reasons[0], horizon).complement();
        let whole = open.spans().filter(|span| span.start > horizon.start && span.end < horizon.end);
        whole.map(Span::length).min()
    });
    let shortest = lengths.min().filter(|shortest| *shortest < SHORTEST_USEFUL)?;
    Some(format!(
        "An opening of {} may be too short to replace a node: launching and draining one takes minutes, \
         and what has not begun waits for the next opening. Allow at least {}.",
        duration::format(shortest),
        duration::format(SHORTEST_USEFUL),
    ))
}

fn replaced(request: &Request) -> Option<String> {
    let others = request.others();
    let lead = "The patch replaces every budget of the pool";
    match request.from {
        Some(pool) if pool.extent == Extent::Whole || pool.states_budgets() => None,
        Some(_) => Some(format!(
            "{lead}, and --from is only a part of it that has none. Give --from the whole pool to keep its freezes."
        )),
        None if others.is_empty() => {
            Some(format!("{lead}, its freezes too. Use --from or --nodepool to keep them."))
        }
        None => Some(format!(
            "{lead}, its freezes too, and gives {} the default 10% at any hour. Use --from or --nodepool to keep what the pool has.",
            list(&others)
        )),
    }
}

fn expiry(request: &Request, frozen: &Timetable) -> Option<String> {
    let after =
        request.from.map_or(Some(Provider::of("").default_expire_after), |pool| pool.expire_after())?;
    let is_default = request.from.is_none_or(|pool| pool.written_expire_after().is_none());
    let advice = match request.from.and_then(|pool| Some((pool.life_limit()?, pool.longest_expire_after()?)))
    {
        Some((limit, longest)) if frozen.spans().any(|shut| shut.length() >= longest) => {
            format!(
                "{limit} Drift stays frozen for longer than that, so nodes will expire meanwhile whatever you set."
            )
        }
        Some((limit, _)) => limit,
        None => "Set it to Never if only drift may replace nodes.".into(),
    };
    request.is_v1().then(|| {
        format!(
            "Expiry ignores budgets: a node that reaches its expireAfter ({}{}) goes at once, also while they are frozen. {advice}",
            duration::format(after),
            if is_default { " by default" } else { "" },
        )
    })
}

fn repair(request: &Request, budgets: &Budgets) -> Option<String> {
    let windows = request.windows();
    if windows.iter().any(|(window, reasons)| reasons.contains(&Reason::Unhealthy) && !window.is_always()) {
        return Some("With Unhealthy among the reasons, a broken node waits for the window.".into());
    }
    let had_it = |pool: &NodePool| {
        pool.policy.budgets.iter().flat_map(Budgets::all).any(|one| one.limit == Limit::percent(100))
    };
    let is_unbounded =
        budgets.covering(Reason::Unhealthy).map(|budget| budget.limit).eq([Limit::percent(100)]);
    (is_unbounded && request.allow != Some("100%") && !request.from.is_some_and(had_it)).then(|| {
        format!(
            "From Karpenter {}, node repair obeys budgets, and only 100% suits it without changing another reason. \
             To set its limit yourself, add a budget with `reasons: [Unhealthy]`, which earlier releases refuse.",
            first_with_budgeted_repair()
        )
    })
}
