use std::path::PathBuf;

use chrono::Utc;
use chrono_tz::Tz;
use itertools::Itertools;
use serde_json::json;

use super::release::ReleaseFlag;
use super::{Format, Outcome, input, print, print_json};
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::window::parse_zone;
use crate::core::review::explain::Allowance;
use crate::outputs::terminal::explain::{self, Subject};
use crate::sources::kube::ClusterFlags;

const EXAMPLES: &str = "\
Examples:
  # Explain every NodePool in the cluster.
  karpenter-audit explain
  # Explain manifests.
  karpenter-audit explain pools/ --timezone Europe/Berlin
  karpenter-audit explain pool.yaml --nodes 40 --at 2026-12-24T18:00:00Z
  helm template . | karpenter-audit explain -";

/// Show what each NodePool's budgets allow, now and over the coming week
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Explain {
    /// Files, folders, or `-` for standard input [default: the cluster]
    #[arg(value_name = "PATH")]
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
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    release: ReleaseFlag,
    #[command(flatten)]
    cluster: ClusterFlags,
}

impl Explain {
    pub(super) fn run(self) -> anyhow::Result<Outcome> {
        let (loaded, outcome) = input::load_pools(&self.paths, self.nodepool.as_deref(), &self.cluster)?;
        let at = self.at.unwrap_or_else(Utc::now);
        let releases = self.release.resolve(self.paths.is_empty().then_some(&self.cluster))?;
        let live = self.paths.is_empty().then_some(&self.cluster).and_then(input::snapshot);

        let subjects = loaded.manifests.iter().map(|manifest| {
            let (pool, source) = (&manifest.pool, &manifest.source);
            let view = live.as_ref().and_then(|live| live.pool(&pool.name));
            Subject {
                pool,
                release: releases.of(Some(pool)),
                place: (!self.paths.is_empty()).then(|| (source.name.as_str(), manifest.line())),
                size: self.nodes.or(view.and_then(|view| view.size)).or(pool.stated_size()),
                using: view.and_then(|view| Some((view.consuming?, &view.consumers[..]))),
            }
        });
        match self.output {
            Format::Text => {
                print(&subjects.map(|subject| explain::render(&subject, at, self.timezone)).join("\n\n"))?
            }
            Format::Json => {
                let pools = subjects.map(|Subject { pool, release, place, size, using }| {
                    json!({
                        "name": pool.name,
                        "file": place.map(|(file, _)| file),
                        "nodes": size,
                        "using": using.map(|(_, named)| named),
                        "error": pool.policy.budgets.as_ref().err().map(ToString::to_string),
                        "reasons": Allowance::all_of(pool, release, size, at),
                    })
                });
                print_json(&json!({"at": at, "nodepools": pools.collect_vec()}))?;
            }
        }
        Ok(outcome)
    }
}
