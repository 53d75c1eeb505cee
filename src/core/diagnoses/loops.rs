//! Replacements that are replaced in their turn, over and over.

use std::collections::VecDeque;

use chrono::TimeDelta;
use serde::Serialize;

use crate::core::history::{Claim, SKEW};
use crate::core::observation::Name;
use crate::core::terminations::{Cause, Termination};
use crate::core::time::{Time, rough};

/// A node that drifts this soon after its creation was launched with what makes it drift.
const YOUNG: TimeDelta = TimeDelta::minutes(5);
/// Two in a row happen whenever someone corrects an edit.
const LOOP: u32 = 3;
/// A loop is over once no node has been replaced in it for this long.
const KEPT: TimeDelta = TimeDelta::hours(2);
const MAX_KEPT: usize = 64;

#[derive(Debug)]
struct Turn {
    cause: Cause,
    decided_at: Time,
    /// For drift its reason, and otherwise the instance type and the capacity type.
    what: Name,
    /// How many in a row went like this, each launched for the one before.
    generation: u32,
}

#[derive(Debug, Default)]
pub struct Turns(VecDeque<Turn>);

#[derive(Debug, Serialize)]
pub struct Loop {
    pub cause: Cause,
    pub generations: u32,
    pub last_at: Time,
    pub summary: String,
}

impl Turns {
    /// Whether this termination can be part of a loop, and if so what the others must share with it.
    pub(super) fn likeness(claim: &Claim, cause: Cause) -> Option<Name> {
        let object = &claim.object;
        match cause {
            Cause::Drifted => {
                let drift = object.drifted.as_ref()?;
                (drift.since? - object.meta.created_at? < YOUNG).then(|| drift.detail.clone())
            }
            Cause::Underutilized => {
                Some(format!("{}, {}", object.instance_type.as_ref()?, object.capacity_type.as_ref()?).into())
            }
            _ => None,
        }
    }

    pub(super) fn add(&mut self, claim: &Claim, termination: &Termination, what: Name) {
        let (cause, decided_at) = (termination.cause, termination.time());
        let was_launched_for = |earlier: &&Turn| {
            let waited = claim.object.meta.created_at.map(|created| created - earlier.decided_at);
            (earlier.cause, &earlier.what) == (cause, &what)
                && earlier.decided_at < decided_at
                && waited.is_some_and(|waited| (-SKEW / 6..SKEW).contains(&waited))
        };
        let generation =
            1 + self.0.iter().filter(was_launched_for).map(|earlier| earlier.generation).max().unwrap_or(0);
        self.0.push_back(Turn { cause, decided_at, what, generation });
        self.0.drain(..self.0.len().saturating_sub(MAX_KEPT));
    }

    pub(super) fn current(&self, now: Time) -> Option<Loop> {
        let last =
            self.0.iter().rev().find(|turn| turn.generation >= LOOP && now - turn.decided_at < KEPT)?;
        let Turn { cause, decided_at, what, generation } = last;
        let story = match cause {
            Cause::Drifted => format!(
                "drifted ({what}) within {} of their launch, so replacing them does not end the drift",
                rough(YOUNG)
            ),
            _ => format!(
                "were replaced through consolidation by a node of the same type ({what}), which saves nothing"
            ),
        };
        let summary = format!(
            "{generation} nodes in a row {story}. The last was marked for disruption {} ago.",
            rough(now - *decided_at)
        );
        Some(Loop { cause: *cause, generations: *generation, last_at: *decided_at, summary })
    }

    /// Returns whether any is left.
    pub(super) fn forget_old(&mut self, now: Time) -> bool {
        self.0.retain(|turn| now - turn.decided_at < KEPT);
        !self.0.is_empty()
    }
}
