//! Whom `why` and `rollout` ask: an exporter, a recording, or the cluster itself.

use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};
use hyper::Uri;
use serde::de::DeserializeOwned;

use super::replay::Playback;
use super::{block_on, tell};
use crate::core::audit::{Audit, Report};
use crate::core::observation::Kind;
use crate::sources::karpenter::Installed;
use crate::sources::kube::{Api, ClusterFlags, Pages, once};
use crate::sources::{exporter, fetch};

const LOCAL_EXPORTER: &str = "http://127.0.0.1:9810";

#[derive(clap::Args)]
pub struct Asked {
    /// A running exporter [default: http://127.0.0.1:9810, or the cluster itself if none is there]
    #[arg(long, env = "KARPENTER_AUDIT_URL", value_parser = fetch::parse_url)]
    url: Option<Uri>,
    /// Ask a recording instead
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    playback: Playback,
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub enum Answerer {
    Exporter(Uri),
    Own(Box<Audit>),
}

impl Asked {
    /// Our own audit tells `report` what it concludes. Of a cluster it reads only the pods with the
    /// fields that `pods` selects.
    pub fn reach(
        &self,
        pods: impl FnOnce(&Audit) -> String,
        report: impl FnMut(Report),
    ) -> anyhow::Result<Answerer> {
        let names_cluster = self.cluster.kubeconfig.is_some() || self.cluster.context.is_some();
        let local = Uri::from_static(LOCAL_EXPORTER);
        match (&self.trace, &self.url) {
            (Some(trace), _) => Ok(Answerer::Own(Box::new(self.playback.play(trace, report)?))),
            (None, _) if self.playback.until.is_some() => bail!("--until needs --trace"),
            (None, Some(url)) => Ok(Answerer::Exporter(url.clone())),
            (None, None) => block_on(async {
                if !names_cluster && exporter::is_there(&local).await {
                    return Ok(Answerer::Exporter(local));
                }
                let mut audit = read_cluster(&Api::new(self.cluster.clone()), pods).await.with_context(|| match names_cluster {
                    true => "cannot read the cluster".into(),
                    false => format!("no exporter answers at {LOCAL_EXPORTER} (port-forward to one, or give --url or --trace), and the cluster cannot be read"),
                })?;
                tell(
                    "note",
                    "this is the cluster's present state, read without an exporter, so nothing is known of its past",
                );
                audit.finish();
                audit.take_reports().into_iter().for_each(report);
                Ok(Answerer::Own(Box::new(audit)))
            }),
        }
    }
}

async fn read_cluster(api: &Api, pods: impl FnOnce(&Audit) -> String) -> anyhow::Result<Audit> {
    let mut audit = once::audit(api).await?;
    let installed = Installed::find(api).await;
    audit.note_releases(|provider| installed.release(provider));
    let fields = pods(&audit);
    for kind in [Kind::Event, Kind::PodDisruptionBudget, Kind::Pod] {
        let pages = Pages::all(api, kind);
        let pages = if kind == Kind::Pod { pages.matching(&fields) } else { pages };
        if let Err(error) = once::add(&mut audit, kind, pages).await {
            tell("warning", format!("the answer lacks what {} would show: {error}", kind.plural()));
        }
    }
    Ok(audit)
}

/// `route` is below `/api/v1/`. `None` if the exporter knows no such thing.
pub fn ask_exporter<T: DeserializeOwned>(
    url: &Uri,
    route: &str,
    query: &[(&str, Option<String>)],
) -> anyhow::Result<Option<T>> {
    let query = serde_urlencoded::to_string(query)?;
    let route = if query.is_empty() { route.into() } else { format!("{route}?{query}") };
    block_on(exporter::ask(url, &route))
        .map_err(|error| anyhow!("{error:#}. Port-forward to it, or give --url or --trace"))
}
