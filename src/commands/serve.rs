use std::path::PathBuf;

use anyhow::{Context, anyhow};
use chrono::TimeDelta;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tracing::level_filters::LevelFilter;

use super::{Outcome, block_on, parse_grace};
use crate::core::audit::{Audit, Settings};
use crate::core::budget::duration;
use crate::outputs::http::{self, Site};
use crate::outputs::ledger::Ledger;
use crate::outputs::log;
use crate::outputs::metrics::SelfMetrics;
use crate::service::live::Live;
use crate::service::{self, Handle};
use crate::sources::karpenter::{self, Endpoint, Target};
use crate::sources::kube::{Api, ClusterFlags, Watches};
use crate::sources::trace::Recorder;

const EXAMPLES: &str = "\
Examples:
  karpenter-audit serve                                   in a cluster: finds the leading Karpenter
  karpenter-audit serve --karpenter-url localhost:8080    as a sidecar, or through a port-forward
  karpenter-audit serve --karpenter-url none              EKS Auto Mode, AKS node auto-provisioning";

/// Audit a live cluster and serve the result
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Serve {
    /// Where to serve; a port alone means every address
    #[arg(long, env = "KARPENTER_AUDIT_LISTEN", value_name = "ADDR", default_value = ":9810")]
    listen: String,
    /// Karpenter's metrics, or `none` for managed Karpenter [default: the pod that holds the Lease]
    #[arg(long, env = "KARPENTER_AUDIT_KARPENTER_URL", value_name = "URL")]
    karpenter_url: Option<Endpoint>,
    /// Where Karpenter's Lease and pods are [default: kube-system, karpenter or our own]
    #[arg(long, env = "KARPENTER_AUDIT_KARPENTER_NAMESPACE", value_name = "NS")]
    karpenter_namespace: Option<String>,
    /// How long after a freeze begins a drift decision may still show, besides 2s a drifted node
    #[arg(long, env = "KARPENTER_AUDIT_DRIFT_GRACE", value_name = "DURATION", default_value = "2m", value_parser = parse_grace)]
    drift_grace: TimeDelta,
    /// Keep the history of terminations in this folder, so that it outlives a restart
    #[arg(long, env = "KARPENTER_AUDIT_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// For how long --data-dir keeps a termination, in hours, minutes and seconds
    #[arg(long, env = "KARPENTER_AUDIT_RETENTION", value_name = "DURATION", default_value = "2160h", value_parser = duration::parse)]
    retention: TimeDelta,
    /// Write all that is seen to a trace for `replay`; gzipped if the name ends in .gz
    #[arg(long, env = "KARPENTER_AUDIT_RECORD", value_name = "FILE")]
    record: Option<PathBuf>,
    /// off, error, warn, info, debug or trace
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
        log::init(self.log_level, self.log_format);
        block_on(self.serve())
    }

    async fn serve(self) -> anyhow::Result<Outcome> {
        let stop = service::stop_signal()?;
        let listener = service::listen(&self.listen).await?;
        let create = |path: PathBuf| {
            Recorder::create(&path).with_context(|| format!("cannot record to {}", path.display()))
        };
        let recorder = self.record.map(create).transpose()?;
        tracing::info!(
            "karpenter-audit {} is listening on http://{}",
            env!("CARGO_PKG_VERSION"),
            listener.local_addr()?
        );

        let (ledger, memory, keeper) =
            Ledger::start(self.data_dir.as_deref().map(|folder| (folder, self.retention)))?;
        let api = Api::new(self.cluster);
        let (inputs, arriving) = mpsc::channel(64);
        let mut sources = JoinSet::new();
        let mut own = SelfMetrics {
            ledger: ledger.health.clone(),
            recording: recorder.as_ref().map(|_| Default::default()),
            ..SelfMetrics::default()
        };
        let watches = Watches::start(&api, &inputs, own.requests.insert(Default::default()), &mut sources);
        let target = Target::new(self.karpenter_url, &api, self.karpenter_namespace);
        let settings = Settings { drift_grace: self.drift_grace, expects_scrapes: target.is_some() };
        if let Some(target) = target {
            sources.spawn(karpenter::run(
                target,
                inputs,
                own.scrape_seconds.insert(Default::default()).clone(),
            ));
        }

        let (handle, questions) = Handle::new();
        let mut audit = Audit::new(settings);
        audit.remember(memory);
        let mut live = Live::new(audit, ledger.clone(), watches, recorder, own.clone());
        let result = tokio::select! {
            () = http::serve(listener, Site { audit: handle, ledger: ledger.clone(), own, recorded: false }, stop) => Ok(Outcome::Fine),
            () = live.run(arriving, questions) => Ok(Outcome::Fine),
            // A source never ends by itself, and without one we would serve old numbers.
            ended = sources.join_next() => Err(anyhow!("a source stopped, which is a bug: {ended:?}")),
        };
        live.stop();
        ledger.close(keeper);
        tracing::info!("stopped");
        result
    }
}
