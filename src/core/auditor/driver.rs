//! Feeds the history, and has `terminations`, the `gauge` and the `trends` look at it when something has changed or
//! a wait is over. Waits end at their own instant, so a replay equals the live run.

use chrono::TimeDelta;
use foldhash::HashSet;

use super::agenda::{Agenda, Task};
use super::report::{KnownClaim, Report};
use super::view::{PoolRecord, View};
use crate::core::answers::impact::{Outage, Outages};
use crate::core::answers::trends::Trends;
use crate::core::audit::gauge::{GaugeAudit, Mismatch};
use crate::core::audit::history::{Change, History, LAG, PodNews};
use crate::core::audit::judge::Grace;
use crate::core::audit::observation::{Fact, Object, Observation};
use crate::core::audit::terminations::{Next, Termination, Terminations, Update};
use crate::core::basics::Name;
use crate::core::basics::shared::Shared;
use crate::core::basics::time::Time;
use crate::core::evidence::journal::{Journal, Note, Progress, Touched};
use crate::core::karpenter::budget::PerReason;
use crate::core::karpenter::provider::Provider;
use crate::core::karpenter::release::Release;

const FORGET_EVERY: TimeDelta = TimeDelta::minutes(1);
/// The Events of these seconds are weighed together.
const RECONSIDER_AFTER: TimeDelta = TimeDelta::seconds(2);

/// The pods that leave a node in these seconds are added to its record together.
const FOLLOW_PODS_AFTER: TimeDelta = TimeDelta::seconds(5);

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
    pub(super) history: History,
    pub(super) terminations: Terminations,
    gauge: GaugeAudit,
    pub(super) trends: Trends,
    pub(super) outages: Shared<Outages>,
    journal: Journal,
    agenda: Agenda,
    reports: Vec<Report>,
    forgot_at: Time,
    will_reconsider: bool,
    will_weigh_outages: bool,
    /// The claims that a `FollowPods` is scheduled for.
    will_follow: HashSet<Name>,
    /// When our record of terminations begins.
    pub(super) known_since: Option<Time>,
}

impl Audit {
    pub fn new(settings: Settings) -> Self {
        Self {
            history: History::new(settings.expects_scrapes, settings.workloads),
            terminations: Terminations::new(settings.grace),
            gauge: GaugeAudit::default(),
            trends: Trends::default(),
            outages: Shared::default(),
            journal: Journal::default(),
            agenda: Agenda::default(),
            reports: Vec::new(),
            forgot_at: Time::default(),
            will_reconsider: false,
            will_weigh_outages: false,
            will_follow: HashSet::default(),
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
            self.trends.forget_old(&self.history);
            let ended = self.outages.review(&self.history);
            self.report_outages(ended);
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
        self.follow_pods();
        self.reports.extend(self.history.take_loosened().into_iter().map(Report::Loosened));
        self.journal.after(progress(&self.history, &self.terminations, &self.outages), touched);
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
        self.journal.stop(progress(&self.history, &self.terminations, &self.outages));
    }

    pub fn take_reports(&mut self) -> Vec<Report> {
        // A time counts as watched only once its terminations have been told.
        self.reports.extend(self.journal.take_notes().map(Report::Noted));
        std::mem::take(&mut self.reports)
    }

    /// From when on the time is watched, but not yet shown to have been seen whole. That is no gap.
    pub fn pending_since(&self) -> Option<Time> {
        self.journal.pending_since(progress(&self.history, &self.terminations, &self.outages))
    }

    pub fn open_mismatches(&self) -> Vec<Mismatch> {
        self.gauge.open_mismatches()
    }

    /// It shares all that is large with the audit, so it takes about a millisecond for 5,000 nodes.
    pub fn view(&self) -> View {
        let history = &self.history;
        let pools = history.pools().iter().map(|(name, pool)| {
            let uid = history
                .controller()
                .leader()
                .filter(|_| history.is_scraped(name))
                .and(pool.stored())
                .map(|stored| &stored.meta.uid);
            let record = PoolRecord {
                totals: self.terminations.totals(name).cloned().unwrap_or_default(),
                last_changes: self.journal.last_changes(name),
                mismatches: PerReason::from_fn(|reason| self.gauge.mismatch(name, uid?, reason)),
            };
            (name.clone(), record)
        });
        View {
            history: history.clone(),
            grace: self.terminations.grace,
            trends: self.trends.clone(),
            outages: self.outages.clone(),
            pools: pools.collect(),
            counted: self.terminations.listed_claims().map(|one| (one.uid.clone(), one.counted)).collect(),
            memory: Default::default(),
            known_since: self.known_since.unwrap_or(self.now()),
            under_way: self.journal.under_way(progress(history, &self.terminations, &self.outages)),
            pending_since: self.pending_since(),
        }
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
        self.journal.stop(progress(&self.history, &self.terminations, &self.outages));
        self.history.suspend();
        self.run_tasks_before(Time::MAX_UTC);
        self.history.restart_at(to);
        self.journal.after(progress(&self.history, &self.terminations, &self.outages), Touched::All);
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
                Task::FollowPods { claim } => {
                    self.will_follow.remove(&claim);
                    self.review(&claim);
                }
                Task::WeighOutages => {
                    self.will_weigh_outages = false;
                    let found = self.outages.weigh(&self.history, &self.terminations);
                    self.report_outages(found);
                    self.follow_pods();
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
                        self.trends.weigh_launch(&self.history, &self.terminations, &claim, seen_at)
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
        if is_new && let Some(at) = Trends::weighs_launch_at(claim, self.now()) {
            self.agenda.schedule(at, Task::WeighLaunch { claim: uid.clone(), seen_at: self.now() });
        }
        if found_alive {
            self.terminations.found_alive(claim);
            self.reports.push(Report::Alive { uid: uid.clone(), deleted_at: claim.object.meta.deleted_at });
        }
        self.review(&uid);
    }

    fn follow_pods(&mut self) {
        let (PodNews { turns, left }, now) = (self.history.take_pod_news(), self.now());
        for (owner, turn) in turns {
            let ended = self.outages.follow(owner, turn, now);
            self.report_outages(ended);
        }
        if self.outages.undecided_since().is_some() && !std::mem::replace(&mut self.will_weigh_outages, true)
        {
            self.agenda.schedule(now + RECONSIDER_AFTER, Task::WeighOutages);
        }
        for claim in left.iter().filter_map(|node| self.history.claim_on(node)) {
            if self.terminations.listed(claim.uid()).is_some() && self.will_follow.insert(claim.uid().clone())
            {
                self.agenda
                    .schedule(now + FOLLOW_PODS_AFTER, Task::FollowPods { claim: claim.uid().clone() });
            }
        }
    }

    fn report_outages(&mut self, outages: impl IntoIterator<Item = Outage>) {
        self.reports.extend(outages.into_iter().map(|one| Report::Noted(Note::Outage(Box::new(one)))));
    }

    fn review(&mut self, uid: &Name) {
        let Some(claim) = self.history.claim(uid) else { return };
        let mut updates = Vec::new();
        let next = self.terminations.review(&self.history, claim, &mut updates);
        let is_whole = |one: &&Termination| one.counted && one.gone_at.is_some() && one.pods.is_some();
        let recorded = self.terminations.listed(uid).filter(is_whole).and_then(|one| one.node.clone());
        if self.terminations.is_retired(&self.history, claim) {
            self.history.retire_claim(uid);
        }
        if let Some(node) = recorded {
            self.history.note_pods_recorded(&node);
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
                if let Some(one) = self.trends.note(&self.history, &termination) {
                    self.reports.push(Report::Noted(Note::Consolidation(
                        termination.nodepool.clone(),
                        Box::new(one),
                    )));
                }
                self.journal.note_termination(&self.history, &termination);
                Report::Listed { termination, announce, is_correction: false }
            }
            Update::Corrected { termination, announce } => {
                self.trends.note_progress(&termination);
                Report::Listed { termination, announce, is_correction: true }
            }
            Update::Withdrawn { uid } => Report::Withdrawn { uid },
            Update::CheckWanted { pool, as_of } => Report::CheckWanted { pool, as_of },
        };
        self.reports.push(report);
    }
}

fn progress<'a>(history: &'a History, terminations: &Terminations, outages: &Outages) -> Progress<'a> {
    Progress {
        history,
        undecided_since: terminations.undecided_since().into_iter().chain(outages.undecided_since()).min(),
    }
}
