//! A copy of what the audit knows at one moment. Every answer is worked out from one, and none from the audit
//! itself, so that no question can hold the audit up.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use chrono::TimeDelta;
use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;

use crate::core::answers::impact::{Outages, Profile, Risk, RiskCounts, RiskFinder};
use crate::core::answers::memory::Memory;
use crate::core::answers::node::NodeAnswer;
use crate::core::answers::rollout::{Request, Rollout};
use crate::core::answers::safety::{Safety, Threat};
use crate::core::answers::search::{Matches, Term};
use crate::core::answers::subject::Subject;
use crate::core::answers::trends::Trends;
use crate::core::answers::workload::{NoAnswer, Past, WorkloadAnswer};
use crate::core::audit::gauge::MismatchKind;
use crate::core::audit::history::{Claim, History};
use crate::core::audit::judge::Grace;
use crate::core::audit::observation::Kind;
use crate::core::audit::terminations::{Termination, Totals};
use crate::core::basics::Name;
use crate::core::basics::shared::Shared;
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;
use crate::core::evidence::journal::{LastChanges, Note};
use crate::core::karpenter::budget::PerReason;
use crate::core::review::lint::Finding;

pub struct View {
    pub(super) history: History,
    pub(super) grace: Grace,
    pub(super) trends: Trends,
    pub(super) outages: Shared<Outages>,
    pub(super) pools: BTreeMap<Name, PoolRecord>,
    /// For each claim that has a record, whether that is counted.
    pub(super) counted: HashMap<Name, bool>,
    pub(super) memory: OnceCell<Memory>,
    /// When our record of terminations begins.
    pub(super) known_since: Time,
    /// What the notes on coverage would say if they were taken now.
    pub under_way: Vec<Note>,
    /// From when on the time is watched, but not yet shown to have been seen whole.
    pub pending_since: Option<Time>,
}

pub(super) struct PoolRecord {
    pub totals: Totals,
    pub last_changes: LastChanges,
    pub mismatches: PerReason<Option<Option<MismatchKind>>>,
}

#[derive(Debug, Serialize)]
pub struct SourceHealth {
    pub source: &'static str,
    pub up: bool,
    pub error: Option<String>,
    pub undecodable: Option<usize>,
}

impl View {
    pub fn now(&self) -> Time {
        self.history.now()
    }

    pub fn cluster_name(&self) -> Option<&Name> {
        self.history.cluster_name()
    }

    /// The claims that have no pool are shown as one only once some of them have gone.
    pub fn shows_pool(&self, name: &str) -> bool {
        self.history.pool(name).is_some_and(|pool| !pool.is_long_gone(self.now()))
            && self.pools.get(name).is_some_and(|record| !name.is_empty() || !record.totals.counts.is_empty())
    }

    pub fn has_pods_in(&self, namespace: &str) -> bool {
        self.history.pods().is_some_and(|pods| pods.all().any(|(_, pod)| pod.traits.namespace == namespace))
    }

    pub fn memory(&self) -> &Memory {
        self.memory.get_or_init(|| Memory::of(&self.history, &self.trends))
    }

    /// For a view of a cluster that was read once: takes in what an exporter has learnt by watching it.
    pub fn recall(&mut self, memory: Memory) {
        for (name, pool) in &memory.pools {
            if self.history.pool(name).is_some() {
                self.history.note_release(name, pool.release);
                self.history.note_template_edits(name, pool.template_edits.clone());
            }
        }
        self.memory = memory.into();
    }

    /// By a NodeClaim's name or its Node's. `latest` is the latest termination under that name.
    pub fn node(&self, name: &str, latest: Option<Termination>) -> Option<NodeAnswer> {
        let is_counted = |claim: &Claim| self.counted.get(claim.uid()).copied();
        NodeAnswer::of(&self.history, self.memory(), &self.trends, is_counted, name, latest)
    }

    pub fn workload(&self, subject: Subject, past: Past) -> Result<WorkloadAnswer, NoAnswer> {
        WorkloadAnswer::of(&self.history, self.memory(), subject, past)
    }

    /// The worst first. With a namespace, the pools' own are left out. `findings` are those of `lint`, by pool.
    pub fn risks<'a>(
        &self,
        findings: impl Iterator<Item = (&'a Name, &'a Finding)>,
        namespace: Option<&str>,
    ) -> Vec<Risk> {
        if !self.sees_nodes() {
            return Vec::new();
        }
        let mut all = RiskFinder::new(&self.history, self.memory())
            .all(findings, &Profile::all(&self.history, namespace));
        all.retain(|risk| namespace.is_none() || risk.owner.is_some());
        all
    }

    /// Whether every NodePool, NodeClaim and Node can be read.
    pub fn sees_nodes(&self) -> bool {
        self.history.watches().are_synced()
            && self.history.unreadable().all(|object| object.kind.is_workload())
    }

    pub fn count_risks<'a>(&self, findings: impl Iterator<Item = (&'a Name, &'a Finding)>) -> RiskCounts {
        self.risks(findings, None)
            .iter()
            .map(|risk| (risk.kind(), risk.severity))
            .counts()
            .into_iter()
            .collect()
    }

    /// For the time of this length from now, in one pool or in all.
    pub fn safety(&self, length: TimeDelta, nodepool: Option<&str>) -> Safety {
        Safety::of(&self.history, self.grace, length, nodepool)
    }

    /// What can take one of this pool's nodes in that time, whatever its budgets are.
    pub fn unbudgeted_threats(&self, nodepool: &str, span: Span) -> Vec<Threat> {
        Threat::unbudgeted(&self.history, nodepool, span)
    }

    pub fn spot_nodes(&self, nodepool: &str) -> usize {
        self.history
            .claims()
            .filter(|claim| claim.gone_at.is_none() && claim.object.meta.pool == nodepool && claim.is_spot())
            .count()
    }

    pub fn rollout(&self, request: Request) -> Rollout {
        Rollout::of(&self.history, self.memory(), request)
    }

    pub fn search(&self, term: &Term) -> Matches {
        Matches::of(&self.history, term)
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
}
