use anyhow::{Context, bail};
use chrono::TimeDelta;
use serde_json::json;

use super::asked::{Answer, Asked, Question, pods_in};
use super::fleet::{Contexts, Fleet};
use super::{Format, Outcome, block_on, print, print_json, tell};
use crate::core::answers::rollout::{self, Request};
use crate::core::basics::Name;
use crate::core::basics::duration;
use crate::core::basics::text::{NAMED, list_some};
use crate::core::basics::typed::When;
use crate::outputs::terminal;
use crate::outputs::words::Reader;
use crate::outputs::words::rollout::ToldRollout;

const EXAMPLES: &str = "\
Examples:
  karpenter-audit rollout
  karpenter-audit rollout --deadline 14d --replace-time 8m
  karpenter-audit rollout --if-drifted general

The exit status is 0 if all is well, 1 if the deadline will be missed, and 2 if too little is known for a forecast.";

/// Forecast when the last drifted node will be replaced, and show what blocks that
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("contexts", |arg| arg.conflicts_with_all(["trace", "url"])))]
pub struct Rollout {
    /// When all drifted nodes must be replaced: a duration such as 14d, a date or a time
    #[arg(long, value_name = "WHEN", value_parser = When::parse)]
    deadline: Option<When>,
    /// How long it takes to replace a node, for NodePools in which that has not been measured [default: 1m to 15m]
    #[arg(long, value_name = "DURATION", value_parser = rollout::parse_replace_time)]
    replace_time: Option<TimeDelta>,
    /// Suppose that every node of this NodePool drifted now; can be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    if_drifted: Vec<Name>,
    #[command(flatten)]
    contexts: Contexts,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    asked: Asked,
}

impl Rollout {
    pub(super) fn run(self) -> anyhow::Result<Outcome> {
        let request = Request {
            deadline: self.deadline,
            replace_time: self.replace_time,
            if_drifted: self.if_drifted.clone(),
        };
        if let Some(fleet) = self.contexts.of(self.asked.cluster())? {
            return self.run_in(fleet, request);
        }
        let answer = block_on(forecast(&self.asked, request))?;
        if let Some(name) =
            self.if_drifted.iter().find(|name| answer.sees_pools && answer.impact(name).is_none())
        {
            let names = answer.nodepools.iter().map(|pool| &pool.forecast.name);
            bail!(
                "there is no NodePool {name:?}. The NodePools are {}",
                list_some(names.take(NAMED), answer.nodepools.len())
            );
        }
        match self.output {
            Format::Text => print(&terminal::rollout::render(&answer))?,
            Format::Json => print_json(&answer)?,
        }
        Ok(outcome(&answer))
    }

    fn run_in(&self, fleet: Fleet, request: Request) -> anyhow::Result<Outcome> {
        let answers =
            fleet.ask(async |cluster| forecast(&self.asked.in_cluster(cluster), request.clone()).await)?;
        let answers = Vec::from_iter(
            answers.into_iter().map(|(name, answer)| (name, answer.map_err(|error| format!("{error:#}")))),
        );
        let read = || answers.iter().filter_map(|(_, answer)| answer.as_ref().ok());
        answers
            .iter()
            .filter_map(|(name, answer)| Some((name, answer.as_ref().err()?)))
            .for_each(|(name, error)| tell("error", format!("{name}: {error}")));
        if let Some(name) =
            self.if_drifted.iter().find(|name| read().all(|answer| answer.impact(name).is_none()))
        {
            bail!("no NodePool {name:?} was found in those clusters");
        }
        match self.output {
            Format::Text => print(&terminal::rollout::of_fleet(&answers))?,
            Format::Json => {
                let clusters = answers.iter().map(|(name, answer)| {
                    let mut all = answer.as_ref().map_or(json!({}), |answer| json!(answer));
                    (all["name"], all["error"]) = (json!(name), json!(answer.as_ref().err()));
                    all
                });
                print_json(&json!({"clusters": Vec::from_iter(clusters)}))?
            }
        }
        let outcomes = Vec::from_iter(
            answers.iter().map(|(_, answer)| answer.as_ref().map_or(Outcome::Incomplete, outcome)),
        );
        Ok(if outcomes.contains(&Outcome::Findings) {
            Outcome::Findings
        } else {
            outcomes.into_iter().max().unwrap_or(Outcome::Fine)
        })
    }
}

fn outcome(answer: &ToldRollout) -> Outcome {
    match () {
        () if answer.pools_missing_the_deadline() > 0 => Outcome::Findings,
        () if answer.is_incomplete() => Outcome::Incomplete,
        () => Outcome::Fine,
    }
}

pub(super) async fn forecast(asked: &Asked, request: Request) -> anyhow::Result<ToldRollout> {
    let query = [
        ("deadline", request.deadline.map(When::text)),
        ("replace_time", request.replace_time.map(duration::format)),
        ("if_drifted", Some(request.if_drifted.join(",")).filter(|names| !names.is_empty())),
    ];
    let question =
        Question { route: "rollout", query: &query, pods: Some(&|_| pods_in(None)), is_about_now: |_| true };
    match asked.ask(question, drop).await? {
        Answer::Exporters(reply) => reply.answer.context("the exporter has no forecast"),
        Answer::Own(view) | Answer::Both(_, view) => {
            Ok(ToldRollout::of(view.rollout(request), Reader::at(view.now())))
        }
    }
}
