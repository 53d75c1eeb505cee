use std::path::PathBuf;

use anyhow::bail;
use serde_json::json;

use super::{Outcome, print_json, tell};
use crate::core::budget::{Allowed, PerReason};
use crate::core::time::{self, Time};
use crate::sources::manifests::Loaded;

/// What each pool allows, and until when
#[derive(clap::Args)]
pub struct Explain {
    /// Files, folders, or `-` for standard input
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// The moment to explain (RFC 3339) [default: now]
    #[arg(long, value_name = "TIME", value_parser = time::parse)]
    at: Option<Time>,
    /// The pool size that percentages apply to
    #[arg(long, value_name = "N")]
    nodes: Option<u32>,
    #[arg(short, long, value_name = "FORMAT", default_value = "json", value_parser = ["json"])]
    output: String,
}

impl Explain {
    pub(super) fn run(self) -> anyhow::Result<Outcome> {
        let (loaded, at) = (Loaded::from_paths(&self.paths), self.at.unwrap_or_else(chrono::Utc::now));
        loaded.problems.iter().for_each(|problem| tell("error", problem));
        if loaded.manifests.is_empty() {
            bail!("found no NodePool");
        }
        let pools = loaded.manifests.iter().map(|manifest| {
            let (budgets, size) = (manifest.pool.budgets.as_ref().ok(), self.nodes.or(manifest.pool.stated_size()));
            let reasons = PerReason::from_fn(|reason| {
                let allowed = budgets.and_then(|budgets| budgets.limit_at(reason, at).sized(size).allowed());
                let limit = allowed.map_or("unknown", |allowed| if allowed == Allowed::Unbounded { "unlimited" } else { "nodes" });
                let next_change = budgets.and_then(|budgets| budgets.next_change(reason, size, at));
                json!({"limit": limit, "allowed": allowed.and_then(Allowed::nodes), "next_change": next_change})
            });
            json!({"name": manifest.pool.name, "reasons": reasons})
        });
        print_json(&json!({"nodepools": pools.collect::<Vec<_>>()}))?;
        Ok(if loaded.problems.is_empty() { Outcome::Fine } else { Outcome::Incomplete })
    }
}
