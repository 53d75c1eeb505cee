//! The audit task of `serve`: stamps each input with the time, and acts on the core's reports.

use std::time::Duration;

use chrono::{SubsecRound, TimeDelta, Utc};
use tokio::sync::mpsc::Receiver;
use tokio::time::{MissedTickBehavior, interval};

use super::Question;
use crate::core::audit::{Audit, Fact, Kind, LAG, Observation, Report};
use crate::core::time::Time;
use crate::outputs::ledger::Ledger;
use crate::outputs::log::{self, SourceLog};
use crate::outputs::metrics::SelfMetrics;
use crate::sources::Input;
use crate::sources::kube::Watches;
use crate::sources::trace::Recorder;

const TICK: Duration = Duration::from_millis(250);
/// After a longer stall, a check that backs an accusation may have missed its deadline.
const LONGEST_STALL: TimeDelta = TimeDelta::milliseconds(4_000);

pub struct Live {
    audit: Audit,
    ledger: Ledger,
    watches: Watches,
    recorder: Option<Recorder>,
    own: SelfMetrics,
    source_log: SourceLog,
    clock: Time,
    suspected_at: Option<Time>,
}

/// A trace holds milliseconds, and its replay must see the very times that we did.
fn now() -> Time {
    Utc::now().trunc_subsecs(3)
}

impl Live {
    pub fn new(
        audit: Audit,
        ledger: Ledger,
        watches: Watches,
        recorder: Option<Recorder>,
        own: SelfMetrics,
    ) -> Self {
        Self {
            audit,
            ledger,
            watches,
            recorder,
            own,
            source_log: SourceLog::default(),
            clock: now(),
            suspected_at: None,
        }
    }

    pub async fn run(&mut self, mut inputs: Receiver<Input>, mut questions: Receiver<Question>) {
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some(input) = inputs.recv() => {
                    self.read_clock();
                    self.take(input);
                }
                Some(question) = questions.recv() => {
                    self.tick();
                    question(&mut self.audit);
                }
                _ = ticks.tick() => self.tick(),
            }
        }
    }

    /// Concludes what is pending, as a replay of the recording will.
    pub fn stop(mut self) {
        self.tick();
        if self.suspected_at.is_some_and(|at| self.clock - at <= LAG) {
            self.take(Input::Gap(Kind::Node, None));
        }
        self.audit.finish();
        self.act_on_reports();
        if let Some(recorder) = self.recorder {
            recorder.close();
        }
    }

    fn tick(&mut self) {
        self.read_clock();
        self.observe(Fact::TimePassed);
        if let Some((gauge, recorder)) = self.own.recording.as_ref().zip(self.recorder.as_ref()) {
            gauge.set(recorder.is_recording().into());
        }
    }

    /// What arrives after a pause or a jump of the clock is older than it looks, so that is a gap.
    fn read_clock(&mut self) {
        let now = now();
        if (now - self.clock).abs() > LONGEST_STALL {
            let why = "the process was paused or its clock jumped, so everything is listed again";
            Kind::ALL.into_iter().for_each(|kind| self.take(Input::Gap(kind, Some(why.into()))));
            self.watches.list_again(why);
        }
        self.clock = now;
    }

    fn take(&mut self, input: Input) {
        self.source_log.note(&input);
        if let Some(recorder) = &mut self.recorder {
            recorder.record(self.clock, &input);
        }
        self.observe(input.into_fact());
    }

    fn observe(&mut self, fact: Fact) {
        self.audit.observe(Observation { at: self.clock, fact });
        self.act_on_reports();
    }

    fn act_on_reports(&mut self) {
        for report in self.audit.take_reports() {
            match &report {
                Report::Listed { termination, announce: true } => log::termination(self.clock, termination),
                Report::Suspected { pool } => {
                    self.suspected_at = Some(self.clock);
                    self.watches.verify(pool.clone());
                }
                _ => {}
            }
            self.ledger.note(report);
        }
    }
}
