//! A lawful Karpenter is never accused, however badly it is watched. The time of a planted violation is never
//! reported as clean, and where the watches were sound the violation is caught.
//! `SEEDS=10000 cargo test --release simulation` is the long run. What it finds belongs in a scene of its
//! own, since a seed changes with the model.

mod model;
mod replica;
mod rules;
mod safety;
mod watcher;

use chrono::TimeDelta;
use fastrand::Rng;
use itertools::Itertools;
use karpenter_audit::core::audit::history::LONGEST_DELAY;
use karpenter_audit::core::audit::judge::Verdict;
use karpenter_audit::core::audit::observation::Assurance;
use karpenter_audit::core::audit::terminations::{Cause, Termination};
use karpenter_audit::core::basics::spans::Span;
use karpenter_audit::core::basics::time::Time;
use karpenter_audit::core::evidence::report::{ClusterReport, end_of_report};

use self::model::{Karpenter, Planted, Truth};
use self::replica::{Answer, Replica};
use self::watcher::{Mishap, Watcher};
use crate::support::scene::KINDS;

const LIVELY_SECONDS: i64 = 1_500;
const SECOND: TimeDelta = TimeDelta::seconds(1);

/// How one replica fares.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Luck {
    /// Nothing ever goes wrong.
    Healthy,
    /// Much goes wrong, but not near the planted violation.
    CalmAtLast,
    /// Much goes wrong, and most of all near the planted violation.
    Troubled,
}

struct World {
    karpenter: Karpenter,
    reads_events: bool,
    start: Time,
    calm_from: Time,
    planted: Option<Planted>,
    /// What `safe` is asked about at each question.
    safe_for: Option<TimeDelta>,
}

impl World {
    fn new(random: &mut Rng) -> Self {
        // Before 1.2, one of these must be there to show whose a taint is.
        let (is_scraped, reads_events) =
            random.choice([(true, true), (true, true), (true, false), (false, true)]).unwrap();
        let mut karpenter = Karpenter::new(random.fork(), is_scraped);
        let start = karpenter.scene.now;
        (0..60).for_each(|_| karpenter.quiet_second());
        (0..LIVELY_SECONDS).for_each(|_| karpenter.lively_second());
        let (calm_from, planted) = (karpenter.scene.now, karpenter.plant_violation());
        (0..260).for_each(|_| karpenter.quiet_second());
        Self { karpenter, reads_events, start, calm_from, planted, safe_for: None }
    }

    fn planted_at(&self) -> Time {
        self.planted.as_ref().map_or(self.calm_from, |planted| planted.at)
    }

    fn replica(&self, random: &mut Rng, luck: Luck, assurance: Assurance, questions: &[Time]) -> Replica {
        let (scene, planted_at) = (&self.karpenter.scene, self.planted_at());
        let near = |random: &mut Rng| planted_at + SECOND * random.i32(-130..15);
        let mishap = |random: &mut Rng| {
            let length = SECOND * random.choice([5, 12, 18, 25, 45, 78, 191]).unwrap();
            let all = [
                Mishap::Break,
                Mishap::Silence,
                Mishap::Lag(length),
                Mishap::Stall(length),
                Mishap::NoAnswers,
            ];
            (*random.choice(&KINDS[..3]).unwrap(), near(random), random.choice(all).unwrap())
        };
        let is_troubled = luck == Luck::Troubled;
        let stalling = match assurance {
            Assurance::Gaps => 0,
            Assurance::Checks if !self.karpenter.sets_condition() => 1,
            _ => 3,
        };
        let watcher = Watcher {
            assurance,
            reads_events: self.reads_events,
            bookmarks_every: random.choice([None, Some(40), Some(600)]).unwrap(),
            skew: scene.skew,
            stalls: &KINDS[..stalling],
            calm_from: match luck {
                Luck::Healthy => self.start,
                Luck::CalmAtLast => self.calm_from,
                Luck::Troubled => random.choice([self.calm_from, scene.now]).unwrap(),
            },
            lags: if luck == Luck::Healthy { &[1, 3_000] } else { &[1, 1, 3_000, 9_000] },
            mishaps: (0..if is_troubled { random.usize(1..4) } else { 0 }).map(|_| mishap(random)).collect(),
            random: random.fork(),
        };
        let restarts = if luck == Luck::Healthy { 0 } else { random.usize(..3) };
        let mut edges =
            (0..restarts).map(|_| self.start + SECOND * random.i32(1..LIVELY_SECONDS as i32)).collect_vec();
        if is_troubled && random.u8(..4) == 0 {
            edges.push(near(random) + SECOND * random.i32(0..100));
        }
        let edges = edges.into_iter().chain([self.start, scene.now]).sorted().dedup().collect_vec();
        Replica::run(watcher, &scene.lines, &edges, questions, self.safe_for)
    }

    /// The time in which a record of the planted mark is dated: by either clock, and before 1.2 by its arrival.
    fn planted_span(&self) -> Span {
        let (ours, theirs) = (self.planted_at(), self.planted_at() + self.karpenter.scene.skew);
        match self.karpenter.sets_condition() {
            true => Span { start: theirs, end: theirs + SECOND },
            false => Span { start: ours.min(theirs), end: ours.max(theirs) + LONGEST_DELAY + SECOND },
        }
    }
}

/// What may never be said of a node, however little was seen.
fn untruth(one: &Termination, truth: &Truth, planted: Option<&Planted>) -> Option<&'static str> {
    let (name, deleted_by_karpenter) = (&*one.nodeclaim, truth.deleted_by_karpenter.get(&*one.nodeclaim));
    let voluntary =
        matches!(one.cause, Cause::Empty | Cause::Drifted | Cause::Underutilized | Cause::Repaired);
    let is_planted =
        planted.is_some_and(|planted| planted.nodeclaim == name && one.time() > planted.at - SECOND * 70);
    match one.verdict {
        _ if one.counted && deleted_by_karpenter.is_none() => Some("it was never deleted"),
        _ if voluntary && !truth.marked.contains_key(name) => Some("Karpenter never marked it"),
        _ if one.cause == Cause::External && deleted_by_karpenter == Some(&true) => {
            Some("Karpenter deleted it")
        }
        Verdict::DuringFreeze | Verdict::OverBudget if !is_planted => Some("it was lawful"),
        Verdict::OutOfWindow if truth.marked.get(name) != Some(&true) => Some("its window was open"),
        Verdict::WithinBudget | Verdict::Unlimited if is_planted => Some("it was planted"),
        _ => None,
    }
}

/// `None` if the report would end too early to cover the span.
fn report(answers: &[&Answer], span: Span) -> Option<ClusterReport> {
    let overviews = answers.iter().map(|answer| answer.overview(span)).collect_vec();
    let extracts = answers.iter().map(|answer| (String::new(), answer.extract(span))).collect();
    (end_of_report(&[overviews.iter().collect()], span) == span.end)
        .then(|| ClusterReport::of(String::new(), extracts, span, false))
}

fn assert_never_clean(world: &World, replicas: &[Replica], case: &str) {
    let planted = world.planted_span();
    let wider = Span { start: planted.start - SECOND * 300, end: planted.end + SECOND * 20 };
    for chosen in (1..=replicas.len()).flat_map(|count| replicas.iter().permutations(count)) {
        for (asked, span) in (0..replicas[0].answers.len()).cartesian_product([planted, wider]) {
            let answers = chosen.iter().map(|replica| &replica.answers[asked]).collect_vec();
            let latest = answers.iter().map(|answer| answer.records.iter().max_by_key(|one| one.time()));
            assert!(
                !report(&answers, span).is_some_and(|report| report.is_clean()),
                "{case}, question {asked} about {span:?}: {:#?}",
                latest.collect_vec()
            );
        }
    }
}

fn assert_no_doubt(world: &World, replica: &Replica, case: &str) {
    let (skew, last) = (world.karpenter.scene.skew.abs(), replica.answers.last().unwrap());
    let lively = Span { start: world.start + skew + SECOND * 10, end: world.calm_from - skew };
    let gaps = report(&[last], lively).unwrap().coverage.gaps;
    assert!(gaps.is_empty(), "{case}: {gaps:?}");
    let by_karpenter = &world.karpenter.truth.deleted_by_karpenter;
    let mut doubted = replica.said.iter().filter(|one| {
        let cause_must_show = world.reads_events && by_karpenter.get(&*one.nodeclaim) == Some(&true);
        let is_known = one.cause != Cause::Unknown || cause_must_show;
        one.verdict == Verdict::Unverifiable && one.decided_at.is_some() && is_known
    });
    let doubted = doubted.find(|one| one.time() < lively.end);
    // Before 1.2, people's taints and deletions can leave it open what Karpenter did.
    assert!(doubted.is_none() || !world.karpenter.sets_condition(), "{case}: {doubted:#?}");
}

fn assert_caught(world: &World, planted: &Planted, replica: &Replica, case: &str) {
    let (karpenter, records) = (&world.karpenter, &replica.answers.last().unwrap().records);
    let since = world.planted_span().start;
    let own = records.iter().filter(|one| one.nodeclaim == planted.nodeclaim && one.time() >= since);
    let own = own.sorted_by_key(|one| one.time()).collect_vec();
    let later = own[1..].iter().map(|one| (one.cause == Cause::External || !world.reads_events, one.counted));
    assert_eq!(
        later.collect_vec(),
        Vec::from_iter(planted.is_taken_back.then_some((true, true))),
        "{case}: {own:#?}"
    );
    // Before 1.2, a counter confirms a taint only if the watches are shown current at once.
    let lacks_evidence = !world.reads_events && replica.watcher.bookmarks_every.is_some();
    if (planted.beside_a_waiting_command || lacks_evidence) && !karpenter.sets_condition() {
        return;
    }
    let is_provable = (karpenter.version, planted.verdict) != ("1.99.0", "over_budget");
    let found = if is_provable { Some(own[0].verdict) } else { own[0].suspected.map(Verdict::from) };
    assert_eq!(
        found.map(|verdict| verdict.to_string()).as_deref(),
        Some(planted.verdict),
        "{case}: {own:#?}"
    );
}

/// Returns what became of each disruption.
fn run(seed: u64) -> Vec<&'static str> {
    let mut random = Rng::with_seed(seed);
    let world = World::new(&mut random);
    let questions = (0..40).map(|_| world.planted_at() + SECOND * random.i32(0..150)).sorted().collect_vec();
    // An earlier release cannot know that a watch is behind, so it gets no trouble near the violation.
    let (luck, assurance) = match random.u8(..8) {
        0 => (Luck::CalmAtLast, Assurance::Gaps),
        1 => (Luck::CalmAtLast, Assurance::Checks),
        2 | 3 => (Luck::Healthy, Assurance::Currency),
        4 | 5 => (Luck::CalmAtLast, Assurance::Currency),
        _ => (Luck::Troubled, Assurance::Currency),
    };
    let replicas = [
        world.replica(&mut random, luck, assurance, &questions),
        world.replica(&mut random, Luck::Troubled, Assurance::Currency, &questions),
    ];
    let mishaps = replicas.each_ref().map(|replica| &replica.watcher.mishaps);
    let (version, planted_at) = (world.karpenter.version, world.planted_at());
    let case = format!(
        "seed {seed}, Karpenter {version}, {luck:?} with {assurance:?}, planted at {planted_at}, {mishaps:?}"
    );

    let mut results = Vec::new();
    for (index, replica) in replicas.iter().enumerate() {
        for one in &replica.said {
            let untruth = untruth(one, &world.karpenter.truth, world.planted.as_ref());
            assert_eq!(untruth, None, "{case}, replica {index}: {one:#?}");
        }
        let records = &replica.answers.last().unwrap().records;
        let cleared =
            records.iter().filter(|one| matches!(one.verdict, Verdict::WithinBudget | Verdict::Unlimited));
        results.extend(cleared.map(|_| "lawful and cleared"));
        results.extend(world.planted.as_ref().map(|planted| {
            let mut own = records
                .iter()
                .filter(|one| one.nodeclaim == planted.nodeclaim && one.time() >= world.planted_span().start);
            match own.find(|one| one.looks_unlawful()) {
                Some(one) if one.verdict.is_violation() => "planted and caught",
                Some(_) => "planted and suspected",
                None => "planted, and in a gap or unverifiable",
            }
        }));
    }
    if luck == Luck::Healthy {
        assert_no_doubt(&world, &replicas[0], &case);
    }
    if let Some(planted) = &world.planted {
        assert_never_clean(&world, &replicas, &case);
        if luck != Luck::Troubled {
            assert_caught(&world, planted, &replicas[0], &case);
        }
    }
    results
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn only_what_is_unlawful_is_accused_and_what_was_planted_is_never_cleared() {
    let (first, seeds) = (setting("FIRST_SEED", 0), setting("SEEDS", 24));
    let outcomes =
        (first..first + seeds).map(|seed| std::panic::catch_unwind(|| run(seed)).map_err(|_| seed));
    let (results, failed): (Vec<_>, Vec<_>) = outcomes.partition_result();
    assert_eq!(failed, [0; 0], "these seeds failed");
    let results = results.into_iter().flatten().counts();
    println!("{seeds} seeds: {results:?}");
    let count = |result| results.get(result).copied().unwrap_or(0) as u64;
    assert!(count("lawful and cleared") > seeds * 5, "{results:?}");
    assert!(
        count("planted and caught") > seeds / 3 && count("planted and suspected") > seeds / 20,
        "{results:?}"
    );
}
