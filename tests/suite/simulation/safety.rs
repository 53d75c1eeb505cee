//! Karpenter takes no node in a time that `safe` has vouched for, however badly it is watched.

use fastrand::Rng;
use itertools::Itertools;
use karpenter_audit::core::audit::history::LONGEST_DELAY;
use karpenter_audit::core::audit::observation::Assurance;

use super::model::Karpenter;
use super::{Luck, SECOND, World, setting};

/// Returns how many times the answer was yes, and how many nodes were taken after the freeze began.
fn run(seed: u64) -> (usize, usize) {
    let mut random = Rng::with_seed(seed);
    let mut karpenter = Karpenter::new(random.fork(), true);
    let start = karpenter.scene.now;
    karpenter.launch_to_expire(random.i64(700..2_500));
    (0..300).for_each(|_| karpenter.lively_second());
    // The worst moment for a freeze is between a check of the budgets and its mark.
    for _ in 0..300 {
        if !karpenter.is_deciding() {
            karpenter.steady_second();
        }
    }
    karpenter.freeze_first_pool(random.i64(8..20));
    let frozen_at = karpenter.scene.now;
    (0..1_300).for_each(|_| karpenter.steady_second());

    let (safe_for, calm_from) = (Some(SECOND * random.i32(30..300)), frozen_at + SECOND * random.i32(0..400));
    let world = World { karpenter, reads_events: true, start, calm_from, planted: None, safe_for };
    let moment = |index| frozen_at + SECOND * random.i32(-60..if index % 2 == 0 { 240 } else { 1_000 });
    let questions = (0..40).map(moment).sorted().collect_vec();
    let luck = random.choice([Luck::Healthy, Luck::CalmAtLast, Luck::Troubled]).unwrap();
    let replica = world.replica(&mut random, luck, Assurance::Currency, &questions);

    let truth = &world.karpenter.truth;
    let [takings, edits] = [&truth.takings, &truth.edits]
        .map(|all| all.iter().filter(|(_, pool)| *pool == 0).map(|(at, _)| *at).collect_vec());
    let vouched = replica.answers.iter().filter_map(|answer| answer.vouched).collect_vec();
    for (span, at) in vouched.iter().cartesian_product(&takings) {
        let is_edited = edits.iter().any(|edit| (span.start - LONGEST_DELAY..=*at).contains(edit));
        assert!(
            is_edited || !(span.start..span.end).contains(at),
            "seed {seed}, {luck:?}, frozen at {frozen_at}: {at} is in {span:?}"
        );
    }
    (vouched.len(), takings.iter().filter(|at| **at >= frozen_at).count())
}

#[test]
fn no_node_is_marked_or_expires_in_a_time_that_was_vouched_for() {
    let (first, seeds) = (setting("FIRST_SEED", 0), setting("SEEDS", 12));
    let (yes, taken) =
        (first..first + seeds).map(run).fold((0, 0), |all, one| (all.0 + one.0, all.1 + one.1));
    println!("{seeds} seeds: {yes} times yes, and {taken} markings and deletions after a freeze began");
    assert!(yes as u64 > seeds * 2 && taken as u64 > seeds, "{yes}, {taken}");
}
