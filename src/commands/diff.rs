use std::path::PathBuf;

use anyhow::{Context, bail};
use chrono::{TimeDelta, Utc};
use chrono_tz::Tz;
use hyper::Uri;
use itertools::Itertools;

use super::asked::Asked;
use super::input::{self, RepositoryFlags};
use super::release::ReleaseFlag;
use super::{Outcome, block_on, lookup, print_report, tell};
use crate::core::answers::refused::Refused;
use crate::core::answers::rollout::Request;
use crate::core::audit::terminations::Termination;
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::window::parse_zone;
use crate::core::karpenter::drift::Drift;
use crate::core::review::diff::{Diff as PoolDiff, Pair};
use crate::core::review::lint::Place;
use crate::outputs::reporters::changes::{Changes, ClassChange, PoolChange};
use crate::outputs::reporters::{Form, Located, Report, Spot, Subject};
use crate::outputs::words::coverage::gap_length;
use crate::outputs::words::rollout::ToldRollout;
use crate::sources::exporter::Exporter;
use crate::sources::fetch;
use crate::sources::kube::{Api, ClusterFlags};
use crate::sources::targets::{self, Compared, ComparedClass, Comparison, Operand, Options, Revision};

const EXAMPLES: &str = "\
Examples:
  # See what this branch changes.
  karpenter-audit diff git:main .
  # Let one intended loosening pass.
  karpenter-audit diff git:main . --accept batch
  # Compare what your own command prints on each side.
  karpenter-audit diff git:main . --render 'helmfile template'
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
    /// Ask this exporter what a drift would do, and which disruptions of the past 30 days the new budgets would refuse
    #[arg(long, value_parser = fetch::parse_url)]
    url: Option<Uri>,
    /// Exit with status 1 on this kind of change; `loosened` means that more disruption is allowed, and
    /// `drifted` that or that nodes are replaced
    #[arg(long, value_name = "WHEN", default_value = "loosened")]
    fail_on: FailOn,
    /// Let this NodePool allow more disruption, in every target or as TARGET:NAME in one
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    accept: Vec<String>,
    /// Run this shell command in each side's folder, and compare the manifests that it prints
    #[arg(long, value_name = "COMMAND", conflicts_with = "no_render")]
    render: Option<String>,
    /// With `cluster`, leave out the NodePools that the other side does not have
    #[arg(long)]
    only_given: bool,
    #[command(flatten)]
    repository: RepositoryFlags,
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
    Drifted,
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

    fn operand(&self, cluster: &ClusterFlags) -> anyhow::Result<Operand> {
        Ok(match self {
            Self::Path(path) => Operand::Path(path.clone()),
            Self::Git(revision) => Operand::Git(revision.clone()),
            Self::Cluster => Operand::Stored(input::stored(cluster).context("cannot read the cluster")?),
        })
    }
}

impl FailOn {
    fn is_met_by(self, changes: &Changes) -> bool {
        let pools = |is_such: fn(&PoolChange) -> bool| changes.pools.iter().any(is_such);
        match self {
            Self::Loosened => pools(|one| one.needs_review()),
            Self::Drifted => {
                pools(|one| one.needs_review() || one.diff.drift.is_some()) || !changes.classes.is_empty()
            }
            Self::Changed => pools(|one| one.is_news()) || !changes.classes.is_empty(),
            Self::Never => false,
        }
    }
}

impl Diff {
    pub(super) fn run(self) -> anyhow::Result<Outcome> {
        let at = self.at.unwrap_or_else(Utc::now);
        let cluster =
            [&self.old, &self.new].iter().any(|side| matches!(side, Side::Cluster)).then_some(&self.cluster);
        if self.only_given && cluster.is_none() {
            bail!("--only-given applies only if one side is `cluster`");
        }
        let comparison = self.compare(at)?;
        let (releases, live) = (self.release.resolve(cluster)?, cluster.and_then(input::snapshot));
        let past =
            self.url.clone().map(|url| block_on(past_month(Exporter::At(url), cluster, at))).transpose()?;

        let rollout;
        let (mut pools, mut findings) = (Vec::<PoolChange>::new(), Vec::new());
        for compared @ Compared { target, old, new, edit } in &comparison.pools {
            let Some(shown) = new.as_ref().or(old.as_ref()) else { continue };
            let (pool, [old, new]) =
                (&shown.pool, [old, new].map(|side| side.as_ref().map(|manifest| &manifest.pool)));
            let real = live.as_ref().and_then(|live| live.pool(&pool.name)?.size);
            let stated = new.iter().chain(&old).find_map(|side| side.stated_size());
            // An empty pool will have nodes again, and a change must not pass for lack of them.
            let size = self.nodes.or(real.or(stated).filter(|size| *size > 0));
            let pair = Pair { old, new, release: releases.of(Some(pool)), size, at };
            let diff = PoolDiff::of(pair);
            let spot = |place: &Place| match edit.clone() {
                Some((source, span)) => Spot { source, span },
                None => Spot { source: shown.source.clone(), span: shown.locate(place) },
            };
            findings.extend(diff.new_findings.iter().map(|finding| Located {
                spot: spot(&finding.place),
                finding: finding.clone(),
                nodepool: Some(pool.name.clone()),
                targets: Vec::from_iter(edit.is_some().then(|| target.clone())),
            }));
            let own = past.as_ref().map(|all| all.iter().filter(|one| one.nodepool == pool.name));
            pools.push(PoolChange {
                impact: None,
                name: &pool.name,
                target,
                pair,
                is_accepted: diff.may_loosen() && self.accept.iter().any(|name| names(name, compared)),
                diff,
                spot: spot(&Place::disruption("budgets")),
                zone: self.timezone.unwrap_or(pool.zone()),
                refused: new.zip(own).map(|(pool, own)| Refused::by(pool, own)),
            });
        }
        let drifting =
            pools.iter().filter(|one| one.diff.drift.is_some()).map(|one| one.name.into()).unique().collect();
        rollout = self.rollout(drifting, cluster.is_some());
        for one in pools.iter_mut().filter(|one| one.diff.drift.is_some()) {
            one.impact = rollout.as_ref().and_then(|rollout| rollout.impact(one.name));
        }
        let changes = Changes {
            pools,
            classes: comparison.classes.iter().filter_map(class_change).collect(),
            untouched: comparison.untouched,
        };
        let outcome = match self.fail_on {
            _ if !comparison.problems.is_empty() => Outcome::Incomplete,
            FailOn::Never => Outcome::Fine,
            when if when.is_met_by(&changes) || !comparison.unchecked.is_empty() => Outcome::Findings,
            _ => Outcome::Fine,
        };
        let report = Report {
            subject: Subject::Changes(changes),
            findings: Located::merged(findings),
            hidden: 0,
            unchecked: input::unchecked(&comparison.unchecked),
            errors: input::errors(&comparison.problems),
        };
        print_report(&report.showing(self.repository.min_severity), self.output)?;
        Ok(outcome)
    }

    /// What would happen if these pools drifted, where there is a cluster or an exporter to ask.
    fn rollout(&self, if_drifted: Vec<Name>, has_cluster: bool) -> Option<ToldRollout> {
        if if_drifted.is_empty() || self.url.is_none() && !has_cluster {
            return None;
        }
        let asked = Asked::live(self.url.clone(), self.cluster.clone(), None);
        let forecast =
            block_on(super::rollout::forecast(&asked, Request { if_drifted, ..Request::default() }));
        forecast
            .inspect_err(|error| tell("warning", format!("what the drift would do is unknown: {error:#}")))
            .ok()
    }

    fn compare(&self, at: Time) -> anyhow::Result<Comparison> {
        let options = Options {
            may_render: !self.repository.no_render,
            command: self.render.as_deref(),
            excluded: &self.repository.exclude,
            only_given: self.only_given,
            at,
        };
        let comparison =
            targets::compare(self.old.operand(&self.cluster)?, self.new.operand(&self.cluster)?, &options)?;
        comparison.problems.iter().for_each(|problem| tell("error", problem));
        match comparison.has_any {
            [false, false] if comparison.unchecked.is_empty() => bail!("neither side has a NodePool"),
            [false, true] => tell(
                "warning",
                "the old side has no NodePool, so every NodePool counts as new. Check that its path is right",
            ),
            _ => {}
        }
        for name in self.accept.iter().filter(|name| !comparison.pools.iter().any(|one| names(name, one))) {
            tell("warning", format!("--accept {name} names no NodePool that was compared"));
        }
        Ok(comparison)
    }
}

/// Whether `NAME` or `TARGET:NAME` is this pool.
fn names(accepted: &str, compared: &Compared) -> bool {
    let (target, name) = accepted.trim().rsplit_once(':').unwrap_or((&compared.target, accepted.trim()));
    target == compared.target && compared.old.iter().chain(&compared.new).any(|one| one.pool.name == name)
}

fn class_change(ComparedClass { target, file, old, new }: &ComparedClass) -> Option<ClassChange<'_>> {
    Some(ClassChange { name: new.to_string(), target, file, drift: Drift::of_class(old, new)? })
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
    let (terminations, coverage) = exporter.terminations(at - TimeDelta::days(30)..at).await?;
    if !coverage.gaps.is_empty() {
        let missed = gap_length(coverage.gaps.length());
        tell(
            "note",
            format!(
                "the exporter did not observe {missed} of the past 30 days, so some disruptions may be missing"
            ),
        );
    }
    Ok(terminations)
}
