//! The audit: observations in, reports and snapshots out.
//!
//! It feeds the history, and has `terminations`, `gauge` and `diagnoses` look at it when something
//! has changed or a wait is over. Waits end at their own instant, so a replay equals the live run.

mod agenda;
pub mod attention;
mod earlier_run;
mod forecast;
mod mending;
mod report;
mod snapshot;
mod state;

use chrono::TimeDelta;

use self::agenda::{Agenda, Task};
pub use self::earlier_run::{EarlierClaims, EarlierTotals};
pub use self::forecast::Forecaster;
pub use self::mending::Mending;
pub use self::report::{KnownClaim, Listing, Report};
pub use self::snapshot::{PoolView, ReasonView, Snapshot};
pub use self::state::{KarpenterView, SourceHealth, State};
use super::diagnoses::Diagnoses;
use super::diagnoses::why::Answer;
use super::gauge::{GaugeAudit, Mismatch};
use super::history::{Change, History, LAG};
use super::journal::{Journal, Note, Progress, Touched};
use super::judge::Grace;
use super::observation::{Fact, Name, Object, Observation};
use super::provider::Provider;
use super::release::Release;
use super::terminations::{Next, Termination, Terminations, Update};
use super::time::Time;

const FORGET_EVERY: TimeDelta = TimeDelta::minutes(1);
/// The Events of these seconds are weighed together.
const RECONSIDER_AFTER: TimeDelta = TimeDelta::seconds(2);

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub grace: Grace,
    /// Whether Karpenter counts as a source before its first scrape.
    pub expects_scrapes: bool,
    /// The same of Pods and PodDisruptionBudgets, before their first list.
    pub workloads: bool,
}

#[derive(Debug)]
pub struct Audit {
    history: History,
    terminations: Terminations,
    gauge: GaugeAudit,
    diagnoses: Diagnoses,
    journal: Journal,
    agenda: Agenda,
    reports: Vec<Report>,
    forgot_at: Time,
    will_reconsider: bool,
    /// When our record of terminations begins.
    known_since: Option<Time>,
}

impl Audit {
    pub fn new(settings: Settings) -> Self {
        Self {
            history: History::new(settings.expects_scrapes, settings.workloads),
            terminations: Terminations::new(settings.grace),
            gauge: GaugeAudit::default(),
            diagnoses: Diagnoses::default(),
            journal: Journal::default(),
            agenda: Agenda::default(),
            reports: Vec::new(),
            forgot_at: Time::default(),
            will_reconsider: false,
            known_since: None,
        }
    }

    pub fn now(&self) -> Time {
        self.history.now()
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    pub fn observe(&mut self, Observation { at, fact }: Observation) {
        if self.now() - at > LAG {
            self.set_clock_back(at);
        }
        let now = at.max(self.now());
        self.run_tasks_before(now);
        self.history.advance(now);
        self.known_since.get_or_insert(now);
        if now - self.forgot_at >= FORGET_EVERY {
            self.forgot_at = now;
            self.history.forget_old();
            self.terminations.forget_old(&self.history);
            self.diagnoses.forget_old(&self.history);
        }
        let is_scrape = matches!(fact, Fact::Scraped(_) | Fact::ScrapeFailed(_));
        let is_event = matches!(fact, Fact::Added(Object::Event(_)) | Fact::Modified(Object::Event(_)));
        if (is_scrape || is_event) && !std::mem::replace(&mut self.will_reconsider, true) {
            self.agenda.schedule(now + RECONSIDER_AFTER, Task::Reconsider);
        }
        let touched = self.journal.before(&self.history, &fact);
        for change in self.history.observe(fact) {
            self.follow(change);
        }
        self.journal.after(progress(&self.history, &self.terminations), touched);
        if is_scrape {
            self.gauge.enqueue(&self.history);
            self.agenda.schedule(now + LAG, Task::CompareGauge);
        }
    }

    /// Nothing more will be observed: draws the pending conclusions from what was seen.
    pub fn finish(&mut self) {
        let end = self.now();
        self.journal.close_costs(&self.history);
        self.history.stop();
        self.run_tasks_before(Time::MAX_UTC);
        self.history.advance(end);
        self.journal.stop(progress(&self.history, &self.terminations));
    }

    pub fn take_reports(&mut self) -> Vec<Report> {
        // A time counts as watched only once its terminations have been told.
        self.reports.extend(self.journal.take_notes().map(Report::Noted));
        std::mem::take(&mut self.reports)
    }

    /// What the notes on coverage would say if they were taken now.
    pub fn notes_under_way(&self) -> Vec<Note> {
        self.journal.under_way(progress(&self.history, &self.terminations))
    }

    /// From when on the time is watched, but not yet shown to have been seen whole. That is no gap.
    pub fn pending_since(&self) -> Option<Time> {
        self.journal.pending_since(progress(&self.history, &self.terminations))
    }

    pub fn open_mismatches(&self) -> Vec<Mismatch> {
        self.gauge.open_mismatches()
    }

    /// By a NodeClaim's name or its Node's. `latest` is the latest termination under that name.
    pub fn why(&self, name: &str, latest: Option<Termination>) -> Option<Answer> {
        Answer::of(&self.history, &self.terminations, &self.diagnoses.stalls(&self.history), name, latest)
    }

    /// Where Karpenter is not scraped, its release may have been found out in another way.
    pub fn note_releases(&mut self, release: impl Fn(&Provider) -> Release) {
        let pools = Vec::from_iter(
            self.history.pools().iter().map(|(name, pool)| (name.clone(), release(pool.provider()))),
        );
        pools.into_iter().for_each(|(name, release)| self.history.note_release(&name, release));
    }

    /// A jump back is a gap of no length: what is pending ends without an accusation, and every
    /// span must be seen anew.
    fn set_clock_back(&mut self, to: Time) {
        self.journal.close_costs(&self.history);
        self.journal.stop(progress(&self.history, &self.terminations));
        self.history.suspend();
        self.run_tasks_before(Time::MAX_UTC);
        self.history.restart_at(to);
        self.journal.after(progress(&self.history, &self.terminations), Touched::All);
        self.terminations.forget_checks();
        self.gauge.forget_proofs();
        self.forgot_at = to;
    }

    fn run_tasks_before(&mut self, limit: Time) {
        while let Some((at, task)) = self.agenda.next_before(limit) {
            self.history.advance(at.max(self.now()));
            match task {
                Task::Review { claim } => {
                    self.history.refresh(&claim);
                    self.review(&claim);
                }
                Task::Reconsider => {
                    self.will_reconsider = false;
                    self.terminations
                        .reconsider(&self.history)
                        .into_iter()
                        .for_each(|update| self.report(update));
                }
                Task::WeighLaunch { claim, seen_at } => {
                    if let Some((pool, blamed)) =
                        self.diagnoses.weigh_launch(&self.history, &self.terminations, &claim, seen_at)
                    {
                        self.reports.push(Report::Noted(Note::Consolidation(pool, Box::new(blamed))));
                        self.journal.note_relaunch(claim);
                    }
                }
                Task::CompareGauge => self.reports.extend(
                    self.gauge
                        .compare_next(&self.history)
                        .into_iter()
                        .map(Box::new)
                        .map(Report::MismatchEnded),
                ),
            }
        }
    }

    fn follow(&mut self, Change { claim: uid, is_new, got_node, found_alive }: Change) {
        let Some(claim) = self.history.claim(&uid) else { return };
        if is_new || got_node {
            self.reports.push(Report::Known(Box::new(KnownClaim::of(claim))));
        }
        if is_new && let Some(at) = Diagnoses::weighs_launch_at(claim, self.now()) {
            self.agenda.schedule(at, Task::WeighLaunch { claim: uid.clone(), seen_at: self.now() });
        }
        if found_alive {
            self.terminations.found_alive(claim);
            self.reports.push(Report::Alive { uid: uid.clone(), deleted_at: claim.object.meta.deleted_at });
        }
        self.review(&uid);
    }

    fn review(&mut self, uid: &Name) {
        let Some(claim) = self.history.claim(uid) else { return };
        let mut updates = Vec::new();
        let next = self.terminations.review(&self.history, claim, &mut updates);
        if self.terminations.is_retired(&self.history, claim) {
            self.history.retire_claim(uid);
        }
        updates.into_iter().for_each(|update| self.report(update));
        match next {
            Next::ReviewAt(at) => self.agenda.schedule(at, Task::Review { claim: uid.clone() }),
            Next::Forget => {
                self.history.forget_claim(uid);
                self.reports.push(Report::Forgotten { uid: uid.clone() });
            }
            Next::Nothing => {}
        }
    }

    fn report(&mut self, update: Update) {
        let report = match update {
            Update::Listed { termination, announce } => {
                if let Some(one) = self.diagnoses.note(&self.history, &termination) {
                    self.reports.push(Report::Noted(Note::Consolidation(
                        termination.nodepool.clone(),
                        Box::new(one),
                    )));
                }
                self.journal.note_termination(&self.history, &termination);
                Report::Listed { termination, announce, is_correction: false }
            }
            Update::Corrected { termination, announce } => {
                self.diagnoses.note_progress(&termination);
                Report::Listed { termination, announce, is_correction: true }
            }
            Update::Withdrawn { uid } => Report::Withdrawn { uid },
            Update::CheckWanted { pool, as_of } => Report::CheckWanted { pool, as_of },
        };
        self.reports.push(report);
    }
}

fn progress<'a>(history: &'a History, terminations: &Terminations) -> Progress<'a> {
    Progress { history, undecided_since: terminations.undecided_since() }
}
