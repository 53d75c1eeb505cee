use anyhow::Context;
use chrono::TimeDelta;

use super::asked::{Answer, Asked, Question, Told};
use super::{Format, Outcome, block_on, print, print_json};
use crate::core::audit::{Audit, Forecaster, Snapshot};
use crate::core::budget::duration;
use crate::core::rollout::{self, PoolRollout, Request};
use crate::core::time::stamp;
use crate::core::typed::When;
use crate::outputs::terminal;

const EXAMPLES: &str = "\
Examples:
  karpenter-audit rollout
  karpenter-audit rollout --deadline 14d --replace-time 8m

The exit status is 0 if all is well, 1 if the deadline will be missed, and 2 if too little is known for a forecast.";

/// Forecast when the last drifted node will be replaced, and show what blocks that
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Rollout {
    /// When all drifted nodes must be replaced: a duration such as 14d, a date or a time
    #[arg(long, value_name = "WHEN", value_parser = When::parse)]
    deadline: Option<When>,
    /// How long it takes to replace a node, for NodePools in which that has not been measured [default: 1m to 15m]
    #[arg(long, value_name = "DURATION", value_parser = rollout::parse_replace_time)]
    replace_time: Option<TimeDelta>,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    asked: Asked,
}

impl Rollout {
    pub(super) fn run(self) -> anyhow::Result<Outcome> {
        let answer = block_on(self.forecast())?;
        match self.output {
            Format::Text => print(&terminal::rollout::render(&answer))?,
            Format::Json => print_json(&answer)?,
        }
        Ok(match () {
            () if answer.nodepools.iter().any(|pool| pool.meets_deadline == Some(false)) => Outcome::Findings,
            () if answer.is_incomplete() => Outcome::Incomplete,
            () => Outcome::Fine,
        })
    }

    async fn forecast(&self) -> anyhow::Result<rollout::Rollout> {
        let deadline = self.deadline.map(|deadline| match deadline {
            When::Away(length) => duration::format(length),
            When::At(time) => stamp(time),
        });
        let question = Question {
            route: "rollout",
            query: &[("deadline", deadline), ("replace_time", self.replace_time.map(duration::format))],
            pods: &|_| "spec.nodeName!=".into(),
            is_about_now: |_| true,
        };
        let snapshot = match self.asked.ask(question, drop).await? {
            Answer::Exporters(told) => {
                return told.answer.context("that exporter is too old to forecast a rollout. Upgrade it");
            }
            Answer::Own(audit) => Forecaster::default().snapshot(audit.state()),
            Answer::Both { told, audit, .. } => with_past(&audit, told).await,
        };
        Ok(rollout::Rollout::of(
            &snapshot,
            Request { deadline: self.deadline, replace_time: self.replace_time },
        ))
    }
}

async fn with_past(audit: &Audit, told: Told<rollout::Rollout>) -> Snapshot {
    let mut snapshot = Forecaster::default().snapshot(audit.state());
    let forecasts = told.answer.map(|answer| answer.nodepools).unwrap_or_default();
    for pool in &mut snapshot.pools {
        if pool.held.as_ref().is_none_or(|held| held.nodes.is_empty()) {
            continue;
        }
        // Without the records, the median in the exporter's forecast is used.
        let replaced = told.exporter.drift_replacements(&pool.name).await.unwrap_or_default();
        let unknown = PoolRollout::default();
        forecasts.iter().find(|one| one.name == pool.name).unwrap_or(&unknown).lend_past_to(pool, &replaced);
    }
    snapshot
}
