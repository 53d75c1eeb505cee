//! Writes the budgets that enforce windows and dated freezes. They are never open outside what is
//! declared: where UTC cron cannot say exactly that, open time is given up and reported. So is
//! everything that they allow and the pool's own did not.

mod bounds;
mod compose;
mod dated;
pub mod enforcing;
mod freeze;
mod freezing;
mod loss;
mod patch;
pub mod repair;
mod request;
mod translate;
mod warnings;
mod weekly;

pub use self::bounds::{MAX_BUDGETS, PlanError, horizon};
use self::compose::{Composed, compose};
pub use self::freezing::Freezing;
pub use self::loss::{Loss, LossCause};
pub use self::patch::Plan;
use self::patch::target;
pub use self::request::{Annotation, Request};
pub use self::warnings::{SHORTEST_USEFUL, Warning};
pub use self::weekly::any_week;
use crate::core::basics::spans::Span;
use crate::core::basics::time::stamp;
use crate::core::karpenter::budget::{Budgets, DatedFreeze, Draft, Reason, Shift, Timetable};

/// The freezes that leave only these hours of [`any_week`] open. None of them stops repair.
pub fn shut_outside(open: Timetable, reasons: &[Reason]) -> Vec<Draft> {
    let reasons = Vec::from_iter(reasons.iter().copied().filter(|reason| *reason != Reason::Unhealthy));
    let freezes = weekly::freezes(&[open]);
    freezes.iter().filter(|_| !reasons.is_empty()).map(|freeze| freeze.draft(&reasons)).collect()
}

/// The budgets and annotations alone, not yet checked.
pub fn unchecked(request: &Request) -> Result<(Vec<Draft>, Vec<Annotation>), PlanError> {
    Ok((compose(request)?.budgets, request.annotations()))
}

pub fn plan(request: &Request) -> Result<Plan, PlanError> {
    let (Composed { budgets, for_windows, simplified }, horizon) = (compose(request)?, horizon(request.at));
    let after = Draft::read_back(&budgets)?;
    verify(request, &after, horizon)?;
    let mut losses = Vec::new();
    for (window, reasons) in request.windows() {
        let (wanted, open) =
            (window.timetable(horizon), for_windows.frozen(reasons[0], horizon).complement());
        if !wanted.is_never() && open.is_never() {
            return Err(PlanError::Inexpressible);
        }
        losses.extend(Loss::of(window, wanted, &open, simplified));
    }
    let before = request.from.and_then(|pool| pool.policy.budgets.as_ref().ok());
    Ok(Plan {
        annotations: request.annotations(),
        loosened: before.map(|before| loosened(request, before, &after, horizon)).unwrap_or_default(),
        warnings: warnings::all(request, &after, &for_windows, horizon),
        target: request.from.and_then(target),
        budgets,
        horizon,
        zone: request.zone(),
        has_window: !request.windows().is_empty(),
        losses,
    })
}

/// Repair has sentences of its own, since it may not obey budgets at all.
fn loosened(request: &Request, before: &Budgets, after: &Budgets, horizon: Span) -> Vec<Shift> {
    let repair = (request.is_v1() && request.release.may_budget_repair()).then_some(&[Reason::Unhealthy][..]);
    let groups = [&Reason::EXCEPT_REPAIR[..]].into_iter().chain(repair);
    groups.flat_map(|reasons| Shift::loosening(before, after, reasons, horizon)).collect()
}

/// Holds the budgets, as Karpenter would read them, to the request.
fn verify(request: &Request, budgets: &Budgets, horizon: Span) -> Result<(), PlanError> {
    let windows = request
        .windows()
        .into_iter()
        .map(|(window, reasons)| (window.timetable(horizon).complement(), reasons));
    let dated = (DatedFreeze::any_of(&request.dated_freezes(), horizon), Reason::EXCEPT_REPAIR.to_vec());
    for (shut, reasons) in windows.chain([dated]) {
        for reason in reasons {
            if let Some(open) = shut.clone().without(&budgets.frozen(reason, horizon)).spans().next() {
                return Err(PlanError::Unverified(format!("open at {}", stamp(open.start))));
            }
        }
    }
    if budgets.has_invalid_schedule() {
        return Err(PlanError::Unverified("a schedule does not parse".into()));
    }
    let may_freeze_repair =
        request.reasons.iter().chain(request.nameable()).any(|reason| *reason == Reason::Unhealthy);
    if request.is_v1() && !may_freeze_repair && !budgets.frozen(Reason::Unhealthy, horizon).is_never() {
        return Err(PlanError::Unverified("they would stop node repair".into()));
    }
    Ok(())
}
