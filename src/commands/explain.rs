use std::path::PathBuf;

use anyhow::{Context, bail};
use chrono::Utc;
use chrono_tz::Tz;
use itertools::Itertools;
use serde_json::json;

use super::fleet::{self, Contexts};
use super::release::{ReleaseFlag, Releases};
use super::{Format, Outcome, input, print, print_json, tell};
use crate::core::auditor::Snapshot;
use crate::core::basics::time::Time;
use crate::core::basics::version::Version;
use crate::core::karpenter::budget::window::parse_zone;
use crate::core::karpenter::release::{NEWEST, Release};
use crate::core::review::explain::Allowance;
use crate::core::review::upgrade::Difference;
use crate::outputs::terminal::explain::{self, Subject};
use crate::outputs::{terminal, words};
use crate::sources::kube::{Api, ClusterFlags, once};
use crate::sources::manifests::Loaded;

const EXAMPLES: &str = "\
Examples:
  # Explain every NodePool in the cluster.
  karpenter-audit explain
  # See what a whole fleet allows now, and what an upgrade would change.
  karpenter-audit explain --contexts 'prod-*'
  karpenter-audit explain --upgrade-to 1.15
  # Explain manifests.
  karpenter-audit explain pools/ --timezone Europe/Berlin
  karpenter-audit explain pool.yaml --nodes 40 --at 2026-12-24T18:00:00Z
  helm template . | karpenter-audit explain -";

/// Show what each NodePool's budgets allow, now and over the coming week
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Explain {
    /// Files, folders, or `-` for standard input [default: the cluster]
    #[arg(value_name = "PATH", conflicts_with = "contexts")]
    paths: Vec<PathBuf>,
    /// Explain only the NodePool with this name
    #[arg(long, value_name = "NAME")]
    nodepool: Option<String>,
    /// The moment to explain: a time, a date, or a duration from now such as 12h [default: now]
    #[arg(long, value_name = "TIME", value_parser = super::parse_at)]
    at: Option<Time>,
    /// The time zone in which to show times, such as Europe/Berlin
    #[arg(long, value_name = "ZONE", default_value = "UTC", value_parser = parse_zone)]
    timezone: Tz,
    /// The number of nodes that percentages apply to [default: the NodePool's size, if it is known]
    #[arg(long, value_name = "N")]
    nodes: Option<u32>,
    /// Say instead what the NodePools will do differently on this Karpenter release
    #[arg(long, value_name = "VERSION")]
    upgrade_to: Option<Version>,
    #[command(flatten)]
    contexts: Contexts,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    release: ReleaseFlag,
    #[command(flatten)]
    cluster: ClusterFlags,
}

/// The pools of the files, or of one cluster.
struct Source {
    /// Set in a fleet.
    cluster: Option<String>,
    loaded: Loaded,
    releases: Releases,
    live: Option<Snapshot>,
}

impl Explain {
    pub(super) fn run(self) -> anyhow::Result<Outcome> {
        let ((sources, outcome), at) = (self.sources()?, self.at.unwrap_or_else(Utc::now));
        let subjects = sources.iter().flat_map(|Source { cluster, loaded, releases, live }| {
            loaded.manifests.iter().map(|manifest| {
                let (pool, source) = (&manifest.pool, &manifest.source);
                let view = live.as_ref().and_then(|live| live.pool(&pool.name));
                Subject {
                    pool,
                    release: releases.of(Some(pool)),
                    cluster: cluster.as_deref(),
                    place: (!self.paths.is_empty()).then(|| (source.name.as_str(), manifest.line())),
                    size: self.nodes.or(view.and_then(|view| view.size)).or(pool.stated_size()),
                    using: view.and_then(|view| Some((view.consuming?, &view.consumers[..]))),
                }
            })
        });
        let subjects = subjects.collect_vec();
        match self.upgrade_to {
            Some(to) if to.minor() > NEWEST => bail!(
                "this karpenter-audit knows Karpenter only up to {NEWEST}, so it cannot say what {to} changes"
            ),
            Some(_)
                if !sources
                    .iter()
                    .all(|one| one.loaded.manifests.iter().all(|own| one.releases.is_exact(&own.pool))) =>
            {
                bail!(
                    "it is not known which Karpenter these NodePools have now. Give it with --karpenter-version"
                )
            }
            Some(to) => self.print_upgrade(&subjects, to, at)?,
            None => self.print(&subjects, at)?,
        }
        Ok(outcome)
    }

    fn sources(&self) -> anyhow::Result<(Vec<Source>, Outcome)> {
        let Some(fleet) = self.contexts.of(&self.cluster)? else {
            let (loaded, outcome) = input::load_pools(&self.paths, self.nodepool.as_deref(), &self.cluster)?;
            let cluster = self.paths.is_empty().then_some(&self.cluster);
            let (releases, live) = (self.release.resolve(cluster)?, cluster.and_then(input::snapshot));
            return Ok((vec![Source { cluster: None, loaded, releases, live }], outcome));
        };
        let (answers, outcome) = fleet::answered(fleet.ask(async |cluster| self.in_cluster(cluster).await)?);
        if answers.iter().all(|(_, source)| source.loaded.manifests.is_empty()) {
            bail!(
                "no {} was found in those clusters",
                self.nodepool.as_ref().map_or("NodePool".into(), |name| format!("NodePool {name:?}"))
            );
        }
        Ok((answers.into_iter().map(|(_, source)| source).collect(), outcome))
    }

    async fn in_cluster(&self, cluster: ClusterFlags) -> anyhow::Result<Source> {
        let (api, name) = (Api::new(cluster.clone()), cluster.context_name().unwrap_or_default());
        let mut loaded = once::pools(&api).await.context("the NodePools cannot be read")?;
        if let Some(problem) = loaded.problems.first() {
            bail!("{problem}");
        }
        loaded.manifests.retain(|one| self.nodepool.as_ref().is_none_or(|name| one.pool.name == *name));
        let unread = |error: &_| {
            tell(
                "warning",
                format!("{name}: the number of nodes in each NodePool could not be read: {error}"),
            )
        };
        let live = once::snapshot(&api).await.inspect_err(unread).ok();
        Ok(Source { cluster: Some(name), loaded, releases: self.release.find(Some(&cluster)).await, live })
    }

    fn print(&self, subjects: &[Subject], at: Time) -> anyhow::Result<()> {
        if let Format::Text = self.output {
            let overview = (subjects.len() > 1).then(|| explain::overview(subjects, at, self.timezone));
            let each = subjects.iter().map(|subject| explain::render(subject, at, self.timezone));
            return Ok(print(&overview.into_iter().chain(each).join("\n\n"))?);
        }
        let pools = subjects.iter().map(|subject @ &Subject { pool, release, size, using, .. }| {
            let mut all = named(subject);
            all["nodes"] = json!(size);
            all["using"] = json!(using.map(|(_, named)| named));
            all["error"] = json!(pool.policy.budgets.as_ref().err().map(ToString::to_string));
            all["reasons"] = json!(Allowance::all_of(pool, release, size, at));
            all
        });
        Ok(print_json(&json!({"at": at, "nodepools": pools.collect_vec()}))?)
    }

    fn print_upgrade(&self, subjects: &[Subject], to: Version, at: Time) -> anyhow::Result<()> {
        let differences = |one: &Subject| {
            Difference::all(one.pool, one.release, Release::stated(to, one.pool.provider()), at)
        };
        let all = subjects.iter().map(|subject| (subject, differences(subject))).collect_vec();
        if let Format::Text = self.output {
            return Ok(print(&terminal::upgrade::render(to, &all))?);
        }
        let pools = all.iter().map(|(subject, differences)| {
            let told = differences
                .iter()
                .map(|one| json!({"kind": <&str>::from(one), "summary": words::upgrade::difference(one)}));
            let mut all = named(subject);
            (all["from"], all["differences"]) =
                (json!(subject.release.version().map(|from| from.to_string())), told.collect());
            all
        });
        Ok(print_json(&json!({"to": to.to_string(), "nodepools": pools.collect_vec()}))?)
    }
}

fn named(subject: &Subject) -> serde_json::Value {
    let mut all = json!({"name": subject.pool.name, "file": subject.place.map(|(file, _)| file)});
    subject.cluster.iter().for_each(|cluster| all["cluster"] = json!(cluster));
    all
}
