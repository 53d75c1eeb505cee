//! A copy of what the audit knows at one moment. It is cheap to take, since the audit waits meanwhile;
//! whatever looks ahead through the schedules is left to the [`super::Forecaster`].

use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;

use super::Audit;
use crate::core::budget::{PerReason, Reason};
use crate::core::diagnoses::Blockers;
use crate::core::diagnoses::churn::Churn;
use crate::core::diagnoses::drift::Drifted;
use crate::core::diagnoses::expiry::{self, DueToExpire};
use crate::core::diagnoses::held::Held;
use crate::core::diagnoses::loops::Loop;
use crate::core::diagnoses::pace::Pace;
use crate::core::diagnoses::repair::Repair;
use crate::core::diagnoses::stalls::Stalls;
use crate::core::gauge::MismatchKind;
use crate::core::history::{Consumer, LONGEST_LAG, Pool};
use crate::core::journal::LastChanges;
use crate::core::observation::{Kind, Name};
use crate::core::pool::NodePool;
use crate::core::release::{Release, RepairMode};
use crate::core::terminations::Totals;
use crate::core::time::Time;

#[derive(Debug)]
pub struct State {
    pub(super) at: Time,
    pub(super) cluster_name: Option<Name>,
    /// When our record of terminations begins.
    pub(super) known_since: Time,
    pub(super) sources: Vec<SourceHealth>,
    pub(super) shown_current_at: Option<Time>,
    pub(super) clocks_disagree: bool,
    pub(super) karpenter: Option<KarpenterView>,
    pub(super) sees_pods: bool,
    pub(super) pools: Vec<PoolState>,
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
    pub newer_than_known: bool,
    pub leader: bool,
    /// Only the leader shows it.
    pub repair_enabled: Option<bool>,
}

#[derive(Debug)]
pub(super) struct PoolState {
    pub name: Name,
    /// `None` once it is deleted, and while NodePools cannot be read.
    pub spec: Option<Arc<NodePool>>,
    pub release: Release,
    /// Whether the Karpenter that is scraped manages it; `None` without a scrape.
    pub is_scraped: Option<bool>,
    /// `None` also while its NodeClaims or Nodes cannot be read.
    pub nodes: Option<NodesState>,
    pub churn: Churn,
    pub replacement_loop: Option<Loop>,
    pub pace: Pace,
    pub last_changes: LastChanges,
    pub reported: PerReason<Option<i64>>,
    pub mismatches: PerReason<Option<Option<MismatchKind>>>,
    pub totals: Totals,
}

#[derive(Debug)]
pub(super) struct NodesState {
    pub size: u32,
    pub consuming: u32,
    pub consuming_by_reason: PerReason<u32>,
    pub consumers: Vec<Consumer>,
    pub drifted: Drifted,
    pub expiring: DueToExpire,
    pub repair: Repair,
    pub held: Held,
}

impl Audit {
    pub fn state(&self) -> State {
        let (history, now) = (&self.history, self.now());
        // The claims that have no pool are shown as one only once some of them have gone.
        let shown = history.pools().iter().filter(|(name, pool)| {
            let has_counts =
                || self.terminations.totals(name).is_some_and(|totals| !totals.counts.is_empty());
            !pool.is_long_gone(now) && (!name.is_empty() || has_counts())
        });
        let scrape = history.controller().latest.as_ref().and_then(|latest| latest.as_ref().ok());
        let (stalls, mut blockers) = (self.diagnoses.stalls(history), Blockers::new(history));
        let clocks_disagree = history.watches().clocks_apart_at().is_some_and(|at| now - at < LONGEST_LAG);
        State {
            sees_pods: history.pods().is_some(),
            at: now,
            cluster_name: history.cluster_name().cloned(),
            known_since: self.known_since.unwrap_or(now),
            sources: self.sources(),
            shown_current_at: history.watches().shown_until().filter(|_| !clocks_disagree),
            clocks_disagree,
            karpenter: scrape.zip(history.scraped_release()).map(|(scrape, release)| KarpenterView {
                version: scrape.version.clone(),
                newer_than_known: release.is_newer_than_known(),
                leader: !scrape.standby,
                repair_enabled: release.repair.map(|mode| mode != RepairMode::Off),
            }),
            pools: shown.map(|(name, pool)| self.pool_state(name, pool, &stalls, &mut blockers)).collect(),
        }
    }

    pub fn sources(&self) -> Vec<SourceHealth> {
        let watches = self.history.watches();
        let watched = Kind::watched(watches.has_workloads).map(|kind| {
            let unreadable = self.history.unreadable().filter(|object| object.kind == kind).collect_vec();
            let error = match unreadable.first() {
                _ if !watches.is_synced(kind) => Some(watches.error(kind).unwrap_or("not listed yet").into()),
                first => first
                    .map(|object| format!("{kind} {} does not decode: {}", object.meta.name, object.error)),
            };
            let undecodable = (kind != Kind::Event).then_some(unreadable.len());
            SourceHealth { source: kind.plural(), up: error.is_none(), error, undecodable }
        });
        let karpenter = self.history.controller().latest.as_ref().map(|latest| SourceHealth {
            source: "karpenter",
            up: latest.is_ok(),
            error: latest.as_ref().err().cloned(),
            undecodable: None,
        });
        watched.chain(karpenter).collect()
    }

    fn pool_state<'a>(
        &'a self,
        name: &Name,
        pool: &Pool,
        stalls: &Stalls,
        blockers: &mut Blockers<'a>,
    ) -> PoolState {
        let history = &self.history;
        let stored = pool.stored().filter(|_| history.watches().is_synced(Kind::NodePool));
        let is_scraped = history.is_scraped(name);
        let leader = history.controller().leader().filter(|_| is_scraped);
        PoolState {
            name: name.clone(),
            spec: stored.map(|stored| stored.spec.clone()),
            release: history.release(name),
            is_scraped: history.controller().leader().and(stored).map(|_| is_scraped),
            nodes: stored.filter(|_| history.sees_whole(pool)).map(|stored| NodesState {
                size: pool.counts.size().now(),
                consuming: pool.counts.consuming(),
                consuming_by_reason: PerReason::from_fn(|reason| pool.counts.consuming_for(reason)),
                consumers: pool.consumption.named_consumers(Reason::Drifted),
                drifted: self.diagnoses.drifted(history, name),
                expiring: expiry::due(history, name),
                repair: Repair::of(history, name, pool, &stored.spec),
                held: Held::of(history, name, pool, &stored.spec, stalls, blockers),
            }),
            replacement_loop: self.diagnoses.replacement_loop(name, self.now()),
            pace: self.diagnoses.pace(name),
            last_changes: self.journal.last_changes(name),
            churn: self.diagnoses.churn(name, stored.and_then(|stored| stored.spec.consolidate_after())),
            reported: leader.and_then(|scrape| scrape.pools.get(&**name)).copied().unwrap_or_default(),
            mismatches: PerReason::from_fn(|reason| {
                self.gauge.mismatch(name, &leader.and(stored)?.meta.uid, reason)
            }),
            totals: self.terminations.totals(name).cloned().unwrap_or_default(),
        }
    }
}
