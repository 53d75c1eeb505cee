//! `--contexts`: one question to several clusters.

use futures_util::{StreamExt, stream};

use super::{Outcome, block_on, tell};
use crate::core::basics::text::shell_word;
use crate::sources::kube::ClusterFlags;

/// Each may hold all the pods of a cluster.
const AT_ONCE: usize = 4;

#[derive(clap::Args)]
pub struct Contexts {
    /// Ask each kubeconfig context that matches; can be repeated
    #[arg(long, value_name = "GLOB")]
    contexts: Vec<String>,
}

pub struct Fleet(Vec<ClusterFlags>);

impl Contexts {
    pub fn are_given(&self) -> bool {
        !self.contexts.is_empty()
    }

    pub fn flags(&self) -> String {
        self.contexts.iter().map(|pattern| format!(" --contexts {}", shell_word(pattern))).collect()
    }

    /// `None` if the flag was not given.
    pub fn of(&self, cluster: &ClusterFlags) -> anyhow::Result<Option<Fleet>> {
        Ok(self.are_given().then(|| cluster.for_contexts(&self.contexts)).transpose()?.map(Fleet))
    }
}

impl Fleet {
    /// Each context's name, with its answer.
    pub fn ask<T>(
        self,
        ask: impl AsyncFn(ClusterFlags) -> anyhow::Result<T>,
    ) -> anyhow::Result<Vec<(String, anyhow::Result<T>)>> {
        let answers = stream::iter(self.0)
            .map(async |cluster| (cluster.context_name().unwrap_or_default(), ask(cluster).await));
        block_on(async { Ok(answers.buffered(AT_ONCE).collect().await) })
    }
}

/// Tells of the clusters that gave no answer, which must not pass for ones without a problem.
pub fn answered<T>(answers: Vec<(String, anyhow::Result<T>)>) -> (Vec<(String, T)>, Outcome) {
    let asked = answers.len();
    let all = Vec::from_iter(answers.into_iter().filter_map(|(name, answer)| {
        let answer = answer.inspect_err(|error| tell("error", format!("{name}: {error:#}"))).ok()?;
        Some((name, answer))
    }));
    let outcome = if all.len() == asked { Outcome::Fine } else { Outcome::Incomplete };
    (all, outcome)
}
