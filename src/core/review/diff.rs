//! What a change to a pool does: to each reason's allowance, to its other settings, and to its findings.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use super::explain;
use super::lint::{Finding, Rule, Severity, lint};
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::{Levels, Limit, Reason, Shift, Timetable};
use crate::core::karpenter::drift::Drift;
use crate::core::karpenter::pool::NodePool;
use crate::core::karpenter::release::Release;
use crate::core::karpenter::settings::{self, Exposure, Immutable, Setting};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Change {
    Added,
    Removed,
    Changed,
    Unchanged,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Minutes {
    pub looser_minutes: i64,
    pub tighter_minutes: i64,
}

/// One pool before and after. At least one of them is there.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub old: Option<&'a NodePool>,
    pub new: Option<&'a NodePool>,
    pub release: Release,
    /// Without one, a limit is higher if it is at any size.
    pub size: Option<u32>,
    pub at: Time,
}

#[derive(Debug)]
pub struct Diff {
    pub change: Change,
    /// Those that the pool's budgets are known to govern.
    pub reasons: &'static [Reason],
    /// Over the 365 days. `None` if the budgets of one side are unknown, and they are not written alike.
    pub shifts: Option<Vec<Shift>>,
    /// Those of repair, where it is not known whether that obeys budgets.
    pub repair_shifts: Vec<Shift>,
    pub settings: Vec<Setting>,
    pub exposures: Vec<Exposure>,
    pub drift: Option<Drift>,
    /// If there is any, the edit has no other effect.
    pub immutable: Vec<Immutable>,
    pub new_findings: Vec<Finding>,
}

impl Diff {
    pub fn of(pair: Pair) -> Self {
        let Pair { old, new, release, at, .. } = pair;
        let sides = || old.into_iter().chain(new);
        let reasons =
            sides().map(|pool| explain::drawn_reasons(pool, release)).max_by_key(|reasons| reasons.len());
        let reasons = reasons.unwrap_or(&Reason::EXCEPT_REPAIR);
        let mut diff = Self {
            change: Change::Unchanged,
            reasons,
            shifts: Some(Vec::new()),
            repair_shifts: Vec::new(),
            settings: Vec::new(),
            exposures: Vec::new(),
            drift: None,
            immutable: Vec::new(),
            new_findings: Vec::new(),
        };
        if old.zip(new).is_some_and(|(old, new)| (&old.document, &old.class) == (&new.document, &new.class)) {
            return diff;
        }
        diff.immutable = old.zip(new).map(|(old, new)| Immutable::all(old, new)).unwrap_or_default();
        if !diff.immutable.is_empty() {
            return Self { change: Change::Changed, ..diff };
        }
        diff.shifts = shifts(pair, reasons);
        if !reasons.contains(&Reason::Unhealthy)
            && new.is_some_and(|pool| explain::may_budget_repair(pool, release))
        {
            diff.repair_shifts = shifts(pair, &[Reason::Unhealthy]).unwrap_or_default();
        }
        if let Some((old, new)) = old.zip(new) {
            (diff.settings, diff.exposures) = (settings::changed(old, new), Exposure::all(old, new));
            diff.drift = Drift::of_pool(old, new, &diff.settings);
        }
        let known = old.map(|pool| lint(pool, release, at)).unwrap_or_default();
        let is_new =
            |one: &Finding| !known.iter().any(|other| (other.rule, &other.title) == (one.rule, &one.title));
        diff.new_findings = new.into_iter().flat_map(|pool| lint(pool, release, at)).filter(is_new).collect();
        let is_same = diff.shifts.as_ref().is_some_and(Vec::is_empty)
            && diff.settings.is_empty()
            && diff.drift.is_none();
        diff.change = match (old, new) {
            (None, _) => Change::Added,
            (_, None) => Change::Removed,
            _ if is_same && diff.repair_shifts.is_empty() && diff.new_findings.is_empty() => {
                Change::Unchanged
            }
            _ => Change::Changed,
        };
        diff
    }

    /// Whether the API server would refuse the new version.
    pub fn is_rejected(&self) -> bool {
        let is_refusal = |one: &Finding| (one.rule, one.severity) == (Rule::RejectedByApi, Severity::Error);
        !self.immutable.is_empty() || self.new_findings.iter().any(is_refusal)
    }

    /// Also if that cannot be told.
    pub fn may_loosen(&self) -> bool {
        self.change == Change::Removed
            || !self.exposures.is_empty()
            || self.shifts.as_ref().is_none_or(|shifts| shifts.iter().any(|shift| shift.is_looser))
    }

    pub fn minutes(&self) -> Option<BTreeMap<Reason, Minutes>> {
        let shifts = self.shifts.as_ref()?;
        let of = |reason: Reason| {
            let total = |counts: fn(&Shift) -> bool| {
                let own = shifts.iter().filter(|shift| shift.reasons.contains(&reason) && counts(shift));
                own.map(|shift| shift.when.length().num_minutes()).sum()
            };
            Minutes {
                looser_minutes: total(|shift| shift.is_looser),
                tighter_minutes: total(|shift| shift.is_tighter),
            }
        };
        Some(self.reasons.iter().map(|reason| (*reason, of(*reason))).collect())
    }
}

fn shifts(Pair { old, new, size, at, .. }: Pair, reasons: &[Reason]) -> Option<Vec<Shift>> {
    // A new pool has no nodes that could go.
    let Some(old) = old else { return Some(Vec::new()) };
    let period = Span::days(at, 365);
    let throughout = |limit| Levels::from([(limit, Timetable::always(period))]);
    let levels = |pool: Option<&NodePool>, reason| match pool {
        // Deleting a NodePool deletes all of its nodes at once.
        None if old.rules_out(reason).is_none() => Some(throughout(Limit::NONE)),
        None => Some(throughout(Limit::FROZEN)),
        Some(pool) if pool.rules_out(reason).is_some() => Some(throughout(Limit::FROZEN)),
        Some(pool) => Some(pool.policy.budgets.as_ref().ok()?.levels(reason, size, period)),
    };
    let all =
        reasons.iter().map(|reason| Some((*reason, levels(Some(old), *reason).zip(levels(new, *reason))?)));
    match all.collect::<Option<BTreeMap<_, _>>>() {
        Some(mut all) => Some(Shift::all(reasons, size, |reason| all.remove(&reason).unwrap_or_default())),
        None => {
            let facts = |pool: &NodePool| {
                (
                    pool.policy.written_budgets.clone(),
                    reasons.iter().map(|reason| pool.rules_out(*reason).is_some()).collect_vec(),
                )
            };
            new.filter(|new| facts(new) == facts(old)).map(|_| Vec::new())
        }
    }
}
