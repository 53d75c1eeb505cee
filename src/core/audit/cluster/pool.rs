//! All that is kept under one NodePool name, which may outlive the NodePool and be used again.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use chrono::{NaiveDate, TimeDelta};

use super::busy::Busy;
use super::census::Census;
use crate::core::audit::diagnoses::churn;
use crate::core::audit::diagnoses::drift::Replaced;
use crate::core::audit::terminations::{Cause, Termination, Verdict};
use crate::core::audit::{Forecast, MEMORY, Meta, PoolObject};
use crate::core::lint::Finding;
use crate::core::pool::{NodePool, Origin};
use crate::core::time::Time;

/// How long a deleted pool's counters outlive its last node.
const AFTERLIFE: TimeDelta = TimeDelta::hours(1);

#[derive(Clone, Debug)]
pub struct Stored {
    pub meta: Meta,
    pub spec: Arc<NodePool>,
}

#[derive(Debug)]
pub struct Version {
    pub since: Time,
    /// `None` while there is no such NodePool.
    pub stored: Option<Stored>,
}

#[derive(Debug, Default)]
pub struct Pool {
    pub round: u32,
    versions: VecDeque<Version>,
    /// Set if we saw the first NodePool of this name created: nothing before that can matter.
    pub born_at: Option<Time>,
    /// When the current NodePool, told by its UID, was first seen.
    pub known_since: Time,
    pub census: Census,
    pub busy: Busy,
    /// How many claims name this pool.
    pub claims: u32,
    /// When it last lost a claim or its NodePool.
    pub bereaved_at: Time,
    /// How many of its objects do not decode, and when one last did not.
    pub unreadable: u32,
    pub unreadable_until: Option<Time>,
    pub terminations: BTreeMap<(Cause, Verdict), u64>,
    pub last_violations: BTreeMap<Verdict, Time>,
    pub churn: churn::History,
    pub replaced: Replaced,
    pub forecast: Option<Forecast>,
    /// Lint looks a year ahead, so its findings are kept for the day on which they were made.
    pub findings: Option<(NaiveDate, Arc<[Finding]>)>,
}

impl Pool {
    pub fn stored(&self) -> Option<&Stored> {
        self.versions.back()?.stored.as_ref()
    }

    pub fn update(&mut self, PoolObject { meta, document }: PoolObject, now: Time, witnessed: bool) {
        if self.stored().is_some_and(|stored| stored.meta == meta && stored.spec.document == document) {
            return;
        }
        if self.stored().is_none_or(|stored| stored.meta.uid != meta.uid) {
            self.known_since = now;
            if self.versions.is_empty() && witnessed {
                self.born_at = Some(now);
            }
        }
        let spec = Arc::new(NodePool::read(document, Origin::Stored));
        self.versions.push_back(Version { since: now, stored: Some(Stored { meta, spec }) });
        (self.forecast, self.findings) = (None, None);
    }

    pub fn vanish(&mut self, now: Time) {
        if self.stored().is_some() {
            self.versions.push_back(Version { since: now, stored: None });
            self.bereaved_at = now;
        }
    }

    /// Every form that the NodePool has had from `time` on, the latest first.
    pub fn specs_since(&self, time: Time) -> impl Iterator<Item = &Arc<NodePool>> + Clone {
        let first = self.versions.partition_point(|version| version.since < time).saturating_sub(1);
        self.versions.range(first..).rev().filter_map(|version| Some(&version.stored.as_ref()?.spec))
    }

    /// The NodePool as it was at `time`, or else the nearest form that we know.
    pub fn spec_at(&self, time: Time) -> Option<&Arc<NodePool>> {
        self.specs_since(time + TimeDelta::nanoseconds(1)).last()
    }

    /// Takes in a new or changed Termination of one of its claims.
    pub fn record(&mut self, termination: &Termination) {
        let at = termination.time();
        if termination.verdict.is_violation() {
            let latest = self.last_violations.entry(termination.verdict).or_default();
            *latest = at.max(*latest);
        }
        if !termination.counted {
            return;
        }
        *self.terminations.entry((termination.cause, termination.verdict)).or_default() += 1;
        match termination.cause {
            Cause::Drifted => self.replaced.add(at),
            Cause::Empty | Cause::Underutilized => {
                let waited = self.spec_at(at).and_then(|spec| spec.consolidate_after());
                self.churn.consolidated(termination.deleted_at.unwrap_or(at), waited.unwrap_or_default());
            }
            _ => {}
        }
    }

    pub fn readable_since(&self, time: Time) -> bool {
        self.unreadable == 0 && self.unreadable_until.is_none_or(|until| until < time)
    }

    pub fn is_forgotten(&self, now: Time) -> bool {
        self.stored().is_none()
            && self.claims == 0
            && self.unreadable == 0
            && now - self.bereaved_at >= AFTERLIFE
    }

    /// Keeps only the present, since the past now lies in the future.
    pub fn rewind(&mut self, to: Time) {
        self.versions.drain(..self.versions.len().saturating_sub(1));
        self.versions.iter_mut().for_each(|version| version.since = to);
        self.census.forget_old(Time::MAX_UTC);
        (self.born_at, self.known_since, self.unreadable_until, self.forecast) = (None, to, None, None);
    }

    pub fn forget_old(&mut self, now: Time) {
        while self.versions.get(1).is_some_and(|next| next.since < now - MEMORY) {
            self.versions.pop_front();
        }
        self.census.forget_old(now);
    }
}
