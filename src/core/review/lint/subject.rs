//! What the rules look at: a pool as written, and its timetables for the coming year.

use std::ops::Deref;

use chrono::TimeDelta;
use itertools::Itertools;
use serde_json::Value;

use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::{
    Active, Budget, Budgets, Draft, PerReason, Reason, Schedule, Timetable, describe,
};
use crate::core::karpenter::pool::{Extent, NodePool};
use crate::core::karpenter::release::Release;
use chrono_tz::Tz;

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub pool: &'a NodePool,
    pub release: Release,
    pub now: Time,
    /// In which times are told.
    pub zone: Tz,
}

impl<'a> Subject<'a> {
    /// As written, whether or not they can be understood.
    pub fn raw_budgets(&self) -> impl Iterator<Item = (usize, &'a Value)> + use<'a> {
        self.pool.disruption()["budgets"].as_array().into_iter().flatten().enumerate()
    }

    /// Those that parse, even beside a budget that does not.
    pub fn schedules(&self) -> impl Iterator<Item = (usize, &'a str, Schedule)> + use<'a> {
        self.raw_budgets().filter_map(|(index, budget)| {
            let text = budget["schedule"].as_str()?;
            Some((index, text, Schedule::parse(text).ok()?))
        })
    }

    pub fn drafts(&self) -> Option<Vec<Draft>> {
        Some(self.pool.policy.budgets.as_ref().ok()?.all().iter().map(Draft::from).collect())
    }

    /// The pool's budgets with one of them changed.
    pub fn edited(&self, index: usize, change: impl FnOnce(&mut Draft)) -> Option<Vec<Draft>> {
        let mut drafts = self.drafts()?;
        change(drafts.get_mut(index)?);
        Some(drafts)
    }

    /// The reasons that the pool's budgets are known to govern.
    pub fn governed(&self) -> &'static [Reason] {
        self.release.reasons(&self.pool.policy)
    }

    /// `every reason`, or their names.
    pub fn named(&self, reasons: &[Reason]) -> String {
        describe::reasons(reasons, self.governed())
    }

    /// A whole NodePool, not a fragment or a patch, so what it lacks is really missing.
    pub fn is_whole(&self) -> bool {
        self.pool.extent == Extent::Whole
            && self.pool.document["kind"].is_string()
            && self.pool.document["spec"]["template"].is_object()
    }
}

pub struct Timetables<'a> {
    subject: Subject<'a>,
    pub budgets: &'a Budgets,
    /// Only reasons that can occur count.
    pub reasons: Vec<Reason>,
    /// The coming year, or three weeks where every week is the same.
    pub period: Span,
    /// When each budget is active.
    pub active: Vec<Timetable>,
    pub frozen: PerReason<Timetable>,
    pub unlimited: PerReason<Timetable>,
}

impl<'a> Deref for Timetables<'a> {
    type Target = Subject<'a>;

    fn deref(&self) -> &Subject<'a> {
        &self.subject
    }
}

impl<'a> Timetables<'a> {
    pub fn of(subject: Subject<'a>) -> Option<Self> {
        let budgets =
            subject.pool.policy.budgets.as_ref().ok().filter(|budgets| !budgets.has_invalid_schedule())?;
        let weekly = budgets.repeat_weekly()
            && subject.pool.policy.windows.values().all(Option::is_none)
            && subject.pool.policy.freezes.is_empty();
        let period = Span::days(subject.now, if weekly { 21 } else { 366 });
        let active = budgets.all().iter().map(|budget| budget.active.timetable(period)).collect_vec();
        let when = |reason, wanted: fn(&Budget) -> bool| {
            let tables =
                budgets.covering(reason).filter(|budget| wanted(budget)).map(|budget| &active[budget.index]);
            tables.fold(Timetable::never(period), Timetable::union)
        };
        Some(Self {
            subject,
            budgets,
            reasons: subject.pool.possible_reasons(subject.governed()),
            period,
            frozen: PerReason::from_fn(|reason| when(reason, |budget| budget.limit.is_frozen())),
            unlimited: PerReason::from_fn(|reason| when(reason, |_| true).complement()),
            active,
        })
    }

    pub fn reasons_where(&self, holds: impl Fn(Reason) -> bool) -> Vec<Reason> {
        self.reasons.iter().copied().filter(|reason| holds(*reason)).collect()
    }

    /// Whether the budgets are open for this reason outside its declared window. `window-not-enforced`
    /// then speaks for all that is wrong with its open hours.
    pub fn escapes_window(&self, reason: Reason) -> bool {
        let window = self.pool.policy.windows[reason].as_ref();
        window.is_some_and(|window| !window.timetable(self.period).union(&self.frozen[reason]).is_always())
    }

    pub fn reasons_of(&self, budget: &Budget) -> Vec<Reason> {
        self.reasons_where(|reason| budget.covers(reason))
    }

    /// The budgets that have a schedule and bear on a reason that can occur.
    pub fn scheduled(&self) -> impl Iterator<Item = (&'a Budget, &'a Schedule, TimeDelta)> {
        self.budgets.all().iter().filter(|budget| !self.reasons_of(budget).is_empty()).filter_map(|budget| {
            match &budget.active {
                Active::During { schedule, duration } => Some((budget, schedule, *duration)),
                _ => None,
            }
        })
    }

    /// `128 of 168 hours a week`, or of a year where the weeks differ.
    pub fn share(&self, table: &Timetable) -> String {
        let (span, of) = match self.budgets.repeat_weekly() {
            true => (Span::days(self.now, 7), "168 hours a week"),
            false => (Span::days(self.now, 365), "8760 hours a year"),
        };
        format!("{} of {of}", crate::core::basics::time::hours(table.length_within(span)))
    }

    /// To name reasons in a fix: those that cannot occur come along where that names them all.
    /// Repair is named only in a pool that already names it.
    pub fn for_fix(&self, reasons: &[Reason]) -> Vec<Reason> {
        let nameable = self.pool.policy.nameable_reasons();
        let all = if reasons == self.reasons { self.governed() } else { reasons };
        all.iter().copied().filter(|reason| nameable.contains(reason)).collect()
    }

    /// A budget of Karpenter's default size for these reasons.
    pub fn default_budget(&self, reasons: &[Reason]) -> Option<Draft> {
        let named = self.for_fix(reasons);
        (!named.is_empty()).then(|| Draft::standing("10%", &named))
    }

    pub fn plus(&self, more: impl IntoIterator<Item = Draft>) -> Vec<Draft> {
        self.budgets.all().iter().map(Draft::from).chain(more).collect()
    }
}
