//! What is to be applied to a pool, with what must be said about it.

use chrono_tz::Tz;
use serde_json::{Map, Value, json};

use super::loss::Loss;
use super::request::Annotation;
use super::warnings::Warning;
use crate::core::basics::spans::Span;
use crate::core::karpenter::budget::{Draft, Shift};
use crate::core::karpenter::pool::{Extent, NodePool, is_templated};

#[derive(Debug)]
pub struct Plan {
    pub annotations: Vec<Annotation>,
    pub budgets: Vec<Draft>,
    /// The time for which the budgets were checked.
    pub horizon: Span,
    pub has_window: bool,
    /// That in which its author thinks.
    pub zone: Tz,
    pub losses: Vec<Loss>,
    /// All that they allow over that time and the pool's own did not.
    pub loosened: Vec<Shift>,
    pub warnings: Vec<Warning>,
    /// The `apiVersion` and the name of the pool, where they are known.
    pub target: Option<(String, String)>,
}

impl Plan {
    /// A JSON merge patch for the NodePool. With a target it is also a Kustomize patch.
    pub fn patch(&self) -> Value {
        let mut patch = json!({});
        if let Some((api_version, name)) = &self.target {
            patch = json!({"apiVersion": api_version, "kind": "NodePool", "metadata": {"name": name}});
        }
        if !self.annotations.is_empty() {
            let annotations = self.annotations.iter().map(|(key, value)| (key.clone(), json!(value)));
            patch["metadata"]["annotations"] = Map::from_iter(annotations).into();
        }
        patch["spec"] = json!({"disruption": {"budgets": self.budgets}});
        patch
    }
}

pub(super) fn target(pool: &NodePool) -> Option<(String, String)> {
    let name = pool.document["metadata"]["name"].as_str().filter(|_| pool.extent != Extent::Values)?;
    let api_version = if pool.is_v1beta1() { "karpenter.sh/v1beta1" } else { "karpenter.sh/v1" };
    (!is_templated(name)).then(|| (api_version.into(), name.into()))
}
