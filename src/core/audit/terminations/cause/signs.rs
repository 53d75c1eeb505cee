//! What the objects and the Events show of one deletion.

use chrono::TimeDelta;

use super::removal::Removal;
use crate::core::audit::history::{CORRECTABLE_FOR, EventKind, LAG, Seen};
use crate::core::audit::observation::Kind;
use crate::core::basics::time::Time;

/// Timestamps are whole seconds, and an Event may follow its deletion.
pub const AT_ONCE: TimeDelta = TimeDelta::seconds(2);

/// How a claim's Node was out of service when the deletion began.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lost {
    Missing,
    ForLong,
    Briefly,
}

impl<'a> Removal<'a> {
    pub(super) fn pool(self) -> &'a str {
        &self.claim.object.meta.pool
    }

    /// What happens to the objects after this time says nothing about the deletion.
    pub(super) fn settled_at(self) -> Time {
        self.history.now().min(self.deletion.seen_at + LAG)
    }

    pub(super) fn was_watching(self, kind: Kind) -> bool {
        self.history.watches().unbroken(kind, self.deletion.seen_at, self.settled_at())
    }

    /// Those from shortly before the deletion until `late` after it, by their sender's clock.
    pub(super) fn events(self, late: TimeDelta) -> impl Iterator<Item = &'a EventKind> {
        self.history.events_at_deletion(self.claim, late).map(|event| &event.kind)
    }

    pub(super) fn has_disruption_event(self, late: TimeDelta) -> bool {
        self.history.disruption_event(self.claim, late).is_some()
    }

    /// The provider sends it only for a claim that it has itself deleted.
    pub(super) fn has_interruption_event(self) -> bool {
        let late = if self.has_disruption_event(LAG) { LAG } else { CORRECTABLE_FOR };
        self.events(late).any(|kind| *kind == EventKind::Interrupted)
    }

    /// The reason of an Event that announced an interruption no later than the deletion.
    pub(super) fn notice(self) -> Option<&'static str> {
        self.notice_within(AT_ONCE)
    }

    pub(super) fn notice_within(self, late: TimeDelta) -> Option<&'static str> {
        self.events(late).find_map(|kind| {
            if let EventKind::InterruptionNotice(notice) = kind { Some(*notice) } else { None }
        })
    }

    pub(super) fn launch_refusal(self) -> Option<&'a str> {
        let refusal = self
            .events(LAG)
            .find_map(|kind| if let EventKind::LaunchFailed(why) = kind { Some(&**why) } else { None });
        refusal.filter(|_| !self.claim.object.initialized)
    }

    /// The cloud controller deleted the Node, and the claim followed.
    pub(super) fn was_reaped(self) -> bool {
        let node = self.history.node_of(self.claim);
        let went_no_later =
            node.is_none_or(|node| node.object.meta.deleted_at.is_none_or(|at| at <= self.deletion.at));
        went_no_later
            && self.events(AT_ONCE).any(|kind| *kind == EventKind::InstanceMissing)
            && !self.has_disruption_event(AT_ONCE)
    }

    /// Within one second only the order of arrival is left, which a late watch can reverse.
    pub(super) fn node_was_seen_going_first(self) -> bool {
        self.history.node_of(self.claim).is_some_and(|node| {
            node.object.meta.deleted_at == Some(self.deletion.at)
                && node.leaving.is_some_and(|left| left.live && left.at < self.deletion.seen_at)
        })
    }

    /// `None` also if the deletion or the Node was not seen at the time.
    pub(super) fn lost(self) -> Option<Lost> {
        let before = self.deletion.seen_at;
        if self.deletion.seen != Seen::Live || !self.was_watching(Kind::Node) {
            return None;
        }
        let Some(node) = self.history.node_of(self.claim) else {
            return self.claim.object.registered.then_some(Lost::Missing);
        };
        let went_earlier = node.object.meta.deleted_at.is_none_or(|at| at < self.deletion.at);
        if node.gone_at.is_some_and(|gone| gone <= before) && went_earlier {
            return Some(Lost::Missing);
        }
        // The Node watch may be late, which the condition's own time shows.
        let by_its_own_time =
            node.object.unhealthy.iter().any(|one| {
                one.condition == "Ready" && one.since.is_some_and(|since| since < self.deletion.at)
            });
        match node.not_ready_since? {
            since if since < before - LAG => Some(Lost::ForLong),
            since => (since <= before || by_its_own_time).then_some(Lost::Briefly),
        }
    }

    /// Whether the deletion has a cause that needs no counter to show it.
    pub(super) fn explains_itself(self) -> bool {
        self.has_interruption_event()
            || self.has_disruption_event(AT_ONCE)
            || self.notice().is_some()
            || self.launch_refusal().is_some()
            || self.was_reaped()
            || self.history.node_was_deleted_first(self.claim)
            || self.history.expires_at(self.claim).is_some_and(|expiry| self.deletion.at >= expiry)
    }
}
