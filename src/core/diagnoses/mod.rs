//! Why nodes stay, and what is about to go wrong. Most of it is read from the history when asked
//! for; drift, churn, loops and the pace also need to know what went earlier.

mod blockers;
pub mod churn;
pub mod combined;
pub mod drift;
pub mod expiry;
mod headline;
pub mod held;
pub mod holds;
pub mod leaving;
pub mod loops;
pub mod marked;
pub mod pace;
pub mod repair;
pub mod stalls;
pub mod why;
pub mod workload;

use std::collections::BTreeMap;

use chrono::TimeDelta;

pub use self::blockers::Blockers;
use self::churn::{Churn, Consolidation, Consolidations, Replacements};
use self::drift::{Drifted, Replaced};
use self::loops::{Loop, Turns};
use self::pace::{Pace, Replacement};
use self::stalls::{LaunchFailures, Stalls};
use super::history::{Claim, History, LAG};
use super::observation::Name;
use super::terminations::{Cause, Termination, Terminations};
use super::time::Time;

#[derive(Debug, Default)]
pub struct Diagnoses {
    consolidations: BTreeMap<Name, Consolidations>,
    drift_replacements: BTreeMap<Name, Replaced>,
    replacements: Replacements,
    turns: BTreeMap<Name, Turns>,
    paces: BTreeMap<Name, Pace>,
    launch_failures: LaunchFailures,
}

impl Diagnoses {
    /// Takes in a new or changed termination. Returns it as a consolidation, if it is one.
    pub fn note(&mut self, history: &History, termination: &Termination) -> Option<Consolidation> {
        let (pool, at) = (&termination.nodepool, termination.time());
        if let Some(claim) = history.claim(&termination.uid).filter(|_| termination.counted)
            && let Some(likeness) = Turns::likeness(claim, termination.cause)
        {
            self.turns.entry(pool.clone()).or_default().add(claim, termination, likeness);
        }
        self.note_progress(termination);
        match termination.cause {
            _ if !termination.counted => {}
            Cause::Drifted => self.note_drift_replacement(pool, at),
            Cause::Empty | Cause::Underutilized => {
                let waited =
                    history.pool(pool).and_then(|pool| pool.versions.at(at)?.spec.consolidate_after());
                let (uid, at) = (termination.uid.clone(), termination.deleted_at.unwrap_or(at));
                let one = Consolidation { uid, at, waited: waited.unwrap_or_default(), relaunched: None };
                self.note_consolidation(pool, one.clone());
                return Some(one);
            }
            _ => {}
        }
        None
    }

    pub fn note_consolidation(&mut self, pool: &Name, one: Consolidation) {
        self.consolidations.entry(pool.clone()).or_default().add(one);
    }

    /// Takes in what a termination may gain after it was counted.
    pub fn note_progress(&mut self, termination: &Termination) {
        let pool = &termination.nodepool;
        self.note_pace(pool, Replacement::of(termination));
        if let Some(why) = termination.detail.as_ref().filter(|_| termination.cause == Cause::LaunchFailed) {
            self.launch_failures.insert(pool.clone(), (termination.time(), why.clone()));
        }
    }

    pub fn note_pace(&mut self, pool: &Name, replacement: Option<Replacement>) {
        replacement.into_iter().for_each(|one| self.paces.entry(pool.clone()).or_default().add(one));
    }

    pub fn note_drift_replacement(&mut self, pool: &Name, marked_at: Time) {
        self.drift_replacements.entry(pool.clone()).or_default().add(marked_at);
    }

    /// When to decide whether a recently launched claim is churn. That is late enough for a deletion
    /// of the same instant to have been counted.
    pub fn weighs_launch_at(claim: &Claim, now: Time) -> Option<Time> {
        (now - claim.object.meta.created_at? < churn::SOON).then_some(now + LAG + LAG / 10)
    }

    /// A launch is churn if it replaces nothing and follows a consolidation. Returns that, with its pool.
    pub fn weigh_launch(
        &mut self,
        history: &History,
        terminations: &Terminations,
        uid: &str,
        seen_at: Time,
    ) -> Option<(Name, Consolidation)> {
        let claim = history
            .claim(uid)
            .filter(|claim| !self.replacements.explain(history, terminations, claim, seen_at))?;
        let meta = &claim.object.meta;
        Some((
            meta.pool.clone(),
            self.consolidations.get_mut(&meta.pool)?.launched(meta.created_at?)?.clone(),
        ))
    }

    /// `wait` is the pool's present `consolidateAfter`.
    pub fn churn(&self, pool: &str, wait: Option<TimeDelta>) -> Churn {
        self.consolidations.get(pool).map(|consolidations| consolidations.churn(wait)).unwrap_or_default()
    }

    pub fn drifted(&self, history: &History, pool: &str) -> Drifted {
        Drifted::of(history, pool, self.drift_replacements.get(pool).cloned().unwrap_or_default())
    }

    pub fn stalls<'a>(&'a self, history: &'a History) -> Stalls<'a> {
        Stalls::new(history, &self.launch_failures)
    }

    pub fn replacement_loop(&self, pool: &str, now: Time) -> Option<Loop> {
        self.turns.get(pool)?.current(now)
    }

    pub fn pace(&self, pool: &str) -> Pace {
        self.paces.get(pool).cloned().unwrap_or_default()
    }

    pub fn forget_old(&mut self, history: &History) {
        self.turns.retain(|_, turns| turns.forget_old(history.now()));
        self.paces.retain(|pool, _| history.pool(pool).is_some());
        self.launch_failures.retain(|pool, _| history.pool(pool).is_some());
        self.consolidations.retain(|pool, _| history.pool(pool).is_some());
        self.drift_replacements.retain(|pool, _| history.pool(pool).is_some());
        self.replacements.forget_old(history);
    }
}
