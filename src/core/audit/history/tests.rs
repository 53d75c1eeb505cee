//! Holds every index of the history to a plain walk over its claims and nodes.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use fastrand::Rng;
use itertools::Itertools;

use super::node_counts::NodeState;
use super::{Claim, Consumption, History, Members, SKEW, refresh};
use crate::core::audit::observation::{ClaimObject, Condition, Fact, Kind, Meta, NodeObject, Object, Reboot};
use crate::core::basics::Name;
use crate::core::basics::text::NAMED;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::Reason;
use crate::core::karpenter::provider::UnhealthyCondition;

const POOLS: [&str; 2] = ["p", "q"];

/// Any state at all of one of a few machines, whether or not a real one could get there.
fn any_object(random: &mut Rng, now: Time) -> Object {
    let id = Name::from(random.u8(..12).to_string());
    let mut rarely = || random.u8(..5) == 0;
    let meta = Meta {
        uid: id.clone(),
        name: id.clone(),
        pool: POOLS[usize::from(rarely())].into(),
        created_at: Some(Time::UNIX_EPOCH),
        deleted_at: rarely().then_some(now),
    };
    let condition = |detail: &str| Box::new(Condition { since: Some(now), detail: detail.into() });
    if rarely() || rarely() {
        return Object::Claim(Box::new(ClaimObject {
            meta,
            provider_id: Some(id),
            expire_after: rarely().then_some(TimeDelta::hours(1)),
            instance_terminating: rarely(),
            drifted: rarely().then(|| condition("AMIDrift")),
            disruption_reason: (!rarely()).then(|| condition("Drifted")),
            reboot: rarely()
                .then(|| Box::new(Reboot { is_under_way: true, since: Some(now), message: "".into() })),
            ..ClaimObject::default()
        }));
    }
    let not_ready = rarely().then_some(UnhealthyCondition {
        condition: "Ready",
        status: "False",
        reason: Name::default(),
        since: None,
    });
    Object::Node(Box::new(NodeObject {
        meta: Meta { uid: format!("node-{id}").into(), ..meta },
        provider_id: Some(id),
        initialized: !rarely(),
        ready: not_ready.is_none(),
        tainted: rarely() || rarely(),
        do_not_disrupt: false,
        do_not_repair: false,
        is_cordoned: false,
        unhealthy: not_ready.into_iter().collect(),
    }))
}

fn walked_members(history: &History, pool: &str) -> Members {
    let claims =
        || history.claims().filter(|claim| claim.deletion.is_none() && claim.object.meta.pool == pool);
    let nodes =
        || history.nodes.iter().filter(|(_, node)| node.gone_at.is_none() && node.object.meta.pool == pool);
    let expiring =
        |claim: &Claim| Some((claim.object.expires_at()?, claim.label().clone(), claim.uid().clone()));
    Members {
        nodes: nodes().count(),
        unhealthy: nodes().filter(|(_, node)| !node.object.ready).map(|(key, _)| key.clone()).collect(),
        drifted: claims()
            .filter_map(|claim| Some((claim.object.drifted.as_ref()?.since, claim.uid().clone())))
            .collect(),
        expiring: claims().filter_map(expiring).collect(),
        starting: claims()
            .filter(|claim| claim.decoded && !claim.object.initialized)
            .map(|claim| (claim.object.meta.created_at, claim.uid().clone()))
            .collect(),
        leaving: history
            .claims()
            .filter(|claim| claim.gone_at.is_none() && claim.object.meta.pool == pool)
            .filter_map(|claim| Some((claim.deletion?.at, claim.uid().clone())))
            .collect(),
    }
}

/// The state and the consumption of each claim that counts in the pool, by UID.
fn walked_claims(history: &History, pool: &str) -> Vec<(NodeState, Option<Consumption>)> {
    let claims = history.claims().sorted_by_key(|claim| claim.uid()).filter_map(|claim| {
        let node = history.node_of(claim);
        let counted = refresh::counted(claim, node, history.now());
        (counted.pool == pool).then(|| (counted.state, refresh::consumption(claim, node, &counted)))
    });
    claims.collect()
}

#[test]
fn every_index_equals_a_walk_and_the_log_of_consumption_remembers_each_moment() {
    for seed in 0..20 {
        let (mut random, mut history, mut now) = (Rng::with_seed(seed), History::default(), Time::UNIX_EPOCH);
        let mut moments = BTreeMap::new();
        for _ in 0..400 {
            now += TimeDelta::seconds(random.i64(0..3));
            history.advance(now);
            let (object, kind) = (any_object(&mut random, now), random.choice(Kind::REQUIRED).unwrap());
            history.observe(match random.u8(..40) {
                0 => Fact::Gap(kind, None),
                1..8 => Fact::Synced(kind),
                8..12 => Fact::Deleted(object),
                12..20 => Fact::Added(object),
                _ => Fact::Modified(object),
            });
            let gone = history
                .claims()
                .filter(|claim| claim.gone_at.is_some())
                .map(|claim| claim.uid().clone())
                .min();
            gone.filter(|_| random.bool()).inspect(|uid| history.forget_claim(uid));
            history.forget_old();

            for (name, pool) in history.pools() {
                assert_eq!(*history.members(name), walked_members(&history, name), "seed {seed}");
                let (states, consumption): (Vec<_>, Vec<_>) =
                    walked_claims(&history, name).into_iter().unzip();
                let consumption = consumption.into_iter().flatten().collect_vec();
                let count = |wanted: fn(&&NodeState) -> bool| states.iter().filter(wanted).count() as u32;
                assert_eq!(pool.counts.size().now(), count(|state| state.is_in_size()), "seed {seed}");
                assert_eq!(
                    pool.counts.consuming(),
                    count(|state| matches!(state, NodeState::Marked | NodeState::Impaired))
                );
                for reason in Reason::ALL {
                    let named = pool.consumption.named_consumers(reason).len() as u32;
                    assert_eq!(pool.counts.consuming_for(reason).min(NAMED as u32), named, "seed {seed}");
                }
                assert_eq!(pool.consumption.now().cloned().collect_vec(), consumption, "seed {seed}");
                let recent = |one: &Consumption| Some(one.mark?.at).filter(|at| *at >= now - SKEW);
                let marked = consumption.iter().filter_map(|one| Some((recent(one)?, one)));
                assert_eq!(
                    pool.consumption.marked_since(now - SKEW).collect_vec(),
                    marked.sorted_by_key(|(at, _)| *at).collect_vec(),
                    "seed {seed}"
                );
                moments.insert((now, name.clone()), consumption);
            }
        }
        assert!(moments.values().filter(|consumption| consumption.len() > 1).count() > 50, "seed {seed}");
        for ((time, name), consumption) in moments {
            let remembered = history.pool(&name).into_iter().flat_map(|pool| pool.consumption.at(time));
            assert_eq!(
                remembered.sorted_by_key(|one| &one.claim).cloned().collect_vec(),
                consumption,
                "seed {seed}"
            );
        }
    }
}
