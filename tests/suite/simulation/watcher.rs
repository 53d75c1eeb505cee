//! What one run of the exporter is told of the true course of events.

use std::collections::BTreeMap;
use std::ops::Range;

use chrono::TimeDelta;
use fastrand::Rng;
use itertools::Itertools;
use karpenter_audit::core::audit::observation::Assurance;
use karpenter_audit::core::basics::time::Time;
use karpenter_audit::sources::PAUSED;
use serde_json::{Value, json};

use crate::support::scene::KINDS;
use crate::support::served::{current, time_of};

const PROBE_EVERY: TimeDelta = TimeDelta::seconds(7);
/// A watch that has gone silent is given up after this long at the latest.
const OVERRUN: TimeDelta = TimeDelta::seconds(50);

/// What the test does to one watch, from a time on.
#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    Break,
    /// The connection is dead, and nothing says so.
    Silence,
    /// It delivers everything this much later.
    Lag(TimeDelta),
    /// It delivers nothing for this long, and then catches up.
    Stall(TimeDelta),
    /// It works, but its probes and checks fail.
    NoAnswers,
}

pub struct Watcher {
    pub random: Rng,
    /// With less than the most, it is an earlier release.
    pub assurance: Assurance,
    pub reads_events: bool,
    /// In a cluster too large for one page, the seconds from one bookmark to the next.
    pub bookmarks_every: Option<i64>,
    /// How far the API server's clock is ahead of ours.
    pub skew: TimeDelta,
    /// The kinds whose watch may by chance fall further behind than the audit allows for.
    pub stalls: &'static [&'static str],
    /// After this time nothing goes wrong by chance.
    pub calm_from: Time,
    /// The most milliseconds by which a watch may usually be late.
    pub lags: &'static [i64],
    pub mishaps: Vec<(&'static str, Time, Mishap)>,
}

pub struct Delivery {
    pub line: Value,
    pub happened: Time,
    pub arrives: Time,
    pub is_probe: bool,
}

impl Delivery {
    fn new(line: Value, happened: Time, arrives: Time) -> Self {
        Self { line, happened, arrives, is_probe: false }
    }
}

fn seconds(random: &mut Rng, range: Range<i64>) -> TimeDelta {
    TimeDelta::seconds(random.i64(range))
}

impl Watcher {
    /// In the order of their arrival, which may be after the run has ended.
    pub fn watch(&mut self, truth: &[Value], span: Range<Time>) -> Vec<Delivery> {
        let dated = truth.iter().map(|line| (time_of(line), line)).collect_vec();
        let scrapes = dated.iter().filter(|(at, line)| line["type"] == "SCRAPE" && span.contains(at));
        let mut all = scrapes.map(|(at, line)| Delivery::new((*line).clone(), *at, *at)).collect_vec();
        for kind in &KINDS[..if self.reads_events { 4 } else { 3 }] {
            let changes =
                dated.iter().filter(|(_, line)| line["object"]["kind"] == *kind).copied().collect_vec();
            all.extend(self.lists_and_watches(kind, &changes, span.clone()));
        }
        all.sort_by_key(|one| one.arrives);
        all.iter_mut().for_each(|one| one.line["at"] = json!(one.arrives));
        all
    }

    pub fn gets_no_answer(&mut self, at: Time) -> bool {
        let by_the_test =
            |(_, since, mishap): &(_, Time, Mishap)| matches!(mishap, Mishap::NoAnswers) && *since <= at;
        self.mishaps.iter().any(by_the_test) || at < self.calm_from && self.random.u8(..10) == 0
    }

    fn lists_and_watches(
        &mut self,
        kind: &str,
        changes: &[(Time, &Value)],
        span: Range<Time>,
    ) -> Vec<Delivery> {
        let (mut all, mut listed_at) = (Vec::new(), span.start);
        let marker = |what: &str, error: &str, at| {
            Delivery::new(json!({"type": what, "kind": kind, "error": error}), at, at)
        };
        while listed_at < span.end {
            let (past, coming) = changes.split_at(changes.partition_point(|(at, _)| *at <= listed_at));
            let latest: BTreeMap<_, _> =
                past.iter().map(|(_, line)| (line["object"]["metadata"]["uid"].as_str(), *line)).collect();
            let items = latest.values().filter(|line| line["type"] != "DELETED").collect_vec();
            let (first_page, second_page) = items.split_at(self.random.usize(..=items.len()));
            let added = |arrives| {
                move |line: &&&Value| {
                    Delivery::new(json!({"type": "ADDED", "object": line["object"]}), listed_at, arrives)
                }
            };
            all.extend(first_page.iter().map(added(listed_at)));
            let mut synced_at = listed_at;
            match self.random.u8(..6) {
                0 if listed_at < self.calm_from => {
                    all.push(marker("GAP", "the second page failed", listed_at));
                    listed_at += seconds(&mut self.random, 1..30);
                    continue;
                }
                1 => {
                    // The first release wrote a gap for a pause, and went on with its list.
                    all.extend((self.assurance == Assurance::Gaps).then(|| marker("GAP", PAUSED, listed_at)));
                    synced_at += seconds(&mut self.random, 5..9);
                }
                _ => {}
            }
            all.extend(second_page.iter().map(added(synced_at)).chain([marker("SYNCED", "", synced_at)]));

            let (silent_from, broken_at, pause) = self.end_of_watch(kind, synced_at, span.end);
            let coming = &coming[..coming.partition_point(|(at, _)| *at < broken_at)];
            let mut watched = self.changes(kind, coming, synced_at);
            if self.assurance == Assurance::Currency && kind != "Event" {
                let probes = self.probes(kind, &watched, listed_at, synced_at..silent_from);
                watched.extend(probes);
                watched.sort_by_key(|one| (one.arrives, one.happened));
            }
            // What a broken watch still held is lost. It arrives only as far as a check is concerned.
            for lost in watched.iter_mut().filter(|one| one.arrives >= silent_from) {
                (lost.line, lost.arrives) = (json!({"type": "TICK"}), broken_at);
            }
            all.extend(watched.into_iter().chain([marker("GAP", "the watch broke", broken_at)]));
            listed_at = broken_at + pause;
        }
        all
    }

    /// When the watch stops delivering, when that is noticed, and how long it then takes to list again.
    fn end_of_watch(&mut self, kind: &str, synced_at: Time, end: Time) -> (Time, Time, TimeDelta) {
        let by_chance = synced_at + seconds(&mut self.random, 1..1_400);
        if by_chance < self.calm_from {
            let is_silent = self.stalls.contains(&kind) && self.random.u8(..3) == 0;
            let noticed_at = if is_silent { by_chance + OVERRUN } else { by_chance };
            return (by_chance, noticed_at, seconds(&mut self.random, 1..150));
        }
        let own = self.mishaps.iter().filter(|(which, at, _)| *which == kind && *at > synced_at);
        let ends = own.filter_map(|(_, at, mishap)| match mishap {
            Mishap::Break => Some((*at, *at)),
            Mishap::Silence => Some((*at, *at + OVERRUN)),
            _ => None,
        });
        let never = end + TimeDelta::minutes(1);
        let (silent_from, noticed_at) = ends.min().unwrap_or((never, never));
        (silent_from, noticed_at, TimeDelta::seconds(1))
    }

    /// When what the watch sends at this time arrives, at the earliest.
    fn held_up(&self, kind: &str, sent_at: Time) -> Time {
        let own = self.mishaps.iter().filter(|(which, since, _)| *which == kind && *since <= sent_at);
        own.fold(sent_at, |arrives, (_, since, mishap)| match mishap {
            Mishap::Lag(lag) => arrives.max(sent_at + *lag),
            Mishap::Stall(length) => arrives.max(*since + *length),
            _ => arrives,
        })
    }

    /// Each is late by its own amount, but the watch keeps their order.
    fn changes(&mut self, kind: &str, changes: &[(Time, &Value)], mut last: Time) -> Vec<Delivery> {
        let most_lag = *self.random.choice(self.lags).unwrap();
        let delivered = changes.iter().map(|(at, line)| {
            let stalls = self.stalls.contains(&kind) && *at < self.calm_from && self.random.u8(..30) == 0;
            let lag = if stalls {
                let longest = if self.assurance == Assurance::Currency { 200 } else { 45 };
                seconds(&mut self.random, 10..longest)
            } else {
                TimeDelta::milliseconds(self.random.i64(0..most_lag))
            };
            last = last.max(*at + lag).max(self.held_up(kind, *at));
            Delivery::new((*line).clone(), *at, last)
        });
        delivered.collect()
    }

    /// A probe passes once all that was made before it has arrived, and a page, the next change or a bookmark
    /// has shown that.
    fn probes(
        &mut self,
        kind: &str,
        changes: &[Delivery],
        listed_at: Time,
        open: Range<Time>,
    ) -> Vec<Delivery> {
        let bookmarks_every = self.bookmarks_every.filter(|_| kind != "NodePool");
        let first = open.start + TimeDelta::milliseconds(1);
        let sent =
            std::iter::successors(Some(first), |at| Some(*at + PROBE_EVERY)).take_while(|at| *at < open.end);
        let mut passing = vec![(listed_at, open.start)];
        for sent_at in sent {
            let (before, after) = changes.split_at(changes.partition_point(|one| one.happened <= sent_at));
            let by_bookmark = bookmarks_every.map_or(sent_at, |every| {
                let next = (sent_at.timestamp() / every + 1) * every;
                self.held_up(kind, Time::from_timestamp(next, 0).unwrap())
            });
            let shown_at = after.first().map_or(by_bookmark, |next| next.arrives.min(by_bookmark));
            let answered_at = sent_at + TimeDelta::milliseconds(self.random.i64(0..300));
            if !self.gets_no_answer(sent_at) {
                passing.push((
                    sent_at,
                    before.last().map_or(sent_at, |last| last.arrives).max(shown_at).max(answered_at),
                ));
            }
        }
        let lines = passing.into_iter().map(|(as_of, arrives)| {
            let mut line = current(kind, arrives, as_of);
            line["clock_offset_ms"] = json!(self.skew.num_milliseconds());
            Delivery { line, happened: as_of, arrives, is_probe: true }
        });
        lines.collect()
    }
}
