use anyhow::Context;
use futures_util::{StreamExt, stream};

use super::asked::{Answer, Asked, Question, pods_in};
use super::lint::FailOn;
use super::{Format, Outcome, block_on, print, print_json, tell};
use crate::core::answers::impact::Risk;
use crate::core::auditor::Forecaster;
use crate::outputs::terminal;
use crate::outputs::words::Reader;
use crate::outputs::words::risks::{ToldRisk, ToldRisks};

/// Each may hold all the pods of a cluster.
const AT_ONCE: usize = 4;
const EXAMPLES: &str = "\
Examples:
  karpenter-audit risks
  karpenter-audit risks -n shop
  karpenter-audit risks --contexts 'prod-*' --fail-on error

It needs nothing in the cluster. To accept a risk, give the pods' template an annotation such as:
  karpenter-audit/ignore: one_node_outage

The exit status is 0 if all is well, 1 if a risk reaches --fail-on, and 2 if something could not be read.";

/// List what disruption will hurt, the worst first, each with its fix
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Risks {
    /// Only the workloads of this namespace
    #[arg(short, long, value_name = "NS")]
    namespace: Option<String>,
    /// Only this NodePool, and the workloads on its nodes
    #[arg(long, value_name = "NAME")]
    nodepool: Option<String>,
    /// Ask each kubeconfig context that matches; can be repeated
    #[arg(long, value_name = "GLOB", conflicts_with_all = ["trace", "url"])]
    contexts: Vec<String>,
    /// Exit with status 1 if a risk has at least this severity
    #[arg(long, value_name = "SEVERITY", default_value = "warning")]
    fail_on: FailOn,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    asked: Asked,
}

impl Risks {
    pub(super) fn run(self) -> anyhow::Result<Outcome> {
        let all = if self.contexts.is_empty() {
            block_on(self.ask(&self.asked))
        } else {
            block_on(self.ask_fleet())
        }?;
        if let Some(problem) = self.unknown_name(&all) {
            anyhow::bail!(problem);
        }
        match self.output {
            Format::Text => print(&terminal::risks::render(&all, self.namespace.is_some()))?,
            Format::Json => print_json(&all)?,
        }
        let fails = |risk: &ToldRisk| self.fail_on.least().is_some_and(|least| risk.severity >= least);
        Ok(if all.caveat().is_some() {
            Outcome::Incomplete
        } else if all.risks.iter().any(fails) {
            Outcome::Findings
        } else {
            Outcome::Fine
        })
    }

    /// A mistyped name must not pass for one without risks.
    fn unknown_name(&self, all: &ToldRisks) -> Option<String> {
        let names = [("the namespace", &self.namespace), ("the NodePool", &self.nodepool)];
        let names = names.into_iter().filter_map(|(what, name)| Some(format!("{what} {:?}", name.as_ref()?)));
        let names = Vec::from_iter(names).join(" and ");
        (!all.has_subject && all.caveat().is_none())
            .then(|| format!("nothing was found to check for {names}. Check the spelling"))
    }

    async fn ask(&self, asked: &Asked) -> anyhow::Result<ToldRisks> {
        let (namespace, nodepool) = (self.namespace.as_deref(), self.nodepool.as_deref());
        let query = [("namespace", self.namespace.clone()), ("nodepool", self.nodepool.clone())];
        let question =
            Question { route: "risks", query: &query, pods: &|_| pods_in(namespace), is_about_now: |_| true };
        match asked.ask(question, drop).await? {
            Answer::Exporters(reply) => reply.answer.context("the exporter has no list of risks"),
            Answer::Own(view) | Answer::Both(_, view) => Ok(ToldRisks::of(
                &view,
                &Forecaster::default().snapshot(&view),
                namespace,
                nodepool,
                Reader::at(view.now()),
            )),
        }
    }

    async fn ask_fleet(&self) -> anyhow::Result<ToldRisks> {
        let answers = stream::iter(self.asked.in_contexts(&self.contexts)?)
            .map(async |(name, asked)| (name, self.ask(&asked).await));
        let mut all =
            ToldRisks { at: chrono::Utc::now(), sees_nodes: true, sees_pods: true, ..ToldRisks::default() };
        for (name, answer) in answers.buffered(AT_ONCE).collect::<Vec<_>>().await {
            let own =
                answer.inspect_err(|error| tell("error", format!("{name}: {error:#}"))).unwrap_or_default();
            (all.sees_nodes, all.sees_pods) =
                (all.sees_nodes && own.sees_nodes, all.sees_pods && own.sees_pods);
            (all.has_subject, all.left_out) =
                (all.has_subject || own.has_subject, all.left_out + own.left_out);
            all.risks
                .extend(own.risks.into_iter().map(|risk| ToldRisk { cluster: Some(name.clone()), ..risk }));
        }
        all.risks.sort_by_key(|risk| Risk::rank(risk.severity, risk.kind, risk.from));
        Ok(all)
    }
}
