//! What takes a node's pods whatever protects them.

use chrono::TimeDelta;

use crate::core::answers::trends::repair::{Stage, Unhealthy};
use crate::core::audit::history::{Claim, EventKind, History};
use crate::core::basics::time::Time;
use crate::core::karpenter::protection::Clears;
use crate::core::karpenter::release::RepairMode;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cutoff {
    /// The cloud is taking the instance.
    Interruption,
    /// That of a drain which has begun.
    Deadline(Time),
    /// From when it is due.
    Repair(Time),
    Expiry {
        at: Time,
        grace_period: TimeDelta,
    },
    /// With the claim's terminationGracePeriod.
    Drift(TimeDelta),
}

impl Cutoff {
    pub fn all(history: &History, claim: &Claim) -> Vec<Self> {
        if claim.deletion.is_some() {
            return Self::of_drain(history, claim).collect();
        }
        let (pool, grace_period) = (&claim.object.meta.pool, claim.object.grace_period);
        let unhealthy = history.node_of(claim).and_then(|node| Unhealthy::of(history, node, pool));
        let may_be_repaired = |one: &Unhealthy| {
            one.stage == Stage::Waiting && history.release(pool).repair != Some(RepairMode::Off)
        };
        let all = [
            unhealthy.filter(may_be_repaired).map(|one| Self::Repair(one.due)),
            history
                .expires_at(claim)
                .zip(grace_period)
                .map(|(at, grace_period)| Self::Expiry { at, grace_period }),
            grace_period.map(Self::Drift),
        ];
        all.into_iter().flatten().collect()
    }

    /// There are none before its deletion has begun.
    pub(super) fn of_drain(history: &History, claim: &Claim) -> impl Iterator<Item = Self> {
        let is_notice =
            |kind: &EventKind| matches!(kind, EventKind::Interrupted | EventKind::InterruptionNotice(_));
        let all = claim.deletion.map(|_| {
            let is_interrupted = history.events_about(claim).any(|event| is_notice(&event.kind));
            [is_interrupted.then_some(Self::Interruption), claim.drain_deadline().map(Self::Deadline)]
        });
        all.into_iter().flatten().flatten()
    }

    /// No hold on the drain outlasts this.
    pub(super) fn clears(self) -> Clears {
        if let Self::Deadline(deadline) = self { Clears::At(deadline) } else { Clears::Unknown }
    }
}
