use anyhow::Context;
use chrono::TimeDelta;

use super::asked::{Answer, Asked};
use super::{Format, Outcome, print, print_json};
use crate::core::audit::Forecaster;
use crate::core::budget::duration;
use crate::core::rollout::{self, Request};
use crate::core::time::stamp;
use crate::core::typed::When;
use crate::outputs::terminal;

const EXAMPLES: &str = "\
Examples:
  karpenter-audit rollout
  karpenter-audit rollout --deadline 14d --replace-time 8m

Exit status: 0 fine, 1 the deadline will be missed, 2 there is no telling.";

/// Say when the last drifted node will be gone, and who blocks it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Rollout {
    /// By when they must be gone: a length such as 14d, a date or a time
    #[arg(long, value_name = "WHEN", value_parser = When::parse)]
    deadline: Option<When>,
    /// How long a replacement takes, for pools in which none has been timed [default: 1m to 15m]
    #[arg(long, value_name = "DURATION", value_parser = rollout::parse_replace_time)]
    replace_time: Option<TimeDelta>,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    asked: Asked,
}

impl Rollout {
    pub(super) fn run(self) -> anyhow::Result<Outcome> {
        let deadline = self.deadline.map(|deadline| match deadline {
            When::Away(length) => duration::format(length),
            When::At(time) => stamp(time),
        });
        let query = [("deadline", deadline), ("replace_time", self.replace_time.map(duration::format))];
        let answer = match self.asked.ask(("rollout", &query), |_| "spec.nodeName!=".into(), drop)? {
            Answer::Exporters(answer) => answer.context("that exporter has no rollout, so upgrade it")?,
            Answer::Own(audit) => {
                let request = Request { deadline: self.deadline, replace_time: self.replace_time };
                rollout::Rollout::of(&Forecaster::default().snapshot(audit.state()), request)
            }
        };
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
}
