//! The audit's state at one moment, for the outputs. What is not known is `None`, never 0.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::TimeDelta;
use serde::Serialize;

use super::cluster::pool::Pool;
use super::diagnoses::churn::Churn;
use super::diagnoses::drift::Backlog;
use super::diagnoses::expiry::ExpiringInFreeze;
use super::diagnoses::repair::Repair;
use super::terminations::{Cause, Consumer, Verdict};
use super::{Audit, Kind, MismatchKind, NAMED, Name};
use crate::core::budget::{Allowed, Limit, PerReason, Reason};
use crate::core::lint::{Finding, lint};
use crate::core::pool::NodePool;
use crate::core::time::Time;

#[derive(Debug)]
pub struct Snapshot {
    pub at: Time,
    pub sources: Vec<SourceHealth>,
    pub karpenter: Option<KarpenterView>,
    pub pools: Vec<PoolView>,
}

impl Snapshot {
    pub fn pool(&self, name: &str) -> Option<&PoolView> {
        self.pools.iter().find(|pool| *pool.name == *name)
    }
}

#[derive(Debug, Serialize)]
pub struct SourceHealth {
    pub source: &'static str,
    pub up: bool,
    pub error: Option<String>,
    pub undecodable: Option<usize>,
}

#[derive(Debug, Serialize)]
pub struct KarpenterView {
    pub version: Option<String>,
    pub leader: bool,
    /// Only the leader shows it.
    pub repair_enabled: Option<bool>,
}

#[derive(Debug)]
pub struct PoolView {
    pub name: Name,
    /// `None` once it is deleted, and while NodePools cannot be read.
    pub spec: Option<Arc<NodePool>>,
    pub size: Option<u32>,
    pub consuming: Option<u32>,
    /// Some of the nodes that use the budget.
    pub using: Vec<Consumer>,
    pub findings: Arc<[Finding]>,
    pub drift: Option<Backlog>,
    pub repair: Option<Repair>,
    pub expiring: Option<ExpiringInFreeze>,
    pub churn: Churn,
    pub reasons: PerReason<ReasonView>,
    pub terminations: BTreeMap<(Cause, Verdict), u64>,
    pub last_violations: BTreeMap<Verdict, Time>,
}

#[derive(Debug, Default)]
pub struct ReasonView {
    pub expected: Option<Allowed>,
    pub remaining: Option<u32>,
    pub next_change: Option<Time>,
    pub window_open: Option<bool>,
    pub reported: Option<i64>,
    /// `Some(None)` where the gauge was compared and agrees.
    pub mismatch: Option<Option<MismatchKind>>,
}

/// What a pool's schedules allow until they next change, kept because it is costly to work out.
#[derive(Clone, Debug)]
pub struct Forecast {
    size: Option<u32>,
    good_until: Time,
    reasons: PerReason<(Limit, Option<Time>)>,
}

impl Forecast {
    fn of(spec: &NodePool, size: Option<u32>, now: Time) -> Option<Self> {
        let budgets = spec.policy.budgets.as_ref().ok()?;
        let reasons = PerReason::from_fn(|reason| {
            (budgets.limit_at(reason, now).sized(size), budgets.next_change(reason, size, now))
        });
        let changes = reasons.values().filter_map(|(_, change)| *change);
        Some(Self { size, good_until: changes.fold(now + TimeDelta::days(1), Time::min), reasons })
    }
}

impl Audit {
    /// Whether pools, claims and nodes have all been listed and are being watched.
    pub fn is_current(&self) -> bool {
        Kind::REQUIRED.into_iter().all(|kind| self.cluster.watches.is_synced(kind))
    }

    pub fn snapshot(&mut self) -> Snapshot {
        let (now, current) = (self.now(), self.is_current());
        for pool in self.cluster.pools.values_mut() {
            let size = (current && pool.unreadable == 0).then_some(pool.census.size.now());
            if pool.findings.as_ref().is_none_or(|(day, _)| *day != now.date_naive()) {
                pool.findings =
                    pool.stored().map(|stored| (now.date_naive(), lint(&stored.spec, now).into()));
            }
            if !pool
                .forecast
                .as_ref()
                .is_some_and(|forecast| forecast.size == size && now < forecast.good_until)
            {
                pool.forecast = pool.stored().and_then(|stored| Forecast::of(&stored.spec, size, now));
            }
        }
        let shown = |(name, pool): &(&Name, &Pool)| {
            !pool.is_forgotten(now) && (!name.is_empty() || !pool.terminations.is_empty())
        };
        let scrape = self.controller.latest.as_ref().and_then(|latest| latest.as_ref().ok());
        Snapshot {
            at: now,
            sources: self.sources(),
            karpenter: scrape.map(|scrape| KarpenterView {
                version: scrape.version.clone(),
                leader: !scrape.standby,
                repair_enabled: self.repair_enabled(),
            }),
            pools: self
                .cluster
                .pools
                .iter()
                .filter(shown)
                .map(|(name, pool)| self.pool_view(name, pool))
                .collect(),
        }
    }

    pub fn sources(&self) -> Vec<SourceHealth> {
        let watches = Kind::ALL.into_iter().map(|kind| {
            let watch = self.cluster.watches.get(kind);
            let mut unreadable = self
                .cluster
                .unreadable
                .values()
                .map(|(object, _)| object)
                .filter(|object| object.kind == kind);
            let undecodable = (kind != Kind::Event).then(|| unreadable.clone().count());
            let error = match watch.synced_at {
                None => Some(watch.error.clone().unwrap_or_else(|| "not listed yet".into())),
                Some(_) => unreadable
                    .next()
                    .map(|object| format!("{kind} {} does not decode: {}", object.meta.name, object.error)),
            };
            SourceHealth { source: kind.plural(), up: error.is_none(), error, undecodable }
        });
        let karpenter = self.controller.latest.as_ref().map(|latest| SourceHealth {
            source: "karpenter",
            up: latest.is_ok(),
            error: latest.as_ref().err().cloned(),
            undecodable: None,
        });
        watches.chain(karpenter).collect()
    }

    fn repair_enabled(&self) -> Option<bool> {
        self.controller.leader().map(|scrape| scrape.has_repair_controller)
    }

    fn pool_view(&self, name: &Name, pool: &Pool) -> PoolView {
        let members = self.cluster.members.of(name);
        let stored = pool.stored().filter(|_| self.cluster.watches.is_synced(Kind::NodePool));
        let census =
            Some(&pool.census).filter(|_| stored.is_some() && self.is_current() && pool.unreadable == 0);
        let leader = self.controller.leader();
        let reason_view = |reason: Reason| {
            let stored = stored?;
            let forecast = pool.forecast.as_ref().map(|forecast| forecast.reasons[reason]);
            let expected = forecast.and_then(|(limit, _)| limit.allowed());
            Some(ReasonView {
                expected,
                remaining: expected.zip(census).map(|(allowed, census)| {
                    allowed.nodes().map_or(census.size.now(), |nodes| {
                        nodes.saturating_sub(census.consuming()).min(census.size.now())
                    })
                }),
                next_change: forecast.and_then(|(_, change)| change),
                window_open: stored.spec.policy.windows[reason]
                    .as_ref()
                    .map(|window| window.is_open(self.now())),
                reported: leader.and_then(|scrape| scrape.pools.get(&**name)?[reason]),
                mismatch: self
                    .gauge
                    .mismatch(name, &stored.meta.uid, reason)
                    .filter(|_| leader.is_some() && expected.and(census).is_some()),
            })
        };
        let (now, seen) = (self.now(), census.and(stored).map(|stored| &*stored.spec));
        PoolView {
            drift: seen.map(|spec| {
                Backlog::of(
                    members,
                    spec.policy.budgets.as_ref().ok(),
                    &pool.replaced,
                    self.known_since.unwrap_or(now),
                    now,
                )
            }),
            repair: seen.map(|spec| {
                Repair::of(
                    &self.cluster,
                    members,
                    spec,
                    self.controller.release(),
                    self.repair_enabled(),
                    now,
                )
            }),
            expiring: seen.and_then(|spec| ExpiringInFreeze::of(members, spec, now)),
            churn: pool.churn.churn(stored.and_then(|stored| stored.spec.consolidate_after())),
            name: name.clone(),
            spec: stored.map(|stored| stored.spec.clone()),
            size: census.map(|census| census.size.now()),
            consuming: census.map(|census| census.consuming()),
            using: pool.busy.consumers().take(if census.is_some() { NAMED } else { 0 }).collect(),
            findings: stored
                .and(pool.findings.as_ref())
                .map(|(_, findings)| findings.clone())
                .unwrap_or_default(),
            reasons: PerReason::from_fn(|reason| reason_view(reason).unwrap_or_default()),
            terminations: pool.terminations.clone(),
            last_violations: pool.last_violations.clone(),
        }
    }
}
