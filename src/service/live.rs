//! The audit task of `serve`: stamps each input with the time, and acts on the core's reports.
//!
//! Nothing here may wait for a disk, a pipe or a long computation. That would look like a pause of
//! the process, and make every input that waited seem newer than it is.

use std::time::Duration;

use chrono::TimeDelta;
use futures_util::future::OptionFuture;
use tokio::sync::mpsc::Receiver;
use tokio::time::{Interval, MissedTickBehavior, interval, timeout};

use super::inheritance::Inheritance;
use super::source_log::SourceLog;
use crate::core::audit::observation::{Assurance, Fact, Kind, Observation};
use crate::core::auditor::{Audit, Report};
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::evidence::journal::Note;
use crate::outputs::http::Question;
use crate::outputs::ledger::Ledger;
use crate::outputs::log::{self, TerminationLog};
use crate::sources::kube::Watches;
use crate::sources::trace::Recorder;
use crate::sources::{Input, PAUSED};

const TICK: Duration = Duration::from_millis(250);
const LONGEST_STALL: TimeDelta = TimeDelta::seconds(4);

/// Where what the audit sees and concludes is written.
pub struct Sinks {
    pub log: TerminationLog,
    pub ledger: Ledger,
    pub recorder: Option<Recorder>,
}

pub struct Live {
    audit: Audit,
    watches: Watches,
    sinks: Sinks,
    source_log: SourceLog,
    now: Time,
}

/// What calls on the task besides its inputs.
struct Callers {
    questions: Receiver<Question>,
    ticks: Interval,
}

impl Callers {
    /// `None` for a tick.
    async fn next(&mut self) -> Option<Question> {
        tokio::select! {
            Some(question) = self.questions.recv() => Some(question),
            _ = self.ticks.tick() => None,
        }
    }
}

impl Live {
    pub fn new(audit: Audit, watches: Watches, sinks: Sinks) -> Self {
        let mut live =
            Self { audit, now: (watches.clock)(), watches, sinks, source_log: SourceLog::default() };
        live.take(Input::Started(Assurance::Currency));
        live
    }

    pub fn name_cluster(&mut self, name: Name) {
        self.take(Input::Named(name));
    }

    pub async fn run(&mut self, mut inputs: Receiver<Input>, questions: Receiver<Question>) {
        let mut callers = Callers { questions, ticks: interval(TICK) };
        callers.ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut inheritance = Inheritance::of(&self.sinks.ledger);
        // A small ledger is read at once, and then even the first scrape has its violations.
        if let Ok(Some(totals)) =
            timeout(TICK, OptionFuture::from(inheritance.as_mut().map(Inheritance::totals))).await
        {
            self.audit.inherit_totals(totals);
        }
        loop {
            tokio::select! {
                Some(input) = inputs.recv() => {
                    inheritance.iter_mut().for_each(|inheritance| inheritance.note(&input));
                    if let Some(due) = inheritance.take_if(|_| matches!(input, Input::Synced(Kind::NodeClaim))) {
                        self.answering(&mut callers, due.settle()).await.hand_to(&mut self.audit);
                    }
                    self.read_clock();
                    self.take(input);
                }
                Some(totals) = OptionFuture::from(inheritance.as_mut().map(Inheritance::totals)) => {
                    self.audit.inherit_totals(totals);
                }
                question = callers.next() => self.answer(question),
            }
        }
    }

    /// Concludes what is pending, as a replay of the recording will.
    pub fn stop(mut self) -> Sinks {
        self.read_clock();
        self.take(Input::TimePassed);
        self.audit.finish();
        self.act_on_reports();
        self.sinks
    }

    /// Takes no inputs until `work` is done, but goes on answering.
    async fn answering<T>(&mut self, callers: &mut Callers, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                done = &mut work => return done,
                question = callers.next() => self.answer(question),
            }
        }
    }

    fn answer(&mut self, question: Option<Question>) {
        self.read_clock();
        // If the process is killed, its recording must still reach the time of its last conclusion.
        if self.observe(Fact::TimePassed)
            && let Some(recorder) = &mut self.sinks.recorder
        {
            recorder.record(self.now, &Input::TimePassed);
        }
        if let Some(question) = question {
            question.answer(&self.audit);
        }
    }

    /// What a watch delivers after a pause or a jump of the clock is older than it looks, so that is
    /// a gap. A list is of one moment however long it takes to read, so one that is under way goes on.
    fn read_clock(&mut self) {
        let now = (self.watches.clock)();
        if (now - self.now).abs() > LONGEST_STALL {
            for kind in Kind::ALWAYS_WATCHED {
                if self.audit.history().watches().is_synced(kind) {
                    self.take(Input::Gap(kind, Some(PAUSED.into())));
                }
            }
            self.watches.list_again(PAUSED);
        }
        self.now = now;
    }

    fn take(&mut self, input: Input) {
        self.source_log.note(&input);
        if let Some(recorder) = &mut self.sinks.recorder {
            recorder.record(self.now, &input);
        }
        if let Input::Identified(identity) = &input {
            self.sinks.ledger.note_cluster(*identity.clone());
        }
        self.observe(input.into_fact());
    }

    /// Returns whether the audit listed a termination or an outage.
    fn observe(&mut self, fact: Fact) -> bool {
        self.audit.observe(Observation { at: self.now, fact });
        self.act_on_reports()
    }

    fn act_on_reports(&mut self) -> bool {
        let reports = self.audit.take_reports();
        for report in &reports {
            match report {
                Report::Listed { termination, announce, .. } => {
                    self.sinks.log.note(self.now, termination, *announce)
                }
                Report::Noted(Note::Outage(outage)) => log::outage(outage, self.now),
                Report::Loosened(one) => log::loosened(one, self.now),
                Report::CheckWanted { pool, as_of } => self.watches.check(pool.clone(), *as_of),
                _ => {}
            }
        }
        let any = reports
            .iter()
            .any(|report| matches!(report, Report::Listed { .. } | Report::Noted(Note::Outage(_))));
        self.sinks.ledger.note(reports);
        any
    }
}
