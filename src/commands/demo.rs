use super::{Outcome, block_on};
use crate::core::audit::{Audit, Settings};
use crate::core::time::stamp;
use crate::outputs::http::{self, Site};
use crate::outputs::metrics::SelfMetrics;
use crate::service::{self, Handle, State};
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
        trace::play(&mut Reader::open(RECORDING)?, &mut audit, None, |report| {
            if let crate::core::audit::Report::Listed { termination, announce: true } = report {
                crate::outputs::log::termination(termination.time(), &termination);
            }
        })?;
        block_on(self.serve(State { audit }))
    }

    async fn serve(self, mut state: State) -> anyhow::Result<Outcome> {
        let stop = service::stop_signal()?;
        let listener = service::listen(&self.listen).await?;
        let (url, at) = (format!("http://{}", listener.local_addr()?), stamp(state.audit.now()));
        eprintln!(
            "\
Serving a recording of a real Karpenter 1.14.1, stopped at {at}.

  Metrics: {url}/metrics

  payments lost three nodes outside its declared window:
    curl -s {url}/metrics | grep last_violation
  search is frozen, but Karpenter's gauge still allows 2:
    curl -s {url}/metrics | grep 'allowed.*search.*Empty'

Press Ctrl-C to stop."
        );
        let (handle, mut questions) = Handle::new();
        let answering = async {
            while let Some(question) = questions.recv().await {
                question(&mut state);
            }
        };
        tokio::select! {
            () = http::serve(listener, Site { audit: handle, own: SelfMetrics::default() }, stop) => {}
            () = answering => {}
        }
        Ok(Outcome::Fine)
    }
}
