//! Which Karpenter a cluster runs, for the commands that cannot reach its metrics.

use serde_json::Value;

use super::leader::Finder;
use crate::core::basics::version::Version;
use crate::core::karpenter::budget::Reason;
use crate::core::karpenter::provider::Provider;
use crate::core::karpenter::release::Release;
use crate::sources::kube::Api;

/// Unlike the CRD itself, this needs no right.
const SCHEMAS: &str = "/openapi/v3/apis/karpenter.sh/v1";
const REASONS: &str = "/components/schemas/sh.karpenter.v1.NodePool/properties/spec/properties/disruption\
    /properties/budgets/items/properties/reasons/items/enum";

#[derive(Debug, Default)]
pub struct Installed {
    /// The container of the leading controller, or null.
    controller: Value,
    by_crd: Release,
}

impl Installed {
    /// What cannot be read stays unknown.
    pub async fn find(api: &Api) -> Self {
        let finder = Finder::new(api.clone(), None);
        let (pod, schemas) = tokio::join!(finder.pod(), api.get(SCHEMAS, &[]));
        let reasons = schemas.ok().and_then(|schemas| schemas.pointer(REASONS)?.as_array().cloned());
        let containers =
            pod.ok().and_then(|pod| pod["spec"]["containers"].as_array().cloned()).unwrap_or_default();
        let controller =
            containers.iter().find(|container| container["name"] == "controller").or(containers.first());
        Self {
            controller: controller.cloned().unwrap_or_default(),
            by_crd: reasons
                .map(|all| Release::by_crd(all.contains(&Reason::Unhealthy.name().into())))
                .unwrap_or_default(),
        }
    }

    /// A pod says nothing about the pools of a managed Karpenter, which only shares its CRDs.
    pub fn release(&self, provider: &Provider) -> Release {
        if provider.is_managed || self.controller.is_null() {
            return self.by_crd;
        }
        let release = Release::labelled(self.tag(), provider).or(self.by_crd);
        match (self.setting("feature-gates"), self.setting("legacy-node-repair")) {
            (Some(gates), Some(legacy)) => {
                let mut gates = gates.split(',').filter_map(|gate| gate.split_once('='));
                let is_on = gates.any(|(name, value)| name.trim() == "NodeRepair" && is_true(value));
                release.with_repair_settings(is_on, is_true(legacy))
            }
            _ => release,
        }
    }

    /// False if the release is only the newest that its CRD allows for.
    pub fn shows_version(&self, provider: &Provider) -> bool {
        !provider.is_managed && Release::labelled(self.tag(), provider).has_version()
    }

    fn tag(&self) -> Option<Version> {
        self.controller["image"].as_str()?.split('@').next()?.rsplit_once(':')?.1.parse().ok()
    }

    /// A flag wins over its variable. Empty if neither is set, and `None` if the pod does not show it.
    fn setting(&self, flag: &str) -> Option<&str> {
        let items = |key: &str| self.controller[key].as_array().into_iter().flatten();
        let mut words = items("command").chain(items("args")).filter_map(Value::as_str).peekable();
        while let Some(word) = words.next() {
            let (name, value) =
                word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
            if name.starts_with('-') && name.trim_start_matches('-') == flag {
                return value.or(words.next_if(|next| !next.starts_with('-'))).or(Some("true"));
            }
        }
        let variable = flag.to_uppercase().replace('-', "_");
        match items("env").rfind(|one| one["name"] == *variable) {
            Some(one) => one["value"].as_str().or(one["valueFrom"].is_null().then_some("")),
            None => items("envFrom").next().is_none().then_some(""),
        }
    }
}

/// As Go reads a boolean.
fn is_true(text: &str) -> bool {
    ["1", "t", "true"].contains(&text.trim().to_lowercase().as_str())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::core::karpenter::release::RepairMode::{IgnoresBudgets, ObeysBudgets, Off};

    #[test]
    fn the_pod_shows_how_repair_works_unless_its_settings_are_elsewhere() {
        let gates =
            json!({"name": "FEATURE_GATES", "value": "SpotToSpotConsolidation=false,NodeRepair=true"});
        for (tag, mut controller, repair) in [
            ("1.15.3@sha256:ab", json!({"env": [gates]}), Some(ObeysBudgets)),
            ("1.14.1", json!({"env": [gates]}), Some(IgnoresBudgets)),
            (
                "1.15.3",
                json!({"env": [gates, {"name": "LEGACY_NODE_REPAIR", "value": "true"}]}),
                Some(IgnoresBudgets),
            ),
            (
                "1.15.3",
                json!({"args": ["--legacy-node-repair", "--feature-gates", "NodeRepair=true"]}),
                Some(IgnoresBudgets),
            ),
            ("1.15.3", json!({"env": [gates], "args": ["--feature-gates=NodeRepair=false"]}), Some(Off)),
            ("1.15.3", json!({}), Some(Off)),
            ("1.15.3", json!({"envFrom": [{"configMapRef": {"name": "settings"}}]}), None),
            ("latest", json!({"env": [gates]}), None),
        ] {
            controller["image"] = json!(format!("registry.example:5000/controller:{tag}"));
            let installed = Installed { controller, by_crd: Release::default() };
            assert_eq!(installed.release(Provider::of("karpenter.k8s.aws")).repair, repair, "{installed:?}");
            assert_eq!(installed.release(Provider::of("eks.amazonaws.com")), Release::default());
        }
    }
}
