//! Reads the exporters side by side, and puts the replicas of each cluster together.

use std::cell::Cell;
use std::cmp::Reverse;
use std::path::Path;

use futures_util::{StreamExt, stream};
use itertools::Itertools;

use crate::commands::replay::Judging;
use crate::commands::tell;
use crate::core::basics::Name;
use crate::core::basics::spans::{Span, Spans};
use crate::core::basics::time::Time;
use crate::core::evidence::report::{ClusterReport, Extract, Overview, end_of_report};
use crate::outputs::ledger::Recorded;
use crate::sources::exporter::{self, Exporter, JournalReader};
use crate::sources::kube::{Api, ClusterFlags};

const AT_ONCE: usize = 16;

pub enum Target {
    Exporter(Exporter),
    Context(ClusterFlags),
}

pub struct Recording {
    path: String,
    ledger: Recorded,
    cluster: Option<Name>,
    pub watched_since: Option<Time>,
    pending_since: Option<Time>,
    pub ended_at: Time,
}

impl Recording {
    pub fn play(path: &Path, judging: &Judging) -> anyhow::Result<Self> {
        let (ledger, audit) = Recorded::of(|report| judging.play(path, None, report))?;
        let (cluster, watched_since) = (audit.history().cluster_name().cloned(), ledger.watched_since()?);
        Ok(Self {
            path: path.display().to_string(),
            ledger,
            cluster,
            watched_since,
            pending_since: audit.pending_since(),
            ended_at: audit.now(),
        })
    }

    fn overview(&self, span: Span) -> anyhow::Result<Overview> {
        // What was pending at its end was never shown, so in a span that goes on from there it is a gap.
        let pending_since = self.pending_since.filter(|_| span.end <= self.ended_at);
        Ok(self.ledger.overview(self.cluster.clone(), pending_since, self.with_its_end(span))?)
    }

    /// A span that reaches the recording's end has what its last line brought too.
    fn with_its_end(&self, span: Span) -> Span {
        Span { end: if span.end < self.ended_at { span.end } else { Time::MAX_UTC }, ..span }
    }
}

enum Source {
    Live(JournalReader),
    Recorded(Recording),
}

impl Source {
    fn name(&self) -> String {
        match self {
            Self::Live(reader) => reader.exporter.to_string(),
            Self::Recorded(recording) => recording.path.clone(),
        }
    }

    async fn overview(&self, span: Span) -> anyhow::Result<Overview> {
        match self {
            Self::Live(reader) => reader.overview(span).await,
            Self::Recorded(recording) => recording.overview(span),
        }
    }

    /// With the costs of these times only.
    async fn extract(
        &self,
        overview: Overview,
        span: Span,
        costed: &Spans,
        lists_all: bool,
    ) -> anyhow::Result<Extract> {
        let mut extract = match self {
            Self::Live(reader) => reader.extract(overview, span, lists_all).await?,
            Self::Recorded(recording) => {
                recording.ledger.extract(overview, recording.with_its_end(span), lists_all)?
            }
        };
        for part in costed.iter() {
            extract.costs.extend(match self {
                Self::Live(reader) => reader.costs(part).await?,
                Self::Recorded(recording) => recording.ledger.costs(part)?,
            });
        }
        Ok(extract)
    }
}

/// The replicas of one cluster, as far as is known.
struct Cluster {
    /// What to call it if no exporter does.
    label: String,
    replicas: Vec<(Source, Overview)>,
    errors: Vec<String>,
}

/// The clusters, each with its replicas' overviews of a span.
pub struct Fleet(Vec<Cluster>);

impl Fleet {
    /// No later than that of the span.
    pub fn end_of_report(&self, span: Span) -> Time {
        let overviews = self.0.iter().map(|cluster| cluster.replicas.iter().map(|(_, one)| one).collect());
        end_of_report(&overviews.collect_vec(), span)
    }

    pub async fn read(self, span: Span, lists_all: bool) -> Vec<ClusterReport> {
        let (read, total) =
            (Cell::new(0), self.0.iter().filter(|cluster| !cluster.replicas.is_empty()).count());
        let reading = stream::iter(self.0).map(async |cluster| {
            let report = cluster.read(span, lists_all).await;
            if report.error.is_none() {
                progress(&read, total, &format!("{} has been read", report.name));
            }
            report
        });
        reading.buffer_unordered(AT_ONCE).collect().await
    }
}

pub async fn find(
    targets: Vec<Target>,
    recordings: Vec<Recording>,
    namespace: Option<&str>,
    span: Span,
) -> Fleet {
    let (found, total) = (Cell::new(0), targets.len());
    let finding = stream::iter(targets).map(async |target| {
        let cluster = Cluster::find(target, namespace, span).await;
        let outcome = if cluster.replicas.is_empty() { "cannot be reached" } else { "has answered" };
        progress(&found, total, &format!("{} {outcome}", cluster.label));
        cluster.errors.iter().for_each(|error| tell("warning", format!("{}: {error}", cluster.label)));
        cluster
    });
    let mut all = finding.buffer_unordered(AT_ONCE).collect::<Vec<_>>().await;
    for recording in recordings {
        all.push(
            Cluster::of(recording.path.clone(), vec![Source::Recorded(recording)], Vec::new(), span).await,
        );
    }
    let mut distinct = Vec::<Cluster>::new();
    for cluster in all.into_iter().sorted_by(|one, other| one.label.cmp(&other.label)) {
        match distinct.iter_mut().find(|known| known.is_same_as(&cluster)) {
            Some(known) => {
                known.replicas.extend(cluster.replicas);
                known.errors.extend(cluster.errors);
            }
            None => distinct.push(cluster),
        }
    }
    Fleet(distinct)
}

fn progress(done: &Cell<usize>, total: usize, what: &str) {
    done.set(done.get() + 1);
    if total > 1 {
        tell(&format!("{}/{total}", done.get()), what);
    }
}

impl Cluster {
    async fn find(target: Target, namespace: Option<&str>, span: Span) -> Self {
        let (label, exporters, errors) = match target {
            Target::Exporter(exporter) => (exporter.to_string(), vec![exporter], Vec::new()),
            Target::Context(flags) => {
                let label = flags.context_name().unwrap_or_else(|| "(unnamed)".into());
                match exporter::find(&Api::new(flags), namespace).await {
                    Ok(found) if found.exporters.is_empty() && found.stopped.is_empty() => {
                        (label, Vec::new(), vec!["no exporter was found: no pod or Service has the label app.kubernetes.io/name=karpenter-audit".into()])
                    }
                    Ok(found) => (label, found.exporters, found.stopped),
                    Err(error) => (label, Vec::new(), vec![format!("{error:#}")]),
                }
            }
        };
        Self::of(
            label,
            exporters.into_iter().map(JournalReader::new).map(Source::Live).collect(),
            errors,
            span,
        )
        .await
    }

    async fn of(label: String, sources: Vec<Source>, mut errors: Vec<String>, span: Span) -> Self {
        let mut replicas = Vec::new();
        for source in sources {
            match source.overview(span).await {
                Ok(overview) => replicas.push((source, overview)),
                Err(error) => errors.push(format!("{error:#}")),
            }
        }
        Self { label, replicas, errors }
    }

    fn is_same_as(&self, other: &Self) -> bool {
        self.replicas
            .iter()
            .cartesian_product(&other.replicas)
            .any(|((_, one), (_, other))| one.is_same_cluster(other))
    }

    async fn read(mut self, span: Span, lists_all: bool) -> ClusterReport {
        let named = self.replicas.iter().find_map(|(_, overview)| overview.cluster.as_deref());
        let name = named.map_or(self.label, Into::into);
        // The replica that saw most gives the costs, and each further one those of the time that is left.
        self.replicas.sort_by_key(|(_, overview)| Reverse(overview.observed.watched.length()));
        let (mut extracts, mut uncosted) = (Vec::new(), Spans::from(span));
        for (source, overview) in self.replicas {
            let left = uncosted.without(&overview.observed.watched);
            match source.extract(overview, span, &uncosted.without(&left), lists_all).await {
                Ok(extract) => {
                    extracts.push((source.name(), extract));
                    uncosted = left;
                }
                Err(error) => {
                    tell("warning", format!("{name}: {error:#}"));
                    self.errors.push(format!("{error:#}"));
                }
            }
        }
        match extracts.is_empty() {
            true => ClusterReport::unreachable(name, self.errors.join("; "), span),
            false => ClusterReport {
                replica_errors: self.errors,
                ..ClusterReport::of(name, extracts, span, lists_all)
            },
        }
    }
}
