use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{anyhow, bail};
use hyper::Uri;

use super::replay::Playback;
use super::{Format, Outcome, block_on, print, print_json};
use crate::core::audit::{Listing, Report};
use crate::core::diagnoses::why::Answer;
use crate::core::words::url_segment;
use crate::outputs::terminal;
use crate::sources::{exporter, fetch};

const EXAMPLES: &str = "\
Examples:
  kubectl -n kube-system port-forward deploy/karpenter-audit 9810 &
  karpenter-audit why ip-10-0-3-17.eu-west-1.compute.internal
  karpenter-audit why general-x7k2p --trace night.jsonl.gz";

/// Say why a node went, or why it has not gone yet
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Why {
    /// The name of a Node or of a NodeClaim
    node: String,
    /// A running exporter
    #[arg(long, env = "KARPENTER_AUDIT_URL", default_value = "http://127.0.0.1:9810", value_parser = fetch::parse_url)]
    url: Uri,
    /// Ask a recording instead
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    playback: Playback,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

impl Why {
    pub(super) fn run(self) -> anyhow::Result<Outcome> {
        // kubectl prints names as `node/NAME`.
        let name = self.node.trim().rsplit('/').next().unwrap_or_default();
        let answer = match &self.trace {
            Some(trace) => self.ask_trace(trace, name)?,
            None if self.playback.until.is_some() => bail!("--until needs --trace"),
            None => block_on(self.ask_exporter(name))?,
        };
        let answer = answer.ok_or_else(|| anyhow!("no Node or NodeClaim named {name:?} is known: Karpenter does not manage it, or it went before the history begins"))?;
        match self.output {
            Format::Text => print(&terminal::why::render(&answer))?,
            Format::Json => print_json(&answer)?,
        }
        Ok(Outcome::Fine)
    }

    fn ask_trace(&self, trace: &Path, name: &str) -> anyhow::Result<Option<Answer>> {
        let mut listed = Listing::default();
        let audit = self.playback.play(trace, |report| match &report {
            Report::Listed { termination: one, .. }
                if ![Some(&one.uid), Some(&one.nodeclaim), one.node.as_ref()]
                    .contains(&Some(&name.into())) => {}
            _ => listed.follow(&report),
        })?;
        let latest = listed.0.into_values().max_by_key(|one| one.time()).map(Arc::unwrap_or_clone);
        Ok(Answer::of(audit.now(), audit.staying(name), latest))
    }

    async fn ask_exporter(&self, name: &str) -> anyhow::Result<Option<Answer>> {
        let answer = exporter::ask(&self.url, &format!("why/{}", url_segment(name))).await;
        answer.map_err(|error| anyhow!("{error:#}. Port-forward to it, or give --url or --trace"))
    }
}
