mod gather;

use std::path::PathBuf;

use anyhow::bail;
use chrono::{SubsecRound, Utc};
use hyper::Uri;

use self::gather::{Fleet, Recording, Target};
use super::lookup::{self, Lookup};
use super::replay::Judging;
use super::{Outcome, block_on, print, print_as_it_is, tell};
use crate::core::audit::history::{LAG, LONGEST_LAG};
use crate::core::basics::spans::Span;
use crate::core::basics::time::stamp;
use crate::core::basics::typed::{self, When};
use crate::core::evidence::report::FleetReport;
use crate::outputs::documents::{self, Form};
use crate::sources::exporter::Exporter;
use crate::sources::fetch;
use crate::sources::kube::Api;

const EXAMPLES: &str = "\
Examples:
  karpenter-audit report --since 24h
  karpenter-audit report --month 2026-11 --contexts 'prod-*' --output html > november.html
  karpenter-audit report --month 2026-11 --list --output csv > november.csv
  karpenter-audit report --trace night.jsonl.gz

The exit status is 0 if all is well, 1 if there was a violation, a suspected one, a disruption that could not be judged or a time that was not observed, and 2 if nothing could be read.";

/// Report on a period: which nodes were removed, whether Karpenter kept to the budgets, and what freezes cost
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Report {
    /// The start of the period: a date, a time, or a duration before now such as 30d [default with --trace:
    /// the start of the recording]
    #[arg(long, value_name = "TIME", value_parser = When::parse, required_unless_present_any = ["month", "trace"])]
    since: Option<When>,
    /// The end of the period, in the same forms. A date means the start of that day, in UTC [default: now]
    #[arg(long, value_name = "TIME", value_parser = When::parse)]
    until: Option<When>,
    /// A calendar month in UTC, such as 2026-11
    #[arg(long, value_parser = typed::month, conflicts_with_all = ["since", "until"])]
    month: Option<Span>,
    /// Ask the exporters of each kubeconfig context that matches, through its API server; can be repeated
    #[arg(long, value_name = "GLOB")]
    contexts: Vec<String>,
    /// The URL of a running exporter; can be repeated [default: http://127.0.0.1:9810, or those of the current context]
    #[arg(long, env = "KARPENTER_AUDIT_URL", value_parser = fetch::parse_url)]
    url: Vec<Uri>,
    /// A recording made with `serve --record`; can be repeated
    #[arg(long, value_name = "FILE")]
    trace: Vec<PathBuf>,
    /// Also list every termination, to take samples from
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    judging: Judging,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Form,
    #[command(flatten)]
    lookup: Lookup,
}

impl Report {
    pub(super) fn run(self) -> anyhow::Result<Outcome> {
        let recordings = self.trace.iter().map(|path| Recording::play(path, &self.judging));
        let recordings = recordings.collect::<anyhow::Result<Vec<_>>>()?;
        let report = block_on(async {
            let targets = self.targets().await?;
            let span = self.span(&recordings, !targets.is_empty())?;
            let namespace = self.lookup.exporter_namespace.as_deref();
            let fleet = gather::find(targets, recordings, namespace, span).await;
            let span = self.shown_part(span, &fleet)?;
            Ok(FleetReport::of(fleet.read(span, self.list).await, span))
        })?;
        match self.output {
            Form::Text => print(&documents::render(&report, Form::Text)?)?,
            form => print_as_it_is(&documents::render(&report, form)?)?,
        }
        Ok(match () {
            () if report.clusters.iter().all(|cluster| cluster.error.is_some()) => Outcome::Incomplete,
            () if report.has_findings() => Outcome::Findings,
            () => Outcome::Fine,
        })
    }

    async fn targets(&self) -> anyhow::Result<Vec<Target>> {
        let cluster = &self.lookup.cluster;
        let mut targets = Vec::new();
        for exporter in self.url.iter().cloned().map(Exporter::At) {
            if cluster.is_given() && self.contexts.is_empty() {
                lookup::ensure_agreement(&exporter, &Api::new(cluster.clone()), cluster).await?;
            }
            tell("note", format!("asking {}", lookup::describe(&exporter).await));
            targets.push(Target::Exporter(exporter));
        }
        if !self.contexts.is_empty() {
            targets.extend(cluster.for_contexts(&self.contexts)?.into_iter().map(Target::Context));
        }
        if targets.is_empty() && self.trace.is_empty() {
            targets.push(
                self.lookup
                    .local_exporter()
                    .await
                    .map_or_else(|| Target::Context(cluster.clone()), Target::Exporter),
            );
        }
        Ok(targets)
    }

    /// Time that the exporters have yet to show is neither observed nor a gap.
    fn shown_part(&self, span: Span, fleet: &Fleet) -> anyhow::Result<Span> {
        let end = fleet.end_of_report(span);
        if end <= span.start {
            bail!(
                "the watches have yet to be shown current since {}, so there is no time to report on. Try again in a minute, or begin earlier",
                stamp(span.start)
            );
        }
        let was_asked_for = self.month.is_some() || self.until.is_some();
        if end < span.end && (was_asked_for || span.end - end > LONGEST_LAG) {
            let why = "the exporter has yet to show that it saw everything after that";
            tell("note", format!("the report ends at {}, since {why}", stamp(end)));
        }
        Ok(Span { end, ..span })
    }

    /// With recordings alone, their end stands for the present.
    fn span(&self, recordings: &[Recording], is_live: bool) -> anyhow::Result<Span> {
        let recorded_until = recordings.iter().map(|one| one.ended_at).max().filter(|_| !is_live);
        // A mark takes this long to be judged.
        let now = recorded_until.unwrap_or_else(|| Utc::now().trunc_subsecs(3) - LAG);
        let recorded_since = recordings.iter().filter_map(|one| one.watched_since).min();
        let Some(start) = self
            .month
            .map(|month| month.start)
            .or(self.since.map(|since| since.before(now)))
            .or(recorded_since)
        else {
            bail!(
                "the recording never has a complete list of the cluster's objects, so it covers no time. Give --since to report on it anyway"
            );
        };
        let mut end =
            self.month.map(|month| month.end).or(self.until.map(|until| until.before(now))).unwrap_or(now);
        if is_live && end > now {
            tell(
                "note",
                format!("the report ends at {}, since nothing later can have been judged yet", stamp(now)),
            );
            end = now;
        }
        if start >= end {
            bail!(
                "the report would begin at {} and end at {}, so it has no time to cover",
                stamp(start),
                stamp(end)
            );
        }
        Ok(Span { start, end })
    }
}
