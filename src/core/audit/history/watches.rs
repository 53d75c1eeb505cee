//! When each watch was unbroken, how far it has been shown to be current, and the list that it is reading.

use std::collections::{BTreeMap, VecDeque};

use chrono::TimeDelta;

use super::checks::Checks;
use super::limits::{JUDGEABLE_FOR, KEPT, LAG, LONGEST_DELAY, MAX_CLOCK_OFFSET};
use crate::core::audit::observation::{Assurance, Current, Kind, Object};
use crate::core::basics::Name;
use crate::core::basics::shared::Shared;
use crate::core::basics::time::Time;

/// The items of a list by UID. `None` is one that the history already has as it is.
pub type List = BTreeMap<Name, Option<Object>>;

/// A time in which one watch had no gap.
#[derive(Clone, Copy, Debug)]
struct Stretch {
    start: Time,
    end: Time,
    shown_until: Time,
}

#[derive(Clone, Debug, Default)]
struct Watch {
    synced_since: Option<Time>,
    /// Every change made before this has been delivered.
    shown_until: Time,
    last_change_at: Time,
    checks: Checks,
    /// The stretches that are over.
    earlier: VecDeque<Stretch>,
    error: Option<String>,
    /// It takes effect only when it is whole.
    list: Shared<List>,
    suspended: bool,
}

impl Watch {
    fn interrupt(&mut self, end: Time) {
        if let Some(start) = self.synced_since.take().filter(|start| *start < end) {
            self.earlier.push_back(Stretch { start, end, shown_until: self.shown_until });
        }
    }

    fn stretch(&self, from: Time, until: Time) -> Option<Stretch> {
        let present = self.synced_since.map(|start| Stretch {
            start,
            end: Time::MAX_UTC,
            shown_until: self.shown_until,
        });
        present
            .into_iter()
            .chain(self.earlier.iter().copied())
            .find(|one| one.start <= from && until < one.end)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Watches {
    by_kind: [Watch; Kind::COUNT],
    pub(super) assurance: Assurance,
    /// Pods and PodDisruptionBudgets are among the sources.
    pub has_workloads: bool,
    /// How far the API server's clock is ahead of ours.
    clock_offset: TimeDelta,
    /// When the two clocks were last too far apart for any time to count as observed.
    clocks_apart_at: Option<Time>,
    stopped_at: Option<Time>,
}

impl Watches {
    fn of(&self, kind: Kind) -> &Watch {
        &self.by_kind[kind as usize]
    }

    pub fn is_synced(&self, kind: Kind) -> bool {
        self.of(kind).synced_since.is_some()
    }

    /// Whether NodePools, NodeClaims and Nodes have all been listed and are being watched.
    pub fn are_synced(&self) -> bool {
        Kind::REQUIRED.into_iter().all(|kind| self.is_synced(kind))
    }

    pub fn error(&self, kind: Kind) -> Option<&str> {
        self.of(kind).error.as_deref()
    }

    pub fn are_checked(&self) -> bool {
        self.assurance >= Assurance::Checks
    }

    /// Without this a recording is judged by its gaps and its objects' own times.
    pub fn show_currency(&self) -> bool {
        self.assurance == Assurance::Currency
    }

    pub fn clock_offset(&self) -> TimeDelta {
        self.clock_offset
    }

    pub fn stopped_at(&self) -> Option<Time> {
        self.stopped_at
    }

    /// A recording without checks is concluded at its end from what it has, as if nothing more had happened.
    pub fn stopped_before(&self, time: Time) -> bool {
        self.are_checked() && self.stopped_at.is_some_and(|stopped| stopped < time)
    }

    pub fn unbroken(&self, kind: Kind, from: Time, until: Time) -> bool {
        self.of(kind).stretch(from, until).is_some()
    }

    /// The start of the time without a gap in NodePools, NodeClaims and Nodes that holds these two.
    pub fn unbroken_since(&self, from: Time, until: Time) -> Option<Time> {
        let mut starts =
            Kind::REQUIRED.into_iter().map(|kind| Some(self.of(kind).stretch(from, until)?.start));
        starts.try_fold(Time::MIN_UTC, |latest, start| Some(latest.max(start?)))
    }

    /// Whether a change of this kind that arrives now was made just now.
    pub fn is_timely(&self, kind: Kind, now: Time) -> bool {
        self.is_synced(kind) && (!self.show_currency() || now - self.of(kind).shown_until <= LONGEST_DELAY)
    }

    /// The earliest time at which such a change was made, but for the [`LAG`] that is always allowed for.
    pub(super) fn earliest(&self, kind: Kind, now: Time) -> Time {
        if self.show_currency() && self.is_timely(kind, now) {
            now.min(self.of(kind).shown_until + LAG)
        } else {
            now
        }
    }

    /// Whether the watch that was open at this time has delivered all that was made before it.
    pub fn was_current_at(&self, kind: Kind, time: Time) -> bool {
        self.of(kind).stretch(time, time).is_some_and(|one| !self.show_currency() || time <= one.shown_until)
    }

    /// Whether every change made before `time` is known to have been delivered by `deadline`.
    pub fn delivered_in_time(&self, kind: Kind, time: Time, deadline: Time) -> bool {
        self.of(kind).checks.show_current(time, deadline)
    }

    /// The last moment at which NodePools, NodeClaims and Nodes were all shown to be current.
    pub fn shown_until(&self) -> Option<Time> {
        let earliest = Kind::REQUIRED.into_iter().map(|kind| self.of(kind).shown_until).min();
        earliest.filter(|time| *time > Time::UNIX_EPOCH)
    }

    /// Whether they have yet to be shown current at this time, and still can be.
    pub fn is_pending(&self, time: Time) -> bool {
        let is_open = self.unbroken_since(time, Time::MAX_UTC - LAG).is_some() && self.stopped_at.is_none();
        self.show_currency() && is_open && self.shown_until() < Some(time)
    }

    /// Since when the three have had no gap, on a clock that the API server's agrees with.
    pub fn sound_since(&self, now: Time) -> Option<Time> {
        self.unbroken_since(now, now).filter(|_| self.are_synced()).map(|since| match self.clocks_apart_at {
            Some(apart) => since.max(apart),
            None => since,
        })
    }

    pub fn clocks_apart_at(&self) -> Option<Time> {
        self.clocks_apart_at
    }

    pub(super) fn list_mut(&mut self, kind: Kind) -> &mut List {
        &mut self.by_kind[kind as usize].list
    }

    pub(super) fn sync(&mut self, kind: Kind, now: Time) {
        let watch = &mut self.by_kind[kind as usize];
        watch.synced_since.get_or_insert(now);
        (watch.error, watch.last_change_at) = (None, now);
    }

    /// A change that cannot be dated makes a gap, back to when its watch was last shown to be current.
    pub(super) fn note_change(&mut self, kind: Kind, now: Time) {
        let is_late = Kind::REQUIRED.contains(&kind) && self.is_synced(kind) && !self.is_timely(kind, now);
        let watch = &mut self.by_kind[kind as usize];
        watch.last_change_at = now;
        if is_late {
            watch.interrupt(watch.shown_until);
            watch.synced_since = Some(now);
        }
    }

    pub(super) fn note_current(&mut self, Current { kind, as_of, clock_offset }: Current, now: Time) {
        let watch = &mut self.by_kind[kind as usize];
        // One from the future was asked for before our clock was set back.
        if watch.synced_since.is_none() || as_of > now {
            return;
        }
        watch.shown_until = watch.shown_until.max(as_of);
        watch.checks.add(as_of, watch.last_change_at);
        if clock_offset.abs() > MAX_CLOCK_OFFSET {
            self.clocks_apart_at = Some(now);
        } else {
            self.clock_offset = clock_offset;
        }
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
            (watch.earlier, watch.checks, watch.shown_until) = Default::default();
            watch.last_change_at = now;
            watch.synced_since = std::mem::take(&mut watch.suspended).then_some(now);
        }
        self.clocks_apart_at = None;
    }

    pub(super) fn forget_old(&mut self, now: Time) {
        for watch in &mut self.by_kind {
            watch.earlier.retain(|stretch| stretch.end >= now - KEPT);
            watch.checks.forget_before(now - JUDGEABLE_FOR);
        }
    }
}
