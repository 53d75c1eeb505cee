use std::path::PathBuf;

use anyhow::bail;
use chrono::Utc;
use itertools::Itertools;
use serde_json::json;

use super::release::{ReleaseFlag, Releases};
use super::{Format, Outcome, input, print, print_json, tell};
use crate::core::lint::rules::unrendered_template;
use crate::core::lint::{Place, Severity, lint};
use crate::core::pool::Origin;
use crate::core::time::{self, Time};
use crate::outputs::findings::Located;
use crate::outputs::terminal;
use crate::sources::kube::ClusterFlags;
use crate::sources::manifests::{Loaded, Problem};

const EXAMPLES: &str = "\
Examples:
  karpenter-audit lint                                     the pools stored in the cluster
  karpenter-audit lint pools/ --fail-on error
  kustomize build . | karpenter-audit lint - --output json

To waive rules for one pool, annotate it:  karpenter-audit/ignore: always-closed, shadowed-budget";

/// Find budgets that do not do what they seem to
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Lint {
    /// Files, folders, or `-` for standard input [default: the cluster]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// When the year that is checked begins (RFC 3339) [default: now]
    #[arg(long, value_name = "TIME", value_parser = time::parse)]
    at: Option<Time>,
    /// The least severity that makes the exit status 1
    #[arg(long, value_name = "SEVERITY", default_value = "warning")]
    fail_on: FailOn,
    /// Succeed if there is no NodePool, as a hook must that is handed any YAML file
    #[arg(long)]
    allow_empty: bool,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    release: ReleaseFlag,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    Note,
    Warning,
    Error,
    #[value(alias = "none")]
    Never,
}

impl Lint {
    pub(super) fn run(self) -> anyhow::Result<Outcome> {
        let mut loaded = input::load(&self.paths, &self.cluster)?;
        loaded.problems.extend(unjudged(&loaded).inspect(|problem| tell("error", problem)).collect_vec());
        let releases = self.release.resolve(self.paths.is_empty().then_some(&self.cluster))?;
        let findings = findings_in(&loaded, &releases, self.at.unwrap_or_else(Utc::now));
        let whole = loaded.problems.is_empty();
        if loaded.manifests.is_empty() && findings.is_empty() && !(self.allow_empty && whole) {
            bail!(input::nothing_in(&self.paths, &loaded));
        }
        match self.output {
            // "No findings" would be untrue of what could not be read.
            Format::Text if findings.is_empty() && (!whole || loaded.manifests.is_empty()) => {}
            Format::Text => print(&terminal::lint::render(&findings, loaded.manifests.len()))?,
            Format::Json => print_json(&json!({
                "findings": findings.iter().map(Located::to_json).collect_vec(),
                "nodepools": loaded.manifests.len(),
                "errors": loaded.problems,
            }))?,
        }
        let failing = match self.fail_on {
            FailOn::Note => Some(Severity::Note),
            FailOn::Warning => Some(Severity::Warning),
            FailOn::Error => Some(Severity::Error),
            FailOn::Never => None,
        };
        let fails =
            findings.iter().any(|located| failing.is_some_and(|least| located.finding.severity >= least));
        Ok(match (whole, fails) {
            (false, _) => Outcome::Incomplete,
            (true, true) => Outcome::Findings,
            (true, false) => Outcome::Fine,
        })
    }
}

fn findings_in(loaded: &Loaded, releases: &Releases, now: Time) -> Vec<Located> {
    let in_pools = loaded.manifests.iter().flat_map(|manifest| {
        lint(&manifest.pool, releases.of(Some(&manifest.pool)), now).into_iter().map(|finding| Located {
            span: manifest.locate(&finding.place),
            finding,
            nodepool: Some(manifest.pool.name.clone()),
            source: manifest.source.clone(),
        })
    });
    let in_files = loaded.templates.iter().map(|(source, span)| Located {
        finding: unrendered_template::finding(Place::default()),
        nodepool: None,
        source: source.clone(),
        span: span.clone(),
    });
    in_pools.chain(in_files).collect()
}

/// In a file, an unknown field is a finding. A stored pool has it from a newer Karpenter, and no rule
/// can say what its budgets then mean.
fn unjudged(loaded: &Loaded) -> impl Iterator<Item = Problem> {
    let stored = loaded.manifests.iter().filter(|manifest| manifest.pool.origin == Origin::Stored);
    stored.filter_map(|manifest| {
        let message =
            format!("its budgets cannot be checked: {}", manifest.pool.policy.budgets.as_ref().err()?);
        Some(Problem { file: manifest.source.name.clone(), line: None, message })
    })
}
