//! From a window to the budgets that enforce it. Where UTC cron cannot say exactly what the window
//! does, the budgets give up open time; they are never open outside it.

mod freeze;
pub mod repair;
mod report;
mod translate;
mod weekly;

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Map, Value, json};

use self::freeze::Freeze;
pub use self::report::Loss;
pub use self::weekly::any_week;
use super::budget::window::Opening;
use super::budget::{Budget, Budgets, Draft, Limit, Reason, Span, Timetable, Unjudgeable, Window, describe};
use super::pool::{NodePool, WINDOW_ANNOTATION, window_annotation};
use super::release::{Release, first_with_budgeted_repair};
use super::time::{Time, stamp};

/// The most that Karpenter's CRD accepts.
pub const MAX_BUDGETS: usize = 50;
/// Five years, with both leap days that they can hold.
const HORIZON_DAYS: i64 = 1_827;

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("the budgets of the other reasons cannot be kept: {0}")]
    Unjudgeable(#[from] Unjudgeable),
    #[error(
        "the budgets of the other reasons cannot be kept, because a schedule in them does not parse; `karpenter-audit lint` shows the fix"
    )]
    InvalidSchedule,
    #[error("a v1beta1 NodePool has no `reasons`, so a window must be for all of them; leave out --reasons")]
    OldApi,
    #[error(
        "only Karpenter {} and later has the reason Unhealthy; before that, repair ignores budgets",
        first_with_budgeted_repair()
    )]
    NoRepairReason,
    #[error(
        "no {MAX_BUDGETS} budgets can open any of this window and stay shut outside it. \
         Use fewer or longer windows, or fewer budgets for the other reasons"
    )]
    Inexpressible,
    #[error(
        "the budgets worked out do not pass their own check ({0}), which is a bug in karpenter-audit; please report the window"
    )]
    Unverified(String),
}

pub struct Request<'a> {
    pub window: &'a Window,
    /// The window as it is to stand in the annotation.
    pub text: &'a str,
    pub allow: &'a str,
    pub reasons: &'a [Reason],
    /// The pool whose other reasons keep their budgets.
    pub from: Option<&'a NodePool>,
    pub release: Release,
    pub at: Time,
}

impl Request<'_> {
    fn is_v1(&self) -> bool {
        self.release.crd().has_v1_api && !self.from.is_some_and(NodePool::is_v1beta1)
    }

    /// Repair is named only by someone who has named it before.
    fn nameable(&self) -> &'static [Reason] {
        self.from.map_or(&Reason::EXCEPT_REPAIR, |pool| pool.policy.nameable_reasons())
    }

    /// The reasons whose timetables are to stay as they are.
    fn others(&self) -> Vec<Reason> {
        self.nameable().iter().copied().filter(|reason| !self.reasons.contains(reason)).collect()
    }
}

#[derive(Debug)]
pub struct Plan {
    /// `None` removes the annotation.
    pub annotations: Vec<(String, Option<String>)>,
    pub budgets: Vec<Draft>,
    /// Over which it was verified.
    pub horizon: Span,
    pub loss: Option<Loss>,
    pub warnings: Vec<String>,
}

impl Plan {
    pub fn patch(&self) -> Value {
        let annotations: Map<_, _> =
            self.annotations.iter().map(|(key, value)| (key.clone(), json!(value))).collect();
        json!({"metadata": {"annotations": annotations}, "spec": {"disruption": {"budgets": self.budgets}}})
    }
}

/// The freezes that leave only these hours of [`any_week`] open. None of them stops repair.
pub fn shut_outside(open: Timetable, reasons: &[Reason]) -> Vec<Draft> {
    let reasons = reasons.iter().copied().filter(|reason| *reason != Reason::Unhealthy).collect_vec();
    weekly::freezes(&[open])
        .iter()
        .filter(|_| !reasons.is_empty())
        .map(|freeze| freeze.draft(&reasons))
        .collect()
}

pub fn plan(request: &Request) -> Result<Plan, PlanError> {
    let horizon = Span::days(request.at, HORIZON_DAYS);
    let (budgets, simplified) = budgets(request)?;
    let read_back = Draft::read_back(&budgets)?;
    let wanted = request.window.timetable(horizon);
    let open = verify(request, &read_back, &wanted)?;
    if open.is_never() && !wanted.is_never() {
        return Err(PlanError::Inexpressible);
    }
    let warnings = report::warnings(request, &read_back, &open);
    let loss = Loss::of(request.window, wanted, &open, simplified);
    Ok(Plan { annotations: annotations(request), budgets, horizon, loss, warnings })
}

/// The pool's new list of budgets, not yet verified, and whether it had to be simplified to fit.
pub fn budgets(request: &Request) -> Result<(Vec<Draft>, bool), PlanError> {
    let Request { allow, reasons, .. } = *request;
    if reasons.contains(&Reason::Unhealthy) && !request.release.crd().has_budgeted_repair {
        return Err(PlanError::NoRepairReason);
    }
    let mut kept = kept(request)?;
    let named = describe::reasons(reasons, &Reason::ALL);
    let standing = match request.window {
        Window::Never => {
            Draft::standing("0", reasons).commented(format!("Never any disruption for {named}."))
        }
        _ => {
            // One budget says it for every reason if the others have the very same.
            let same = [Draft::standing(allow, &request.others()), Draft::standing(allow, &Reason::ALL)];
            let shared =
                kept.extract_if(.., |draft| same.contains(&Draft { comment: None, ..draft.clone() })).count()
                    > 0;
            let reasons = if shared { &Reason::ALL } else { reasons };
            let named = describe::reasons(reasons, &Reason::ALL);
            Draft::standing(allow, reasons)
                .commented(format!("At most {allow} at a time for {named}, unless frozen."))
        }
    };
    let mut budgets = [vec![standing], kept].concat();
    let was_limited = |pool: &NodePool| {
        pool.policy.budgets.iter().flat_map(|all| all.covering(Reason::Unhealthy)).next().is_some()
    };
    let keeps_repair = request.others().contains(&Reason::Unhealthy);
    if request.is_v1()
        && !keeps_repair
        && (request.others().is_empty() || request.from.is_none_or(was_limited))
    {
        repair::limit_repair(&mut budgets, request.at);
    }
    let room = MAX_BUDGETS.checked_sub(budgets.len()).ok_or(PlanError::Inexpressible)?;
    let (freezes, simplified) = match request.window {
        Window::During(openings) => {
            fit(openings, Span::days(request.at, HORIZON_DAYS), room).ok_or(PlanError::Inexpressible)?
        }
        _ => (Vec::new(), false),
    };
    budgets.splice(1..1, freezes.iter().map(|freeze| freeze.draft(reasons)));
    if !request.is_v1() {
        repair::drop_full_lists(&mut budgets);
    }
    Ok((budgets, simplified))
}

fn kept(request: &Request) -> Result<Vec<Draft>, PlanError> {
    let others = request.others();
    if others.is_empty() {
        return Ok(Vec::new());
    }
    if !request.is_v1() {
        return Err(PlanError::OldApi);
    }
    let Some(pool) = request.from else {
        return Ok(vec![
            Draft::standing("10%", &others).commented("Karpenter's default, for the other reasons."),
        ]);
    };
    let budgets = pool.policy.budgets.as_ref().map_err(Clone::clone)?;
    if budgets.has_invalid_schedule() {
        return Err(PlanError::InvalidSchedule);
    }
    // One that is no lower than the window's own can stay whole, and so goes on limiting repair.
    let own =
        if *request.window == Window::Never { Some(Limit::FROZEN) } else { Limit::parse(request.allow) };
    let binds_nothing = |budget: &Budget| own.is_some_and(|own| own.and(budget.limit) == own);
    let keep = |budget: &Budget| {
        let draft = Draft::from(budget).commented(format!("As before: {}.", describe::activity(budget)));
        match () {
            () if budget.freezes_everything() && !pool.policy.has_repair_window() => {
                draft.without(request.reasons, &Reason::EXCEPT_REPAIR)
            }
            () if budget.reasons.is_none() && !budget.limit.is_frozen() && binds_nothing(budget) => {
                Some(draft)
            }
            () => draft.without(request.reasons, request.nameable()),
        }
    };
    Ok(budgets.all().iter().filter_map(keep).collect())
}

/// Gives up first the hours that differ by season, and then the shortest openings.
fn fit(openings: &[Opening], horizon: Span, room: usize) -> Option<(Vec<Freeze>, bool)> {
    let weight = |opening: &Opening| {
        let weeks = if opening.weeks.is_empty() { 5 } else { opening.weeks.len() as i64 };
        (opening.minutes.end - opening.minutes.start) * i64::from(opening.days.len()) * weeks
    };
    let longest_first = openings.iter().cloned().sorted_by_key(|opening| -weight(opening)).collect_vec();
    let counts =
        std::iter::successors(Some(openings.len()), |count| Some(count * 9 / 10).filter(|count| *count > 0));
    let mut attempts = counts.cartesian_product([true, false]).enumerate();
    attempts.find_map(|(attempt, (count, seasonal))| {
        let freezes = translate::freezes(&longest_first[..count], horizon, seasonal);
        (freezes.len() <= room).then_some((freezes, attempt > 0))
    })
}

/// Holds the budgets, as Karpenter would read them, to the request. Returns when they are open.
fn verify(request: &Request, budgets: &Budgets, wanted: &Timetable) -> Result<Timetable, PlanError> {
    let horizon = wanted.period();
    let mut open = Timetable::never(horizon);
    for reason in request.reasons {
        open = open.union(&budgets.frozen(*reason, horizon).complement());
    }
    if let Some(outside) = open.clone().without(wanted).spans().next() {
        return Err(PlanError::Unverified(format!("open at {}", stamp(outside.start))));
    }
    if budgets.has_invalid_schedule() {
        return Err(PlanError::Unverified("a schedule does not parse".into()));
    }
    if let Some(Ok(before)) = request.from.map(|pool| &pool.policy.budgets) {
        let timetable = |budgets: &Budgets, reason| {
            budgets
                .levels(reason, None, horizon)
                .into_iter()
                .map(|(limit, table)| (limit.simplified(), table))
                .collect::<BTreeMap<_, _>>()
        };
        let changed = |reason: &Reason| {
            *reason != Reason::Unhealthy && timetable(before, *reason) != timetable(budgets, *reason)
        };
        if let Some(reason) = request.others().into_iter().find(changed) {
            return Err(PlanError::Unverified(format!("the timetable of {reason} would change")));
        }
    }
    let may_freeze_repair =
        request.reasons.contains(&Reason::Unhealthy) || request.others().contains(&Reason::Unhealthy);
    if request.is_v1() && !may_freeze_repair && !budgets.frozen(Reason::Unhealthy, horizon).is_never() {
        return Err(PlanError::Unverified("they would stop node repair".into()));
    }
    Ok(open)
}

/// A reason's own annotation would win over a new general one, so those are removed. The general one
/// does not cover repair.
fn annotations(request: &Request) -> Vec<(String, Option<String>)> {
    let text = Some(request.text.split_whitespace().join(" "));
    let is_general = Reason::EXCEPT_REPAIR.iter().all(|reason| request.reasons.contains(reason));
    let own = request.reasons.iter().map(|reason| {
        (window_annotation(*reason), text.clone().filter(|_| !is_general || *reason == Reason::Unhealthy))
    });
    is_general.then(|| (WINDOW_ANNOTATION.into(), text.clone())).into_iter().chain(own).collect()
}
