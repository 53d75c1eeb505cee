//! Whom `why` and `rollout` ask: an exporter, a recording, or the cluster itself.

use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};
use hyper::Uri;
use serde::de::DeserializeOwned;

use super::replay::Playback;
use super::{block_on, tell};
use crate::core::audit::{Audit, Report};
use crate::core::observation::Kind;
use crate::sources::exporter::{self, Exporter, Found, Query};
use crate::sources::fetch;
use crate::sources::karpenter::Installed;
use crate::sources::kube::{Api, ClusterFlags, Pages, once};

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
    /// A port-forward may lead to any cluster, so it is not used once one is named.
    pub async fn local_exporter(&self) -> Option<Exporter> {
        let is_named = self.cluster.kubeconfig.is_some()
            || self.cluster.context.is_some()
            || self.exporter_namespace.is_some();
        if is_named { None } else { Exporter::local().await }
    }
}

#[derive(clap::Args)]
pub struct Asked {
    /// The URL of a running exporter [default: http://127.0.0.1:9810, or else the cluster's own]
    #[arg(long, env = "KARPENTER_AUDIT_URL", value_parser = fetch::parse_url)]
    url: Option<Uri>,
    /// Answer from a recording made with `serve --record`
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Read the cluster's present state, even if it has an exporter
    #[arg(long, conflicts_with = "trace")]
    no_exporter: bool,
    #[command(flatten)]
    playback: Playback,
    #[command(flatten)]
    lookup: Lookup,
}

pub enum Answer<T> {
    /// `None` if it knows no such thing.
    Exporters(Option<T>),
    /// There is no exporter to ask, so the answer is to be taken from this.
    Own(Box<Audit>),
}

impl Asked {
    /// `route` is below an exporter's `/api/v1/`. Our own audit tells `report` what it concludes. Of a
    /// cluster it reads only the pods with the fields that `pods` selects.
    pub fn ask<T: DeserializeOwned>(
        &self,
        (route, query): (&str, &Query<'_>),
        pods: impl FnOnce(&Audit) -> String,
        report: impl FnMut(Report),
    ) -> anyhow::Result<Answer<T>> {
        match &self.trace {
            Some(trace) => return Ok(Answer::Own(Box::new(self.playback.play(trace, report)?))),
            None if self.playback.until.is_some() => bail!("--until needs --trace"),
            None => {}
        }
        block_on(async {
            let api = Api::new(self.lookup.cluster.clone());
            let mut trouble = Vec::new();
            if !self.no_exporter {
                if let Some(exporter) = self.named_exporter().await {
                    let answer = exporter.ask(route, query).await;
                    return answer
                        .map(Answer::Exporters)
                        .map_err(|error| anyhow!("{error:#}. Port-forward to it, or give --url or --trace"));
                }
                match self.ask_replicas(&api, route, query).await {
                    Ok(answer) => return Ok(Answer::Exporters(answer)),
                    Err(errors) => trouble = errors,
                }
            }
            let mut audit = read_cluster(&api, pods).await.context("no exporter was found (port-forward to one, or give --url or --trace), and the cluster cannot be read")?;
            trouble.iter().for_each(|error| tell("warning", error));
            tell(
                "note",
                "this is the cluster's present state, read without an exporter, so nothing is known of its past",
            );
            audit.finish();
            audit.take_reports().into_iter().for_each(report);
            Ok(Answer::Own(Box::new(audit)))
        })
    }

    async fn named_exporter(&self) -> Option<Exporter> {
        match &self.url {
            Some(url) => Some(Exporter::At(url.clone())),
            None => self.lookup.local_exporter().await,
        }
    }

    /// One replica may know what another missed. If none answers, it gives what stood in the way.
    async fn ask_replicas<T: DeserializeOwned>(
        &self,
        api: &Api,
        route: &str,
        query: &Query<'_>,
    ) -> Result<Option<T>, Vec<String>> {
        let found = exporter::find(api, self.lookup.exporter_namespace.as_deref()).await;
        let Found { exporters, stopped: mut errors } = found.map_err(|error| vec![format!("{error:#}")])?;
        let mut has_answered = false;
        for exporter in exporters {
            match exporter.ask(route, query).await {
                Ok(Some(answer)) => return Ok(Some(answer)),
                Ok(None) => has_answered = true,
                Err(error) => errors.push(format!("{error:#}")),
            }
        }
        if has_answered { Ok(None) } else { Err(errors) }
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
            tell(
                "warning",
                format!("the answer may be incomplete, because {} could not be read: {error}", kind.plural()),
            );
        }
    }
    Ok(audit)
}
