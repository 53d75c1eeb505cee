//! What one cluster gets, and all that this is made from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::checkout::{Checkout, relative};
use super::renderer::Job;
use crate::core::karpenter::pool::{DO_NOT_DISRUPT, is_templated};
use crate::sources::manifests::Contents;

/// It follows the name of a chart in that of such a target.
pub const SWITCHED_ON: &str = " (switched on)";

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Role {
    /// A folder of plain manifests, a kustomization, or whatever was declared.
    #[default]
    Own,
    /// A chart or a module with its own values alone.
    Defaults,
    /// Those, with one more file of values.
    Variant { of: String },
    /// A chart with the values set that switch its pools on. It counts only if nothing else renders any.
    SwitchedOn,
}

/// Something about a target that cannot be evaluated. It is harmless while it stays the same.
#[derive(Clone, Debug, PartialEq)]
pub struct Doubt {
    /// A clause, such as "the budgets of NodePool web are known only after apply".
    pub why: String,
    /// Equal on two sides only if all that it depends on is.
    pub fingerprint: String,
}

#[derive(Clone, Default)]
pub struct Target {
    pub name: String,
    pub role: Role,
    pub folder: PathBuf,
    /// The file that stands for it in a message.
    pub file: PathBuf,
    /// The real paths of its files, under keys that stay the same when it is moved.
    pub inputs: BTreeMap<String, PathBuf>,
    /// The inputs that it may never read, or that something else may apply too.
    pub shared: BTreeSet<PathBuf>,
    /// The names of the kustomizations that it builds on.
    pub bases: Vec<String>,
    pub is_plain: bool,
    /// What has yet to be rendered, and added to the contents.
    pub jobs: Vec<Job>,
    pub contents: Contents,
    pub doubts: Vec<Doubt>,
    /// The pools that it would apply with other values.
    pub dormant: Vec<Doubt>,
    /// Why it cannot be evaluated at all.
    pub obstacle: Option<String>,
    /// A command that renders it in the scope, if the person trusts it.
    pub command: Option<String>,
}

impl Target {
    pub fn add_input(&mut self, path: &Path, real: PathBuf) {
        self.inputs.insert(relative(path, &self.folder).display().to_string(), real);
    }

    /// Files of values count by their order, whatever their names.
    pub fn add_values(&mut self, files: &[PathBuf]) {
        self.inputs
            .extend(files.iter().enumerate().map(|(index, real)| (format!("/values/{index}"), real.clone())));
    }

    /// The inputs whose every effect shows in what it applies.
    pub fn accounts_for(&self) -> impl Iterator<Item = &PathBuf> {
        self.inputs.values().filter(|real| !self.shared.contains(*real))
    }

    /// Two targets with the same one apply the same.
    pub fn signature(&self, checkout: &Checkout) -> (Vec<(String, u64)>, Option<String>) {
        (
            self.inputs.iter().map(|(key, real)| (key.clone(), checkout.digest(real))).collect(),
            self.obstacle.clone(),
        )
    }

    /// Whether some cluster may get it, given the other targets of its side.
    pub fn is_applied(&self, all: &[Self]) -> bool {
        let mut siblings = all.iter().filter(|other| other.folder == self.folder && other.role != self.role);
        match self.role {
            Role::SwitchedOn => siblings.all(|other| {
                other.contents.pools.is_empty() && other.jobs.is_empty() && other.obstacle.is_none()
            }),
            _ => !self.lacks_values() || !siblings.any(|other| matches!(other.role, Role::Variant { .. })),
        }
    }

    /// Whether it is a chart that refuses its own defaults, as `required` makes it.
    pub fn lacks_values(&self) -> bool {
        let is_refusal =
            |why: &String| why.contains("execution error at") || why.contains("nil pointer evaluating");
        self.role == Role::Defaults && self.obstacle.as_ref().is_some_and(is_refusal)
    }

    pub fn pool_names(&self) -> Vec<&str> {
        self.contents.pools.iter().map(|one| &*one.pool.name).sorted().collect()
    }

    /// With one for each field that governs a pool's disruption and is still to be filled in.
    pub fn all_doubts(&self) -> Vec<Doubt> {
        let protection = DO_NOT_DISRUPT.replace('/', "~1");
        let holders = [
            "/spec",
            "/spec/template",
            "/spec/template/spec",
            "/spec/template/metadata",
            "/spec/template/metadata/annotations",
        ];
        let fields = [
            ("/metadata/name", "name"),
            ("/spec/disruption", "disruption settings"),
            ("/spec/disruption/budgets", "budgets"),
            ("/spec/disruption/consolidateAfter", "consolidateAfter"),
            ("/spec/disruption/consolidationPolicy", "consolidationPolicy"),
            ("/spec/disruption/expireAfter", "expireAfter"),
            ("/spec/replicas", "replicas"),
            ("/spec/template/spec/expireAfter", "expireAfter"),
            (&format!("/spec/template/metadata/annotations/{protection}"), "do-not-disrupt"),
        ];
        let fields = holders.map(|pointer| (pointer, "template")).into_iter().chain(fields).collect_vec();
        let open =
            self.contents.pools.iter().cartesian_product(&fields).filter_map(|(one, (pointer, what))| {
                let value = one.pool.document.pointer(pointer)?;
                let is_open = if *what == "budgets" {
                    !one.is_checked
                } else {
                    value.as_str().is_some_and(is_templated)
                };
                is_open.then(|| Doubt {
                    why: format!(
                        "the {what} of NodePool {} will be filled in only when it is applied",
                        one.pool.name
                    ),
                    fingerprint: format!("{} {pointer} {value}", one.pool.name),
                })
            });
        open.chain(self.doubts.iter().cloned()).collect()
    }
}
