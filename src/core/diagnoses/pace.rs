//! How long a pool's latest replacements for drift took.

use std::collections::VecDeque;

use chrono::TimeDelta;

use crate::core::terminations::{Cause, Termination};

pub const SAMPLES_KEPT: usize = 20;

/// Both are measured from when Karpenter marked the node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Replacement {
    pub until_drained: TimeDelta,
    pub until_gone: TimeDelta,
}

impl Replacement {
    /// A drain that had to be forced is left out, since it says nothing of how long the next will take.
    pub fn of(one: &Termination) -> Option<Self> {
        let marked_at = one.decided_at.filter(|_| one.cause == Cause::Drifted && one.forced_pods() == 0)?;
        let since_mark = |at| Some(at - marked_at).filter(|length| *length > TimeDelta::zero());
        Some(Self { until_drained: since_mark(one.drained_at?)?, until_gone: since_mark(one.gone_at?)? })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Pace(pub VecDeque<Replacement>);

impl Pace {
    /// A record may be listed again, and then brings the same times.
    pub(super) fn add(&mut self, replacement: Replacement) {
        if !self.0.contains(&replacement) {
            self.0.push_back(replacement);
            self.0.drain(..self.0.len().saturating_sub(SAMPLES_KEPT));
        }
    }
}
