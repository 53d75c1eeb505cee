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
        format!("The window does nothing for {reason}, which never happens in this NodePool because {why}.")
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
                    "The NodePool already had a budget of 0, which is kept as {budget}. It blocks {} inside the window {}. Give --replace to remove it.",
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
        let left = by_hand.map(|budget| {
            format!(" The NodePool's own {budget} is kept, and will be active again every year.")
        });
        format!("The freeze {freeze} is over, so the plan removes it.{}", String::from_iter(left))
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
                "Schedules are in UTC, and the freeze {freeze} falls on different UTC times in some years. Its budgets are therefore also active outside it {}.",
                how_often(&extra, freeze.zone)
            ),
            Some(stretch) if first < stretch.start => format!(
                "A cron schedule has no year, so the budget for {freeze} is also active in an earlier year, from {}. Apply it only after that period has passed.",
                long(first, freeze.zone)
            ),
            _ => format!(
                "A cron schedule has no year, so the budget for {freeze} will be active again from {}. Once the freeze is over, `lint` warns about it and `plan` removes it.",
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
        "A window of {} may be too short to replace a node. Launching and draining a node takes minutes, \
         and a replacement that has not begun waits for the next window. Allow at least {}.",
        duration::format(shortest),
        duration::format(SHORTEST_USEFUL),
    ))
}

fn replaced(request: &Request) -> Option<String> {
    let others = request.others();
    let lead = "The patch replaces all of the NodePool's budgets";
    match request.from {
        Some(pool) if pool.extent == Extent::Whole || pool.states_budgets() => None,
        Some(_) => Some(format!(
            "{lead}, but the file given to --from is only a part of the NodePool and has no budgets. To keep its freezes, give --from the whole NodePool."
        )),
        None if others.is_empty() => {
            Some(format!("{lead}, including any freezes. Use --from or --nodepool to keep them."))
        }
        None => Some(format!(
            "{lead}, including any freezes. It gives {} the default budget of 10% at all hours. Use --from or --nodepool to keep the existing budgets.",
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
                "{limit} Drift stays frozen for longer than that, so nodes will expire during the freeze, whatever expireAfter is."
            )
        }
        Some((limit, _)) => limit,
        None => "Set expireAfter to Never if nodes may be replaced only when the budgets allow it.".into(),
    };
    request.is_v1().then(|| {
        format!(
            "Budgets do not apply to expiration. Karpenter deletes a node when it reaches its expireAfter ({}{}), even while a budget of 0 is active. {advice}",
            duration::format(after),
            if is_default { " by default" } else { "" },
        )
    })
}

fn repair(request: &Request, budgets: &Budgets) -> Option<String> {
    let windows = request.windows();
    if windows.iter().any(|(window, reasons)| reasons.contains(&Reason::Unhealthy) && !window.is_always()) {
        return Some(
            "Unhealthy is among the reasons, so an unhealthy node is not repaired until the window opens."
                .into(),
        );
    }
    let had_it = |pool: &NodePool| {
        pool.policy.budgets.iter().flat_map(Budgets::all).any(|one| one.limit == Limit::percent(100))
    };
    let is_unbounded =
        budgets.covering(Reason::Unhealthy).map(|budget| budget.limit).eq([Limit::percent(100)]);
    (is_unbounded && request.allow != Some("100%") && !request.from.is_some_and(had_it)).then(|| {
        format!(
            "From Karpenter {}, node repair obeys budgets. The plan gives it 100%, because a lower budget without `reasons` would limit the other reasons too. \
             To limit only node repair, add a budget with `reasons: [Unhealthy]`. Earlier releases refuse that reason.",
            first_with_budgeted_repair()
        )
    })
}
