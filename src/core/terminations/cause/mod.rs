//! What deleted a NodeClaim. Most paths leave no direct sign, so the order of these tests matters.
//!
//! `signs` reads the objects and Events, `counters` shares out the rises of Karpenter's counter, and
//! `details` says more about a cause once it is found.

mod counters;
mod details;
mod signs;

use chrono::TimeDelta;

use self::counters::Counted;
pub use self::details::repaired_condition;
use self::signs::{AT_ONCE, Lost};
use super::record::Cause;
use crate::core::budget::{Reason, duration};
use crate::core::history::{Claim, Confirmation, Deletion, EventKind, History, LAG, SKEW, Seen};
use crate::core::observation::Kind;
use crate::core::words::either;

/// Karpenter gives up on a launch after 5 minutes, and on registration after 15.
const REGISTRATION_TIMEOUT: TimeDelta = TimeDelta::minutes(15);

#[derive(Debug)]
pub struct Finding {
    pub cause: Cause,
    pub sentence: String,
    pub detail: Option<String>,
    /// For `unknown`, the causes that fit the evidence, where that narrows them down.
    pub candidates: Vec<Cause>,
}

impl Finding {
    fn new(cause: Cause, sentence: impl Into<String>) -> Self {
        Self { cause, sentence: sentence.into(), detail: None, candidates: Vec::new() }
    }

    /// `lead` is a sentence without its full stop.
    fn detailed(cause: Cause, lead: &str, detail: Option<String>) -> Self {
        let more = detail.as_ref().map(|detail| format!(" ({detail})")).unwrap_or_default();
        Self { detail, ..Self::new(cause, format!("{lead}{more}.")) }
    }

    fn one_of(candidates: impl IntoIterator<Item = Cause>, why: &str) -> Self {
        let candidates = Vec::from_iter(candidates);
        let sentence = format!("{why} The cause could be {}.", either(&candidates));
        Self { candidates, ..Self::new(Cause::Unknown, sentence) }
    }
}

/// What a finding could draw on. One that has less than an earlier one does not correct it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Support {
    events: usize,
    counters: bool,
}

impl Support {
    pub fn has_all_of(self, earlier: Self) -> bool {
        self.events >= earlier.events && self.counters >= earlier.counters
    }
}

/// A claim that is being deleted, with the evidence around that moment.
#[derive(Clone, Copy)]
pub struct Removal<'a> {
    history: &'a History,
    claim: &'a Claim,
    deletion: Deletion,
}

impl<'a> Removal<'a> {
    pub fn of(history: &'a History, claim: &'a Claim) -> Option<Self> {
        Some(Self { history, claim, deletion: claim.deletion? })
    }

    pub fn support(self) -> Support {
        Support {
            events: self.events(SKEW).filter(|kind| kind.tells_of_deletion()).count(),
            counters: self.is_covered(),
        }
    }

    /// `None` if the deletion is the voluntary one that Karpenter confirmed.
    pub fn other_cause(self, confirmation: Option<Confirmation>) -> Option<Finding> {
        if self.has_interruption_event() {
            return Some(self.interrupted(
                "The cloud provider interrupted the instance, and Karpenter deleted the NodeClaim",
            ));
        }
        if self.deletion.seen == Seen::Never {
            let unseen = "The NodeClaim disappeared while the exporter was not watching.";
            return (!self.has_disruption_event(LAG)).then(|| Finding::new(Cause::Unknown, unseen));
        }
        let forced =
            (confirmation != Some(Confirmation::For(Reason::Unhealthy))).then(|| self.forced()).flatten();
        if let Some(finding) = self.failed_reboot().or(forced).or_else(|| self.node_first()) {
            return Some(finding);
        }
        if confirmation.is_some() && self.has_disruption_event(AT_ONCE) {
            return None;
        }
        if self.notice().is_some() {
            return Some(
                self.interrupted(
                    "The cloud provider gave notice of an interruption just before the deletion",
                ),
            );
        }
        match (self.expired(TimeDelta::zero()).or_else(|| self.pool_deleted()), confirmation) {
            (Some(certain), _) => Some(certain),
            (None, Some(Confirmation::For(reason))) if self.claim.reason_condition.is_some() => {
                self.despite_mark(reason)
            }
            (None, Some(_)) => None,
            (None, None) => Some(self.unmarked()),
        }
    }

    /// A marked claim that goes without Karpenter's Event may have been taken by something else.
    fn despite_mark(self, reason: Reason) -> Option<Finding> {
        let counted = self.counted_as_disruption(reason);
        if counted == Counted::Yes || self.has_disruption_event(LAG) {
            return None;
        }
        // A node is NotReady when it is repaired, so that alone is no sign of another cause.
        let lost = self.lost().filter(|lost| reason != Reason::Unhealthy || *lost == Lost::Missing);
        let rivals = [
            (lost.is_some() || self.counted_as_garbage().is_possible(), Cause::InstanceGone),
            (self.counted_as_interruption().is_possible(), Cause::Interrupted),
            (self.node_was_seen_going_first(), Cause::External),
        ];
        let rivals: Vec<Cause> =
            rivals.into_iter().filter_map(|(fits, cause)| fits.then_some(cause)).collect();
        let was_not_the_command = match counted {
            Counted::No
                if self.counted_as_garbage() == Counted::Yes
                    || self.counted_as_interruption() == Counted::Yes =>
            {
                true
            }
            Counted::No => {
                self.is_long_covered()
                    && (!rivals.is_empty() || self.history.controller().has_commanded(reason))
            }
            Counted::Unseen => lost == Some(Lost::Missing),
            Counted::Perhaps | Counted::Yes => false,
        };
        if was_not_the_command {
            return Some(self.unmarked());
        }
        let why =
            "Karpenter had marked the node for disruption, but nothing shows that this is what deleted it.";
        (!rivals.is_empty()).then(|| Finding::one_of([reason.into()].into_iter().chain(rivals), why))
    }

    fn unmarked(self) -> Finding {
        let early = || {
            let may_be_counted =
                !self.is_covered() || self.counted_reasons().any(|reason| reason == "expired");
            self.expired(SKEW).filter(|_| self.claim.standing_mark().is_none() && may_be_counted)
        };
        let likely = self.launch_refused().or_else(|| self.scaled_down()).or_else(|| self.never_registered());
        likely.or_else(|| self.lost_or_interrupted()).or_else(early).unwrap_or_else(|| self.unexplained())
    }

    fn interrupted(self, lead: &str) -> Finding {
        Finding::detailed(Cause::Interrupted, lead, self.interruption_kind())
    }

    fn failed_reboot(self) -> Option<Finding> {
        let failure = self.events(LAG).find_map(|kind| match kind {
            EventKind::RebootFailed(message) => Some(format!(": {message}")),
            _ => None,
        });
        let failed = failure.is_some() || self.deletion.forced && self.counted_as_forceful() == Counted::No;
        (self.claim.object.is_rebooting() && failed).then(|| {
            let lead = format!(
                "Karpenter gave up on a reboot{}. It deleted the unhealthy node",
                failure.unwrap_or_default()
            );
            Finding::detailed(Cause::Repaired, &lead, repaired_condition(self.history, self.claim))
        })
    }

    /// A provider's failed status checks set the drain deadline just as repair does.
    fn forced(self) -> Option<Finding> {
        if !self.deletion.forced {
            return None;
        }
        let condition = repaired_condition(self.history, self.claim);
        let in_doubt =
            match self.counted_as_forceful() {
                Counted::Yes => {
                    return Some(self.interrupted(
                        "The instance failed a status check, and Karpenter deleted the NodeClaim",
                    ));
                }
                _ if self.notice().is_some() && condition.is_none() => return None,
                Counted::Perhaps => true,
                Counted::Unseen => {
                    condition.is_none()
                        && !self.was_watching(Kind::Event)
                        && self.history.provider(self.pool()).interrupts_forcefully()
                }
                Counted::No => false,
            };
        Some(match in_doubt {
            true => Finding::one_of(
                [Cause::Repaired, Cause::Interrupted],
                "The NodeClaim was deleted with no time to drain.",
            ),
            false => Finding::detailed(
                Cause::Repaired,
                "Node repair removed the unhealthy node, with no time to drain",
                condition,
            ),
        })
    }

    fn node_first(self) -> Option<Finding> {
        if self.was_reaped() {
            return Some(Finding::new(
                Cause::InstanceGone,
                "The instance no longer existed, so the cloud controller deleted its Node.",
            ));
        }
        self.history.node_was_deleted_first(self.claim).then(|| {
            self.maybe_reaped().unwrap_or_else(|| {
                Finding::new(
                    Cause::External,
                    "The Node was deleted before its NodeClaim, so something other than Karpenter deleted it.",
                )
            })
        })
    }

    /// For a Node that went first. Only an Event shows that the cloud controller deleted it.
    fn maybe_reaped(self) -> Option<Finding> {
        let would_have_heard = self.was_watching(Kind::Event) && self.history.has_heard_any_event();
        let why = "The Node was NotReady and was deleted before its NodeClaim, and no Events show whether the cloud controller did that.";
        (self.lost().is_some() && !would_have_heard)
            .then(|| Finding::one_of([Cause::InstanceGone, Cause::External], why))
    }

    fn expired(self, early: TimeDelta) -> Option<Finding> {
        let (expiry, created) = (self.history.expires_at(self.claim)?, self.claim.object.meta.created_at?);
        (self.deletion.at >= expiry - early).then(|| {
            Finding::new(
                Cause::Expired,
                format!("The NodeClaim reached its expireAfter of {}.", duration::format(expiry - created)),
            )
        })
    }

    fn pool_deleted(self) -> Option<Finding> {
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
        (deleted && is_known).then(|| {
            Finding::new(
                Cause::NodepoolDeleted,
                "Its NodePool was deleted, which also deletes the NodePool's nodes.",
            )
        })
    }

    fn scaled_down(self) -> Option<Finding> {
        let versions =
            self.history.pool(self.pool())?.versions.between(self.deletion.seen_at - LAG, self.settled_at());
        let (replicas, claims) =
            (versions.filter_map(|stored| stored.spec.replicas()).min()?, self.deletion.steady_claims);
        (self.deletion.seen == Seen::Live && u64::from(claims) > replicas).then(|| {
            Finding::new(
                Cause::ScaledDown,
                format!(
                    "The static NodePool had {claims} NodeClaims for {replicas} replicas and scaled down."
                ),
            )
        })
    }

    fn launch_refused(self) -> Option<Finding> {
        let lead = "The provider could not launch an instance for the NodeClaim";
        Some(Finding::detailed(Cause::LaunchFailed, lead, Some(self.launch_refusal()?.into())))
    }

    fn never_registered(self) -> Option<Finding> {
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
        failed.then(|| {
            Finding::detailed(
                Cause::LaunchFailed,
                "The NodeClaim never became a working node",
                self.launch_failure(timed_out),
            )
        })
    }

    /// Broken nodes are also deleted by hand, which only Karpenter's counter can tell apart.
    fn lost_or_interrupted(self) -> Option<Finding> {
        let gone = || {
            Finding::new(
                Cause::InstanceGone,
                "The Node was missing or NotReady and its instance was gone, so Karpenter deleted the NodeClaim.",
            )
        };
        Some(match (self.counted_as_garbage(), self.counted_as_interruption()) {
            (Counted::Yes, _) => gone(),
            (_, Counted::Yes) => self.interrupted(
                "Karpenter's metrics counted an interruption in this NodePool at the moment of the deletion",
            ),
            (_, Counted::Unseen) if self.lost()? == Lost::Briefly => Finding::one_of(
                [Cause::InstanceGone, Cause::External],
                "The Node had only just become NotReady, and there are no metrics from Karpenter to show whether it deleted the NodeClaim because the instance was gone.",
            ),
            (_, Counted::Unseen) => gone(),
            (Counted::No, Counted::No) => return None,
            (garbage, interruption) => {
                let counted = [(garbage, Cause::InstanceGone), (interruption, Cause::Interrupted)];
                let possible =
                    counted.into_iter().filter_map(|(counted, cause)| counted.is_possible().then_some(cause));
                Finding::one_of(
                    possible.chain([Cause::External]),
                    "More NodeClaims of this NodePool were deleted at that moment than Karpenter's metrics count, and no Event shows which of them Karpenter deleted.",
                )
            }
        })
    }

    /// The cause is `external` only if the evidence of every other cause would have been seen.
    fn unexplained(self) -> Finding {
        let or_external =
            |causes: &[Cause], why: &str| Finding::one_of([causes, &[Cause::External]].concat(), why);
        let could_be_voluntary = !self.history.release(self.pool()).rules().has_reason_condition
            && (!self.is_covered() || self.counted_reasons().any(|name| name.parse::<Reason>().is_ok()));
        if self.deletion.seen != Seen::Live || !Kind::REQUIRED.into_iter().all(|kind| self.was_watching(kind))
        {
            Finding::new(
                Cause::Unknown,
                "The deletion began while the exporter could not see all of the cluster.",
            )
        } else if self.history.watches().stopped_before(self.deletion.seen_at + LAG) {
            Finding::new(
                Cause::Unknown,
                "The exporter stopped just after the deletion began, before it could find the cause.",
            )
        } else if self.claim.standing_mark().is_some() && could_be_voluntary {
            let why = "The node was tainted and then deleted, but nothing shows whether Karpenter did that.";
            or_external(&Reason::EXCEPT_REPAIR.map(Cause::from), why)
        } else if let Some(finding) = self.maybe_reaped().filter(|_| self.node_was_seen_going_first()) {
            finding
        } else if let Some(silent) = self.claim.object.silent_deletion {
            let why = format!(
                "The provider deletes such a NodeClaim at {}, without an Event or a metric.",
                silent.what
            );
            or_external(&[Cause::Interrupted], &why)
        } else if self.claim.object.is_rebooting() {
            or_external(
                &[Cause::Repaired],
                "The node was being rebooted, and Karpenter deletes it if that fails.",
            )
        } else if !self.was_watching(Kind::Event) {
            let causes = [Cause::Interrupted, Cause::InstanceGone];
            let why = "The NodeClaim was deleted with no sign of its cause, and the exporter could not read Events.";
            or_external(&causes[..if self.lost().is_some() { 2 } else { 1 }], why)
        } else {
            Finding::new(
                Cause::External,
                "Nothing shows that Karpenter deleted the NodeClaim, so something outside Karpenter did.",
            )
        }
    }
}
