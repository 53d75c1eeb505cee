//! The audit: observations in, reports and snapshots out.
//!
//! `cluster` remembers what the watches showed and `controller` what Karpenter's metrics showed.
//! From those, `terminations` judges each node that goes and `gauge` judges Karpenter's gauge.
//! Order is certain only within one watch, so whatever rests on two sources waits for [`LAG`].

mod clock;
mod cluster;
pub mod controller;
pub mod diagnoses;
mod gauge;
mod memory;
mod observation;
mod snapshot;
pub mod terminations;

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::TimeDelta;

use self::cluster::Cluster;
use self::controller::{Controller, Scrape};
use self::gauge::GaugeAudit;
pub use self::gauge::{Mismatch, MismatchKind};
pub use self::memory::{KnownClaim, Memory};
pub use self::observation::*;
pub use self::snapshot::*;
use self::terminations::{Termination, TerminationAudit};
use super::time::Time;

/// How far one source may be behind another.
pub const LAG: TimeDelta = TimeDelta::seconds(10);
/// How far our clock may be from Karpenter's.
const SKEW: TimeDelta = TimeDelta::seconds(60);
/// The longest that a decision may lie before its mark.
pub const MAX_GRACE: TimeDelta = TimeDelta::hours(1);
/// How much of a pool's past is kept: the longest grace, from the start of the longest command.
const MEMORY: TimeDelta = TimeDelta::minutes(75);

/// How many nodes are named where many could be.
const NAMED: usize = 10;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// How long Karpenter may take from checking the Drifted budget to marking a node.
    pub drift_grace: TimeDelta,
    /// Whether Karpenter counts as a source before its first scrape.
    pub expects_scrapes: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { drift_grace: TimeDelta::minutes(2), expects_scrapes: false }
    }
}

#[derive(Debug)]
pub enum Report {
    /// Replaces what was listed for this NodeClaim. `announce` is set when it is news for the log.
    Listed {
        termination: Arc<Termination>,
        announce: bool,
    },
    /// The mark was removed and the node stays.
    Withdrawn {
        uid: Name,
    },
    /// A mark in this pool may become an accusation after [`LAG`], unless a gap is observed first.
    Suspected {
        pool: Name,
    },
    MismatchEnded(Mismatch),
    /// A claim is new to us, or has got its Node.
    Known(KnownClaim),
    /// A claim is gone and counted.
    Forgotten {
        uid: Name,
    },
}

#[derive(Debug)]
enum Task {
    Review { claim: Name },
    ForgetNode { key: Name },
    CompareGauge,
    WeighLaunch { claim: Name, seen_at: Time },
}

/// The audit's time, what is due later, and what it has to tell.
#[derive(Debug, Default)]
struct Agenda {
    now: Time,
    /// By time, and then in the order in which they were scheduled.
    due: BTreeMap<(Time, u64), Task>,
    scheduled: u64,
    reports: Vec<Report>,
}

impl Agenda {
    fn schedule(&mut self, at: Time, task: Task) {
        self.scheduled += 1;
        self.due.insert((at.max(self.now), self.scheduled), task);
    }

    fn next_before(&mut self, limit: Time) -> Option<Task> {
        let ((at, _), task) = self.due.first_entry().filter(|next| next.key().0 < limit)?.remove_entry();
        self.now = at;
        Some(task)
    }
}

#[derive(Debug)]
pub struct Audit {
    settings: Settings,
    agenda: Agenda,
    cluster: Cluster,
    controller: Controller,
    terminations: TerminationAudit,
    gauge: GaugeAudit,
    tidied_at: Time,
    /// When our history of terminations begins.
    known_since: Option<Time>,
}

impl Audit {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            agenda: Agenda::default(),
            cluster: Cluster::default(),
            controller: Controller::new(settings.expects_scrapes),
            terminations: TerminationAudit::default(),
            gauge: GaugeAudit::default(),
            tidied_at: Time::default(),
            known_since: None,
        }
    }

    pub fn now(&self) -> Time {
        self.agenda.now
    }

    pub fn observe(&mut self, Observation { at, fact }: Observation) {
        if self.agenda.now - at > LAG {
            self.rewind(at);
        }
        let now = at.max(self.agenda.now);
        self.run_tasks_before(now);
        self.agenda.now = now;
        self.known_since.get_or_insert(now);
        if now - self.tidied_at >= TimeDelta::minutes(1) {
            self.tidied_at = now;
            self.cluster.forget_old(now);
        }
        let changed = match fact {
            Fact::Seen(object) => self.cluster.apply(object, false, &mut self.agenda).into_iter().collect(),
            Fact::Deleted(object) => self.cluster.apply(object, true, &mut self.agenda).into_iter().collect(),
            Fact::Synced(kind) => self.cluster.synced(kind, &mut self.agenda),
            Fact::Gap(kind, error) => {
                self.cluster.watches.broke(kind, error);
                Vec::new()
            }
            Fact::Scraped(scrape) => return self.scraped(Ok(Arc::from(scrape))),
            Fact::ScrapeFailed(error) => return self.scraped(Err(error)),
            Fact::TimePassed => return,
        };
        changed.iter().for_each(|claim| self.review(claim));
    }

    /// Nothing more will be observed: draws the pending conclusions from what was seen.
    pub fn finish(&mut self) {
        let end = self.agenda.now;
        self.run_tasks_before(Time::MAX_UTC);
        self.agenda.now = end;
    }

    pub fn take_reports(&mut self) -> Vec<Report> {
        std::mem::take(&mut self.agenda.reports)
    }

    pub fn open_mismatches(&self) -> Vec<Mismatch> {
        self.gauge.open_mismatches()
    }

    fn scraped(&mut self, scrape: Result<Arc<Scrape>, String>) {
        self.controller.scraped(scrape, self.agenda.now);
        self.gauge.enqueue(self.controller.leader().cloned(), &mut self.agenda);
    }

    fn run_tasks_before(&mut self, limit: Time) {
        while let Some(task) = self.agenda.next_before(limit) {
            match task {
                Task::Review { claim } => self.review(&claim),
                Task::ForgetNode { key } => self.cluster.forget_node(&key),
                Task::WeighLaunch { claim, seen_at } => {
                    self.cluster.weigh_launch(&claim, seen_at, self.agenda.now)
                }
                Task::CompareGauge => self.gauge.compare_next(&self.cluster, &mut self.agenda),
            }
        }
    }
}
