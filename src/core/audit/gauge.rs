//! Compares Karpenter's gauge with the budgets, and tells a stale value from a wrong one.
//!
//! Karpenter writes the gauge only while a reason has candidates, so a difference is harmless
//! unless its own counters prove that it wrote the value after the budgets last allowed it.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;

use chrono::TimeDelta;
use serde::Serialize;

use super::cluster::Cluster;
use super::cluster::pool::Pool;
use super::controller::{GaugeModel, Progress, Scrape};
use super::{Agenda, LAG, Name, Report, SKEW, Task};
use crate::core::budget::{PerReason, Reason, Span};
use crate::core::time::Time;

/// A run of Karpenter's loop can take minutes, and a proof needs three.
const PROOF_PATIENCE: TimeDelta = TimeDelta::minutes(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum MismatchKind {
    Absent,
    Stale,
    Wrong,
}

impl MismatchKind {
    pub const ALL: [Self; 3] = [Self::Absent, Self::Stale, Self::Wrong];
}

#[derive(Clone, Debug, Serialize)]
pub struct Mismatch {
    pub nodepool: Name,
    pub reason: Reason,
    pub kind: MismatchKind,
    pub from: Time,
    pub to: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Series {
    /// Whether the latest scrape could be compared at all.
    compared: bool,
    open: Option<(MismatchKind, Time)>,
    /// When a first proof showed a value that the budgets never had.
    refuted_at: Option<Time>,
    wrong: bool,
}

/// The gauge was written after `after`, and this rests on a scrape made at `witness`.
#[derive(Clone, Copy)]
struct Proof {
    after: Time,
    witness: Time,
}

#[derive(Debug, Default)]
pub struct GaugeAudit {
    /// Scrapes wait here until the watches have caught up with them; `None` for no reading.
    waiting: VecDeque<(Time, Option<Arc<Scrape>>)>,
    previous: Option<Arc<Scrape>>,
    progress: VecDeque<(Time, Progress)>,
    pools: BTreeMap<Name, (Name, PerReason<Series>)>,
}

impl GaugeAudit {
    pub(super) fn enqueue(&mut self, scrape: Option<Arc<Scrape>>, agenda: &mut Agenda) {
        self.waiting.push_back((agenda.now, scrape));
        agenda.schedule(agenda.now + LAG, Task::CompareGauge);
    }

    /// `None` if this series could not be compared; `Some(None)` if it agrees.
    pub fn mismatch(&self, pool: &str, uid: &str, reason: Reason) -> Option<Option<MismatchKind>> {
        let (_, series) = self.pools.get(pool).filter(|(compared, _)| &**compared == uid)?;
        series[reason].compared.then(|| series[reason].open.map(|(kind, _)| kind))
    }

    /// As for a new process: what was proven of the old one says nothing.
    pub fn forget_proofs(&mut self) {
        self.progress.clear();
        for (_, all) in self.pools.values_mut() {
            *all = PerReason::from_fn(|reason| Series { open: all[reason].open, ..Series::default() });
        }
    }

    pub fn open_mismatches(&self) -> Vec<Mismatch> {
        let all = self.pools.iter().flat_map(|(name, (_, series))| series.iter().map(move |one| (name, one)));
        all.filter_map(|(name, (reason, series))| series.mismatch(name, reason, None)).collect()
    }

    pub(super) fn compare_next(&mut self, cluster: &Cluster, agenda: &mut Agenda) {
        let Some((at, scrape)) = self.waiting.pop_front() else { return };
        let reading = scrape.and_then(|scrape| self.read(scrape, at, cluster));
        for (name, pool) in &cluster.pools {
            if let Some(stored) = pool.stored() {
                self.pools
                    .entry(name.clone())
                    .or_insert_with(|| (stored.meta.uid.clone(), PerReason::default()));
            }
        }
        self.pools.retain(|name, (uid, all)| {
            let pool = cluster
                .pools
                .get(name)
                .filter(|pool| pool.stored().is_some_and(|stored| stored.meta.uid == *uid));
            for reason in Reason::ALL {
                let series = &mut all[reason];
                let found = pool
                    .zip(reading.as_ref())
                    .and_then(|(pool, reading)| reading.compare(cluster, name, pool, reason, series));
                series.compared = found.is_some();
                if found.flatten() != series.open.map(|(kind, _)| kind) {
                    agenda.reports.extend(series.mismatch(name, reason, Some(at)).map(Report::MismatchEnded));
                    series.open = found.flatten().map(|kind| (kind, at));
                }
            }
            pool.is_some()
        });
    }

    fn read<'a>(&mut self, scrape: Arc<Scrape>, at: Time, cluster: &'a Cluster) -> Option<Reading<'a>> {
        if !self.previous.replace(scrape.clone()).is_some_and(|previous| scrape.continues(&previous)) {
            self.forget_proofs();
        }
        let model = scrape.release().gauge?;
        let own = PerReason::from_fn(|reason| self.prove(&scrape.progress, reason));
        let any = own.values().flatten().max_by_key(|proof| proof.after).copied();
        self.progress.retain(|(seen, _)| at - *seen <= PROOF_PATIENCE);
        self.progress.push_back((at, scrape.progress));
        let named = scrape.pools.keys().filter_map(|name| cluster.pools.get(name.as_str())?.stored());
        Some(Reading {
            at,
            model,
            proofs: if model == GaugeModel::Net { PerReason::from_fn(|_| any) } else { own },
            node_classes: named.map(|stored| stored.spec.node_class()).collect(),
            scrape,
        })
    }

    /// Two runs ended between the first scrape and the second, so a whole one began after the
    /// first; the second shows candidates, so it went on to write; and one has ended since.
    fn prove(&self, third: &Progress, reason: Reason) -> Option<Proof> {
        let runs = |progress: &Progress| progress.finished_runs[reason];
        let mut earlier =
            self.progress.iter().rev().take_while(|(_, progress)| progress.errors == third.errors);
        let (witness, second) =
            earlier.find(|(_, second)| second.candidates[reason] > 0 && runs(second) < runs(third))?;
        let (after, _) = earlier.find(|(_, first)| runs(second).saturating_sub(runs(first)) >= 2)?;
        Some(Proof { after: *after, witness: *witness })
    }
}

impl Series {
    fn mismatch(&self, pool: &Name, reason: Reason, to: Option<Time>) -> Option<Mismatch> {
        self.open.map(|(kind, from)| Mismatch { nodepool: pool.clone(), reason, kind, from, to })
    }
}

/// One scrape of the leader, ready to be compared.
struct Reading<'a> {
    at: Time,
    scrape: Arc<Scrape>,
    model: GaugeModel,
    proofs: PerReason<Option<Proof>>,
    /// Those of the pools that this controller reports on. Other pools are another provider's.
    node_classes: HashSet<(&'a str, &'a str)>,
}

impl Reading<'_> {
    fn compare(
        &self,
        cluster: &Cluster,
        name: &str,
        pool: &Pool,
        reason: Reason,
        series: &mut Series,
    ) -> Option<Option<MismatchKind>> {
        let ours = self.node_classes.contains(&pool.stored()?.spec.node_class());
        if !ours || pool.known_since > self.at || !cluster.seen_whole_since(pool, self.at) {
            return None;
        }
        pool.stored()?.spec.policy.budgets.as_ref().ok()?;
        let Some(value) = self.scrape.pools.get(name).and_then(|gauge| gauge[reason]) else {
            return Some(Some(MismatchKind::Absent));
        };
        if self.fits(pool, reason, value, self.at - LAG, TimeDelta::zero())? {
            (series.wrong, series.refuted_at) = (false, None);
            return Some(None);
        }
        if let Some(proof) = self.proofs[reason] {
            let from = proof.after - LAG;
            let unwritten = self.model == GaugeModel::Net
                && pool.specs_since(from).any(|spec| {
                    spec.policy.budgets.as_ref().is_ok_and(|budgets| budgets.has_invalid_schedule())
                });
            let covered = pool.known_since <= from && cluster.seen_whole_since(pool, from) && !unwritten;
            if covered && self.fits(pool, reason, value, from, SKEW) == Some(false) {
                // A scrape is not atomic, so it takes a second proof from later scrapes.
                series.wrong |= proof.witness >= *series.refuted_at.get_or_insert(self.at);
            } else {
                series.refuted_at = None;
            }
        }
        Some(Some(if series.wrong { MismatchKind::Wrong } else { MismatchKind::Stale }))
    }

    /// Whether the gauge could rightly have had this value at any time from `from` until now.
    fn fits(&self, pool: &Pool, reason: Reason, value: i64, from: Time, skew: TimeDelta) -> Option<bool> {
        let (census, with_terminating) = (&pool.census, self.scrape.release().may_count_terminating);
        let (smallest, largest) =
            (census.size.least_since(from), census.largest_since(from, with_terminating));
        let period = Span::covering(from - skew, self.at + LAG + skew);
        for spec in pool.specs_since(from) {
            for limit in spec.policy.budgets.as_ref().ok()?.levels(reason, None, period).into_keys() {
                let (mut low, mut high) = (limit.of(smallest).gauge(), limit.of(largest).gauge());
                if self.model == GaugeModel::Net {
                    let using = [&census.impaired, &census.marked, &census.tainted].into_iter();
                    let using = using.chain(with_terminating.then_some(&census.terminating));
                    low = (low - using.map(|tally| i64::from(tally.most_since(from))).sum::<i64>()).max(0);
                    high = (high - i64::from(census.impaired.least_since(from))).max(0);
                }
                if (low..=high).contains(&value) {
                    return Some(true);
                }
            }
        }
        Some(false)
    }
}
