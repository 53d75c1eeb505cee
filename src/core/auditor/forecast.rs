//! From a view to a snapshot. This looks ahead through every pool's schedules, which can take seconds, so it keeps
//! its results while they hold.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{NaiveDate, TimeDelta};

use super::snapshot::{KarpenterView, PoolView, ReasonView, Snapshot};
use super::view::{PoolRecord, View};
use crate::core::answers::holds::{Held, PoolFacts};
use crate::core::answers::room::Room;
use crate::core::answers::trends::drift::Backlog;
use crate::core::answers::trends::expiry::ExpiringInFreeze;
use crate::core::audit::history::LONGEST_LAG;
use crate::core::audit::observation::Kind;
use crate::core::basics::Name;
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::{Limit, PerReason, Reason};
use crate::core::karpenter::pool::NodePool;
use crate::core::karpenter::release::{Release, RepairMode};
use crate::core::review::lint::{Finding, lint};

#[derive(Clone, Debug, Default)]
pub struct Forecaster(BTreeMap<Name, Ahead>);

/// For one version of a NodePool, under one release, on one day.
#[derive(Clone, Debug)]
struct Ahead {
    spec: Arc<NodePool>,
    release: Release,
    day: NaiveDate,
    findings: Arc<[Finding]>,
    limits: Option<Limits>,
}

/// What the schedules allow a pool of this size, and when that next changes.
#[derive(Clone, Debug)]
struct Limits {
    size: Option<u32>,
    hold: std::ops::Range<Time>,
    by_reason: PerReason<(Limit, Option<Time>)>,
}

impl Limits {
    fn of(spec: &NodePool, size: Option<u32>, now: Time) -> Option<Self> {
        let budgets = spec.policy.budgets.as_ref().ok()?;
        let by_reason = PerReason::from_fn(|reason| {
            (budgets.limit_at(reason, now).sized(size), budgets.next_change(reason, size, now))
        });
        let changes = by_reason.values().filter_map(|(_, change)| *change);
        Some(Self { size, hold: now..changes.fold(now + TimeDelta::days(1), Time::min), by_reason })
    }
}

impl Ahead {
    fn of(known: Option<Self>, spec: &Arc<NodePool>, release: Release, size: Option<u32>, now: Time) -> Self {
        let day = now.date_naive();
        let known = known
            .filter(|known| Arc::ptr_eq(&known.spec, spec) && (known.release, known.day) == (release, day));
        let (findings, limits) = known
            .map_or_else(|| (lint(spec, release, now).into(), None), |known| (known.findings, known.limits));
        let limits = limits.filter(|limits| limits.size == size && limits.hold.contains(&now));
        Self {
            spec: spec.clone(),
            release,
            day,
            findings,
            limits: limits.or_else(|| Limits::of(spec, size, now)),
        }
    }
}

impl Forecaster {
    pub fn snapshot(&mut self, view: &View) -> Snapshot {
        let (history, now, mut known) = (&view.history, view.now(), std::mem::take(&mut self.0));
        let shown = view.pools.iter().filter(|(name, _)| view.shows_pool(name));
        let scrape = history.controller().latest.as_ref().and_then(|latest| latest.as_ref().ok());
        let clocks_disagree = history.watches().clocks_apart_at().is_some_and(|at| now - at < LONGEST_LAG);
        Snapshot {
            at: now,
            sees_nodes: view.sees_nodes(),
            outages: view.outages.clone(),

            cluster_name: history.cluster_name().cloned(),
            sees_pods: history.pods().is_some(),
            pools: shown.map(|(name, record)| self.pool(view, name, record, known.remove(name))).collect(),
            sources: view.sources(),
            shown_current_at: history.watches().shown_until().filter(|_| !clocks_disagree),
            clocks_disagree,
            karpenter: scrape.zip(history.scraped_release()).map(|(scrape, release)| KarpenterView {
                version: scrape.version.clone(),
                newer_than_known: release.is_newer_than_known(),
                leader: !scrape.standby,
                repair_enabled: release.repair.map(|mode| mode != RepairMode::Off),
            }),
        }
    }

    fn pool(&mut self, view: &View, name: &Name, record: &PoolRecord, known: Option<Ahead>) -> PoolView {
        let (history, now, trends) = (&view.history, view.now(), view.trends.of(name));
        let (facts, release) = (PoolFacts::new(history, view.memory(), name), history.release(name));
        let spec = history.pool(name).and_then(|pool| pool.stored()).map(|stored| &stored.spec);
        let spec = spec.filter(|_| history.watches().is_synced(Kind::NodePool));
        let (whole, policy) = facts.whole_pool().map(|(pool, spec)| (pool, &*spec.policy)).unzip();
        let size = whole.map(|pool| pool.counts.size().now());
        let ahead = spec.map(|spec| Ahead::of(known, spec, release, size, now));
        let (leader, is_scraped) = (history.controller().leader(), history.is_scraped(name));
        let reported = leader.filter(|_| is_scraped).and_then(|scrape| scrape.pools.get(&**name));
        let reason_view = |reason| {
            let ahead = ahead.as_ref()?;
            let (limit, next_change) = ahead.limits.as_ref().map(|limits| limits.by_reason[reason]).unzip();
            let room = limit.zip(whole).map(|(limit, pool)| Room::under(limit, pool, reason));
            Some(ReasonView {
                expected: limit.and_then(Limit::allowed),
                room,
                next_change: next_change.flatten(),
                window_open: ahead
                    .spec
                    .policy
                    .declared_open(reason, Span::covering(now, now))
                    .map(|open| open.is_always()),
                reported: reported.and_then(|gauge| gauge[reason]),
                mismatch: room.and(record.mismatches[reason]),
            })
        };
        let reasons = match spec {
            Some(spec) => release.reasons(&spec.policy),
            None if release.repair == Some(RepairMode::ObeysBudgets) => &Reason::ALL,
            None => &Reason::EXCEPT_REPAIR,
        };
        let pool = PoolView {
            name: name.clone(),
            spec: spec.cloned(),
            release,
            is_scraped: leader.and(spec).map(|_| is_scraped),
            size,
            consuming: whole.map(|pool| pool.counts.consuming()),
            consumers: whole
                .map(|pool| pool.consumption.named_consumers(Reason::Drifted))
                .unwrap_or_default(),
            findings: ahead.as_ref().map(|ahead| ahead.findings.clone()).unwrap_or_default(),
            drift: policy.map(|policy| {
                Backlog::of(history, name, policy.budgets.as_ref().ok(), &trends.replaced, view.known_since)
            }),
            repair: facts.repair().cloned(),
            expiring: policy.and_then(|policy| ExpiringInFreeze::of(history, name, policy)),
            churn: trends.consolidations.churn(spec.and_then(|spec| spec.consolidate_after())),
            held: Held::of(&facts),
            replacement_loop: trends.turns.current(now).cloned(),
            last_changes: record.last_changes,
            reasons: reasons
                .iter()
                .map(|reason| (*reason, reason_view(*reason).unwrap_or_default()))
                .collect(),
            totals: record.totals.clone(),
            loosenings: history.pool(name).map(|pool| pool.loosenings.clone()).unwrap_or_default(),
        };
        self.0.extend(ahead.map(|ahead| (name.clone(), ahead)));
        pool
    }
}
