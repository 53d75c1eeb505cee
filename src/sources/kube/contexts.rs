//! The contexts of a kubeconfig, by pattern.

use anyhow::bail;
use globset::Glob;
use itertools::Itertools;

use super::ClusterFlags;
use crate::core::basics::text::{NAMED, list_some};

impl ClusterFlags {
    /// `None` in a pod, which has no kubeconfig.
    pub fn context_name(&self) -> Option<String> {
        self.context.clone().or_else(|| self.read_kubeconfig().ok()?.config.current_context)
    }

    /// Whether there is neither a kubeconfig with a cluster nor a pod's service account.
    pub fn names_no_cluster(&self) -> bool {
        !self.is_given()
            && self.read_kubeconfig().is_ok_and(|file| file.emptiness().is_some())
            && kube::Config::incluster().is_err()
    }

    /// These flags for each context that matches. A pattern that matches none would leave clusters out unnoticed.
    pub fn for_contexts(&self, patterns: &[String]) -> anyhow::Result<Vec<Self>> {
        let file = self.read_kubeconfig()?;
        if let Some(why) = file.emptiness() {
            bail!("cannot read the kubeconfig's contexts: {why}");
        }
        let names = file.config.contexts.into_iter().map(|context| context.name).sorted().collect_vec();
        let is_whole = |text: &str| text.contains('{') || names.iter().any(|name| name == text);
        let patterns = patterns.iter().flat_map(|text| {
            if is_whole(text) { vec![&**text] } else { text.split(',').map(str::trim).collect() }
        });
        let mut chosen = Vec::new();
        for pattern in patterns {
            let glob = Glob::new(pattern).map(|glob| glob.compile_matcher());
            let matching = names
                .iter()
                .filter(|name| *name == pattern || glob.as_ref().is_ok_and(|glob| glob.is_match(name)))
                .collect_vec();
            if matching.is_empty() {
                glob?;
                bail!(
                    "no context matches {pattern:?}. The kubeconfig has {}",
                    list_some(names.iter().take(NAMED), names.len())
                );
            }
            chosen.extend(matching);
        }
        Ok(chosen
            .into_iter()
            .unique()
            .map(|name| Self { context: Some(name.clone()), ..self.clone() })
            .collect())
    }
}
