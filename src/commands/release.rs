//! Which Karpenter `explain`, `lint` and `plan` take a pool to be for.

use super::{block_on, tell};
use crate::core::basics::version::Version;
use crate::core::karpenter::pool::NodePool;
use crate::core::karpenter::provider::Provider;
use crate::core::karpenter::release::{NEWEST, Release};
use crate::sources::karpenter::Installed;
use crate::sources::kube::{Api, ClusterFlags};

#[derive(clap::Args)]
pub struct ReleaseFlag {
    /// The Karpenter release that the NodePools are for, as MAJOR.MINOR [default: the cluster's, or else any]
    #[arg(long, value_name = "VERSION")]
    karpenter_version: Option<Version>,
}

pub enum Releases {
    Stated(Version),
    Found(Installed),
}

impl ReleaseFlag {
    /// `cluster` is given if the pools were read from it.
    pub fn resolve(&self, cluster: Option<&ClusterFlags>) -> anyhow::Result<Releases> {
        block_on(async { Ok(self.find(cluster).await) })
    }

    pub async fn find(&self, cluster: Option<&ClusterFlags>) -> Releases {
        if self.karpenter_version.is_some_and(|version| version.minor() > NEWEST) {
            tell(
                "warning",
                format!(
                    "this karpenter-audit knows Karpenter only up to {NEWEST}, so it applies the rules of that release"
                ),
            );
        }
        match (self.karpenter_version, cluster) {
            (Some(version), _) => Releases::Stated(version),
            (None, Some(cluster)) => Releases::Found(Installed::find(&Api::new(cluster.clone())).await),
            (None, None) => Releases::Found(Installed::default()),
        }
    }
}

impl Releases {
    pub fn is_exact(&self, pool: &NodePool) -> bool {
        if let Self::Found(installed) = self { installed.shows_version(pool.provider()) } else { true }
    }

    pub fn of(&self, pool: Option<&NodePool>) -> Release {
        let provider = pool.map_or(Provider::of(""), NodePool::provider);
        match self {
            Self::Stated(version) => Release::stated(*version, provider),
            Self::Found(installed) => installed.release(provider),
        }
    }
}
