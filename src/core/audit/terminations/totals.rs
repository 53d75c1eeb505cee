//! What one pool's terminations add up to.

use std::collections::BTreeMap;

use super::record::{Cause, Termination};
use crate::core::audit::judge::Verdict;
use crate::core::basics::time::Time;

#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub counts: BTreeMap<(Cause, Verdict), u64>,
    pub forced_pods: BTreeMap<Cause, u64>,
    pub last_violations: BTreeMap<Verdict, Time>,
    pub last_suspicion: Option<Time>,
}

impl Totals {
    /// Takes in a new or changed termination.
    pub(super) fn add(&mut self, termination: &Termination) {
        self.correct(termination);
        if termination.counted {
            *self.counts.entry((termination.cause, termination.verdict)).or_default() += 1;
        }
    }

    /// A counter cannot fall, so the termination stays counted under its first cause.
    pub(super) fn correct(&mut self, termination: &Termination) {
        let at = termination.time();
        if termination.verdict.is_violation() {
            let latest = self.last_violations.entry(termination.verdict).or_default();
            *latest = at.max(*latest);
        }
        if termination.suspected.is_some() {
            self.last_suspicion = self.last_suspicion.max(Some(at));
        }
    }
}
