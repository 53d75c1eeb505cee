use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use chrono::TimeDelta;
use itertools::Itertools;
use serde::Serialize;

use super::{Outcome, parse_grace, print, print_json, tell};
use crate::core::answers::impact::Outage;
use crate::core::audit::gauge::Mismatch;
use crate::core::audit::judge::Grace;
use crate::core::audit::terminations::Termination;
use crate::core::auditor::{Audit, Forecaster, Listing, Report, Settings};
use crate::core::basics::text::replace_unprintable;
use crate::core::basics::typed::When;
use crate::outputs::metrics::{self, Exposition};
use crate::outputs::terminal;
use crate::sources::trace::{self, Reader};

const EXAMPLES: &str = "\
Examples:
  karpenter-audit replay night.jsonl.gz
  karpenter-audit replay night.jsonl.gz --until 2026-03-02T03:15:00Z --output metrics";

/// Audit a recording made with `serve --record`
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Replay {
    /// The recording, plain or gzipped; `-` for standard input
    trace: PathBuf,
    #[command(flatten)]
    playback: Playback,
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Output,
}

#[derive(Default, clap::Args)]
pub(super) struct Playback {
    /// Stop the recording at this time or date, or this long after its start
    #[arg(long, value_name = "TIME", value_parser = When::parse)]
    pub(super) until: Option<When>,
    #[command(flatten)]
    judging: Judging,
}

#[derive(Default, clap::Args)]
pub(super) struct Judging {
    /// For a recording: how long into a freeze a drift or repair may still begin, as in `serve --help`
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = parse_grace)]
    drift_grace: TimeDelta,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Output {
    #[value(alias = "text")]
    Table,
    Json,
    /// What /metrics would serve at the end of the recording
    Metrics,
}

#[derive(Serialize)]
struct Replayed {
    terminations: Vec<Arc<Termination>>,
    outages: Vec<Outage>,
    mismatches: Vec<Mismatch>,
}

impl Playback {
    pub(super) fn play(&self, path: &Path, report: impl FnMut(Report)) -> anyhow::Result<Audit> {
        self.judging.play(path, self.until, report)
    }
}

impl Judging {
    pub(super) fn play(
        &self,
        path: &Path,
        until: Option<When>,
        mut report: impl FnMut(Report),
    ) -> anyhow::Result<Audit> {
        let context = || format!("cannot replay {}", path.display());
        let opened = if path == Path::new("-") {
            Reader::open(std::io::stdin())
        } else {
            File::open(path).and_then(Reader::open)
        };
        let mut reader = opened.with_context(context)?;
        let mut audit =
            Audit::new(Settings { grace: Grace { drift: self.drift_grace }, ..Settings::default() });
        trace::play(&mut reader, &mut audit, until, &mut report).with_context(context)?;
        if let Some(line) = reader.cut_at {
            tell(
                "warning",
                format!("{} is cut off at line {line}; it was replayed up to there", path.display()),
            );
        }
        for source in audit.view().sources().iter().filter(|source| source.undecodable > Some(0)) {
            tell("warning", source.error.as_deref().unwrap_or_default());
        }
        Ok(audit)
    }
}

impl Replay {
    pub(super) fn run(self) -> anyhow::Result<Outcome> {
        let (mut listed, mut mismatches, mut violated) = (Listing::default(), Vec::new(), false);
        let audit = self.playback.play(&self.trace, |report| {
            violated |=
                matches!(&report, Report::Listed { termination, .. } if termination.verdict.is_violation());
            match report {
                _ if self.output == Output::Metrics => {}
                Report::MismatchEnded(mismatch) => mismatches.push(*mismatch),
                other => listed.follow(&other),
            }
        })?;
        mismatches.extend(audit.open_mismatches());
        mismatches.sort_by_key(|one| (one.nodepool.clone(), one.reason, one.from));
        let terminations = listed
            .terminations
            .into_values()
            .sorted_by_key(|one| (one.time(), one.nodeclaim.clone()))
            .collect_vec();
        let outages = listed.outages.into_values().collect_vec();
        match self.output {
            Output::Table => print(&terminal::replay::render(&terminations, &outages, &mismatches))?,
            Output::Json => print_json(&Replayed { terminations, outages, mismatches })?,
            Output::Metrics => {
                let view = audit.view();
                let snapshot = Forecaster::default().snapshot(&view);
                let risks = view.count_risks(snapshot.findings());
                print(&printable_metrics(&metrics::render(snapshot, risks, None, Exposition::Text)))?
            }
        }
        Ok(if violated { Outcome::Findings } else { Outcome::Fine })
    }
}

/// Prometheus's format has no escape for these characters, so the label gets their spelling as text.
fn printable_metrics(metrics: &str) -> String {
    replace_unprintable(metrics, |character| match character {
        '\n' => character.into(),
        _ => format!("\\{}", character.escape_default()),
    })
}
