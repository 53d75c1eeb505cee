//! The NodePools that `explain`, `lint` and `plan` work on.

use std::path::PathBuf;

use anyhow::{Context, bail};

use super::{Outcome, block_on, tell};
use crate::sources::kube::{Api, ClusterFlags, once};
use crate::sources::manifests::Loaded;

/// From the paths, or without any from the cluster. What could not be read is told at once.
pub fn load(paths: &[PathBuf], cluster: &ClusterFlags) -> anyhow::Result<Loaded> {
    let loaded = match paths {
        [] => block_on(once::pools(&Api::new(cluster.clone())))
            .context("with no file named, the cluster is read")?,
        _ => Loaded::from_paths(paths),
    };
    loaded.problems.iter().for_each(|problem| tell("error", problem));
    Ok(loaded)
}

/// For the commands that, unlike `lint`, have no finding to make of a template.
pub fn load_pools(paths: &[PathBuf], cluster: &ClusterFlags) -> anyhow::Result<(Loaded, Outcome)> {
    let loaded = load(paths, cluster)?;
    for (source, span) in &loaded.templates {
        let line = source.line_at(span.start).0;
        tell(
            "error",
            format!("{}:{line}: this is a template; render it first, as with `helm template`", source.name),
        );
    }
    if loaded.manifests.is_empty() {
        bail!(nothing_in(paths, &loaded));
    }
    let whole = loaded.problems.is_empty() && loaded.templates.is_empty();
    Ok((loaded, if whole { Outcome::Fine } else { Outcome::Incomplete }))
}

pub fn nothing_in(paths: &[PathBuf], loaded: &Loaded) -> String {
    match paths {
        _ if !loaded.problems.is_empty() || !loaded.templates.is_empty() => {
            "no NodePool could be read".into()
        }
        [] => "the cluster has no NodePools".into(),
        _ => "found no karpenter.sh NodePool, and no `budgets:`, `disruption:` or `spec:` fragment of one"
            .into(),
    }
}
