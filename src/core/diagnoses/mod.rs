//! Why nodes stay, and what is about to go wrong. Most of it is read from the history when asked
//! for; drift and churn also need to know what went earlier.

pub mod churn;
pub mod drift;
pub mod expiry;
mod holds;
pub mod repair;
pub mod why;

use std::collections::BTreeMap;

use chrono::TimeDelta;

use self::churn::{Churn, Consolidations, Replacements};
use self::drift::{Drifted, Replaced};
use super::history::{Claim, History, LAG};
use super::observation::Name;
use super::terminations::{Cause, Termination, Terminations};
use super::time::Time;

#[derive(Debug, Default)]
pub struct Diagnoses {
    consolidations: BTreeMap<Name, Consolidations>,
    drift_replacements: BTreeMap<Name, Replaced>,
    replacements: Replacements,
}

impl Diagnoses {
    /// Takes in a new or changed termination.
    pub fn note(&mut self, history: &History, termination: &Termination) {
        let (pool, at) = (&termination.nodepool, termination.time());
        match termination.cause {
            _ if !termination.counted => {}
            Cause::Drifted => self.note_drift_replacement(pool, at),
            Cause::Empty | Cause::Underutilized => {
                let waited =
                    history.pool(pool).and_then(|pool| pool.versions.at(at)?.spec.consolidate_after());
                let consolidations = self.consolidations.entry(pool.clone()).or_default();
                consolidations.add(termination.deleted_at.unwrap_or(at), waited.unwrap_or_default());
            }
            _ => {}
        }
    }

    pub fn note_drift_replacement(&mut self, pool: &Name, marked_at: Time) {
        self.drift_replacements.entry(pool.clone()).or_default().add(marked_at);
    }

    /// When a claim that is new to us is to be weighed, if it was launched lately. That is just after
    /// a deletion of the same instant has been counted.
    pub fn weighs_launch_at(claim: &Claim, now: Time) -> Option<Time> {
        (now - claim.object.meta.created_at? < churn::SOON).then_some(now + LAG + LAG / 10)
    }

    /// A launch is churn if it replaces nothing and follows a consolidation.
    pub fn weigh_launch(&mut self, history: &History, terminations: &Terminations, uid: &str, seen_at: Time) {
        if let Some(claim) = history.claim(uid)
            && !self.replacements.explain(history, terminations, claim, seen_at)
            && let Some(consolidations) = self.consolidations.get_mut(&claim.object.meta.pool)
        {
            claim.object.meta.created_at.into_iter().for_each(|created| consolidations.launched(created));
        }
    }

    /// `wait` is the pool's present `consolidateAfter`.
    pub fn churn(&self, pool: &str, wait: Option<TimeDelta>) -> Churn {
        self.consolidations.get(pool).map(|consolidations| consolidations.churn(wait)).unwrap_or_default()
    }

    pub fn drifted(&self, history: &History, pool: &str) -> Drifted {
        Drifted::of(history.members(pool), self.drift_replacements.get(pool).cloned().unwrap_or_default())
    }

    pub fn forget_old(&mut self, history: &History) {
        self.consolidations.retain(|pool, _| history.pool(pool).is_some());
        self.drift_replacements.retain(|pool, _| history.pool(pool).is_some());
        self.replacements.forget_old(history);
    }
}
