//! What deleted a NodeClaim. Most paths leave no direct sign, so the order of these tests matters.

use chrono::TimeDelta;
use itertools::Itertools;

use super::Context;
use super::mark::{Admission, Mark};
use super::record::Cause;
use crate::core::audit::cluster::claim::{Claim, Deletion, Sighting};
use crate::core::audit::cluster::notes::{Note, Sign};
use crate::core::audit::{Kind, LAG, SKEW};
use crate::core::budget::{Reason, duration};

/// Karpenter does not repeat an Event within two minutes, though it may retry the deletion.
const EVENT_LEAD: TimeDelta = TimeDelta::seconds(150);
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

/// What the claim's condition, or else an Event at its deletion, says of a voluntary disruption.
pub fn admission(context: &Context, claim: &Claim) -> Option<Admission> {
    let reason = match &claim.statement {
        Some(statement) => statement.condition.detail.parse().ok(),
        None => Removal::of(context, claim)?.announced(SKEW + LAG)?,
    };
    Some(reason.map_or(Admission::UnknownReason, Admission::For))
}

/// A claim that is being deleted, with the evidence around that moment.
pub struct Removal<'a> {
    context: &'a Context<'a>,
    claim: &'a Claim,
    deletion: Deletion,
    /// The reasons under which Karpenter counted a deletion in the pool just then, if we know.
    counted: Option<Vec<&'a str>>,
}

type Finding = (Cause, String);

impl<'a> Removal<'a> {
    pub fn of(context: &'a Context<'a>, claim: &'a Claim) -> Option<Self> {
        let deletion = claim.deletion?;
        let counted = context.controller.deletions_around(&claim.object.meta.pool, deletion.seen_at);
        let counted = counted.filter(|_| deletion.sighting == Sighting::Witnessed);
        Some(Self { context, claim, deletion, counted })
    }

    /// The cause and a sentence about it, or `None` if the deletion is the voluntary one that
    /// Karpenter admitted.
    pub fn other_cause(&self, admitted: bool, mark: Option<&Mark>) -> Option<Finding> {
        let tainted = mark.is_some_and(|mark| mark.stands);
        if self.noted(&Sign::Interrupted, LAG) {
            return Some((Cause::Interrupted, "The cloud provider interrupted the instance, and Karpenter deleted the NodeClaim ahead of it.".into()));
        }
        if self.deletion.sighting == Sighting::Missed {
            let unseen = "The NodeClaim went while the exporter could not see it.";
            return self.announced(LAG).is_none().then(|| (Cause::Unknown, unseen.into()));
        }
        if let Some(finding) = self.forced().or_else(|| self.node_first()) {
            return Some(finding);
        }
        if admitted && self.announced(AT_ONCE).is_some() {
            return None;
        }
        if self.noted(&Sign::InterruptionNotice, AT_ONCE) {
            return Some((
                Cause::Interrupted,
                "The cloud provider gave notice of an interruption just before the deletion.".into(),
            ));
        }
        let certain = self.expired(TimeDelta::zero()).or_else(|| self.pool_deleted());
        if certain.is_some() || admitted {
            return certain;
        }
        let likely = self.launch_refused().or_else(|| self.scaled_down()).or_else(|| self.never_registered());
        let likely = likely.or_else(|| self.counted_interruption()).or_else(|| self.instance_gone());
        let early = || self.expired(SKEW).filter(|_| !tainted && self.may_have_counted(&["expired"]));
        Some(likely.or_else(early).unwrap_or_else(|| self.unexplained(tainted)))
    }

    /// The one voluntary reason that Karpenter counted, for a release that states none.
    pub fn counted_reason(&self) -> Option<Reason> {
        let possible = !self.context.release.states_reason
            && self.node_first().is_none()
            && self.expired(TimeDelta::zero()).is_none();
        self.counted_voluntary().unique().exactly_one().ok().filter(|_| possible)
    }

    fn counted_voluntary(&self) -> impl Iterator<Item = Reason> {
        self.counted.iter().flatten().filter_map(|reason| reason.parse().ok())
    }

    fn has_counted(&self, reasons: &[&str]) -> bool {
        self.counted.iter().flatten().any(|reason| reasons.contains(reason))
    }

    fn may_have_counted(&self, reasons: &[&str]) -> bool {
        self.counted.is_none() || self.has_counted(reasons)
    }

    /// Events from shortly before the deletion until `late` after it.
    fn notes(&self, late: TimeDelta) -> impl Iterator<Item = &Note> {
        let Deletion { at, sighting, .. } = self.deletion;
        let near = move |note: &&Note| {
            note.at <= at + late && (sighting == Sighting::Missed || note.at >= at - EVENT_LEAD)
        };
        self.context.cluster.notes_on(self.claim).filter(near)
    }

    fn noted(&self, sign: &Sign, late: TimeDelta) -> bool {
        self.notes(late).any(|note| note.sign == *sign)
    }

    /// The reason in `DisruptionTerminating`.
    pub fn announced(&self, late: TimeDelta) -> Option<Option<Reason>> {
        self.notes(late).find_map(|note| match note.sign {
            Sign::Disrupting(reason) => Some(reason),
            _ => None,
        })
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

    /// Within one second the order is unknown; long before, it was not the Node that took the claim.
    fn node_first(&self) -> Option<Finding> {
        let node = self.context.node?;
        let vanished_long_before = node.gone_at.is_some_and(|gone| gone < self.deletion.seen_at - LAG);
        let first = node.object.meta.deleted_at? < self.deletion.at
            && !(vanished_long_before && self.deletion.sighting == Sighting::Witnessed);
        first.then(|| {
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
        let (cluster, claim) = (self.context.cluster, &self.claim.object);
        let pool = cluster.pools.get(&claim.meta.pool).filter(|_| !claim.meta.pool.is_empty())?;
        let deleted = match pool.stored() {
            None => {
                claim.owner_uid.is_some() || pool.specs_since(self.deletion.seen_at - SKEW).next().is_some()
            }
            Some(stored) if claim.owner_uid.as_ref().is_some_and(|owner| *owner != stored.meta.uid) => true,
            Some(stored) => stored.meta.deleted_at.is_some_and(|at| at <= self.deletion.at),
        };
        (deleted && pool.unreadable == 0 && cluster.watches.is_synced(Kind::NodePool)).then(|| {
            (Cause::NodepoolDeleted, "Its NodePool was deleted, which takes the pool's nodes with it.".into())
        })
    }

    fn scaled_down(&self) -> Option<Finding> {
        let pool = self.context.cluster.pools.get(&self.claim.object.meta.pool)?;
        let replicas =
            pool.specs_since(self.deletion.seen_at - LAG).filter_map(|spec| spec.replicas()).min()?;
        let claims = self.deletion.steady_claims;
        (self.deletion.sighting == Sighting::Witnessed && u64::from(claims) > replicas).then(|| {
            (
                Cause::ScaledDown,
                format!("The static pool had {claims} NodeClaims for {replicas} replicas and scaled down."),
            )
        })
    }

    fn launch_refused(&self) -> Option<Finding> {
        (!self.claim.object.initialized && self.noted(&Sign::LaunchFailed, LAG)).then(|| {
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
        let lost = match self.context.node {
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
        let seen = self.deletion.sighting == Sighting::Witnessed
            && self.context.cluster.watches.unbroken_since(Kind::Node, before);
        (lost && seen && self.may_have_counted(&["garbage_collected"])).then(|| {
            (
                Cause::InstanceGone,
                "The Node was missing or NotReady and its instance was gone, so Karpenter cleaned up.".into(),
            )
        })
    }

    /// `external` needs every other cause to have had its chance to show.
    fn unexplained(&self, tainted: bool) -> Finding {
        let (watches, seen_at) = (&self.context.cluster.watches, self.deletion.seen_at);
        let unbroken = |kind| watches.unbroken_since(kind, seen_at);
        let could_be_voluntary = !self.context.release.states_reason
            && (self.counted.is_none() || self.counted_voluntary().next().is_some());
        let doubt = if self.deletion.sighting != Sighting::Witnessed
            || !Kind::REQUIRED.into_iter().all(unbroken)
        {
            "The deletion began while the exporter could not see all of the cluster."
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
