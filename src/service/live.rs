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
const LONGEST_STALL: TimeDelta = TimeDelta::seconds(4);
/// A check that fails says so just before this, the last stretch of its accusation's wait.
const LAST_CALL: TimeDelta = TimeDelta::seconds(1);

pub struct Live {
    audit: Audit,
    ledger: Ledger,
    watches: Watches,
    recorder: Option<Recorder>,
    own: SelfMetrics,
    source_log: SourceLog,
    clock: Time,
    /// When each accusation that still waits for its check is due.
    accusations_due: Vec<Time>,
}

/// A trace holds milliseconds, and its replay must see the very times that we did.
fn now() -> Time {
    Utc::now().trunc_subsecs(3)
}

/// Even a short pause counts if it leaves a failed check no time to stop its accusation.
fn is_stall(before: Time, now: Time, accusations_due: &[Time]) -> bool {
    (now - before).abs() > LONGEST_STALL
        || accusations_due.iter().any(|&due| before < due - LAST_CALL && due <= now)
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
            accusations_due: Vec::new(),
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
        if !self.accusations_due.is_empty() {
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
        if is_stall(self.clock, now, &self.accusations_due) {
            let why = "the process was paused or its clock jumped, so everything is listed again";
            Kind::ALL.into_iter().for_each(|kind| self.take(Input::Gap(kind, Some(why.into()))));
            self.watches.list_again(why);
        }
        self.accusations_due.retain(|due| *due >= now);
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
                    self.accusations_due.push(self.clock + LAG);
                    self.watches.verify(pool.clone());
                }
                _ => {}
            }
            self.ledger.note(report);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_pause_is_a_stall_only_across_the_last_call_of_an_accusation() {
        let at = |tenths: i64| Time::UNIX_EPOCH + TimeDelta::milliseconds(tenths * 100);
        let due = [at(100)];
        assert!(is_stall(at(80), at(101), &due));
        assert!(!is_stall(at(80), at(101), &[]));
        assert!(!is_stall(at(50), at(80), &due));
        assert!(!is_stall(at(98), at(101), &due));
        assert!(is_stall(at(0), at(41), &[]) && is_stall(at(41), at(0), &[]));
    }
}
