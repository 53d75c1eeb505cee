use super::{Outcome, block_on};
use crate::core::audit::{Audit, Settings};
use crate::core::time::stamp;
use crate::outputs::http::{self, AuditHandle, Site};
use crate::outputs::ledger::Ledger;
use crate::outputs::metrics::SelfMetrics;
use crate::service;
use crate::sources::trace::{self, Reader};

const RECORDING: &[u8] = include_bytes!("../../assets/showcase-v1.14.1.jsonl.gz");

/// Serve a bundled recording of a real Karpenter; needs no cluster
#[derive(clap::Args)]
pub struct Demo {
    /// Where to serve
    #[arg(long, env = "KARPENTER_AUDIT_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:9810")]
    listen: String,
}

impl Demo {
    pub(super) fn run(self) -> anyhow::Result<Outcome> {
        let mut audit = Audit::new(Settings::default());
        let (ledger, _) = Ledger::start(None)?;
        trace::play(&mut Reader::open(RECORDING)?, &mut audit, None, |report| ledger.note([report]))?;
        block_on(self.serve(audit, ledger))
    }

    async fn serve(self, audit: Audit, ledger: Ledger) -> anyhow::Result<Outcome> {
        let stop = service::stop_signal()?;
        let listener = service::listen(&self.listen).await?;
        let (url, at) = (format!("http://{}", listener.local_addr()?), stamp(audit.now()));
        let scrape = audit.history().controller().leader();
        let version = scrape.and_then(|scrape| scrape.version.clone()).unwrap_or_default();
        eprintln!(
            "\
Serving a recording of a real Karpenter {version}, stopped at {at}.

  Status page: {url}/
  Metrics:     {url}/metrics

  payments lost three nodes outside its declared window:
    karpenter-audit why payments-fn88l --url {url}
  search is frozen, but Karpenter's gauge still allows 2:
    curl -s {url}/metrics | grep 'allowed.*search.*Empty'

Press Ctrl-C to stop."
        );
        let (handle, mut questions) = AuditHandle::new();
        let answering = async {
            while let Some(question) = questions.recv().await {
                question(&audit);
            }
        };
        let site = Site {
            audit: handle,
            ledger,
            own: SelfMetrics::default(),
            started_at: audit.now(),
            recorded: true,
        };
        tokio::select! {
            () = http::serve(listener, site, stop) => {}
            () = answering => {}
        }
        Ok(Outcome::Fine)
    }
}
