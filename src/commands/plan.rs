use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};
use chrono::Utc;
use itertools::Itertools;

use super::release::ReleaseFlag;
use super::{Outcome, input, print, print_json, tell};
use crate::core::budget::{Reason, Window};
use crate::core::lint::{Rule, lint};
use crate::core::plan::{self, Request};
use crate::core::pool::{NodePool, Origin};
use crate::core::time::{self, Time};
use crate::core::words::{list, list_some};
use crate::outputs::terminal;
use crate::sources::kube::ClusterFlags;

const EXAMPLES: &str = "\
Examples:
  karpenter-audit plan --window 'mon-fri 08:00-16:00 Europe/Berlin' > patch.yaml
  karpenter-audit plan --window '1st,3rd tue 02:00-06:00 America/New_York' --allow 2
  karpenter-audit plan --window 'sat 22:00-04:00 UTC' --reasons Drifted --from pool.yaml
  kubectl patch nodepool NAME --type merge --patch-file patch.yaml";

/// Write the budgets that allow disruption only in a window
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Plan {
    /// `DAYS HH:MM-HH:MM ZONE`, several joined by `;`, `always` or `never`
    #[arg(long, required = true)]
    window: Vec<String>,
    /// How many nodes may go at a time in the window: a number or a percentage
    #[arg(long, value_name = "NODES", default_value = "10%", value_parser = parse_allow)]
    allow: String,
    /// The reasons that the window is for, of Empty, Drifted, Underutilized and Unhealthy, which
    /// is node repair [default: all but Unhealthy]
    #[arg(long, value_delimiter = ',', num_args = 1.., value_parser = parse_reason)]
    reasons: Vec<Reason>,
    /// The pool whose other reasons keep their budgets: a file, a folder or `-`
    #[arg(long, value_name = "PATH")]
    from: Option<PathBuf>,
    /// Which pool of --from; without --from, that pool of the cluster
    #[arg(long, value_name = "NAME")]
    nodepool: Option<String>,
    /// When the five years that are checked begin (RFC 3339) [default: now]
    #[arg(long, value_name = "TIME", value_parser = time::parse)]
    at: Option<Time>,
    /// The same patch either way; only YAML has the comments
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Output,
    #[command(flatten)]
    release: ReleaseFlag,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    #[value(alias = "text")]
    Yaml,
    Json,
}

fn parse_reason(text: &str) -> anyhow::Result<Reason> {
    text.trim().parse().map_err(|_| anyhow!("the reasons are {}", list(Reason::ALL)))
}

fn parse_allow(text: &str) -> anyhow::Result<String> {
    let (digits, unit, most) =
        text.strip_suffix('%').map_or((text, "", i32::MAX - 1), |digits| (digits, "%", 100));
    match digits.parse::<i32>() {
        Ok(0) => bail!("that would never open; for that, give --window never"),
        Ok(number) if (1..=most).contains(&number) => Ok(format!("{number}{unit}")),
        _ => bail!("give a whole number of nodes, or a whole percentage up to 100%"),
    }
}

impl Plan {
    pub(super) fn run(self) -> anyhow::Result<Outcome> {
        let (text, at) = (self.window.join("; "), self.at.unwrap_or_else(Utc::now));
        let window = Window::parse(&text).context("cannot read the window")?;
        let reasons = Reason::ALL
            .into_iter()
            .filter(|reason| {
                if self.reasons.is_empty() {
                    *reason != Reason::Unhealthy
                } else {
                    self.reasons.contains(reason)
                }
            })
            .collect_vec();
        let from = self.pool()?;
        let is_live = self.from.is_none() && self.nodepool.is_some();
        let release = self.release.resolve(is_live.then_some(&self.cluster))?.of(from.as_ref());
        let plan = plan::plan(&Request {
            window: &window,
            text: &text,
            allow: &self.allow,
            reasons: &reasons,
            from: from.as_ref(),
            release,
            at,
        })?;

        // Only what was kept from the pool can be at fault here.
        let findings = lint(&NodePool::read(plan.patch(), Origin::Manifest), release, at);
        if let Some(refused) = findings.iter().find(|finding| finding.rule == Rule::RejectedByApi) {
            bail!("the API server would refuse a budget that is kept: {}. {}", refused.title, refused.advice);
        }
        let name = from
            .as_ref()
            .filter(|pool| pool.document["metadata"]["name"].is_string())
            .map(|pool| pool.name.as_str());
        match self.output {
            Output::Yaml => print(&terminal::plan::render(&plan, name))?,
            Output::Json => print_json(&plan.patch())?,
        }
        plan.loss.iter().for_each(|loss| tell("note", loss));
        plan.warnings.iter().for_each(|warning| tell("warning", warning));
        Ok(Outcome::Fine)
    }

    fn pool(&self) -> anyhow::Result<Option<NodePool>> {
        if self.from.is_none() && self.nodepool.is_none() {
            return Ok(None);
        }
        let (loaded, outcome) = input::load_pools(self.from.as_slice(), &self.cluster)?;
        let pools = loaded.manifests.into_iter().map(|manifest| manifest.pool).collect_vec();
        let names = list_some(pools.iter().take(10).map(|pool| &pool.name), pools.len());
        let mut chosen =
            pools.into_iter().filter(|pool| self.nodepool.as_ref().is_none_or(|name| *name == pool.name));
        match (chosen.next(), chosen.next(), &self.nodepool) {
            (Some(_), None, None) if outcome != Outcome::Fine => {
                bail!("not all of --from could be read; name the pool with --nodepool")
            }
            (Some(pool), None, _) => Ok(Some(pool)),
            (None, _, Some(name)) => bail!("there is no NodePool {name:?}, only {names}"),
            (_, _, Some(name)) => {
                bail!("there are several NodePools named {name:?}; give --from the one file")
            }
            _ => bail!("--from holds the NodePools {names}; choose one with --nodepool"),
        }
    }
}
