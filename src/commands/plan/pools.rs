//! The NodePools that a plan is for.

use std::path::Path;

use anyhow::{Context, bail};
use itertools::Itertools;

use crate::commands::fleet::{self, Contexts};
use crate::commands::release::ReleaseFlag;
use crate::commands::{Outcome, block_on, input};
use crate::core::basics::text::{NAMED, list_some, shell_word};
use crate::core::karpenter::pool::{NodePool, Origin};
use crate::core::karpenter::release::Release;
use crate::sources::kube::{Api, ClusterFlags, once};
use crate::sources::manifests::Manifest;

#[derive(clap::Args)]
pub struct Choice {
    /// Start from the NodePool in this file, folder or `-`, and keep its freezes and limits
    #[arg(long, value_name = "PATH", conflicts_with = "contexts")]
    pub from: Option<std::path::PathBuf>,
    /// The NodePool to start from. Without --from, it is read from the cluster
    #[arg(long, value_name = "NAME")]
    nodepool: Option<String>,
    /// Plan for every NodePool of the cluster, of --contexts or of --from
    #[arg(long, conflicts_with = "nodepool")]
    all: bool,
    #[command(flatten)]
    contexts: Contexts,
    #[command(flatten)]
    pub release: ReleaseFlag,
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub struct Chosen {
    pub pool: NodePool,
    pub release: Release,
    /// `None` for one from a cluster.
    pub manifest: Option<Manifest>,
    /// For one from a cluster it names the context, since the current one may be another by the time of the patch.
    pub cluster: ClusterFlags,
}

impl Choice {
    pub fn is_made(&self) -> bool {
        self.from.is_some() || self.nodepool.is_some() || self.all || self.contexts.are_given()
    }

    pub fn may_be_several(&self) -> bool {
        self.all || self.contexts.are_given()
    }

    /// The same choice as flags.
    pub fn flags(&self) -> String {
        let from = self.from.as_ref().map(|path| format!(" --from {}", shell_word(&path.to_string_lossy())));
        let pools = self
            .nodepool
            .as_ref()
            .map(|name| format!(" --nodepool {}", shell_word(name)))
            .or(self.all.then(|| " --all".into()));
        let cluster = if self.from.is_some() || self.contexts.are_given() {
            self.cluster.clone()
        } else {
            pinned(&self.cluster)
        };
        [from, pools, Some(self.contexts.flags() + &flags(&cluster))].into_iter().flatten().collect()
    }

    /// The outcome is incomplete if some of those that are meant could not be read.
    pub fn pools(&self) -> anyhow::Result<(Vec<Chosen>, Outcome)> {
        match (&self.from, self.contexts.of(&self.cluster)?) {
            (Some(path), _) => self.in_files(path),
            (None, _) if !self.all && self.nodepool.is_none() => {
                bail!("say which NodePools are meant, with --all, --nodepool or --from")
            }
            (None, None) => Ok((block_on(self.in_cluster(pinned(&self.cluster)))?, Outcome::Fine)),
            (None, Some(fleet)) => {
                let (answers, outcome) =
                    fleet::answered(fleet.ask(async |cluster| self.in_cluster(cluster).await)?);
                Ok((answers.into_iter().flat_map(|(_, pools)| pools).collect(), outcome))
            }
        }
    }

    fn in_files(&self, path: &Path) -> anyhow::Result<(Vec<Chosen>, Outcome)> {
        let (loaded, outcome) = input::load_pools(&[path.into()], self.nodepool.as_deref(), &self.cluster)?;
        let is_whole = outcome == Outcome::Fine && loaded.unchecked.is_empty();
        match (loaded.manifests.len(), &self.nodepool) {
            _ if self.all => {}
            (1, None) if !is_whole => {
                bail!("some files in --from could not be read or checked. Name the NodePool with --nodepool")
            }
            (1, _) => {}
            (_, Some(name)) => {
                bail!("there are several NodePools named {name:?}. Give --from only the file that you mean")
            }
            _ => bail!(
                "--from contains the NodePools {}. Choose one with --nodepool, or give --all",
                input::names(&loaded)
            ),
        }
        let releases = self.release.resolve(None)?;
        let chosen = loaded.manifests.into_iter().map(|manifest| Chosen {
            pool: manifest.pool.clone(),
            release: releases.of(Some(&manifest.pool)),
            manifest: Some(manifest),
            cluster: self.cluster.clone(),
        });
        Ok((chosen.collect(), if self.all && !is_whole { Outcome::Incomplete } else { Outcome::Fine }))
    }

    async fn in_cluster(&self, cluster: ClusterFlags) -> anyhow::Result<Vec<Chosen>> {
        let api = Api::new(cluster.clone());
        let stored = once::whole_pools(&api).await.context(input::NOT_IN_THE_CLUSTER)?;
        let pools = stored.into_iter().map(|document| NodePool::read(document, Origin::Stored)).collect_vec();
        let names = list_some(pools.iter().take(NAMED).map(|pool| &pool.name), pools.len());
        let releases = self.release.find(Some(&cluster)).await;
        let meant =
            pools.into_iter().filter(|pool| self.nodepool.as_ref().is_none_or(|name| pool.name == *name));
        let chosen = meant
            .map(|pool| Chosen {
                release: releases.of(Some(&pool)),
                pool,
                manifest: None,
                cluster: cluster.clone(),
            })
            .collect_vec();
        match &self.nodepool {
            _ if !chosen.is_empty() => Ok(chosen),
            Some(name) if !names.is_empty() => {
                bail!("there is no NodePool {name:?}. The NodePools are {names}")
            }
            _ => bail!("the cluster has no NodePools"),
        }
    }
}

impl Chosen {
    /// `prod/general`, or `pools.yaml: general`.
    pub fn label(&self) -> String {
        match (&self.manifest, &self.cluster.context) {
            (Some(manifest), _) => format!("{}: {}", manifest.source.name, self.pool.name),
            (None, Some(context)) => format!("{context}/{}", self.pool.name),
            (None, None) => self.pool.name.clone(),
        }
    }
}

fn pinned(cluster: &ClusterFlags) -> ClusterFlags {
    ClusterFlags { context: cluster.context_name(), ..cluster.clone() }
}

/// As both kubectl and we take them.
pub fn flags(ClusterFlags { kubeconfig, context }: &ClusterFlags) -> String {
    let all = [
        ("kubeconfig", kubeconfig.as_ref().map(|path| path.to_string_lossy().into_owned())),
        ("context", context.clone()),
    ];
    all.into_iter()
        .filter_map(|(flag, value)| Some(format!(" {}", shell_word(&format!("--{flag}={}", value?)))))
        .collect()
}
