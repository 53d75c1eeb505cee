//! Whom `why`, `risks`, `rollout` and `safe` ask: an exporter, a recording, or the cluster itself.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use hyper::Uri;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::lookup::{self, Lookup};
use super::replay::Playback;
use super::tell;
use crate::core::audit::observation::Kind;
use crate::core::auditor::{Audit, Report, View};
use crate::sources::exporter::{self, Audits, Exporter, Found, Query};
use crate::sources::fetch;
use crate::sources::karpenter::Installed;
use crate::sources::kube::{Api, ApiError, ClusterFlags, Pages, once};

/// An answer that is already there does not wait for a login, or for a cluster that is out of reach.
const CLUSTER_PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Asked {
    /// The URL of a running exporter [default: the cluster's own, at http://127.0.0.1:9810 or through the API server]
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

pub struct Question<'a, T> {
    /// Below an exporter's `/api/v1/`.
    pub route: &'a str,
    pub query: &'a Query<'a>,
    /// The field selector of the pods that matter, if the cluster is read. `None` if none does.
    pub pods: Option<&'a dyn Fn(&Audit) -> String>,
    /// Whether the cluster's present state could add to this answer of an exporter.
    pub is_about_now: fn(&T) -> bool,
}

pub struct Reply<T> {
    pub exporter: Exporter,
    /// `None` if it knows no such thing.
    pub answer: Option<T>,
}

pub enum Answer<T> {
    Exporters(Reply<T>),
    /// There is no exporter to ask, so the answer is to be taken from this.
    Own(Box<View>),
    /// The exporter knows the past, but our own view sees more of the present. That has the exporter's memory.
    Both(Reply<T>, Box<View>),
}

/// The cluster's present state.
struct Present {
    audit: Audit,
    unread: Vec<(Kind, ApiError)>,
}

impl Asked {
    /// An exporter, or else a cluster.
    pub fn live(url: Option<Uri>, cluster: ClusterFlags, exporter_namespace: Option<String>) -> Self {
        Self {
            url,
            trace: None,
            no_exporter: false,
            playback: Playback::default(),
            lookup: Lookup { cluster, exporter_namespace },
        }
    }

    pub fn cluster(&self) -> &ClusterFlags {
        &self.lookup.cluster
    }

    pub fn in_cluster(&self, cluster: ClusterFlags) -> Self {
        Self {
            no_exporter: self.no_exporter,
            ..Self::live(None, cluster, self.lookup.exporter_namespace.clone())
        }
    }

    /// `None` if an exporter was named, whose cluster may be any.
    pub fn without_exporter(&self) -> Option<Self> {
        self.url.is_none().then(|| Self { no_exporter: true, ..self.in_cluster(self.cluster().clone()) })
    }

    /// It names its source on standard error. Our own audit tells `report` what it concludes.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        question: Question<'_, T>,
        report: impl FnMut(Report),
    ) -> anyhow::Result<Answer<T>> {
        if let Some(trace) = &self.trace {
            let audit = self.playback.play(trace, report)?;
            tell("note", format!("this answer is from the recording {}", trace.display()));
            return Ok(Answer::Own(Box::new(audit.view())));
        }
        if self.playback.until.is_some() {
            bail!("--until needs --trace");
        }
        let api = Api::new(self.lookup.cluster.clone());
        let mut trouble = Vec::new();
        if !self.no_exporter {
            let reply = match self.named_exporter(&api).await? {
                Some(exporter) => match ask_named(exporter, &question).await {
                    Ok(reply) => Ok(reply),
                    Err(error) if self.url.is_some() || self.lookup.cluster.names_no_cluster() => {
                        bail!("{error:#}. Port-forward to it, or give --url or --trace")
                    }
                    Err(error) => Err(vec![format!("{error:#}")]),
                },
                None => self.ask_replicas(&api, &question).await,
            };
            match reply {
                Ok(reply) => return Ok(self.complete(reply, &api, &question, report).await),
                Err(errors) => trouble = errors,
            }
        }
        let present = Present::read(&api, question.pods).await.context(
            "no exporter was found (port-forward to one, or give --url or --trace), and the cluster cannot be read",
        )?;
        trouble.iter().for_each(|error| tell("warning", error));
        let cluster = lookup::cluster_name(&self.lookup.cluster);
        tell(
            "note",
            format!(
                "this is the present state of {cluster}, read without an exporter, so nothing is known of its past"
            ),
        );
        Ok(Answer::Own(present.conclude(report)))
    }

    pub fn is_recording(&self) -> bool {
        self.trace.is_some()
    }

    async fn named_exporter(&self, api: &Api) -> anyhow::Result<Option<Exporter>> {
        let Some(url) = &self.url else { return Ok(self.lookup.port_forward(api).await) };
        let exporter = Exporter::At(url.clone());
        if self.lookup.cluster.is_given() {
            lookup::ensure_agreement(&exporter, api, &self.lookup.cluster).await?;
        }
        Ok(Some(exporter))
    }

    /// One replica may know what another missed. If none answers, it gives what stood in the way.
    async fn ask_replicas<T: DeserializeOwned>(
        &self,
        api: &Api,
        question: &Question<'_, T>,
    ) -> Result<Reply<T>, Vec<String>> {
        let found = exporter::find(api, self.lookup.exporter_namespace.as_deref()).await;
        let Found { exporters, stopped: mut errors } = found.map_err(|error| vec![format!("{error:#}")])?;
        let mut best = None;
        for exporter in exporters {
            match exporter.ask(question.route, question.query).await {
                Ok(answer @ Some(_)) => {
                    best = Some(Reply { exporter, answer });
                    break;
                }
                Ok(None) => best = best.or(Some(Reply { exporter, answer: None })),
                Err(error) => errors.push(format!("{error:#}")),
            }
        }
        let reply = best.ok_or(errors)?;
        let cluster = lookup::cluster_name(&self.lookup.cluster);
        tell("note", format!("this answer is from the exporter's {} in {cluster}", reply.exporter));
        Ok(reply)
    }

    /// Reads the cluster as well where the user sees more of it than the exporter does.
    async fn complete<T>(
        &self,
        reply: Reply<T>,
        api: &Api,
        question: &Question<'_, T>,
        report: impl FnMut(Report),
    ) -> Answer<T> {
        let Ok(sight) = reply.exporter.sight().await else { return Answer::Exporters(reply) };
        let is_current = sight.has(&Kind::REQUIRED);
        let is_past = reply.answer.as_ref().is_some_and(|answer| !(question.is_about_now)(answer));
        if is_current && (sight.has(&Kind::WORKLOADS) || is_past || question.pods.is_none()) {
            return Answer::Exporters(reply);
        }
        // One that was found in the cluster has been checked already.
        if matches!(reply.exporter, Exporter::At(_))
            && timeout(CLUSTER_PATIENCE, lookup::audits(&reply.exporter, api)).await
                != Ok(Audits::ThatCluster)
        {
            return Answer::Exporters(reply);
        }
        let cluster = lookup::cluster_name(&self.lookup.cluster);
        let lack = if is_current { "sees no pods" } else { "cannot read the cluster right now" };
        let present = Present::read(api, question.pods).await;
        let present = present.and_then(|present| if is_current { present.with_pods() } else { Ok(present) });
        match present {
            Ok(present) => {
                tell("note", format!("the exporter {lack}, so the present state was read from {cluster}"));
                let mut view = present.conclude(report);
                if let Ok(Some(memory)) = reply.exporter.ask("memory", &[]).await {
                    view.recall(memory);
                }
                Answer::Both(reply, view)
            }
            Err(error) => {
                tell("warning", format!("the exporter {lack}, and reading {cluster} did not help: {error}"));
                Answer::Exporters(reply)
            }
        }
    }
}

async fn ask_named<T: DeserializeOwned>(
    exporter: Exporter,
    question: &Question<'_, T>,
) -> anyhow::Result<Reply<T>> {
    let answer = exporter.ask(question.route, question.query).await?;
    tell("note", format!("this answer is from {}", lookup::describe(&exporter).await));
    Ok(Reply { exporter, answer })
}

impl Present {
    async fn read(api: &Api, pods: Option<&dyn Fn(&Audit) -> String>) -> Result<Self, ApiError> {
        let mut audit = once::audit(api).await?;
        let installed = Installed::find(api).await;
        audit.note_releases(|provider| installed.release(provider));
        let Some(pods) = pods else {
            once::note_current(&mut audit, api).await?;
            return Ok(Self { audit, unread: Vec::new() });
        };
        let (fields, mut unread) = (pods(&audit), Vec::new());
        for kind in [Kind::Event, Kind::PodDisruptionBudget, Kind::Pod] {
            let pages = Pages::all(api, kind);
            let pages = if kind == Kind::Pod { pages.matching(&fields) } else { pages };
            if let Err(error) = once::add(&mut audit, kind, pages).await {
                unread.push((kind, error));
            }
        }
        Ok(Self { audit, unread })
    }

    fn with_pods(self) -> Result<Self, ApiError> {
        match self.unread.iter().find(|(kind, _)| kind.is_workload()) {
            Some((_, error)) => Err(error.clone()),
            None => Ok(self),
        }
    }

    fn conclude(mut self, report: impl FnMut(Report)) -> Box<View> {
        for (kind, error) in self.unread {
            let kinds = kind.plural();
            tell(
                "warning",
                format!("the answer may be incomplete, because {kinds} could not be read: {error}"),
            );
        }
        self.audit.finish();
        self.audit.take_reports().into_iter().for_each(report);
        Box::new(self.audit.view())
    }
}

/// The pools and nodes of a cluster as they are now.
pub async fn nodes_in(cluster: ClusterFlags) -> anyhow::Result<Box<View>> {
    Ok(Present::read(&Api::new(cluster), None).await?.conclude(drop))
}

/// The field selector of the pods of one namespace, or of all.
pub fn pods_in(namespace: Option<&str>) -> String {
    namespace.map(|name| format!("metadata.namespace={}", field_value(name))).unwrap_or_default()
}

/// Escapes what has a meaning in a field selector.
pub fn field_value(text: &str) -> String {
    text.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=")
}
