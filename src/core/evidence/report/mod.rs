//! The report on a span of time: for each cluster and pool, what was observed and which nodes were terminated.

mod changes;
mod extract;
mod replicas;

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;
use strum::VariantArray;

use self::changes::Policies;
pub use self::changes::{Change, PolicyChange};
pub use self::extract::{Brief, Cost, Details, Extract, Overview};
pub use self::replicas::end_of_report;
use super::coverage::{Coverage, Observed};
use crate::core::answers::impact::Outage;
use crate::core::audit::judge::Verdict;
use crate::core::audit::terminations::Cause;
use crate::core::basics::Name;
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;

#[derive(Debug)]
pub struct FleetReport {
    pub since: Time,
    pub until: Time,
    pub clusters: Vec<ClusterReport>,
}

impl FleetReport {
    pub fn of(mut clusters: Vec<ClusterReport>, span: Span) -> Self {
        clusters.sort_by(|one, other| (&one.name, &one.sources).cmp(&(&other.name, &other.sources)));
        Self { since: span.start, until: span.end, clusters }
    }

    pub fn has_findings(&self) -> bool {
        !self.clusters.iter().all(ClusterReport::is_clean)
    }
}

#[derive(Debug, Serialize)]
pub struct ClusterReport {
    pub name: String,
    /// The exporters or recordings that were read.
    pub sources: Vec<String>,
    /// Why none could be.
    pub error: Option<String>,
    /// The same for each replica that could not be read while another could.
    pub replica_errors: Vec<String>,
    /// It has a suspicion, or a disruption without a verdict.
    #[serde(skip)]
    pub is_in_doubt: bool,
    #[serde(flatten)]
    pub coverage: Coverage,
    #[serde(flatten)]
    pub counts: Counts,
    pub nodepools: Vec<PoolReport>,
    /// The earliest first.
    pub findings: Vec<Finding>,
    /// Every termination, the earliest first, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub records: Option<Vec<Record>>,
    pub policy_changes: Vec<PolicyChange>,
    pub costs: Vec<Cost>,
    /// By namespace, the earliest first.
    pub outages: Vec<Outage>,
    /// When one could have been seen.
    pub outage_coverage: Coverage,
}

#[derive(Debug, Serialize)]
pub struct PoolReport {
    pub name: Name,
    #[serde(flatten)]
    pub coverage: Coverage,
    #[serde(flatten)]
    pub counts: Counts,
    pub outcomes: Vec<Outcome>,
    /// Its `budgets` and the annotations that declare windows and freezes, as it last had them in the span.
    pub policy: Option<BTreeMap<Name, Value>>,
}

#[derive(Debug, Serialize)]
pub struct Outcome {
    pub cause: Cause,
    pub verdict: Verdict,
    pub count: usize,
}

/// What is on record. All are `None` for a cluster that could not be read.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Counts {
    pub terminations: Option<usize>,
    pub violations: Option<usize>,
    /// Suspicions are among these.
    pub unverifiable: Option<usize>,
    pub suspicions: Option<usize>,
    pub unlimited: Option<usize>,
    pub manual_deletions: Option<usize>,
    pub expired_in_freeze: Option<usize>,
}

impl Counts {
    fn of<'a>(
        outcomes: impl Iterator<Item = &'a Outcome> + Clone,
        findings: impl Iterator<Item = &'a Finding>,
    ) -> Self {
        let sum = |wanted: fn(Verdict) -> bool| {
            Some(outcomes.clone().filter(|one| wanted(one.verdict)).map(|one| one.count).sum())
        };
        let kinds = findings.map(|one| one.kind).counts();
        let found = |kind| Some(kinds.get(&kind).copied().unwrap_or(0));
        Self {
            terminations: sum(|_| true),
            violations: sum(Verdict::is_violation),
            unverifiable: sum(|verdict| verdict == Verdict::Unverifiable),
            suspicions: found(FindingKind::Suspicion),
            unlimited: sum(|verdict| verdict == Verdict::Unlimited),
            manual_deletions: found(FindingKind::ManualDeletion),
            expired_in_freeze: found(FindingKind::ExpiredInFreeze),
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Record {
    pub uid: Name,
    pub time: Time,
    pub nodepool: Name,
    pub cause: Cause,
    pub verdict: Verdict,
    #[serde(flatten)]
    pub details: Details,
}

impl Record {
    fn of(one: &Brief) -> Option<Self> {
        let (uid, nodepool, details) = (one.uid.clone(), one.nodepool.clone(), *one.details.clone()?);
        Some(Self { uid, time: one.time, nodepool, cause: one.cause, verdict: one.verdict, details })
    }
}

/// A termination that the report names.
#[derive(Debug, Serialize)]
pub struct Finding {
    pub kind: FindingKind,
    #[serde(flatten)]
    pub record: Record,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FindingKind {
    Violation,
    Suspicion,
    /// A voluntary disruption, or what may have been one, that has no verdict and is not suspected.
    Unverifiable,
    ManualDeletion,
    ExpiredInFreeze,
}

impl Finding {
    fn of(one: &Brief) -> Option<Self> {
        let kind = match one.cause {
            _ if one.verdict.is_violation() => FindingKind::Violation,
            _ if one.is_suspected() => FindingKind::Suspicion,
            _ if one.is_unverified_disruption() => FindingKind::Unverifiable,
            Cause::External => FindingKind::ManualDeletion,
            Cause::Expired if one.details.as_ref()?.expired_in_freeze == Some(true) => {
                FindingKind::ExpiredInFreeze
            }
            _ => return None,
        };
        Some(Self { kind, record: Record::of(one)? })
    }
}

impl ClusterReport {
    /// The extracts are those of its replicas. No two may have costs for the same time. With `lists_all`, each
    /// of their terminations must have its details.
    pub fn of(name: String, mut replicas: Vec<(String, Extract)>, span: Span, lists_all: bool) -> Self {
        let of_each = replicas
            .iter_mut()
            .map(|(_, one)| (&one.overview.observed, std::mem::take(&mut one.terminations)));
        let mut terminations = replicas::best_known(of_each.collect(), span);
        terminations
            .sort_by_cached_key(|one| (one.time, one.details.as_ref().map(|one| one.nodeclaim.clone())));
        let (mut sources, mut observed, mut all) = (Vec::new(), Observed::default(), Extract::default());
        for (source, extract) in replicas {
            sources.push(source);
            observed = observed.merged(&extract.overview.observed);
            all.policies.extend(extract.policies);
            all.costs.extend(extract.costs);
            all.outages = replicas::all_outages(all.outages, extract.outages);
        }
        let Policies { changes, mut last } = Policies::of(all.policies, span);
        let named = last.keys().chain(observed.unjudged.keys());
        let mut outcomes: BTreeMap<Name, BTreeMap<_, usize>> =
            named.map(|pool| (pool.clone(), BTreeMap::new())).collect();
        for one in &terminations {
            *outcomes
                .entry(one.nodepool.clone())
                .or_default()
                .entry((one.cause, one.verdict))
                .or_default() += 1;
        }
        let findings = terminations.iter().filter_map(Finding::of).collect_vec();
        let by_pool = findings.iter().into_group_map_by(|one| &one.record.nodepool);
        let nodepools = outcomes.into_iter().map(|(name, outcomes)| {
            let outcomes = outcomes
                .into_iter()
                .map(|((cause, verdict), count)| Outcome { cause, verdict, count })
                .collect_vec();
            PoolReport {
                coverage: observed.coverage(Some(&name), span),
                counts: Counts::of(outcomes.iter(), by_pool.get(&name).into_iter().flatten().copied()),
                policy: last.remove(&name),
                outcomes,
                name,
            }
        });
        let nodepools = nodepools.collect_vec();
        Self {
            name,
            sources: sources.into_iter().sorted().collect(),
            error: None,
            replica_errors: Vec::new(),

            is_in_doubt: terminations.iter().any(|one| one.is_suspected() || one.is_unverified_disruption()),
            coverage: observed.coverage(None, span),
            counts: Counts::of(nodepools.iter().flat_map(|pool| &pool.outcomes), findings.iter()),
            nodepools,
            findings,
            records: lists_all.then(|| terminations.iter().filter_map(Record::of).collect()),
            policy_changes: changes,
            costs: extract::added_up(all.costs),
            outages: all
                .outages
                .into_iter()
                .filter(|one| one.from < span.end && one.to.is_none_or(|to| to > span.start))
                .collect(),
            outage_coverage: observed.pod_coverage(Some(span.start), span.end),
        }
    }

    pub fn unreachable(name: String, error: String, span: Span) -> Self {
        Self { error: Some(error), counts: Counts::default(), ..Self::of(name, Vec::new(), span, false) }
    }

    /// Whether it can be said that Karpenter disrupted no node in violation. Nothing else decides that.
    pub fn is_clean(&self) -> bool {
        self.coverage.gaps.is_empty() && self.counts.violations == Some(0) && !self.is_in_doubt
    }
}
