//! A lawful Karpenter is never accused, however badly it is watched, and a planted violation is
//! caught, or suspected where it cannot be proven. `SEEDS=10000 cargo test --release simulation` is the
//! long run. What it finds belongs in a scene of its own, since a seed changes with the model.

mod model;
mod rules;
mod watcher;

use chrono::TimeDelta;
use fastrand::Rng;
use itertools::Itertools;
use karpenter_audit::core::judge::Verdict;
use karpenter_audit::core::terminations::{Cause, Termination};

use self::model::{Karpenter, Truth};
use self::watcher::Watcher;
use crate::support::scene::KINDS;

const LIVELY_SECONDS: i64 = 1_500;

/// What may never be said of a node, however little was seen.
fn untruth(one: &Termination, truth: &Truth, planted: Option<&str>) -> Option<&'static str> {
    let (name, deleted_by_karpenter) = (&*one.nodeclaim, truth.deleted_by_karpenter.get(&*one.nodeclaim));
    let voluntary =
        matches!(one.cause, Cause::Empty | Cause::Drifted | Cause::Underutilized | Cause::Repaired);
    match one.verdict {
        _ if one.counted && deleted_by_karpenter.is_none() => Some("it was never deleted"),
        _ if voluntary && !truth.marked.contains_key(name) => Some("Karpenter never marked it"),
        _ if one.cause == Cause::External && deleted_by_karpenter == Some(&true) => {
            Some("Karpenter deleted it")
        }
        Verdict::DuringFreeze | Verdict::OverBudget if planted != Some(name) => Some("it was lawful"),
        Verdict::OutOfWindow if truth.marked.get(name) != Some(&true) => Some("its window was open"),
        _ => None,
    }
}

/// Returns what became of each disruption.
fn run(seed: u64) -> Vec<&'static str> {
    let mut random = Rng::with_seed(seed);
    // Before 1.2, one of these must be there to show whose a taint is.
    let (is_scraped, reads_events) =
        random.choice([(true, true), (true, true), (true, false), (false, true)]).unwrap();
    let mut karpenter = Karpenter::new(random.fork(), is_scraped);
    let start = karpenter.scene.now;
    (0..LIVELY_SECONDS).for_each(|_| karpenter.lively_second());
    let (calm_from, planted) = (karpenter.scene.now, karpenter.plant_violation());
    let planted_at = karpenter.scene.now;
    (0..60).for_each(|_| karpenter.quiet_second());

    let checks = random.u8(..4) > 0;
    let mut watcher = Watcher {
        checks,
        reads_events,
        stalls: &KINDS[..if !checks {
            0
        } else if karpenter.sets_condition() {
            3
        } else {
            1
        }],
        calm_from,
        last_gap: random
            .choice(&KINDS[..3])
            .filter(|_| random.u8(..8) == 0)
            .map(|kind| (*kind, planted_at - TimeDelta::seconds(45))),
        calm_checks_fail: checks && random.u8(..8) == 0,
        random: random.fork(),
    };
    // The exporter restarts, and knows nothing of what went before.
    let restarts =
        (0..random.usize(..3)).map(|_| start + TimeDelta::seconds(random.i64(0..LIVELY_SECONDS))).sorted();
    let edges = [start].into_iter().chain(restarts).chain([karpenter.scene.now]);
    let runs =
        edges.tuple_windows().map(|(from, to)| watcher.watch(&karpenter.scene.lines, from..to)).collect_vec();

    let case = format!("seed {seed}, Karpenter {}, checks: {checks}", karpenter.version);
    for one in runs.iter().flat_map(|run| run.announced.iter().chain(run.terminations.values())) {
        let untruth = untruth(one, &karpenter.truth, planted.as_ref().map(|(name, _)| &**name));
        assert_eq!(untruth, None, "{case}: {one:#?}");
    }
    let cleared = runs.iter().flat_map(|run| run.terminations.values());
    let cleared = cleared.filter(|one| matches!(one.verdict, Verdict::WithinBudget | Verdict::Unlimited));
    let mut results = cleared.map(|_| "lawful and cleared").collect_vec();
    if let Some((name, verdict)) = planted {
        let one = &runs.last().unwrap().terminations[&name];
        let suspected = one.suspected.map(|violation| violation.to_string());
        let may_be_unconfirmed = karpenter.planted_beside_a_waiting_command && !karpenter.sets_condition();
        // What can be proven comes first, and the window was really shut, as is checked above.
        let found = suspected.clone().unwrap_or(one.verdict.to_string());
        assert!(found == verdict || may_be_unconfirmed && found == "out_of_window", "{case}: {one:#?}");
        let provable = watcher.last_gap.is_none()
            && !watcher.calm_checks_fail
            && (karpenter.version, verdict) != ("1.99.0", "over_budget");
        assert!(suspected.is_none() == provable || provable && may_be_unconfirmed, "{case}: {one:#?}");
        results.push(if suspected.is_none() { "planted and caught" } else { "planted and suspected" });
    }
    results
}

#[test]
fn only_what_is_unlawful_is_accused_and_what_was_planted_is_never_cleared() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first, seeds) = (setting("FIRST_SEED", 0), setting("SEEDS", 30));
    let results = (first..first + seeds).flat_map(run).counts();
    println!("{seeds} seeds: {results:?}");
    let seeds = seeds as usize;
    assert!(results["lawful and cleared"] > seeds * 5, "{results:?}");
    assert!(
        results["planted and caught"] > seeds / 3 && results["planted and suspected"] > seeds / 20,
        "{results:?}"
    );
}
