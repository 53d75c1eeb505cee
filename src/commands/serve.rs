use std::path::PathBuf;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, anyhow};
use chrono::{TimeDelta, Utc};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tracing::level_filters::LevelFilter;

use super::{Outcome, block_on, parse_grace};
use crate::core::audit::judge::Grace;
use crate::core::auditor::{Audit, Settings};
use crate::core::basics::text::count;
use crate::core::basics::typed;
use crate::outputs::http::{self, AuditHandle, Hosts, Site};
use crate::outputs::ledger::Ledger;
use crate::outputs::log::{self, Stream, TerminationLog};
use crate::outputs::metrics::SelfMetrics;
use crate::service::{self, Live, Sinks};
use crate::sources::karpenter::{self, Endpoint, Target};
use crate::sources::kube::{Api, ClusterFlags, Requests, Watches};
use crate::sources::trace::Recorder;

/// How long the exit waits for each. Together they stay well inside the 30 s that a pod is given.
const DISK_PATIENCE: Duration = Duration::from_secs(10);
const LOG_PATIENCE: Duration = Duration::from_secs(1);
/// The time for showing the watches current once more, so that the last marks get their verdicts.
const LAST_PROBES: Duration = Duration::from_millis(500);

const EXAMPLES: &str = "\
Examples:
  # In a cluster, it finds Karpenter's leader by itself.
  karpenter-audit serve
  # Run it as a sidecar, or through a port-forward.
  karpenter-audit serve --karpenter-url localhost:8080
  # Run it where the cloud provider runs Karpenter for you.
  karpenter-audit serve --karpenter-url none";

/// Run the exporter: watch a cluster, and serve metrics, an API and a status page
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Serve {
    /// The address to listen on; a port alone means every interface
    #[arg(long, env = "KARPENTER_AUDIT_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:9810")]
    listen: String,
    /// A further host name to answer to when listening on loopback, such as that of a reverse proxy; can be repeated
    #[arg(long, env = "KARPENTER_AUDIT_ALLOW_HOST", value_name = "NAME", value_delimiter = ',')]
    allow_host: Vec<String>,
    /// The URL of Karpenter's metrics, or `none` for managed Karpenter [default: the pod that holds the Lease]
    #[arg(long, env = "KARPENTER_AUDIT_KARPENTER_URL", value_name = "URL")]
    karpenter_url: Option<Endpoint>,
    /// The namespace of Karpenter's Lease and pods [default: kube-system, karpenter or the exporter's own]
    #[arg(long, env = "KARPENTER_AUDIT_KARPENTER_NAMESPACE", value_name = "NS")]
    karpenter_namespace: Option<String>,
    /// How long into a freeze a drift or repair may still begin without being a violation, since Karpenter
    /// may have decided on it earlier. 2s are added for each candidate node
    #[arg(long, env = "KARPENTER_AUDIT_DRIFT_GRACE", value_name = "DURATION", default_value = "2m", value_parser = parse_grace)]
    drift_grace: TimeDelta,
    /// What to call this cluster in records and reports
    #[arg(long, env = "KARPENTER_AUDIT_CLUSTER_NAME", value_name = "NAME")]
    cluster_name: Option<String>,
    /// Also watch Pods and PodDisruptionBudgets, to show which of them block a node and which pods a termination affected
    #[arg(long, env = "KARPENTER_AUDIT_WORKLOADS")]
    workloads: bool,
    /// Keep the history of terminations, coverage and policies in this folder, so that it survives a restart
    #[arg(long, env = "KARPENTER_AUDIT_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// For how long --data-dir keeps its history. The ledger remembers it [default: as before, or 90d for a new ledger]
    #[arg(long, env = "KARPENTER_AUDIT_RETENTION", value_name = "DURATION", value_parser = typed::length)]
    retention: Option<TimeDelta>,
    /// Record everything that the exporter sees to this file, for `replay`. It is gzipped if the name ends in .gz
    #[arg(long, env = "KARPENTER_AUDIT_RECORD", value_name = "FILE")]
    record: Option<PathBuf>,
    /// How much to log: off, error, warn, info, debug or trace
    #[arg(long, env = "KARPENTER_AUDIT_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
    /// The format of messages on standard error; terminations are always JSON, on standard output
    #[arg(long, env = "KARPENTER_AUDIT_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: log::Format,
    #[command(flatten)]
    cluster: ClusterFlags,
}

impl Serve {
    pub(super) fn run(self) -> anyhow::Result<Outcome> {
        let messages = log::init(self.log_level, self.log_format);
        let result = block_on(self.serve());
        messages.drain(LOG_PATIENCE);
        result
    }

    async fn serve(self) -> anyhow::Result<Outcome> {
        let stop = service::stop_signal()?;
        let listener = service::listen(&self.listen).await?;
        let hosts = Hosts::new(listener.local_addr()?, &self.listen, &self.allow_host);
        let create = |path: PathBuf| {
            Recorder::create(&path).with_context(|| format!("cannot record to {}", path.display()))
        };
        let recorder = self.record.map(create).transpose()?;
        tracing::info!(
            "karpenter-audit {} is listening on http://{}",
            env!("CARGO_PKG_VERSION"),
            listener.local_addr()?
        );

        let (ledger, keeper) =
            Ledger::start(self.data_dir.as_deref().map(|folder| (folder, self.retention)))?;
        let log = TerminationLog::new(Stream::start(std::io::stdout()));
        let (api, requests) = (Api::new(self.cluster), Requests::default());
        let mut own = SelfMetrics {
            requests: Some(requests.0.clone()),
            scrape_seconds: None,
            recording: recorder.as_ref().map(|recorder| recorder.up.clone()),
            dropped_lines: Some(log.stream.dropped.clone()),
            ledger: ledger.health.clone(),
        };

        let (inputs, arriving) = mpsc::channel(64);
        let mut sources = JoinSet::new();
        let watches = Watches::start(&api, self.workloads, &inputs, &requests, Utc::now, &mut sources);
        let hurry = watches.hurry.clone();
        let stop = async move {
            stop.await;
            hurry.notify_waiters();
            tokio::time::sleep(LAST_PROBES).await;
        };
        let target = Target::new(self.karpenter_url, &api, self.karpenter_namespace);
        let settings = Settings {
            grace: Grace { drift: self.drift_grace },
            expects_scrapes: target.is_some(),
            workloads: self.workloads,
        };
        if let Some(target) = target {
            sources.spawn(karpenter::run(
                target,
                inputs,
                own.scrape_seconds.insert(Default::default()).clone(),
            ));
        }

        let (audit, questions) = AuditHandle::new();
        let site = Site {
            audit,
            ledger: ledger.clone(),
            forecasts: Default::default(),
            risk_counts: Default::default(),
            own,
            started_at: Utc::now(),
            recorded: false,
            hosts,
        };
        let mut live = Live::new(Audit::new(settings), watches, Sinks { log, ledger, recorder });
        if let Some(name) = self.cluster_name.as_deref().map(str::trim).filter(|name| !name.is_empty()) {
            live.name_cluster(name.into());
        }
        let result = tokio::select! {
            () = http::serve(listener, site, stop) => Ok(Outcome::Fine),
            () = live.run(arriving, questions) => Ok(Outcome::Fine),
            // A source never ends by itself, and without one we would serve old numbers.
            ended = sources.join_next() => Err(anyhow!("a source stopped, which is a bug: {ended:?}")),
        };
        close(live.stop(), keeper);
        result
    }
}

fn close(Sinks { log, ledger, recorder }: Sinks, keeper: JoinHandle<()>) {
    let close_files = move || {
        ledger.close(keeper);
        recorder.into_iter().for_each(Recorder::close);
    };
    if !service::finish_within(DISK_PATIENCE, close_files) {
        tracing::error!(
            "the disk does not answer, so the last entries of the history or the recording may be missing"
        );
    }
    if let left @ 1.. = log.stream.drain(LOG_PATIENCE) {
        tracing::error!(
            "standard output is not being read, so the last {} could not be logged",
            count(left, "termination")
        );
    }
    tracing::info!("stopped");
}
