use std::path::PathBuf;

use super::replay::Playback;
use super::{Outcome, block_on};
use crate::core::auditor::{Audit, Settings};
use crate::core::basics::time::stamp;
use crate::outputs::http::{self, AuditHandle, Hosts, Site};
use crate::outputs::ledger::Ledger;
use crate::outputs::metrics::SelfMetrics;
use crate::service;
use crate::sources::trace::{self, Reader};

const RECORDING: &[u8] = include_bytes!("../../assets/demo-v1.15.2.jsonl.gz");

/// Questions that the bundled recording answers, each with the arguments that ask it.
const TOUR: [(&str, &str); 7] = [
    ("What will disruption hurt, and what is the fix?", "risks --fail-on never"),
    ("Did a service of the shop go down?", "why namespace/shop"),
    ("Why did payments lose a node outside its declared window?", "why payments-cvj8p"),
    ("Why does this node's drain not finish?", "why general-llv9z"),
    ("Why is this unhealthy node not repaired?", "why ingress-bhdn8"),
    ("What removed a pod that had do-not-disrupt?", "why job/reindex"),
    ("When will the drifted nodes be gone, and what blocks them?", "rollout"),
];

/// Serve the status page and the metrics from a recording of a real Karpenter; needs no cluster
#[derive(clap::Args)]
#[command(mut_arg("until", |arg| arg.requires("trace")), mut_arg("drift_grace", |arg| arg.requires("trace")))]
pub struct Demo {
    /// Where to serve
    #[arg(long, env = "KARPENTER_AUDIT_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:9810")]
    listen: String,
    /// A further host name to answer to when listening on loopback, such as that of a reverse proxy; can be repeated
    #[arg(long, env = "KARPENTER_AUDIT_ALLOW_HOST", value_name = "NAME", value_delimiter = ',')]
    allow_host: Vec<String>,
    /// Serve your own recording, made with `serve --record`, instead of the bundled one
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    playback: Playback,
}

impl Demo {
    pub(super) fn run(self) -> anyhow::Result<Outcome> {
        let (ledger, _) = Ledger::start(None)?;
        let note = |report| ledger.note([report]);
        let audit = if let Some(path) = &self.trace {
            self.playback.play(path, note)?
        } else {
            let mut audit = Audit::new(Settings::default());
            trace::play(&mut Reader::open(RECORDING)?, &mut audit, None, note)?;
            audit
        };
        block_on(self.serve(audit, ledger))
    }

    fn greet(&self, audit: &Audit, url: &str) {
        let scrape = audit.history().controller().leader();
        let version = scrape.and_then(|scrape| scrape.version.clone()).unwrap_or_default();
        let (recording, tour) = match &self.trace {
            Some(path) => (format!("the recording {}", path.display()), &[][..]),
            None => (format!("a recording of a real Karpenter {version}"), &TOUR[..]),
        };
        eprintln!("Serving {recording}, stopped at {}.\n", stamp(audit.now()));
        eprintln!("  Status page: {url}/\n  Metrics:     {url}/metrics\n");
        for (question, arguments) in tour {
            eprintln!("  {question}\n    karpenter-audit {arguments} --url {url}");
        }
        eprintln!("{}Press Ctrl-C to stop.", if tour.is_empty() { "" } else { "\n" });
    }

    async fn serve(self, audit: Audit, ledger: Ledger) -> anyhow::Result<Outcome> {
        let stop = service::stop_signal()?;
        let listener = service::listen(&self.listen).await?;
        self.greet(&audit, &format!("http://{}", listener.local_addr()?));
        let (handle, mut questions) = AuditHandle::new();
        let answering = async {
            while let Some(question) = questions.recv().await {
                question.answer(&audit);
            }
        };
        let site = Site {
            audit: handle,
            ledger,
            forecasts: Default::default(),
            risk_counts: Default::default(),
            own: SelfMetrics::default(),
            started_at: audit.now(),
            recorded: true,
            hosts: Hosts::new(listener.local_addr()?, &self.listen, &self.allow_host),
        };
        tokio::select! {
            () = http::serve(listener, site, stop) => {}
            () = answering => {}
        }
        Ok(Outcome::Fine)
    }
}
