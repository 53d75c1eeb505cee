//! What a pool's terminations add up to, and what is about to go wrong in it.

pub mod churn;
pub mod drift;
pub mod expiry;
pub mod loops;
pub mod pace;
pub mod repair;

use std::collections::BTreeMap;

use self::churn::{Consolidation, Consolidations, Replacements};
use self::drift::Replaced;
use self::loops::Turns;
use self::pace::Pace;
use crate::core::audit::history::{Claim, History, LAG};
use crate::core::audit::terminations::{Cause, Termination, Terminations};
use crate::core::basics::Name;
use crate::core::basics::shared::Shared;
use crate::core::basics::time::Time;

#[derive(Clone, Debug, Default)]
pub struct Trends {
    pools: BTreeMap<Name, Shared<PoolTrends>>,
    none: PoolTrends,
    replacements: Shared<Replacements>,
}

#[derive(Clone, Debug, Default)]
pub struct PoolTrends {
    pub consolidations: Consolidations,
    pub replaced: Replaced,
    pub turns: Turns,
    pub pace: Pace,
    /// When a launch last failed, and why.
    pub launch_failure: Option<(Time, String)>,
}

impl Trends {
    pub fn of(&self, pool: &str) -> &PoolTrends {
        self.pools.get(pool).map_or(&self.none, |trends| trends)
    }

    pub fn of_mut(&mut self, pool: &Name) -> &mut PoolTrends {
        self.pools.entry(pool.clone()).or_default()
    }

    /// Takes in a new or changed termination. Returns it as a consolidation, if it is one.
    pub fn note(&mut self, history: &History, termination: &Termination) -> Option<Consolidation> {
        self.note_progress(termination);
        let (pool, claim) = (self.of_mut(&termination.nodepool), history.claim(&termination.uid)?);
        pool.pace.note_mark(history, claim, termination);
        if !termination.counted {
            return None;
        }
        pool.turns.add(history, claim, termination);
        if termination.cause == Cause::Drifted {
            pool.replaced.add(termination.time());
        }
        let one = Consolidation::of(history, claim, termination)?;
        pool.consolidations.add(one.clone());
        Some(one)
    }

    /// Takes in what a termination may gain after it was counted.
    pub fn note_progress(&mut self, termination: &Termination) {
        let pool = self.of_mut(&termination.nodepool);
        pool.pace.note_replacement(termination);
        if termination.cause == Cause::LaunchFailed
            && let Some(why) = &termination.detail
        {
            pool.launch_failure = Some((termination.time(), why.clone()));
        }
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
            self.pools.get_mut(&meta.pool)?.consolidations.launched(meta.created_at?)?.clone(),
        ))
    }

    pub fn forget_old(&mut self, history: &History) {
        self.pools.retain(|pool, _| history.pool(pool).is_some());
        self.replacements.forget_old(history);
    }
}
