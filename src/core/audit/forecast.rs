//! From the audit's state to a snapshot. This looks ahead through every pool's schedules, which can
//! take seconds, so it needs no access to the audit and keeps its results while they hold.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{NaiveDate, TimeDelta};

use super::snapshot::{PoolView, ReasonView, Snapshot};
use super::state::{PoolState, State};
use crate::core::budget::{Limit, PerReason, Reason, Span};
use crate::core::diagnoses::drift::Backlog;
use crate::core::diagnoses::expiry::ExpiringInFreeze;
use crate::core::lint::{Finding, lint};
use crate::core::observation::Name;
use crate::core::pool::NodePool;
use crate::core::release::{Release, RepairMode};
use crate::core::time::Time;

#[derive(Debug, Default)]
pub struct Forecaster(BTreeMap<Name, Forecast>);

/// For one version of a NodePool, under one release, on one day.
#[derive(Debug)]
struct Forecast {
    spec: Arc<NodePool>,
    release: Release,
    day: NaiveDate,
    findings: Arc<[Finding]>,
    limits: Option<Limits>,
}

/// What the schedules allow a pool of this size, and when that next changes.
#[derive(Debug)]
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

impl Forecaster {
    pub fn snapshot(&mut self, state: State) -> Snapshot {
        let mut known = std::mem::take(&mut self.0);
        let pools = state.pools.into_iter().map(|pool| {
            let size = pool.nodes.as_ref().map(|nodes| nodes.size);
            let forecast = pool
                .spec
                .as_ref()
                .map(|spec| Forecast::of(known.remove(&pool.name), spec, pool.release, size, state.at));
            let view = view(pool, forecast.as_ref(), state.known_since, state.at);
            self.0.extend(forecast.map(|forecast| (view.name.clone(), forecast)));
            view
        });
        Snapshot {
            at: state.at,
            cluster_name: state.cluster_name,
            sees_pods: state.sees_pods,
            pools: pools.collect(),
            sources: state.sources,
            shown_current_at: state.shown_current_at,
            clocks_disagree: state.clocks_disagree,
            karpenter: state.karpenter,
        }
    }
}

impl Forecast {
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

fn view(pool: PoolState, forecast: Option<&Forecast>, known_since: Time, now: Time) -> PoolView {
    let nodes = pool.nodes.as_ref();
    let reason_view = |reason| {
        let forecast = forecast?;
        let limit = forecast.limits.as_ref().map(|limits| limits.by_reason[reason]);
        let expected = limit.and_then(|(limit, _)| limit.allowed());
        Some(ReasonView {
            expected,
            remaining: expected
                .zip(nodes)
                .map(|(allowed, nodes)| allowed.remaining(nodes.size, nodes.consuming_by_reason[reason])),
            next_change: limit.and_then(|(_, change)| change),
            window_open: forecast
                .spec
                .policy
                .declared_open(reason, Span::covering(now, now))
                .map(|open| open.is_always()),
            reported: pool.reported[reason],
            mismatch: expected.and(nodes).and(pool.mismatches[reason]),
        })
    };
    let seen = nodes.zip(pool.spec.as_ref().map(|spec| &*spec.policy));
    let drift = seen
        .map(|(nodes, policy)| Backlog::of(&nodes.drifted, policy.budgets.as_ref().ok(), known_since, now));
    let expiring = seen.and_then(|(nodes, policy)| ExpiringInFreeze::of(&nodes.expiring, policy, now));
    let reasons = match &pool.spec {
        Some(spec) => pool.release.reasons(&spec.policy),
        None if pool.release.repair == Some(RepairMode::ObeysBudgets) => &Reason::ALL,
        None => &Reason::EXCEPT_REPAIR,
    };
    let reasons = reasons.iter().map(|reason| (*reason, reason_view(*reason).unwrap_or_default())).collect();
    let (size, consuming) = nodes.map(|nodes| (nodes.size, nodes.consuming)).unzip();
    let (consumers, repair, held) = match pool.nodes {
        Some(nodes) => (nodes.consumers, Some(nodes.repair), Some(nodes.held)),
        None => Default::default(),
    };
    PoolView {
        name: pool.name,
        spec: pool.spec,
        release: pool.release,
        is_scraped: pool.is_scraped,
        size,
        consuming,
        consumers,
        held,
        replacement_loop: pool.replacement_loop,
        pace: pool.pace,
        last_changes: pool.last_changes,
        findings: forecast.map(|forecast| forecast.findings.clone()).unwrap_or_default(),
        drift,
        repair,
        expiring,
        churn: pool.churn,
        reasons,
        totals: pool.totals,
    }
}
