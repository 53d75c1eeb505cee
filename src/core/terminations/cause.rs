//! What deleted a NodeClaim. Most paths leave no direct sign, so the order of these tests matters.

use chrono::TimeDelta;

use super::record::Cause;
use crate::core::budget::{Reason, duration};
use crate::core::history::{Claim, Deletion, EventKind, History, LAG, SKEW, Seen};
use crate::core::observation::Kind;

/// Timestamps are whole seconds, and an Event may follow its deletion.
const AT_ONCE: TimeDelta = TimeDelta::seconds(2);
/// Karpenter gives up on a launch after 5 minutes, and on registration after 15.
const REGISTRATION_TIMEOUT: TimeDelta = TimeDelta::minutes(15);

/// Reasons on `karpenter_nodeclaims_disrupted_total`.
const INTERRUPTIONS: [&str; 9] = [
    "spot_interrupted",
    "scheduled_change",
    "instance_stopped",
    "instance_terminated",
    "capacity_reservation_interrupted",
    "instance_status_failure",
    "instance_status",
    "system_status",
    "event_status",
];
const LAUNCH_FAILURES: [&str; 6] = [
    "insufficient_capacity",
    "nodeclass_not_ready",
    "async_provisioning",
    "liveness",
    "launch_timeout",
    "registration_timeout",
];

/// A claim that is being deleted, with the evidence around that moment.
pub struct Removal<'a> {
    history: &'a History,
    claim: &'a Claim,
    deletion: Deletion,
    /// The reasons under which Karpenter counted a deletion in the pool just then, if we know.
    counted: Option<Vec<&'a str>>,
}

type Finding = (Cause, String);

impl<'a> Removal<'a> {
    pub fn new(history: &'a History, claim: &'a Claim, deletion: Deletion) -> Self {
        let counted = history.controller().deletions_around(&claim.object.meta.pool, deletion.seen_at);
        Self { history, claim, deletion, counted: counted.filter(|_| deletion.seen == Seen::Live) }
    }

    /// The cause and a sentence about it, or `None` if the deletion is the voluntary one that
    /// Karpenter confirmed.
    pub fn other_cause(&self, confirmed: bool) -> Option<Finding> {
        let tainted = self.claim.standing_mark().is_some();
        if self.has_event(&EventKind::Interrupted, LAG) {
            return Some((Cause::Interrupted, "The cloud provider interrupted the instance, and Karpenter deleted the NodeClaim ahead of it.".into()));
        }
        if self.deletion.seen == Seen::Never {
            let unseen = "The NodeClaim went while the exporter could not see it.";
            return self
                .history
                .disruption_event(self.claim, LAG)
                .is_none()
                .then(|| (Cause::Unknown, unseen.into()));
        }
        if let Some(finding) = self.forced().or_else(|| self.node_first()) {
            return Some(finding);
        }
        if confirmed && self.history.disruption_event(self.claim, AT_ONCE).is_some() {
            return None;
        }
        if self.has_event(&EventKind::InterruptionNotice, AT_ONCE) {
            return Some((
                Cause::Interrupted,
                "The cloud provider gave notice of an interruption just before the deletion.".into(),
            ));
        }
        let certain = self.expired(TimeDelta::zero()).or_else(|| self.pool_deleted());
        if certain.is_some() || confirmed {
            return certain;
        }
        let likely = self.launch_refused().or_else(|| self.scaled_down()).or_else(|| self.never_registered());
        let likely = likely.or_else(|| self.counted_interruption()).or_else(|| self.instance_gone());
        let early = || self.expired(SKEW).filter(|_| !tainted && self.may_have_counted(&["expired"]));
        Some(likely.or_else(early).unwrap_or_else(|| self.unexplained(tainted)))
    }

    fn has_counted(&self, reasons: &[&str]) -> bool {
        self.counted.iter().flatten().any(|reason| reasons.contains(reason))
    }

    fn may_have_counted(&self, reasons: &[&str]) -> bool {
        self.counted.is_none() || self.has_counted(reasons)
    }

    fn has_event(&self, kind: &EventKind, late: TimeDelta) -> bool {
        self.history.events_at_deletion(self.claim, late).any(|event| event.kind == *kind)
    }

    /// The provider's status checks set the drain deadline just as repair does.
    fn forced(&self) -> Option<Finding> {
        self.deletion.forced.then(|| {
            let repair =
                || (Cause::Repaired, "Node repair removed the unhealthy node, with no time to drain.".into());
            let interrupted =
                self.has_counted(&["instance_status", "system_status"]) && !self.has_counted(&["unhealthy"]);
            self.counted_interruption().filter(|_| interrupted).unwrap_or_else(repair)
        })
    }

    fn node_first(&self) -> Option<Finding> {
        self.history.node_was_deleted_first(self.claim).then(|| {
            (
                Cause::External,
                "The Node was deleted before its NodeClaim, so by a person or another controller.".into(),
            )
        })
    }

    fn expired(&self, early: TimeDelta) -> Option<Finding> {
        let (expiry, after) = (self.claim.object.expires_at()?, self.claim.object.expire_after?);
        (self.deletion.at >= expiry - early).then(|| {
            (Cause::Expired, format!("The NodeClaim reached its expireAfter of {}.", duration::format(after)))
        })
    }

    fn pool_deleted(&self) -> Option<Finding> {
        let (history, claim) = (self.history, &self.claim.object);
        let pool = history.pool(&claim.meta.pool).filter(|_| !claim.meta.pool.is_empty())?;
        let deleted = match pool.stored() {
            None => {
                claim.owner_uid.is_some()
                    || pool.versions.since(self.deletion.seen_at - SKEW).next().is_some()
            }
            Some(stored) if claim.owner_uid.as_ref().is_some_and(|owner| *owner != stored.meta.uid) => true,
            Some(stored) => stored.meta.deleted_at.is_some_and(|at| at <= self.deletion.at),
        };
        (deleted && pool.unreadable == 0 && history.watches().is_synced(Kind::NodePool)).then(|| {
            (Cause::NodepoolDeleted, "Its NodePool was deleted, which takes the pool's nodes with it.".into())
        })
    }

    fn scaled_down(&self) -> Option<Finding> {
        let pool = self.history.pool(&self.claim.object.meta.pool)?;
        let replicas = pool
            .versions
            .since(self.deletion.seen_at - LAG)
            .filter_map(|stored| stored.spec.replicas())
            .min()?;
        let claims = self.deletion.steady_claims;
        (self.deletion.seen == Seen::Live && u64::from(claims) > replicas).then(|| {
            (
                Cause::ScaledDown,
                format!("The static pool had {claims} NodeClaims for {replicas} replicas and scaled down."),
            )
        })
    }

    fn launch_refused(&self) -> Option<Finding> {
        (!self.claim.object.initialized && self.has_event(&EventKind::LaunchFailed, LAG)).then(|| {
            (Cause::LaunchFailed, "The provider could not launch an instance for the NodeClaim.".into())
        })
    }

    fn never_registered(&self) -> Option<Finding> {
        let claim = &self.claim.object;
        let timed_out = claim
            .meta
            .created_at
            .is_some_and(|created| self.deletion.at - created >= REGISTRATION_TIMEOUT - SKEW);
        let failed = if claim.registered || claim.node_name.is_some() {
            self.has_counted(&LAUNCH_FAILURES)
        } else {
            !claim.launched || timed_out || self.may_have_counted(&LAUNCH_FAILURES)
        };
        (!claim.initialized && failed)
            .then(|| (Cause::LaunchFailed, "The NodeClaim never became a working node.".into()))
    }

    fn counted_interruption(&self) -> Option<Finding> {
        self.has_counted(&INTERRUPTIONS).then(|| {
            (
                Cause::Interrupted,
                "Karpenter counted an interruption in this pool at the moment of the deletion.".into(),
            )
        })
    }

    /// People delete broken nodes too, which only Karpenter's counter can tell apart.
    fn instance_gone(&self) -> Option<Finding> {
        let before = self.deletion.seen_at;
        let lost = match self.history.node_of(self.claim) {
            Some(node) => {
                let vanished = node.gone_at.is_some_and(|gone| {
                    gone <= before && node.object.meta.deleted_at.is_none_or(|at| at < self.deletion.at)
                });
                vanished
                    || node.not_ready_since.is_some_and(|since| {
                        since < before - LAG || since <= before && self.counted.is_some()
                    })
            }
            None => self.claim.object.registered,
        };
        let seen = self.deletion.seen == Seen::Live
            && self.history.watches().unbroken(Kind::Node, before, self.history.now());
        (lost && seen && self.may_have_counted(&["garbage_collected"])).then(|| {
            (
                Cause::InstanceGone,
                "The Node was missing or NotReady and its instance was gone, so Karpenter cleaned up.".into(),
            )
        })
    }

    /// `external` needs every other cause to have had its chance to show.
    fn unexplained(&self, tainted: bool) -> Finding {
        let (watches, seen_at) = (self.history.watches(), self.deletion.seen_at);
        let unbroken = |kind| watches.unbroken(kind, seen_at, self.history.now());
        let could_be_voluntary = !self.history.release().has_reason_condition
            && (self.counted.is_none()
                || self.counted.iter().flatten().any(|name| name.parse::<Reason>().is_ok()));
        let doubt = if self.deletion.seen != Seen::Live || !Kind::REQUIRED.into_iter().all(unbroken) {
            "The deletion began while the exporter could not see all of the cluster."
        } else if watches.stopped_before(seen_at + LAG) {
            "The exporter stopped just after the deletion began, before its cause could show."
        } else if tainted && could_be_voluntary {
            "The node was tainted and then deleted, but nothing shows whether Karpenter or a person did it."
        } else if !unbroken(Kind::Event) {
            "The NodeClaim was deleted without a mark. Events were not readable, so an interruption cannot be told from a person."
        } else {
            return (
                Cause::External,
                "The NodeClaim was deleted with no sign of Karpenter, so by a person or another controller."
                    .into(),
            );
        };
        (Cause::Unknown, doubt.into())
    }
}
