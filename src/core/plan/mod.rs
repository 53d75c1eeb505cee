//! Writes the budgets that enforce windows and dated freezes. They are never open outside what is
//! declared: where UTC cron cannot say exactly that, open time is given up and reported. So is
//! everything that they allow and the pool's own did not.

mod compose;
mod dated;
pub mod enforcing;
mod freeze;
mod loss;
pub mod repair;
mod request;
mod translate;
mod warnings;
mod weekly;

use serde_json::{Map, Value, json};

use self::compose::{Composed, compose};
pub use self::loss::Loss;
pub use self::request::{Annotation, Request};
pub use self::weekly::any_week;
use super::budget::{Budgets, DatedFreeze, Draft, Reason, Shift, Span, Timetable, Unjudgeable};
use super::pool::{Extent, NodePool, is_templated};
use super::release::first_with_budgeted_repair;
use super::time::{Time, stamp};

/// What Karpenter's CRD allows.
pub const MAX_BUDGETS: usize = 50;
/// Five years, whichever of them are leap years.
const HORIZON_DAYS: i64 = 5 * 365 + 2;

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("the NodePool's budgets cannot be kept: {0}")]
    Unjudgeable(#[from] Unjudgeable),
    #[error(
        "the NodePool has a schedule that Karpenter cannot parse, which blocks disruption for every reason. `karpenter-audit lint` shows the fix"
    )]
    InvalidSchedule,
    #[error("the NodePool's annotation {0} does not parse, so its freezes cannot be kept: {1}")]
    InvalidFreeze(&'static str, String),
    #[error("a v1beta1 NodePool has no `reasons`, so a window must be for all of them; leave out --reasons")]
    OldApi,
    #[error(
        "only Karpenter {} and later has the reason Unhealthy; before that, repair ignores budgets",
        first_with_budgeted_repair()
    )]
    NoRepairReason,
    #[error(
        "this window cannot be expressed within Karpenter's limit of {MAX_BUDGETS} budgets without allowing disruption outside it. \
         Use fewer windows or freezes, make the windows longer than the hour by which the clocks change, or give them in UTC"
    )]
    Inexpressible,
    #[error(
        "the freeze {0} lasts about a year or more. A cron schedule has no year, so it would never end. Use --window never instead"
    )]
    FreezeTooLong(String),
    #[error(
        "the window would never open for {reason}, because the NodePool's own {freezes} would be kept. Give --replace to remove its budgets of 0"
    )]
    KeptShut { reason: Reason, freezes: String },
    #[error("the budgets that were worked out failed their own check ({0}); this is a bug, please report it")]
    Unverified(String),
}

#[derive(Debug)]
pub struct Plan {
    pub annotations: Vec<Annotation>,
    pub budgets: Vec<Draft>,
    /// The time for which the budgets were checked.
    pub horizon: Span,
    pub has_window: bool,
    pub losses: Vec<Loss>,
    /// All that they allow over that time and the pool's own did not.
    pub loosened: Vec<Shift>,
    pub warnings: Vec<String>,
    /// The `apiVersion` and the name of the pool, where they are known.
    pub target: Option<(String, String)>,
}

impl Plan {
    /// A JSON merge patch for the NodePool. With a target it is also a Kustomize patch.
    pub fn patch(&self) -> Value {
        let mut patch = json!({});
        if let Some((api_version, name)) = &self.target {
            patch = json!({"apiVersion": api_version, "kind": "NodePool", "metadata": {"name": name}});
        }
        if !self.annotations.is_empty() {
            let annotations = self.annotations.iter().map(|(key, value)| (key.clone(), json!(value)));
            patch["metadata"]["annotations"] = Map::from_iter(annotations).into();
        }
        patch["spec"] = json!({"disruption": {"budgets": self.budgets}});
        patch
    }
}

pub fn horizon(at: Time) -> Span {
    Span::days(at, HORIZON_DAYS)
}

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

fn target(pool: &NodePool) -> Option<(String, String)> {
    let name = pool.document["metadata"]["name"].as_str().filter(|_| pool.extent != Extent::Values)?;
    let api_version = if pool.is_v1beta1() { "karpenter.sh/v1beta1" } else { "karpenter.sh/v1" };
    (!is_templated(name)).then(|| (api_version.into(), name.into()))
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
