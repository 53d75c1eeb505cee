//! The NodePools that `explain`, `lint`, `plan` and `diff` work on.

use std::path::PathBuf;

use anyhow::{Context, bail};
use itertools::Itertools;

use super::{Outcome, block_on, tell};
use crate::core::auditor::Snapshot;
use crate::core::basics::text::list_some;
use crate::core::review::lint::{Finding, Severity};
use crate::outputs::reporters::{Located, Remark, Spot};
use crate::sources::kube::{Api, ClusterFlags, once};
use crate::sources::manifests::{Contents, Loaded, Manifest, Named, Problem, Unchecked};
use crate::sources::targets::Folders;

#[derive(clap::Args)]
pub struct RepositoryFlags {
    /// Leave out the files that match this pattern, as in .gitignore
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
    /// Run neither helm nor kustomize; what needs them is then unchecked
    #[arg(long)]
    pub no_render: bool,
    /// Hide the findings below this severity: note, warning or error
    #[arg(long, value_name = "SEVERITY", default_value = "note")]
    pub min_severity: Severity,
}

pub const NOT_IN_THE_CLUSTER: &str = "no file was given, and the NodePools cannot be read from the cluster";

/// The cluster's pools and their classes.
pub fn stored(cluster: &ClusterFlags) -> anyhow::Result<Contents> {
    block_on(stored_in(cluster))
}

pub async fn stored_in(cluster: &ClusterFlags) -> anyhow::Result<Contents> {
    let refused = |kind: &str, error| {
        tell("warning", format!("the cluster's objects of the kind {kind} could not be read: {error}"))
    };
    once::contents(&Api::new(cluster.clone()), refused).await
}

/// For the commands that, unlike `lint`, have no finding to make of a template. With a `name`, only
/// the pools of that name are kept.
pub fn load_pools(
    paths: &[PathBuf],
    name: Option<&str>,
    cluster: &ClusterFlags,
) -> anyhow::Result<(Loaded, Outcome)> {
    let mut loaded = match paths {
        [] => block_on(once::pools(&Api::new(cluster.clone()))).context(NOT_IN_THE_CLUSTER)?,
        _ => Loaded::from_paths(paths, Named::MustParse, &Folders::open(paths, &[])?),
    };
    loaded.problems.iter().for_each(|problem| tell("error", problem));
    loaded.unchecked.iter().for_each(|one| tell("warning", &one.problem));
    let is_left_out =
        |manifest: &Manifest| !manifest.is_checked && name.is_none_or(|name| manifest.pool.name == name);
    let is_whole = loaded.problems.is_empty()
        && loaded.templates.is_empty()
        && !loaded.manifests.iter().any(is_left_out);
    loaded.manifests.retain(|manifest| manifest.is_checked);
    if loaded.manifests.is_empty() {
        bail!(nothing_in(paths, &loaded));
    }
    if let Some(name) = name {
        let names = names(&loaded);
        loaded.manifests.retain(|manifest| manifest.pool.name == name);
        if loaded.manifests.is_empty() {
            bail!("there is no NodePool {name:?}. The NodePools are {names}");
        }
    }
    Ok((loaded, if is_whole { Outcome::Fine } else { Outcome::Incomplete }))
}

/// The cluster's pools with their sizes, if they can be had.
pub fn snapshot(cluster: &ClusterFlags) -> Option<Snapshot> {
    let snapshot = block_on(async { Ok(once::snapshot(&Api::new(cluster.clone())).await?) });
    snapshot
        .inspect_err(|error| {
            tell("warning", format!("the number of nodes in each NodePool could not be read: {error}"))
        })
        .ok()
}

pub fn names(loaded: &Loaded) -> String {
    list_some(loaded.manifests.iter().take(10).map(|manifest| &manifest.pool.name), loaded.manifests.len())
}

pub fn nothing_in(paths: &[PathBuf], loaded: &Loaded) -> String {
    match paths {
        _ if !loaded.problems.is_empty() || !loaded.unchecked.is_empty() => {
            "no NodePool could be read".into()
        }
        [] => "the cluster has no NodePools".into(),
        _ => "found no karpenter.sh NodePool, and no `budgets:`, `disruption:` or `spec:` fragment of one"
            .into(),
    }
}

pub fn located(manifest: &Manifest, finding: Finding) -> Located {
    let spot = Spot { source: manifest.source.clone(), span: manifest.locate(&finding.place) };
    Located { finding, nodepool: Some(manifest.pool.name.clone()), targets: Vec::new(), spot }
}

fn remark(Problem { file, line, message }: &Problem, command: Option<&String>) -> Remark {
    Remark { file: file.clone(), line: *line, message: message.clone(), command: command.cloned() }
}

pub fn errors(problems: &[Problem]) -> Vec<Remark> {
    problems.iter().map(|problem| remark(problem, None)).collect()
}

pub fn unchecked<'a>(all: impl IntoIterator<Item = &'a Unchecked>) -> Vec<Remark> {
    let all = all.into_iter().sorted_by_key(|one| &one.problem.file);
    all.map(|one| remark(&one.problem, Some(&one.command))).collect()
}
