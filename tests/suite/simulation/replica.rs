//! One replica of the exporter, with a ledger that outlives its runs.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::ops::Range;
use std::sync::Arc;

use chrono::TimeDelta;
use itertools::Itertools;
use karpenter_audit::core::answers::safety::Safety;
use karpenter_audit::core::audit::judge::Verdict;
use karpenter_audit::core::audit::observation::{Assurance, Fact, Observation};
use karpenter_audit::core::audit::terminations::Termination;
use karpenter_audit::core::auditor::{Audit, KnownClaim, Listing, Report, Settings};
use karpenter_audit::core::basics::Name;
use karpenter_audit::core::basics::spans::Span;
use karpenter_audit::core::basics::time::Time;
use karpenter_audit::core::evidence::coverage::Observed;
use karpenter_audit::core::evidence::journal::Note;
use karpenter_audit::core::evidence::report::{Brief, Extract, Overview};
use karpenter_audit::sources::trace::{self, Reader};
use serde_json::{Value, json};

use super::watcher::{Delivery, Watcher};
use crate::support::scene::json_lines;

/// What a replica would answer at one moment.
#[derive(Clone, Default)]
pub struct Answer {
    pub records: Vec<Arc<Termination>>,
    watched: Vec<Span>,
    pending_since: Option<Time>,
    /// The time for which `safe` says yes about the first pool.
    pub vouched: Option<Span>,
}

impl Answer {
    pub fn overview(&self, span: Span) -> Overview {
        let uncleared = self
            .within(span)
            .filter(|one| one.verdict.is_violation() || one.verdict == Verdict::Unverifiable);
        Overview {
            observed: Observed { watched: self.watched.iter().copied().collect(), ..Observed::default() },
            pending_since: self.pending_since,
            last_uncleared_at: uncleared.map(|one| one.time()).max(),
            ..Overview::default()
        }
    }

    pub fn extract(&self, span: Span) -> Extract {
        let brief = |one: &Arc<Termination>| Brief {
            uid: one.uid.clone(),
            time: one.time(),
            nodepool: one.nodepool.clone(),
            cause: one.cause,
            verdict: one.verdict,
            watches_current: one.watches_current,
            details: Some(Box::new(Termination::clone(one).into())),
        };
        let terminations = self.within(span).map(brief).collect();
        Extract { overview: self.overview(span), terminations, ..Extract::default() }
    }

    fn within(&self, span: Span) -> impl Iterator<Item = &Arc<Termination>> {
        self.records.iter().filter(move |one| (span.start..span.end).contains(&one.time()))
    }
}

pub struct Replica {
    pub watcher: Watcher,
    /// The times at which it has yet to be asked, the latest first.
    questions: Vec<Time>,
    safe_for: Option<TimeDelta>,
    /// One for each question, and a last one for when it has stopped.
    pub answers: Vec<Answer>,
    /// Every record that it ever listed.
    pub said: Vec<Arc<Termination>>,
    listing: Listing,
    claims: BTreeMap<Name, KnownClaim>,
    watched: BTreeMap<Time, Span>,
}

impl Replica {
    /// It runs from each edge to the next, and is then stopped or killed.
    pub fn run(
        watcher: Watcher,
        truth: &[Value],
        edges: &[Time],
        questions: &[Time],
        safe_for: Option<TimeDelta>,
    ) -> Self {
        let questions = questions.iter().rev().copied().collect();
        let (answers, said, listing, claims, watched) = Default::default();
        let mut replica = Self { watcher, questions, safe_for, answers, said, listing, claims, watched };
        for (from, to) in edges.iter().tuple_windows() {
            replica.run_once(truth, *from..*to);
        }
        // The recording of an earlier release is read when it is complete.
        if replica.watcher.assurance < Assurance::Currency {
            replica.questions.extend(replica.answers.drain(..).map(|_| Time::MAX_UTC));
        }
        let last = replica.answer(None);
        replica.answers.extend(vec![last; replica.questions.len() + 1]);
        replica
    }

    fn run_once(&mut self, truth: &[Value], span: Range<Time>) {
        let (mut audit, assurance) = (Audit::new(Settings::default()), self.watcher.assurance);
        let known = |claim: &KnownClaim| {
            (claim.clone(), self.listing.terminations.get(&claim.uid).map(|one| (**one).clone()))
        };
        audit.inherit_claims(self.claims.values().map(known).collect());

        let mut deliveries = self.watcher.watch(truth, span.clone());
        // A recording without checks is taken to end when nothing is on its way.
        let end = if assurance == Assurance::Gaps { span.end + TimeDelta::seconds(20) } else { span.end };
        let arrived = deliveries.iter_mut().filter(|one| one.happened < span.end && one.arrives < end);
        let lines =
            arrived.map(|one| one.line.take()).chain([json!({"at": end, "type": "TICK"})]).collect_vec();
        let mut reader = Reader::open(Cursor::new(json_lines(&lines))).unwrap();
        if assurance == Assurance::Gaps {
            return trace::play(&mut reader, &mut audit, None, |report| self.note(report)).unwrap();
        }
        audit.observe(Observation { at: span.start, fact: Fact::Assures(assurance) });
        self.serve(&mut audit, &mut reader, &deliveries, span.start);
        let is_killed = self.watcher.random.bool();
        if !is_killed {
            audit.finish();
            audit.take_reports().into_iter().for_each(|report| self.note(report));
        }
    }

    /// Time passes in ticks, and a check passes once all that was true when it began has arrived.
    fn serve(&mut self, audit: &mut Audit, reader: &mut Reader, deliveries: &[Delivery], mut tick: Time) {
        let (mut passing, mut checks) = (BTreeMap::<(Time, usize), Fact>::new(), 1..);
        while let Some((at, input)) = reader.next_entry().unwrap() {
            let mut line = Some(Observation { at, fact: input.into_fact() });
            while line.is_some() {
                let observation = match passing.first_entry().filter(|check| *check.key() < (at.min(tick), 0))
                {
                    Some(check) => Observation { at: check.key().0, fact: check.remove() },
                    None if tick < at => {
                        let next = tick + TimeDelta::milliseconds(500);
                        Observation { at: std::mem::replace(&mut tick, next), fact: Fact::TimePassed }
                    }
                    None => line.take().unwrap(),
                };
                audit.observe(observation);
                for report in audit.take_reports() {
                    if let Report::CheckWanted { pool, as_of } = &report
                        && !self.watcher.gets_no_answer(*as_of)
                    {
                        let due = deliveries.iter().filter(|one| one.happened <= *as_of && !one.is_probe);
                        let passes_at = due.map(|one| one.arrives).fold(audit.now(), Time::max);
                        let passed = Fact::CheckPassed { pool: pool.clone(), as_of: *as_of };
                        passing.insert((passes_at, checks.next().unwrap()), passed);
                    }
                    self.note(report);
                }
                while self.questions.pop_if(|asked_at| *asked_at <= audit.now()).is_some() {
                    self.answers.push(self.answer(Some(audit)));
                }
            }
        }
    }

    fn note(&mut self, report: Report) {
        self.listing.follow(&report);
        match report {
            Report::Listed { termination, .. } => self.said.push(termination),
            Report::Known(claim) => _ = self.claims.insert(claim.uid.clone(), *claim),
            Report::Forgotten { uid } => _ = self.claims.remove(&uid),
            Report::Noted(Note::Watched(span)) => _ = self.watched.insert(span.start, span),
            _ => {}
        }
    }

    fn answer(&self, running: Option<&Audit>) -> Answer {
        let under_way = running.into_iter().flat_map(|audit| audit.view().under_way);
        let under_way =
            under_way.filter_map(|note| if let Note::Watched(span) = note { Some(span) } else { None });
        Answer {
            records: self.listing.terminations.values().cloned().collect(),
            watched: self.watched.values().copied().chain(under_way).collect(),
            pending_since: running.and_then(Audit::pending_since),
            vouched: running.zip(self.safe_for).and_then(|(audit, length)| {
                Some(audit.view().safety(length, Some("p0")))
                    .filter(Safety::is_safe)
                    .map(|safety| safety.span)
            }),
        }
    }
}
