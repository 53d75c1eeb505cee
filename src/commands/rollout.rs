use anyhow::Context;
use chrono::TimeDelta;

use super::asked::{Answer, Asked, Question};
use super::{Format, Outcome, block_on, print, print_json};
use crate::core::answers::rollout::{self, Request};
use crate::core::basics::duration;
use crate::core::basics::time::stamp;
use crate::core::basics::typed::When;
use crate::outputs::terminal;
use crate::outputs::words::Reader;
use crate::outputs::words::rollout::ToldRollout;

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
        Ok(if answer.pools_missing_the_deadline() > 0 {
            Outcome::Findings
        } else if answer.is_incomplete() {
            Outcome::Incomplete
        } else {
            Outcome::Fine
        })
    }

    async fn forecast(&self) -> anyhow::Result<ToldRollout> {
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
        match self.asked.ask(question, drop).await? {
            Answer::Exporters(reply) => reply.answer.context("the exporter has no forecast"),
            Answer::Own(view) | Answer::Both(_, view) => {
                let request = Request { deadline: self.deadline, replace_time: self.replace_time };
                Ok(ToldRollout::of(view.rollout(request), Reader::at(view.now())))
            }
        }
    }
}
