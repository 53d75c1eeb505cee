//! When each watch was unbroken, and the list that it is reading when it is not.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use crate::core::observation::{Kind, Name, Object};
use crate::core::time::Time;

/// The items of a list by UID. `None` is one that the history already has as it is.
pub type List = BTreeMap<Name, Option<Object>>;

#[derive(Debug, Default)]
struct Watch {
    synced_since: Option<Time>,
    /// The times without a gap that are over.
    earlier: VecDeque<Range<Time>>,
    error: Option<String>,
    /// It takes effect only when it is whole.
    list: List,
    suspended: bool,
}

impl Watch {
    fn interrupt(&mut self, now: Time) {
        self.earlier.extend(self.synced_since.take().map(|since| since..now));
    }
}

#[derive(Debug, Default)]
pub struct Watches {
    by_kind: [Watch; Kind::COUNT],
    /// The source is a recording that was made without checks, so it is judged by its gaps alone.
    pub(super) unchecked: bool,
    /// Pods and PodDisruptionBudgets are among the sources.
    pub has_workloads: bool,
    stopped_at: Option<Time>,
}

impl Watches {
    pub fn is_synced(&self, kind: Kind) -> bool {
        self.by_kind[kind as usize].synced_since.is_some()
    }

    /// Whether NodePools, NodeClaims and Nodes have all been listed and are being watched.
    pub fn are_synced(&self) -> bool {
        Kind::REQUIRED.into_iter().all(|kind| self.is_synced(kind))
    }

    pub fn error(&self, kind: Kind) -> Option<&str> {
        self.by_kind[kind as usize].error.as_deref()
    }

    pub fn are_checked(&self) -> bool {
        !self.unchecked
    }

    /// A recording without checks is concluded at its end from what it has, as if nothing more had happened.
    pub fn stopped_before(&self, time: Time) -> bool {
        self.are_checked() && self.stopped_at.is_some_and(|stopped| stopped < time)
    }

    pub fn unbroken(&self, kind: Kind, from: Time, until: Time) -> bool {
        let watch = &self.by_kind[kind as usize];
        watch.synced_since.is_some_and(|since| since <= from)
            || watch.earlier.iter().any(|unbroken| unbroken.start <= from && until < unbroken.end)
    }

    pub(super) fn list_mut(&mut self, kind: Kind) -> &mut List {
        &mut self.by_kind[kind as usize].list
    }

    pub(super) fn sync(&mut self, kind: Kind, now: Time) {
        let watch = &mut self.by_kind[kind as usize];
        watch.synced_since.get_or_insert(now);
        watch.error = None;
    }

    pub(super) fn begin_gap(&mut self, kind: Kind, error: Option<String>, now: Time) {
        let watch = &mut self.by_kind[kind as usize];
        watch.interrupt(now);
        watch.list.clear();
        watch.error = error;
    }

    pub(super) fn stop(&mut self, now: Time) {
        self.stopped_at = Some(now);
    }

    pub(super) fn suspend(&mut self, now: Time) {
        for watch in &mut self.by_kind {
            watch.suspended = watch.synced_since.is_some();
            watch.interrupt(now);
        }
    }

    pub(super) fn resume(&mut self, now: Time) {
        for watch in &mut self.by_kind {
            watch.earlier.clear();
            watch.synced_since = std::mem::take(&mut watch.suspended).then_some(now);
        }
    }

    pub(super) fn forget_before(&mut self, time: Time) {
        self.by_kind.iter_mut().for_each(|watch| watch.earlier.retain(|unbroken| unbroken.end >= time));
    }
}
