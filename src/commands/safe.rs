use anyhow::Context;
use chrono::{TimeDelta, Utc};

use super::asked::{Answer, Asked, Question};
use super::fleet::Contexts;
use super::{Format, Outcome, block_on, print, print_json, tell};
use crate::core::answers::safety;
use crate::core::audit::history::MAX_CLOCK_OFFSET;
use crate::core::basics::duration;
use crate::core::basics::spans::Span;
use crate::core::basics::time::stamp;
use crate::outputs::terminal;
use crate::outputs::words::safety::ToldSafety;

const EXAMPLES: &str = "\
Examples:
  karpenter-audit safe --for 2h && ./migrate
  karpenter-audit safe --for 30m --nodepool db --contexts 'prod-*'

The exit status is 0 for yes, 1 for no, and 2 if the answer could not be shown.";

/// Say whether Karpenter will leave the nodes alone for some time from now
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("contexts", |arg| arg.conflicts_with_all(["trace", "url"])))]
pub struct Safe {
    /// For how long, such as 2h
    #[arg(long = "for", value_name = "DURATION", value_parser = safety::parse_length)]
    length: TimeDelta,
    /// Only the nodes of this NodePool
    #[arg(long, value_name = "NAME")]
    nodepool: Option<String>,
    #[command(flatten)]
    contexts: Contexts,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    asked: Asked,
}

impl Safe {
    pub(super) fn run(self) -> anyhow::Result<Outcome> {
        let answer = match self.contexts.of(self.asked.cluster())? {
            None => block_on(self.ask(&self.asked))?,
            Some(fleet) => {
                let now = Utc::now();
                let answers = fleet.ask(async |cluster| self.ask(&self.asked.in_cluster(cluster)).await)?;
                let none = ToldSafety::of_no_cluster(Span { start: now, end: now + self.length });
                answers
                    .into_iter()
                    .fold(none, |all, (name, own)| all.add(&name, own.map_err(|error| format!("{error:#}"))))
            }
        };
        answer.errors.iter().for_each(|error| tell("error", error));
        match self.output {
            Format::Text => print(&terminal::safety::render(&answer))?,
            Format::Json => print_json(&answer)?,
        }
        Ok(match () {
            () if !answer.errors.is_empty() => Outcome::Incomplete,
            () if answer.safe => Outcome::Fine,
            () => Outcome::Findings,
        })
    }

    /// The cluster itself can answer where its exporter cannot.
    async fn ask(&self, asked: &Asked) -> anyhow::Result<ToldSafety> {
        let (answer, is_exporters) = self.ask_once(asked).await?;
        match asked.without_exporter().filter(|_| is_exporters && !answer.errors.is_empty()) {
            Some(direct) => Ok(self.ask_once(&direct).await.map_or(answer, |(own, _)| own)),
            None => Ok(answer),
        }
    }

    async fn ask_once(&self, asked: &Asked) -> anyhow::Result<(ToldSafety, bool)> {
        let query = [("for", Some(duration::format(self.length))), ("nodepool", self.nodepool.clone())];
        let question = Question { route: "safe", query: &query, pods: None, is_about_now: |_| true };
        Ok(match asked.ask(question, drop).await? {
            Answer::Own(view) | Answer::Both(_, view) => {
                (ToldSafety::of(view.safety(self.length, self.nodepool.as_deref())), false)
            }
            Answer::Exporters(reply) => {
                let mut answer: ToldSafety = reply.answer.context("the exporter has no such answer")?;
                if answer.safe && (Utc::now() - answer.at).abs() > MAX_CLOCK_OFFSET {
                    answer.safe = false;
                    answer.errors.push(format!(
                        "the exporter's answer is as of {}, which is not now",
                        stamp(answer.at)
                    ));
                }
                (answer, true)
            }
        })
    }
}
