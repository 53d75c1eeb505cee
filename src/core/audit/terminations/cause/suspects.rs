//! Whether the evidence fits each cause, taken by itself.

use chrono::TimeDelta;

use super::counters::Counted;
use super::details::repaired_condition;
use super::finding::{Finding, Riddle, Sign};
use super::removal::Removal;
use super::signs::Lost;
use crate::core::audit::history::{EventKind, LAG, SKEW, Seen};
use crate::core::audit::observation::Kind;
use crate::core::audit::terminations::record::Cause;
use crate::core::karpenter::budget::Reason;

/// Karpenter gives up on a launch after 5 minutes, and on registration after 15.
const REGISTRATION_TIMEOUT: TimeDelta = TimeDelta::minutes(15);

impl Removal<'_> {
    pub(super) fn gone_unseen() -> Finding {
        Finding::one_of([], Riddle::GoneUnseen)
    }

    pub(super) fn interrupted(self) -> Option<Finding> {
        self.has_interruption_event().then(|| self.interruption(Sign::InterruptionEvent))
    }

    pub(super) fn given_notice(self) -> Option<Finding> {
        self.notice().map(|_| self.interruption(Sign::InterruptionNotice))
    }

    fn interruption(self, sign: Sign) -> Finding {
        Finding::detailed(sign, self.interruption_kind())
    }

    /// For a marked claim that goes without Karpenter's Event.
    pub(super) fn was_not_the_command(self, reason: Reason) -> bool {
        let is_counted_otherwise =
            || [self.counted_as_garbage(), self.counted_as_interruption()].contains(&Counted::Yes);
        let would_be_counted =
            || !self.rivals(reason).is_empty() || self.history.controller().has_commanded(reason);
        !self.has_disruption_event(LAG)
            && match self.counted_as_disruption(reason) {
                Counted::No => is_counted_otherwise() || self.is_long_covered() && would_be_counted(),
                Counted::Unseen => self.lost() == Some(Lost::Missing),
                Counted::Perhaps | Counted::Yes => false,
            }
    }

    pub(super) fn rivals_of_the_mark(self, reason: Reason) -> Option<Finding> {
        if self.counted_as_disruption(reason) == Counted::Yes || self.has_disruption_event(LAG) {
            return None;
        }
        let rivals = Some(self.rivals(reason)).filter(|rivals| !rivals.is_empty())?;
        Some(Finding::one_of([reason.into()].into_iter().chain(rivals), Riddle::MarkedWithoutEvent))
    }

    fn rivals(self, reason: Reason) -> Vec<Cause> {
        // A node is NotReady when it is repaired, so that alone is no sign of another cause.
        let is_lost = self.lost().is_some_and(|lost| reason != Reason::Unhealthy || lost == Lost::Missing);
        let rivals = [
            (is_lost || self.counted_as_garbage().is_possible(), Cause::InstanceGone),
            (self.counted_as_interruption().is_possible(), Cause::Interrupted),
            (self.node_was_seen_going_first(), Cause::External),
        ];
        rivals.into_iter().filter_map(|(fits, cause)| fits.then_some(cause)).collect()
    }

    pub(super) fn failed_reboot(self) -> Option<Finding> {
        let failure = self.events(LAG).find_map(|kind| match kind {
            EventKind::RebootFailed(message) => Some(message.to_string()),
            _ => None,
        });
        let failed = failure.is_some() || self.deletion.forced && self.counted_as_forceful() == Counted::No;
        (self.claim.object.is_rebooting() && failed).then(|| {
            Finding::detailed(Sign::FailedReboot(failure), repaired_condition(self.history, self.claim))
        })
    }

    /// A provider's failed status checks set the drain deadline just as repair does.
    pub(super) fn forced(self) -> Option<Finding> {
        if !self.deletion.forced {
            return None;
        }
        let condition = repaired_condition(self.history, self.claim);
        let may_be_unheard = condition.is_none()
            && !self.was_watching(Kind::Event)
            && self.history.provider(self.pool()).interrupts_forcefully();
        let in_doubt = || Some(Finding::one_of([Cause::Repaired, Cause::Interrupted], Riddle::Forced));
        match self.counted_as_forceful() {
            Counted::Yes => Some(self.interruption(Sign::FailedStatusCheck)),
            _ if self.notice().is_some() && condition.is_none() => None,
            Counted::Perhaps => in_doubt(),
            Counted::Unseen if may_be_unheard => in_doubt(),
            Counted::Unseen | Counted::No => Some(Finding::detailed(Sign::ForcedRepair, condition)),
        }
    }

    pub(super) fn reaped(self) -> Option<Finding> {
        self.was_reaped().then(|| Finding::of(Sign::Reaped))
    }

    pub(super) fn node_first(self) -> Option<Finding> {
        let finding = || self.maybe_reaped().unwrap_or_else(|| self.external(Sign::NodeFirst));
        self.history.node_was_deleted_first(self.claim).then(finding)
    }

    /// For a Node that went first. Only an Event shows that the cloud controller deleted it.
    fn maybe_reaped(self) -> Option<Finding> {
        let would_have_heard = self.was_watching(Kind::Event) && self.history.has_heard_any_event();
        (self.lost().is_some() && !would_have_heard)
            .then(|| Finding::one_of([Cause::InstanceGone, Cause::External], Riddle::MaybeReaped))
    }

    fn external(self, sign: Sign) -> Finding {
        if self.history.provider(self.pool()).is_foreign() {
            return Finding::one_of([Cause::Interrupted, Cause::External], Riddle::ForeignProvider);
        }
        Finding::of(sign)
    }

    pub(super) fn expired_on_time(self) -> Option<Finding> {
        self.expired(TimeDelta::zero())
    }

    /// Clocks differ.
    pub(super) fn expired_early(self) -> Option<Finding> {
        let may_be_counted = !self.is_covered() || self.counted_reasons().any(|reason| reason == "expired");
        if may_be_counted && self.claim.standing_mark().is_none() { self.expired(SKEW) } else { None }
    }

    fn expired(self, early: TimeDelta) -> Option<Finding> {
        let (expiry, created) = (self.history.expires_at(self.claim)?, self.claim.object.meta.created_at?);
        (self.deletion.at >= expiry - early).then(|| Finding::of(Sign::Expired(expiry - created)))
    }

    pub(super) fn pool_deleted(self) -> Option<Finding> {
        let (history, claim, settled_at) = (self.history, &self.claim.object, self.settled_at());
        let pool = history.pool(&claim.meta.pool).filter(|_| !claim.meta.pool.is_empty())?;
        let deleted = match pool.versions.exactly_at(settled_at) {
            None => {
                claim.owner_uid.is_some()
                    || pool.versions.between(self.deletion.seen_at - SKEW, settled_at).next().is_some()
            }
            Some(stored) if claim.owner_uid.as_ref().is_some_and(|owner| *owner != stored.meta.uid) => true,
            Some(stored) => stored.meta.deleted_at.is_some_and(|at| at <= self.deletion.at),
        };
        let is_known = pool.readable_since(settled_at)
            && history.watches().unbroken(Kind::NodePool, settled_at, settled_at);
        (deleted && is_known).then(|| Finding::of(Sign::PoolDeleted))
    }

    pub(super) fn scaled_down(self) -> Option<Finding> {
        let claims = self.deletion.steady_claims;
        let replicas = self.replicas().filter(|replicas| u64::from(claims) > *replicas)?;
        (self.deletion.seen == Seen::Live).then(|| Finding::of(Sign::ScaledDown { claims, replicas }))
    }

    /// A static pool can scale down the replacement that it has just launched, which looks like a failed launch.
    pub(super) fn unwanted_replacement(self) -> Option<Finding> {
        let claim = &self.claim.object;
        let is_fresh = claim.meta.created_at.is_some_and(|created| self.deletion.at - created < SKEW);
        let causes: &[Cause] = match self.counted_as_launch_failure() {
            _ if !is_fresh || claim.initialized || !self.has_too_many_with_marked() => return None,
            Counted::Yes => return None,
            Counted::No => &[Cause::ScaledDown, Cause::External],
            Counted::Perhaps | Counted::Unseen => &[Cause::ScaledDown, Cause::LaunchFailed, Cause::External],
        };
        Some(Finding::one_of(causes.iter().copied(), Riddle::DuringStaticReplacement))
    }

    fn has_too_many_with_marked(self) -> bool {
        let claims = u64::from(self.deletion.steady_claims + self.deletion.marked_claims);
        self.replicas().is_some_and(|replicas| claims > replicas)
    }

    fn replicas(self) -> Option<u64> {
        let versions =
            self.history.pool(self.pool())?.versions.between(self.deletion.seen_at - LAG, self.settled_at());
        versions.filter_map(|stored| stored.spec.replicas()).min()
    }

    pub(super) fn launch_refused(self) -> Option<Finding> {
        Some(Finding::detailed(Sign::LaunchRefused, Some(self.launch_refusal()?.into())))
    }

    pub(super) fn never_registered(self) -> Option<Finding> {
        let claim = &self.claim.object;
        let timed_out = claim
            .meta
            .created_at
            .is_some_and(|created| self.deletion.at - created >= REGISTRATION_TIMEOUT - SKEW);
        let failed = match self.counted_as_launch_failure() {
            _ if claim.initialized => false,
            counted if claim.registered || claim.node_name.is_some() => counted == Counted::Yes,
            counted => !claim.launched || timed_out || counted != Counted::No,
        };
        failed.then(|| Finding::detailed(Sign::NeverRegistered, self.launch_failure(timed_out)))
    }

    /// Broken nodes are also deleted by hand, which only Karpenter's counter can tell apart.
    pub(super) fn lost_or_interrupted(self) -> Option<Finding> {
        Some(match (self.counted_as_garbage(), self.counted_as_interruption()) {
            (Counted::Yes, _) => Finding::of(Sign::InstanceGone),
            (_, Counted::Yes) => self.interruption(Sign::InterruptionCounted),
            (_, Counted::Unseen) if self.lost()? == Lost::Briefly => {
                Finding::one_of([Cause::InstanceGone, Cause::External], Riddle::BrieflyNotReady)
            }
            (_, Counted::Unseen) => Finding::of(Sign::InstanceGone),
            (Counted::No, Counted::No) => return None,
            (garbage, interruption) => {
                let counted = [(garbage, Cause::InstanceGone), (interruption, Cause::Interrupted)];
                let possible =
                    counted.into_iter().filter_map(|(counted, cause)| counted.is_possible().then_some(cause));
                Finding::one_of(possible.chain([Cause::External]), Riddle::MoreThanCounted)
            }
        })
    }

    /// The cause is `external` only if the evidence of every other cause would have been seen.
    pub(super) fn unexplained(self) -> Finding {
        let or_external =
            |causes: &[Cause], riddle| Finding::one_of([causes, &[Cause::External]].concat(), riddle);
        let could_be_voluntary = !self.history.release(self.pool()).rules().has_reason_condition
            && (!self.is_covered() || self.counted_reasons().any(|name| name.parse::<Reason>().is_ok()));
        if self.deletion.seen != Seen::Live || !Kind::REQUIRED.into_iter().all(|kind| self.was_watching(kind))
        {
            Finding::one_of([], Riddle::BegunUnseen)
        } else if self.history.watches().stopped_before(self.deletion.seen_at + LAG) {
            Finding::one_of([], Riddle::StoppedTooSoon)
        } else if self.claim.standing_mark().is_some() && could_be_voluntary {
            or_external(&Reason::EXCEPT_REPAIR.map(Cause::from), Riddle::TaintedWithoutConfirmation)
        } else if self.node_was_seen_going_first()
            && let Some(finding) = self.maybe_reaped()
        {
            finding
        } else if let Some(silent) = self.claim.object.silent_deletion {
            or_external(&[Cause::Interrupted], Riddle::SilentDeletion(silent.what))
        } else if self.claim.object.is_rebooting() {
            or_external(&[Cause::Repaired], Riddle::Rebooting)
        } else if self.has_too_many_with_marked() {
            or_external(&[Cause::ScaledDown], Riddle::DuringStaticReplacement)
        } else if !self.was_watching(Kind::Event) {
            let causes = [Cause::Interrupted, Cause::InstanceGone];
            or_external(&causes[..if self.lost().is_some() { 2 } else { 1 }], Riddle::WithoutEvents)
        } else {
            self.external(Sign::NoSignOfKarpenter)
        }
    }
}
