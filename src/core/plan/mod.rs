//! From a window to the budgets that enforce it. Where UTC cron cannot say exactly what the window
//! does, the budgets give up open time; they are never open outside it.

mod freeze;
mod report;
mod translate;
mod weekly;

use itertools::Itertools;
use serde_json::{Map, Value, json};

use self::freeze::Freeze;
pub use self::report::Loss;
pub use self::weekly::any_week;
use super::budget::window::Opening;
use super::budget::{Budgets, Draft, Reason, Span, Timetable, Unjudgeable, Window, describe};
use super::pool::{NodePool, WINDOW_ANNOTATION, window_annotation};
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
    pub at: Time,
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

/// The freezes that leave only these hours of [`any_week`] open.
pub fn shut_outside(open: Timetable, reasons: &[Reason]) -> Vec<Draft> {
    weekly::freezes(&[open]).iter().map(|freeze| freeze.draft(reasons)).collect()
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
    let warnings = report::warnings(request, &open);
    let loss = Loss::of(request.window, wanted, &open, simplified);
    Ok(Plan { annotations: annotations(request), budgets, horizon, loss, warnings })
}

/// The pool's new list of budgets, not yet verified, and whether it had to be simplified to fit.
pub fn budgets(request: &Request) -> Result<(Vec<Draft>, bool), PlanError> {
    let Request { allow, reasons, .. } = *request;
    let mut kept = kept(request)?;
    let mut budgets = vec![match request.window {
        Window::Never => Draft::standing("0", reasons)
            .commented(format!("Never any disruption for {}.", describe::reasons(reasons))),
        _ => {
            // One budget says it for every reason if the others have the very same.
            let same = Draft::standing(allow, &others(reasons));
            let shared =
                kept.extract_if(.., |draft| Draft { comment: None, ..draft.clone() } == same).count() > 0;
            let reasons = if shared { &Reason::ALL } else { reasons };
            Draft::standing(allow, reasons).commented(format!(
                "At most {allow} at a time for {}, unless frozen.",
                describe::reasons(reasons)
            ))
        }
    }];
    let room = MAX_BUDGETS.checked_sub(kept.len() + 1).ok_or(PlanError::Inexpressible)?;
    let (freezes, simplified) = match request.window {
        Window::During(openings) => {
            fit(openings, Span::days(request.at, HORIZON_DAYS), room).ok_or(PlanError::Inexpressible)?
        }
        _ => (Vec::new(), false),
    };
    budgets.extend(freezes.iter().map(|freeze| freeze.draft(reasons)).chain(kept));
    Ok((budgets, simplified))
}

fn others(reasons: &[Reason]) -> Vec<Reason> {
    Reason::ALL.into_iter().filter(|reason| !reasons.contains(reason)).collect()
}

fn kept(request: &Request) -> Result<Vec<Draft>, PlanError> {
    let others = others(request.reasons);
    let Some(pool) = request.from.filter(|_| !others.is_empty()) else {
        let default =
            Draft::standing("10%", &others).commented("Karpenter's default, for the other reasons.");
        return Ok(Vec::from_iter((!others.is_empty()).then_some(default)));
    };
    let budgets = pool.policy.budgets.as_ref().map_err(Clone::clone)?;
    if pool.is_v1beta1() {
        return Err(PlanError::OldApi);
    }
    if budgets.has_invalid_schedule() {
        return Err(PlanError::InvalidSchedule);
    }
    let keep = |budget| {
        Some(
            Draft::from(budget)
                .without(request.reasons)?
                .commented(format!("As before: {}.", describe::activity(budget))),
        )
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
        let changed =
            |reason: &Reason| before.levels(*reason, None, horizon) != budgets.levels(*reason, None, horizon);
        if let Some(reason) = others(request.reasons).into_iter().find(changed) {
            return Err(PlanError::Unverified(format!("the timetable of {reason} would change")));
        }
    }
    Ok(open)
}

/// A reason's own annotation would win over a new general one, so those are removed.
fn annotations(request: &Request) -> Vec<(String, Option<String>)> {
    let text = Some(request.text.split_whitespace().join(" "));
    if others(request.reasons).is_empty() {
        let removed = Reason::ALL.map(|reason| (window_annotation(reason), None));
        [(WINDOW_ANNOTATION.into(), text)].into_iter().chain(removed).collect()
    } else {
        request.reasons.iter().map(|reason| (window_annotation(*reason), text.clone())).collect()
    }
}
