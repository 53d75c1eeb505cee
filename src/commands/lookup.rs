//! Keeps a command from asking the exporter of another cluster than the one that is meant.

use anyhow::bail;

use super::tell;
use crate::sources::exporter::{Audits, Exporter, Identity};
use crate::sources::kube::{self, Api, ClusterFlags};

/// How an exporter is found when none is named.
#[derive(clap::Args)]
pub struct Lookup {
    #[command(flatten)]
    pub cluster: ClusterFlags,
    /// The namespace of the exporter's pods [default: every namespace]
    #[arg(long, env = "KARPENTER_AUDIT_EXPORTER_NAMESPACE", value_name = "NS")]
    pub exporter_namespace: Option<String>,
}

impl Lookup {
    /// The exporter at the default address, unless the cluster's own are to be asked. It says which.
    pub async fn local_exporter(&self) -> Option<Exporter> {
        let local = self.port_forward(&Api::new(self.cluster.clone())).await;
        match &local {
            Some(exporter) => tell("note", format!("asking {}", describe(exporter).await)),
            None => tell("note", format!("asking the exporters of {}", cluster_name(&self.cluster))),
        }
        local
    }

    /// Anything may listen at the default address: the demo, or a port-forward to any cluster.
    pub(super) async fn port_forward(&self, api: &Api) -> Option<Exporter> {
        if self.cluster.is_given() || self.exporter_namespace.is_some() {
            return None;
        }
        let exporter = Exporter::local().await?;
        if self.cluster.names_no_cluster() {
            return Some(exporter);
        }
        let cluster = cluster_name(&self.cluster);
        let why = match audits(&exporter, api).await {
            Audits::ThatCluster => return Some(exporter),
            Audits::AnotherCluster => format!("it audits another cluster than {cluster}"),
            Audits::ARecording => format!("it serves a recording, not {cluster}"),
            Audits::Unknown => format!("it could not be shown to audit {cluster}"),
        };
        tell(
            "note",
            format!("{exporter} is not asked, because {why}. To ask it anyway, give --url {exporter}"),
        );
        None
    }
}

pub async fn audits(exporter: &Exporter, api: &Api) -> Audits {
    match exporter.identity().await {
        Ok(identity) if identity.is_recording => Audits::ARecording,
        Ok(identity) => identity.audits(&kube::uids(api).await.unwrap_or_default()),
        Err(_) => Audits::Unknown,
    }
}

/// For a command that was given both a URL and a cluster. The URL may have come from the environment.
pub async fn ensure_agreement(exporter: &Exporter, api: &Api, flags: &ClusterFlags) -> anyhow::Result<()> {
    let cluster = cluster_name(flags);
    match audits(exporter, api).await {
        Audits::ThatCluster => {}
        Audits::Unknown => tell("warning", format!("{exporter} could not be shown to audit {cluster}")),
        Audits::AnotherCluster | Audits::ARecording => bail!(
            "{exporter} does not audit {cluster}. Give only the one that you mean, and check KARPENTER_AUDIT_URL"
        ),
    }
    Ok(())
}

/// Such as `the exporter at http://127.0.0.1:9810, of the cluster "prod"`.
pub async fn describe(exporter: &Exporter) -> String {
    match exporter.identity().await {
        Ok(identity) if identity.is_recording => format!("the recording that is served at {exporter}"),
        Ok(Identity { cluster: Some(name), .. }) => {
            format!("the exporter at {exporter}, of the cluster {name:?}")
        }
        _ => format!("the exporter at {exporter}"),
    }
}

pub fn cluster_name(flags: &ClusterFlags) -> String {
    flags.context_name().map_or("the current cluster".into(), |name| format!("the context {name:?}"))
}
