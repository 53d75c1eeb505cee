//! Replacements that are replaced in their turn, over and over.

use std::collections::VecDeque;

use chrono::TimeDelta;

use crate::core::audit::history::{Claim, History, SKEW};
use crate::core::audit::terminations::{Cause, Termination};
use crate::core::basics::Name;
use crate::core::basics::time::Time;

/// A node that drifts this soon after its creation was launched with what makes it drift.
pub const YOUNG: TimeDelta = TimeDelta::minutes(5);
/// Nodes that last longer may just follow a daily release.
const SLOWEST: TimeDelta = TimeDelta::hours(12);
/// Two in a row happen whenever someone corrects an edit.
const LOOP: u32 = 3;
/// A loop is over once no node has been replaced in it for this long, beyond the time that its nodes last.
const KEPT: TimeDelta = TimeDelta::hours(2);
const MAX_KEPT: usize = 500;

#[derive(Clone, Debug)]
pub struct Loop {
    pub cause: Cause,
    /// How many in a row went like this, each launched for the one before.
    pub generations: u32,
    pub last_at: Time,
    /// For drift its reason, and otherwise the instance type and the capacity type.
    pub what: Name,
    /// How long after its launch it drifted, unless it was young.
    pub life: Option<TimeDelta>,
    image: Option<Name>,
}

/// Each termination that may turn out to be part of a loop.
#[derive(Clone, Debug, Default)]
pub struct Turns(VecDeque<Loop>);

impl Loop {
    fn begun_by(history: &History, claim: &Claim, termination: &Termination) -> Option<Self> {
        let (object, cause) = (&claim.object, termination.cause);
        let (what, life) = match cause {
            Cause::Drifted => {
                let (drift, created_at) = (object.drifted.as_ref()?, object.meta.created_at?);
                (drift.detail.clone(), Some(drift.since? - created_at).filter(|life| *life >= YOUNG))
            }
            Cause::Underutilized => (
                format!("{}, {}", object.instance_type.as_ref()?, object.capacity_type.as_ref()?).into(),
                None,
            ),
            _ => return None,
        };
        let edits = &history.pool(&object.meta.pool)?.template_edits;
        let was_edited = edits.back().is_some_and(|(at, _)| Some(*at) >= object.meta.created_at);
        life.is_none_or(|life| life <= SLOWEST && !was_edited).then(|| Self {
            cause,
            generations: 1,
            last_at: termination.time(),
            what,
            life,
            image: object.image.clone(),
        })
    }

    /// Releases and edits that we cannot see bring another image, or come at uneven times.
    fn is_like(&self, earlier: &Self) -> bool {
        (self.cause, &self.what) == (earlier.cause, &earlier.what)
            && match (self.life, earlier.life) {
                (Some(own), Some(other)) => (own - other).abs() <= own / 4 && self.image == earlier.image,
                (own, other) => own == other,
            }
    }

    fn is_over(&self, now: Time) -> bool {
        now - self.last_at >= KEPT + self.life.unwrap_or_default()
    }
}

impl Turns {
    pub(super) fn add(&mut self, history: &History, claim: &Claim, termination: &Termination) {
        let Some(mut turn) = Loop::begun_by(history, claim, termination) else { return };
        let was_launched_for = |earlier: &&Loop| {
            let waited = claim.object.meta.created_at.map(|created| created - earlier.last_at);
            earlier.last_at < turn.last_at
                && waited.is_some_and(|waited| (-SKEW / 6..SKEW).contains(&waited))
                && turn.is_like(earlier)
        };
        turn.generations +=
            self.0.iter().filter(was_launched_for).map(|earlier| earlier.generations).max().unwrap_or(0);
        self.0.retain(|earlier| !earlier.is_over(turn.last_at));
        self.0.push_back(turn);
        self.0.drain(..self.0.len().saturating_sub(MAX_KEPT));
    }

    /// A slow loop needs one more turn, since it is easier to mistake.
    pub fn current(&self, now: Time) -> Option<&Loop> {
        self.0
            .iter()
            .rfind(|turn| turn.generations >= LOOP + u32::from(turn.life.is_some()) && !turn.is_over(now))
    }
}
