//! What one run of the exporter sees of the true course of events, and how its checks go.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::ops::Range;

use chrono::TimeDelta;
use fastrand::Rng;
use itertools::Itertools;
use karpenter_audit::core::audit::{Audit, Report, Settings};
use karpenter_audit::core::observation::{Fact, Observation};
use karpenter_audit::core::time::{self, Time};
use karpenter_audit::sources::PAUSED;
use karpenter_audit::sources::trace::Reader;
use serde_json::{Value, json};

use crate::support::scene::{KINDS, Played, json_lines};

pub struct Watcher {
    pub random: Rng,
    /// Without checks it is an earlier release, whose recording is replayed.
    pub checks: bool,
    pub reads_events: bool,
    /// The kinds whose watch may fall further behind than the audit allows for. Only a check shows that.
    pub stalls: &'static [&'static str],
    /// After this time nothing breaks, except what the test itself breaks.
    pub calm_from: Time,
    pub last_gap: Option<(&'static str, Time)>,
    pub calm_checks_fail: bool,
}

/// A line, when it became true, and when it arrives.
struct Delivery(Value, Time, Time);

fn seconds(random: &mut Rng, range: Range<i64>) -> TimeDelta {
    TimeDelta::seconds(random.i64(range))
}

impl Watcher {
    pub fn watch(&mut self, truth: &[Value], span: Range<Time>) -> Played {
        let dated =
            truth.iter().map(|line| (time::parse(line["at"].as_str().unwrap()).unwrap(), line)).collect_vec();
        let scrapes = dated.iter().filter(|(at, line)| line["type"] == "SCRAPE" && span.contains(at));
        let mut all = scrapes.map(|(at, line)| Delivery((*line).clone(), *at, *at)).collect_vec();
        for kind in &KINDS[..if self.reads_events { 4 } else { 3 }] {
            let changes =
                dated.iter().filter(|(_, line)| line["object"]["kind"] == *kind).copied().collect_vec();
            all.extend(self.deliveries(kind, &changes, span.clone()));
        }
        all.sort_by_key(|Delivery(_, _, arrives)| *arrives);
        all.iter_mut().for_each(|Delivery(line, _, arrives)| line["at"] = json!(arrives));
        // A recording without checks is taken to end when nothing is on its way.
        let end = if self.checks { span.end } else { span.end + TimeDelta::seconds(20) };
        let arrived =
            all.iter_mut().filter(|Delivery(_, happened, arrives)| *happened < span.end && *arrives < end);
        let lines = arrived
            .map(|Delivery(line, ..)| line.take())
            .chain([json!({"at": end, "type": "TICK"})])
            .collect_vec();
        if self.checks { self.audit_live(&lines, &all) } else { Played::of(json_lines(&lines), None) }
    }

    /// Lists and watches in turn. Each watch is late by its own changing amount, but keeps its order.
    fn deliveries(&mut self, kind: &str, changes: &[(Time, &Value)], span: Range<Time>) -> Vec<Delivery> {
        let (random, mut all, mut listed_at) = (&mut self.random, Vec::new(), span.start);
        let most_lag = random.choice([1, 1, 3_000, 9_000]).unwrap();
        let marker = |what: &str, error: &str, at| {
            Delivery(json!({"type": what, "kind": kind, "error": error}), at, at)
        };
        while listed_at < span.end {
            let (past, coming) = changes.split_at(changes.partition_point(|(at, _)| *at <= listed_at));
            let latest: BTreeMap<_, _> =
                past.iter().map(|(_, line)| (line["object"]["metadata"]["uid"].as_str(), *line)).collect();
            let items = latest.values().filter(|line| line["type"] != "DELETED").collect_vec();
            let (first_page, second_page) = items.split_at(random.usize(..=items.len()));
            let added = |at| {
                move |line: &&&Value| {
                    Delivery(json!({"type": "ADDED", "object": line["object"]}), listed_at, at)
                }
            };
            all.extend(first_page.iter().map(added(listed_at)));
            let mut last = listed_at;
            match random.u8(..6) {
                0 if listed_at < self.calm_from => {
                    all.push(marker("GAP", "the second page failed", listed_at));
                    listed_at += seconds(random, 1..30);
                    continue;
                }
                1 => {
                    // An earlier release wrote a gap for a pause, and went on with its list.
                    all.extend((!self.checks).then(|| marker("GAP", PAUSED, listed_at)));
                    last += seconds(random, 5..9);
                }
                _ => {}
            }
            all.extend(second_page.iter().map(added(last)).chain([marker("SYNCED", "", last)]));

            let by_chance = Some(last + seconds(random, 1..1_400)).filter(|at| *at < self.calm_from);
            let by_the_test =
                self.last_gap.filter(|(broken, at)| *broken == kind && *at > last).map(|(_, at)| at);
            let broken_at = by_chance.or(by_the_test).unwrap_or(span.end + TimeDelta::minutes(1));
            for (at, line) in coming.iter().take_while(|(at, _)| *at < broken_at) {
                let stalls = self.stalls.contains(&kind) && *at < self.calm_from && random.u8(..30) == 0;
                let lag = if stalls {
                    seconds(random, 10..45)
                } else {
                    TimeDelta::milliseconds(random.i64(0..most_lag))
                };
                last = last.max(*at + lag);
                // What a broken watch still held is lost. It arrives only as far as a check is concerned.
                all.push(if last < broken_at {
                    Delivery((*line).clone(), *at, last)
                } else {
                    Delivery(json!({"type": "TICK"}), *at, broken_at)
                });
            }
            all.push(marker("GAP", "the watch broke", broken_at));
            listed_at =
                broken_at + if by_chance.is_some() { seconds(random, 1..150) } else { TimeDelta::seconds(1) };
        }
        all
    }

    /// A check passes once all that was true when it began has arrived.
    fn audit_live(&mut self, lines: &[Value], deliveries: &[Delivery]) -> Played {
        let (mut audit, mut reports, mut passing) =
            (Audit::new(Settings::default()), Vec::new(), BTreeMap::<(Time, usize), Fact>::new());
        let (mut reader, mut tick) = (Reader::open(Cursor::new(json_lines(lines))).unwrap(), None);
        while let Some((at, input)) = reader.next_entry().unwrap() {
            let mut line = input.into_facts().next().map(|fact| Observation { at, fact });
            while line.is_some() {
                let next_tick = *tick.get_or_insert(at);
                let observation =
                    match passing.first_entry().filter(|check| *check.key() < (at.min(next_tick), 0)) {
                        Some(check) => Observation { at: check.key().0, fact: check.remove() },
                        None if next_tick < at => Observation {
                            at: tick.replace(next_tick + TimeDelta::milliseconds(500)).unwrap(),
                            fact: Fact::TimePassed,
                        },
                        None => line.take().unwrap(),
                    };
                audit.observe(observation);
                for report in audit.take_reports() {
                    if let Report::CheckWanted { pool, as_of } = &report
                        && !if *as_of < self.calm_from {
                            self.random.u8(..10) == 0
                        } else {
                            self.calm_checks_fail
                        }
                    {
                        let due = deliveries.iter().filter(|Delivery(_, happened, _)| happened <= as_of);
                        let passes_at =
                            due.map(|Delivery(.., arrives)| *arrives).fold(audit.now(), Time::max);
                        passing.insert(
                            (passes_at, reports.len() + 1),
                            Fact::CheckPassed { pool: pool.clone(), as_of: *as_of },
                        );
                    }
                    reports.push(report);
                }
            }
        }
        audit.finish();
        reports.extend(audit.take_reports());
        Played::from_reports(audit, reports)
    }
}
