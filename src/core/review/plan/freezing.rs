//! Adds dated freezes to a pool or takes them out, and leaves all else as it is written.

use itertools::Itertools;
use serde_json::Value;

use super::bounds::{MAX_BUDGETS, PlanError, horizon};
use super::patch::{Plan, target};
use super::warnings::{self, Warning};
use super::{dated, repair};
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::loosening::DAYS_AHEAD;
use crate::core::karpenter::budget::{Budget, DatedFreeze, Draft, Reason, Shift, Unjudgeable};
use crate::core::karpenter::pool::{
    BEFORE_FREEZE_ANNOTATION, Extent, FREEZE_ANNOTATION, NodePool, Origin, default_budgets,
};
use crate::core::karpenter::release::Release;

#[derive(Debug, Default)]
pub struct Freezing {
    /// Those that it adds or takes out.
    pub freezes: Vec<DatedFreeze>,
    pub added: Vec<Draft>,
    /// The places of the budgets that go.
    pub removed: Vec<usize>,
    /// The annotation's text at the start and after each step. Each step only adds to it or only cuts from it.
    pub declared: Vec<Option<String>>,
    /// The pool's own, or the default.
    before: Vec<Draft>,
}

impl Freezing {
    fn nothing(pool: &NodePool) -> Result<Self, PlanError> {
        let written = match (&*pool.policy.written_budgets, pool.origin) {
            (Value::Null, Origin::Manifest) => default_budgets(),
            (Value::Null, Origin::Stored) => Value::Array(Vec::new()),
            (written, _) => written.clone(),
        };
        let before = written.as_array().and_then(|all| all.iter().map(Draft::written).collect());
        let before = before.ok_or_else(|| Unjudgeable::value("budgets", &written))?;
        Ok(Self {
            before,
            declared: vec![pool.annotation(FREEZE_ANNOTATION).map(Into::into)],
            ..Self::default()
        })
    }

    pub fn add(
        pool: &NodePool,
        freezes: &[DatedFreeze],
        release: Release,
        at: Time,
    ) -> Result<Self, PlanError> {
        let mut edit = Self::nothing(pool)?;
        for freeze in freezes.iter().unique_by(ToString::to_string) {
            let mut drafts = dated::drafts(freeze, horizon(at))?;
            if pool.is_v1beta1() || !release.newest().has_v1_api {
                repair::drop_full_lists(&mut drafts);
            }
            if pool.policy.freezes.contains(freeze) || !can_declare(pool) {
                drafts.retain(|draft| !edit.before.iter().any(|own| own.is_same(draft)));
            } else {
                edit.declared.push(Some(match edit.text() {
                    Some(text) => format!("{}; {freeze}{}", text.trim_end(), &text[text.trim_end().len()..]),
                    None => freeze.to_string(),
                }));
            }
            edit.added.extend(drafts);
            edit.freezes.push(freeze.clone());
        }
        if edit.before.len() + edit.added.len() > MAX_BUDGETS {
            return Err(PlanError::NoRoomForFreeze);
        }
        Ok(edit)
    }

    /// Those that are in force at that time, unless some are `named`.
    pub fn take_out(pool: &NodePool, named: &[DatedFreeze], at: Time) -> Result<Self, PlanError> {
        let mut edit = Self::nothing(pool)?;
        let undeclared =
            edit.before.iter().filter(|_| !can_declare(pool)).filter_map(|draft| written_for(draft, at));
        let in_force =
            pool.policy.freezes.iter().filter(|freeze| !freeze.timetable(Span::covering(at, at)).is_never());
        let chosen =
            if named.is_empty() { in_force.cloned().chain(undeclared).collect() } else { named.to_vec() };
        for freeze in chosen.into_iter().unique_by(ToString::to_string) {
            let (removed, is_declared) = (edit.removed.len(), pool.policy.freezes.contains(&freeze));
            for draft in dated::drafts(&freeze, horizon(at))? {
                // A budget that someone wrote by hand is taken only for a freeze that they have declared.
                let is_its =
                    |own: &Draft| if is_declared { has_times_of(own, &draft) } else { own.is_same(&draft) };
                let found = edit.before.iter().positions(is_its).rfind(|index| !edit.removed.contains(index));
                edit.removed.extend(found);
            }
            while let Some(rest) = edit.text().and_then(|text| without(text, &freeze)) {
                edit.declared.push(Some(rest).filter(|rest| !rest.trim().is_empty()));
            }
            edit.freezes.extend((is_declared || edit.removed.len() > removed).then_some(freeze));
        }
        Ok(edit)
    }

    /// That of the annotation afterwards.
    pub fn text(&self) -> Option<&str> {
        self.declared.last()?.as_deref()
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty() && self.declared.len() == 1
    }

    pub fn budgets(&self) -> Vec<Draft> {
        let kept = self.before.iter().enumerate().filter(|(index, _)| !self.removed.contains(index));
        kept.map(|(_, draft)| draft).chain(&self.added).cloned().collect()
    }

    pub fn plan(&self, pool: &NodePool, at: Time) -> Plan {
        let budgets = self.budgets();
        let sides = Draft::read_back(&self.before).ok().zip(Draft::read_back(&budgets).ok());
        let reasons = pool.possible_reasons(&Reason::EXCEPT_REPAIR);
        let loosened = sides
            .map(|(before, after)| Shift::loosening(&before, &after, &reasons, Span::days(at, DAYS_AHEAD)));
        let declared =
            (self.declared.len() > 1).then(|| (FREEZE_ANNOTATION.into(), self.text().map(Into::into)));
        let is_spent = self.text().is_none() && pool.annotation(BEFORE_FREEZE_ANNOTATION).is_some();
        let recurring = self
            .freezes
            .iter()
            .filter(|_| !self.added.is_empty())
            .filter_map(|one| warnings::recurrence(one, horizon(at)));
        let is_unseen = pool.extent != Extent::Whole && !pool.states_budgets();
        Plan {
            annotations: declared
                .into_iter()
                .chain(is_spent.then(|| (BEFORE_FREEZE_ANNOTATION.into(), None)))
                .collect(),
            budgets,
            horizon: horizon(at),
            has_window: false,
            zone: pool.zone(),
            losses: Vec::new(),
            loosened: loosened.unwrap_or_default(),
            warnings: recurring.chain(is_unseen.then_some(Warning::ReplacesUnseenBudgets)).collect(),
            target: target(pool),
        }
    }
}

/// A file of values, or a fragment, has no annotations.
fn can_declare(pool: &NodePool) -> bool {
    pool.extent != Extent::Values && pool.document["metadata"].is_object()
}

fn read(draft: &Draft) -> Option<Budget> {
    Draft::read_back(std::slice::from_ref(draft)).ok()?.all().first().cloned()
}

fn has_times_of(own: &Draft, other: &Draft) -> bool {
    own.is_frozen()
        && read(own)
            .zip(read(other))
            .is_some_and(|(own, other)| own.active.scheduled() == other.active.scheduled())
}

/// The freeze in force for which `plan` would have written just this budget.
fn written_for(draft: &Draft, at: Time) -> Option<DatedFreeze> {
    let budget = read(draft)?;
    let (schedule, length) = budget.active.scheduled()?;
    let start = schedule.next_after(at - length).filter(|start| *start <= at)?;
    let freeze = DatedFreeze::covering(Span { start, end: start + length }).ok()?;
    dated::drafts(&freeze, horizon(at)).ok()?.first()?.is_same(draft).then_some(freeze)
}

/// The annotation without the last mention of this freeze, and otherwise to the letter. `None` if it has none.
fn without(text: &str, freeze: &DatedFreeze) -> Option<String> {
    let mut parts = text.trim_end().split(';').collect_vec();
    let index = parts
        .iter()
        .rposition(|part| DatedFreeze::parse_all(part).is_ok_and(|own| own == [freeze.clone()]))?;
    parts.remove(index);
    let rest = parts.join(";");
    Some(format!("{}{}", if index == 0 { rest.trim_start() } else { &rest }, &text[text.trim_end().len()..]))
}
