//! One NodeClaim as its watch has shown it.

use super::mark::{Mark, ReasonCondition};
use super::node_counts::NodeState;
use super::series::Series;
use crate::core::audit::observation::{ClaimObject, Condition};
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::Reason;

/// How we learnt of a deletion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seen {
    /// The watch delivered the deletion as it began.
    Live,
    /// A list, or a watch that was late, showed the claim already deleting.
    InList,
    /// A list no longer showed the claim, or it went while it could not be decoded.
    Never,
}

#[derive(Clone, Copy, Debug)]
pub struct Deletion {
    /// The deletionTimestamp, or when we found the claim gone.
    pub at: Time,
    pub seen_at: Time,
    pub seen: Seen,
    /// The drain deadline had been set before the deletion, as repair does.
    pub forced: bool,
    /// How many of the pool's claims were neither deleting nor marked just before, and how many were marked.
    pub steady_claims: u32,
    pub marked_claims: u32,
}

/// All that one claim adds to its pool's counts, kept so that exactly that can be taken out again.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Counted {
    pub pool: Name,
    pub state: NodeState,
    pub steady: bool,
    pub drifted: bool,
    pub unhealthy: bool,
    /// NotReady is all that it has, which does not use the budget for repair.
    pub merely_not_ready: bool,
    pub impaired_since: Option<Time>,
    pub ever_initialized: bool,
    /// When either watch first showed it initialized.
    pub first_sign: Option<Time>,
}

#[derive(Clone, Debug, Default)]
pub struct Claim {
    pub object: Box<ClaimObject>,
    /// False while we know it only by name: from the ledger, or because it does not decode.
    pub decoded: bool,
    /// As it stood when the deletion began: some releases drop the condition afterwards.
    pub reason_condition: Option<Box<ReasonCondition>>,
    /// The latest, whether or not it still stands.
    pub mark: Option<Box<Mark>>,
    /// The marks whose condition was taken back.
    pub abandoned: Option<Series>,
    /// How `consolidateAfter` has begun anew since it last ran out.
    pub timer_resets: Option<Series>,
    /// When a pod last came or went before its deletion. The drain then moves the claim's own time.
    pub still_since: Option<Time>,
    /// When it was first seen initialized.
    pub initialized_at: Option<Time>,
    /// When its present reboot was first seen.
    pub rebooting_since: Option<Time>,
    pub deletion: Option<Deletion>,
    /// When it was first seen with `InstanceTerminating`, or gone.
    pub released_at: Option<Time>,
    pub gone_at: Option<Time>,
    /// It has been gone for so long that it bears on no mark, and is kept only as evidence.
    pub(super) retired: bool,
    pub(super) counted: Counted,
}

impl Claim {
    pub fn uid(&self) -> &Name {
        &self.object.meta.uid
    }

    /// The name that people know it by.
    pub fn label(&self) -> &Name {
        self.object.node_name.as_ref().unwrap_or(&self.object.meta.name)
    }

    pub fn standing_mark(&self) -> Option<&Mark> {
        self.mark.as_deref().filter(|mark| mark.stands)
    }

    /// When its drain is forced, if ever.
    pub fn drain_deadline(&self) -> Option<Time> {
        let by_grace_period = || self.deletion?.at.checked_add_signed(self.object.grace_period?);
        self.object.drain_deadline.or_else(by_grace_period)
    }

    pub fn is_spot(&self) -> bool {
        self.object.capacity_type.as_deref() == Some("spot")
    }

    pub fn had_drifted_at(&self, time: Option<Time>) -> bool {
        self.object.drifted.as_ref().is_some_and(|drift| drift.since.is_some() && drift.since < time)
    }

    /// Whether a mark stands that is known to be Karpenter's.
    pub fn is_marked(&self) -> bool {
        self.standing_mark().is_some_and(|mark| mark.confirmation.is_some())
    }

    /// A claim that is seen is alive, whatever an earlier list said.
    pub(super) fn update(&mut self, object: Box<ClaimObject>, now: Time, live: bool) {
        if self.gone_at.take().is_some() {
            (self.released_at, self.retired) = (None, false);
            self.deletion.take_if(|deletion| object.meta.deleted_at != Some(deletion.at));
        }
        let known = self.reason_condition.as_ref().map(|known| &known.condition);
        let stated = reason_for_mark(&object);
        if known != stated.as_ref() && self.deletion.is_none() {
            if stated.is_none() {
                Series::repeat(&mut self.abandoned, now);
            }
            self.reason_condition =
                stated.map(|condition| Box::new(ReasonCondition { condition, seen_at: now, live }));
        }
        if object.consolidatable || self.object.consolidatable {
            self.timer_resets = None;
        } else if let Some((before, last)) = self.object.last_pod_event.zip(object.last_pod_event)
            && before < last
        {
            self.timer_resets = Some(Series::after(self.timer_resets, before, last));
        }
        if object.meta.deleted_at.is_none() {
            self.still_since = object.last_pod_event;
        }
        self.rebooting_since = object.is_rebooting().then(|| self.rebooting_since.unwrap_or(now));
        self.initialized_at = object.initialized.then(|| self.initialized_at.unwrap_or(now));
        if object.instance_terminating {
            self.released_at.get_or_insert(now);
        }
        (self.object, self.decoded) = (object, true);
    }

    pub(super) fn begin_deletion(&mut self, now: Time, seen: Seen, [steady_claims, marked_claims]: [u32; 2]) {
        let object = &self.object;
        let at = object.meta.deleted_at.unwrap_or(now);
        // A terminationGracePeriod sets the same annotation, but afterwards and that much later.
        let forced = object.drain_deadline.is_some_and(|deadline| {
            let by_grace_period =
                object.grace_period.and_then(|grace| at.checked_add_signed(grace)) == Some(deadline);
            !by_grace_period && (deadline <= at || seen == Seen::Live && object.grace_period.is_none())
        });
        self.deletion.get_or_insert(Deletion {
            at,
            seen_at: now,
            seen,
            forced,
            steady_claims,
            marked_claims,
        });
    }

    pub(super) fn remove(&mut self, now: Time) {
        self.begin_deletion(now, Seen::Never, [0; 2]);
        self.released_at.get_or_insert(now);
        self.gone_at.get_or_insert(now);
    }
}

/// A reboot sets `DisruptionReason` too, and leaves it behind for a while. That confirms no mark. If a
/// mark overwrites it meanwhile, the condition keeps the reboot's time.
fn reason_for_mark(object: &ClaimObject) -> Option<Condition> {
    let condition = object.disruption_reason.as_deref()?.clone();
    match &object.reboot {
        Some(reboot) if reboot.is_under_way || condition.since <= reboot.since => {
            (condition.detail != Reason::Unhealthy.name()).then_some(Condition { since: None, ..condition })
        }
        _ => Some(condition),
    }
}
