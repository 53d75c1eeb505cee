use std::path::PathBuf;

use anyhow::{Context, bail};
use chrono::{TimeDelta, Utc};
use chrono_tz::Tz;
use hyper::Uri;
use itertools::Itertools;

use super::release::ReleaseFlag;
use super::{Outcome, block_on, input, lookup, print_report, tell};
use crate::core::budget::window::parse_zone;
use crate::core::coverage::gap_length;
use crate::core::diff::{Change, Diff as PoolDiff, Pair, Refused};
use crate::core::lint::Place;
use crate::core::terminations::Termination;
use crate::core::time::Time;
use crate::outputs::reporters::changes::PoolChange;
use crate::outputs::reporters::{Form, Report, Spot, Subject};
use crate::sources::exporter::Exporter;
use crate::sources::fetch;
use crate::sources::kube::{Api, ClusterFlags, once};
use crate::sources::manifests::{Loaded, Manifest, Named, Revision, Unchecked};

const EXAMPLES: &str = "\
Examples:
  # See what this branch changes.
  karpenter-audit diff git:main .
  # Compare two files, for a NodePool of 40 nodes.
  karpenter-audit diff old.yaml new.yaml --nodes 40
  # See how the cluster differs from Git.
  karpenter-audit diff git:HEAD:pools cluster
  # Also count the past disruptions that the new budgets would have refused.
  karpenter-audit diff cluster pools/ --url localhost:9810 --output markdown";

/// Show whether a change to NodePools allows more disruption or less
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Diff {
    /// The NodePools before the change: a file, a folder, `-`, `git:REV[:PATH]` or `cluster`
    #[arg(value_parser = Side::parse)]
    old: Side,
    /// The NodePools after the change, in any of the same forms
    #[arg(value_parser = Side::parse)]
    new: Side,
    /// Compare the 365 days that start at this time, date, or duration from now [default: now]
    #[arg(long, value_name = "TIME", value_parser = super::parse_at)]
    at: Option<Time>,
    /// The number of nodes that percentages apply to [default: the NodePool's size, or else every size]
    #[arg(long, value_name = "N")]
    nodes: Option<u32>,
    /// The time zone in which to show times [default: that of each NodePool's window, or UTC]
    #[arg(long, value_name = "ZONE", value_parser = parse_zone)]
    timezone: Option<Tz>,
    /// Check the disruptions that this exporter saw in the past 30 days against the new budgets
    #[arg(long, value_parser = fetch::parse_url)]
    url: Option<Uri>,
    /// Exit with status 1 on this kind of change; `loosened` means that more disruption is allowed
    #[arg(long, value_name = "WHEN", default_value = "loosened")]
    fail_on: FailOn,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Form,
    #[command(flatten)]
    release: ReleaseFlag,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    Loosened,
    Changed,
    Never,
}

#[derive(Clone)]
enum Side {
    Path(PathBuf),
    Git(Revision),
    Cluster,
}

impl Side {
    fn parse(text: &str) -> anyhow::Result<Self> {
        Ok(match Revision::parse(text) {
            Some(revision) if revision.name.is_empty() => {
                bail!("give a revision, as in git:main or git:HEAD:pools")
            }
            Some(revision) => Self::Git(revision),
            None if text == "cluster" => Self::Cluster,
            None => Self::Path(text.into()),
        })
    }

    fn load(&self, cluster: &ClusterFlags) -> anyhow::Result<Loaded> {
        let loaded = match self {
            Self::Path(path) => Loaded::from_paths(std::slice::from_ref(path), Named::MustParse),
            Self::Git(revision) => Loaded::from_revision(revision)?,
            Self::Cluster => {
                block_on(once::pools(&Api::new(cluster.clone()))).context("cannot read the cluster")?
            }
        };
        loaded.problems.iter().for_each(|problem| tell("error", problem));
        Ok(loaded)
    }
}

impl Diff {
    pub(super) fn run(self) -> anyhow::Result<Outcome> {
        let (old, new) = (self.old.load(&self.cluster)?, self.new.load(&self.cluster)?);
        let is_empty = |side: &Loaded| {
            side.manifests.is_empty() && side.unchecked.is_empty() && side.problems.is_empty()
        };
        match (is_empty(&old), is_empty(&new)) {
            (true, true) => bail!("neither side has a NodePool"),
            (true, _) => tell(
                "warning",
                "the old side has no NodePool, so every NodePool counts as new. Check that its path is right",
            ),
            _ => {}
        }
        let at = self.at.unwrap_or_else(Utc::now);
        let cluster =
            [&self.old, &self.new].iter().any(|side| matches!(side, Side::Cluster)).then_some(&self.cluster);
        let (releases, live) = (self.release.resolve(cluster)?, cluster.and_then(input::snapshot));
        let past =
            self.url.clone().map(|url| block_on(past_month(Exporter::At(url), cluster, at))).transpose()?;

        let (mut changes, mut findings) = (Vec::new(), Vec::new());
        for (before, after) in pairs(&old, &new) {
            let Some(shown) = after.or(before) else { continue };
            let (pool, pools) =
                (&shown.pool, [before, after].map(|side| side.map(|manifest| &manifest.pool)));
            let real = live.as_ref().and_then(|live| live.pool(&pool.name)?.size);
            let stated = pools.iter().rev().find_map(|side| side.as_ref()?.stated_size());
            // An empty pool will have nodes again, and a change must not pass for lack of them.
            let size = self.nodes.or(real.or(stated).filter(|size| *size > 0));
            let pair = Pair { old: pools[0], new: pools[1], release: releases.of(Some(pool)), size, at };
            let mut diff = PoolDiff::of(pair);
            findings.extend(diff.new_findings.drain(..).map(|finding| input::located(shown, finding)));
            let own = past.as_ref().map(|all| all.iter().filter(|one| one.nodepool == pool.name));
            changes.push(PoolChange {
                name: &pool.name,
                pair,
                diff,
                spot: Spot {
                    source: shown.source.clone(),
                    span: shown.locate(&Place::disruption("budgets")),
                },
                zone: self.timezone.unwrap_or(pool.zone()),
                refused: pools[1].zip(own).map(|(pool, own)| Refused::by(pool, own)),
            });
        }
        let unchecked = changed_unchecked(&old, &new);
        let fails = !unchecked.is_empty()
            || changes.iter().any(|one| match self.fail_on {
                FailOn::Changed => one.diff.change != Change::Unchanged,
                _ => one.diff.may_loosen(),
            });
        let errors = [&old, &new].into_iter().flat_map(input::errors).collect_vec();
        let outcome = match self.fail_on {
            _ if !errors.is_empty() => Outcome::Incomplete,
            FailOn::Loosened | FailOn::Changed if fails => Outcome::Findings,
            _ => Outcome::Fine,
        };
        let report = Report {
            subject: Subject::Changes(changes),
            findings,
            unchecked: input::unchecked(unchecked),
            errors,
        };
        print_report(&report, self.output)?;
        Ok(outcome)
    }
}

/// Pools are matched by name. Where several share one, as overlays do, those of the same file come first.
fn pairs<'a>(old: &'a Loaded, new: &'a Loaded) -> Vec<(Option<&'a Manifest>, Option<&'a Manifest>)> {
    let mut left = old
        .manifests
        .iter()
        .filter(|manifest| manifest.is_checked)
        .into_group_map_by(|manifest| &manifest.pool.name);
    let mut pairs = new
        .manifests
        .iter()
        .filter(|manifest| manifest.is_checked)
        .map(|after| (None, Some(after)))
        .collect_vec();
    let likenesses: [fn(&Manifest, &Manifest) -> bool; 3] = [
        |one, other| one.relative_path() == other.relative_path() && one.pool.document == other.pool.document,
        |one, other| one.relative_path() == other.relative_path(),
        |one, other| {
            one.pool.extent == other.pool.extent
                || one.relative_path().is_empty()
                || other.relative_path().is_empty()
        },
    ];
    for is_alike in likenesses {
        for (before, after) in pairs.iter_mut().filter(|(before, _)| before.is_none()) {
            let Some((after, named)) = after.and_then(|after| Some((after, left.get_mut(&after.pool.name)?)))
            else {
                continue;
            };
            *before =
                named.iter().position(|before| is_alike(before, after)).map(|index| named.remove(index));
        }
    }
    // What is now a template, or does not parse, has not been removed.
    let is_obscured = |before: &&Manifest| {
        let path = before.relative_path();
        new.sources
            .get(path)
            .is_some_and(|source| new.problems.iter().any(|problem| problem.file == source.name))
            || new.manifests.iter().any(|after| !after.is_checked && after.pool.name == before.pool.name)
    };
    let removed = left.into_values().flatten().filter(|before| !is_obscured(before));
    let removed = removed.sorted_by_key(|before| (&before.source.name, before.line()));
    pairs.into_iter().chain(removed.map(|before| (Some(before), None))).collect()
}

/// The files with budgets that cannot be checked, unless both sides have the very same.
fn changed_unchecked<'a>(old: &'a Loaded, new: &'a Loaded) -> Vec<&'a Unchecked> {
    let differs = |one: &&Unchecked| {
        let [before, after] = [old, new]
            .map(|side| side.sources.get(&one.relative_path).map(|source| source.text.lines().collect_vec()));
        before != after
    };
    new.unchecked.iter().chain(&old.unchecked).filter(differs).unique_by(|one| &one.relative_path).collect()
}

/// `cluster` is given if one side was read from it.
async fn past_month(
    exporter: Exporter,
    cluster: Option<&ClusterFlags>,
    at: Time,
) -> anyhow::Result<Vec<Termination>> {
    if let Some(cluster) = cluster {
        lookup::ensure_agreement(&exporter, &Api::new(cluster.clone()), cluster).await?;
    }
    tell("note", format!("past disruptions are taken from {}", lookup::describe(&exporter).await));
    let times = at - TimeDelta::days(30)..at;
    if let Some(coverage) =
        exporter.coverage(times.clone()).await?.filter(|coverage| !coverage.gaps.is_empty())
    {
        let missed = gap_length(coverage.gaps.length());
        tell(
            "note",
            format!(
                "the exporter did not observe {missed} of the past 30 days, so some disruptions may be missing"
            ),
        );
    }
    exporter.terminations(times).await
}
