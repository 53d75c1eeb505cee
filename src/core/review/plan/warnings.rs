//! What the author of a plan may not expect of it.

use chrono::TimeDelta;
use itertools::Itertools;

use super::{Request, dated, enforcing};
use crate::core::basics::spans::Span;
use crate::core::karpenter::budget::{Budget, Budgets, DatedFreeze, Draft, Limit, Reason, Timetable};
use crate::core::karpenter::drain;
use crate::core::karpenter::pool::{Extent, NodePool};
use crate::core::karpenter::provider::Provider;
use chrono_tz::Tz;

/// Karpenter replaces a few nodes at a time, and each takes minutes to launch and drain.
pub const SHORTEST_USEFUL: TimeDelta = TimeDelta::minutes(30);

#[derive(Debug)]
pub enum Warning {
    /// With why that reason never occurs.
    Void(Reason, &'static str),
    /// One of the pool's own freezes shuts some of a window.
    Kept {
        budget: Box<Budget>,
        reasons: Vec<Reason>,
        shut: Timetable,
        zone: Tz,
    },
    /// With the pool's own budgets for it, which stay.
    Ended(DatedFreeze, Vec<Budget>),
    /// The budgets of a dated freeze also hold at these times.
    Recurring(DatedFreeze, Timetable),
    ShortOpening(TimeDelta),
    /// `limit` is the provider's, with whether drift is frozen for longer.
    Expiry {
        after: TimeDelta,
        is_default: bool,
        limit: Option<(String, bool)>,
    },
    /// As the lint rule has it.
    Drain(String),
    ReplacesUnseenBudgets,
    /// With the reasons that get the default budget.
    ReplacesAllBudgets(Vec<Reason>),
    RepairWaits,
    RepairUnbounded,
}

pub fn all(request: &Request, budgets: &Budgets, for_windows: &Budgets, horizon: Span) -> Vec<Warning> {
    let frozen = budgets.frozen(Reason::Drifted, horizon);
    let about_drift = request.reasons.contains(&Reason::Drifted) && !frozen.is_never();
    let grace_period = request.from.and_then(NodePool::grace_period).filter(|_| about_drift);
    let drain = grace_period.and_then(|period| drain::outlasting(period, &frozen, request.zone()));
    let single = [
        short_opening(request, for_windows, horizon),
        about_drift.then(|| expiry(request, &frozen)).flatten(),
        drain.map(Warning::Drain),
        replaced(request),
        repair(request, budgets),
    ];
    let several = [
        void(request),
        kept(request, budgets, for_windows, horizon),
        ended(request, budgets, horizon),
        request.dated_freezes().iter().filter_map(|freeze| recurrence(freeze, horizon)).collect(),
    ];
    several.into_iter().flatten().chain(single.into_iter().flatten()).collect()
}

fn void(request: &Request) -> Vec<Warning> {
    let reasons = request.windows().into_iter().flat_map(|(_, reasons)| reasons).collect_vec();
    let ruled_out = |reason: &Reason| Some((*reason, request.from?.rules_out(*reason)?));
    // A general window that covers an idle reason as well is no mistake.
    let void = reasons.iter().filter_map(ruled_out).filter(|_| reasons.len() < Reason::EXCEPT_REPAIR.len());
    void.map(|(reason, why)| Warning::Void(reason, why)).collect()
}

/// The pool's own freezes that shut some of a window.
fn kept(request: &Request, budgets: &Budgets, for_windows: &Budgets, horizon: Span) -> Vec<Warning> {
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
            if !shut.is_never() {
                warnings.push(Warning::Kept {
                    budget: Box::new(budget.clone()),
                    reasons,
                    shut,
                    zone: window.zone(),
                });
            }
        }
    }
    warnings
}

fn ended(request: &Request, budgets: &Budgets, horizon: Span) -> Vec<Warning> {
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
        Warning::Ended(freeze.clone(), by_hand.cloned().collect())
    };
    request.old_freezes().iter().filter(|freeze| freeze.is_over(request.at)).map(tell).collect()
}

/// Where the budgets of a dated freeze hold although it does not.
pub(super) fn recurrence(freeze: &DatedFreeze, horizon: Span) -> Option<Warning> {
    let own = Draft::read_back(&dated::drafts(freeze, horizon).ok()?).ok()?;
    let extra = own.frozen(Reason::Drifted, horizon).without(&freeze.timetable(horizon));
    (!extra.is_never()).then(|| Warning::Recurring(freeze.clone(), extra))
}

fn short_opening(request: &Request, for_windows: &Budgets, horizon: Span) -> Option<Warning> {
    let lengths = request.windows().into_iter().filter_map(|(_, reasons)| {
        let open = for_windows.frozen(reasons[0], horizon).complement();
        let whole = open.spans().filter(|span| span.start > horizon.start && span.end < horizon.end);
        whole.map(Span::length).min()
    });
    lengths.min().filter(|shortest| *shortest < SHORTEST_USEFUL).map(Warning::ShortOpening)
}

fn replaced(request: &Request) -> Option<Warning> {
    match request.from {
        Some(pool) if pool.extent == Extent::Whole || pool.states_budgets() => None,
        Some(_) => Some(Warning::ReplacesUnseenBudgets),
        None => Some(Warning::ReplacesAllBudgets(request.others())),
    }
}

fn expiry(request: &Request, frozen: &Timetable) -> Option<Warning> {
    let after =
        request.from.map_or(Some(Provider::of("").default_expire_after), |pool| pool.expire_after())?;
    let is_default = request.from.is_none_or(|pool| pool.written_expire_after().is_none());
    let limit = request.from.and_then(|pool| Some((pool.life_limit()?, pool.longest_expire_after()?)));
    let limit = limit.map(|(limit, longest)| (limit, frozen.spans().any(|shut| shut.length() >= longest)));
    request.is_v1().then_some(Warning::Expiry { after, is_default, limit })
}

fn repair(request: &Request, budgets: &Budgets) -> Option<Warning> {
    let windows = request.windows();
    if windows.iter().any(|(window, reasons)| reasons.contains(&Reason::Unhealthy) && !window.is_always()) {
        return Some(Warning::RepairWaits);
    }
    let had_it = |pool: &NodePool| {
        pool.policy.budgets.iter().flat_map(Budgets::all).any(|one| one.limit == Limit::percent(100))
    };
    let is_unbounded =
        budgets.covering(Reason::Unhealthy).map(|budget| budget.limit).eq([Limit::percent(100)]);
    (is_unbounded && request.allow != Some("100%") && !request.from.is_some_and(had_it))
        .then_some(Warning::RepairUnbounded)
}
