//! One NodeClaim as its watch has shown it.

use super::busy::Use;
use super::recount::Entry;
use crate::core::audit::terminations::Case;
use crate::core::audit::{ClaimObject, Condition, Name};
use crate::core::time::Time;

/// The `DisruptionReason` condition, by which Karpenter 1.2 and later owns up to a taint.
#[derive(Clone, Debug)]
pub struct Statement {
    pub condition: Condition,
    pub seen_at: Time,
    pub witnessed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sighting {
    /// The watch delivered the deletion as it began.
    Witnessed,
    /// A list showed the claim already deleting.
    Listed,
    /// A list no longer showed the claim, or it could not be decoded.
    Missed,
}

#[derive(Clone, Copy, Debug)]
pub struct Deletion {
    /// The deletionTimestamp, or when we found the claim gone.
    pub at: Time,
    pub seen_at: Time,
    pub sighting: Sighting,
    /// The drain deadline had been set before the deletion, as repair does.
    pub forced: bool,
    /// How many of the pool's claims were neither deleting nor marked just before.
    pub steady_claims: u32,
}

#[derive(Debug, Default)]
pub struct Claim {
    pub object: ClaimObject,
    pub round: u32,
    /// As it stood when the deletion began: some releases drop the condition afterwards.
    pub statement: Option<Statement>,
    pub deletion: Option<Deletion>,
    /// When it was first seen with `InstanceTerminating`, or gone.
    pub released_at: Option<Time>,
    pub gone_at: Option<Time>,
    pub entry: Option<Entry>,
    pub case: Option<Box<Case>>,
    /// A launch has been put down to its going, so no other can be.
    pub replaced: bool,
}

impl Claim {
    pub fn update(&mut self, object: ClaimObject, now: Time, witnessed: bool) {
        let changed = self.statement.as_ref().map(|statement| &statement.condition)
            != object.disruption_reason.as_ref();
        if changed && self.deletion.is_none() {
            self.statement = object.disruption_reason.clone().map(|condition| Statement {
                condition,
                seen_at: now,
                witnessed,
            });
        }
        if object.instance_terminating {
            self.released_at.get_or_insert(now);
        }
        self.object = object;
    }

    pub fn begin_deletion(&mut self, now: Time, sighting: Sighting, steady_claims: u32) {
        let object = &self.object;
        let at = object.meta.deleted_at.unwrap_or(now);
        // A terminationGracePeriod sets the same annotation, but afterwards and that much later.
        let forced = object.drain_deadline.is_some_and(|deadline| {
            let by_grace_period =
                object.grace_period.and_then(|grace| at.checked_add_signed(grace)) == Some(deadline);
            !by_grace_period
                && (deadline <= at || sighting == Sighting::Witnessed && object.grace_period.is_none())
        });
        self.deletion.get_or_insert(Deletion { at, seen_at: now, sighting, forced, steady_claims });
    }

    pub fn using(&self) -> Option<&Use> {
        self.entry.as_ref()?.using.as_deref()
    }

    /// The name that people know it by.
    pub fn label(&self) -> &Name {
        self.object.node_name.as_ref().unwrap_or(&self.object.meta.name)
    }
}
