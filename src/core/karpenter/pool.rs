//! A NodePool, from a manifest or from the cluster, reduced to what governs disruption.

use std::sync::Arc;

use chrono::TimeDelta;
use chrono_tz::Tz;
use serde_json::{Value, json};

use super::budget::{Budgets, DatedFreeze, Draft, Limit, PerReason, Reason, Unjudgeable, Window};
use super::node_class::NodeClass;
use super::policy::Policy;
use super::provider::Provider;
use crate::core::basics::time::Time;
use crate::core::basics::{duration, quantity, typed};

pub const ANNOTATION_PREFIX: &str = "karpenter-audit/";
pub const WINDOW_ANNOTATION: &str = "karpenter-audit/window";
pub const FREEZE_ANNOTATION: &str = "karpenter-audit/freeze";
/// How a file was written where a freeze had to fill in something that was empty or missing.
pub const BEFORE_FREEZE_ANNOTATION: &str = "karpenter-audit/before-freeze";
pub const TEST_ALERT_ANNOTATION: &str = "karpenter-audit/test-alert";
pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
pub const REPAIR_THRESHOLD_ANNOTATION: &str = "karpenter-audit/repair-threshold";

/// The fields of `spec.disruption` in every v1 release that we know.
pub const DISRUPTION_FIELDS: [&str; 3] = ["budgets", "consolidateAfter", "consolidationPolicy"];

/// What stands around the name of a value that is known only once Terraform applies it.
pub const UNKNOWN_MARKS: [&str; 2] = ["‹", "›"];
/// How Go, Terraform and shell templates begin what they fill in.
pub const TEMPLATE_MARKS: [&str; 4] = ["{{", "${", "%{", UNKNOWN_MARKS[0]];

pub fn is_templated(text: &str) -> bool {
    TEMPLATE_MARKS.iter().any(|mark| text.contains(mark))
}

/// The place at this path, with a map made of whatever else stands on the way.
pub fn slot<'a>(document: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(document, |value, key| {
        if !value.is_object() {
            *value = json!({});
        }
        &mut value[key]
    })
}

/// Each part that does not parse counts as undeclared, so one slip does not lift the others.
fn declared_freezes(document: &Value) -> Vec<DatedFreeze> {
    let text = document["metadata"]["annotations"][FREEZE_ANNOTATION].as_str().unwrap_or_default();
    text.split(';').take(DatedFreeze::MAX_PARTS).flat_map(DatedFreeze::parse_all).flatten().collect()
}

/// Reads `50%` or `2`.
pub fn parse_repair_threshold(text: &str) -> Option<Limit> {
    match text.trim().strip_suffix('%') {
        Some(percent) => percent.trim().parse().ok().filter(|percent| *percent <= 100).map(Limit::percent),
        None => text.trim().parse().ok().filter(|nodes| *nodes >= 0).map(Limit::count),
    }
}

/// The annotation that declares one reason's window.
pub fn window_annotation(reason: Reason) -> String {
    format!("{WINDOW_ANNOTATION}.{}", reason.name().to_lowercase())
}

/// The window that applies to a reason, and the annotation that declares it. One that does not parse
/// counts as undeclared, so a typo in a reason's own window leaves the general one in force.
/// The general one does not cover repair: a broken node should not wait for it.
pub fn declared_window(document: &Value, reason: Reason) -> Option<(String, Window)> {
    let general = (reason != Reason::Unhealthy).then(|| WINDOW_ANNOTATION.into());
    [window_annotation(reason)].into_iter().chain(general).find_map(|key| {
        let window = Window::parse(document["metadata"]["annotations"][&key].as_str()?).ok()?;
        Some((key, window))
    })
}

/// The keys under `spec.disruption` that this document's API version does not have.
pub fn unknown_disruption_fields(document: &Value) -> impl Iterator<Item = &str> {
    let known = |key: &str| DISRUPTION_FIELDS.contains(&key) || is_v1beta1(document) && key == "expireAfter";
    let keys = document["spec"]["disruption"].as_object().into_iter().flat_map(|fields| fields.keys());
    keys.map(String::as_str).filter(move |key| !known(key))
}

fn is_v1beta1(document: &Value) -> bool {
    document["apiVersion"] == "karpenter.sh/v1beta1"
}

/// What the API server gives a manifest that has none.
pub fn default_budgets() -> Value {
    json!([{"nodes": "10%"}])
}

fn read_budgets(document: &Value, origin: Origin) -> Result<Budgets, Unjudgeable> {
    let disruption = &document["spec"]["disruption"];
    if !disruption.is_object() && !disruption.is_null() {
        return Err(Unjudgeable::value("disruption", disruption));
    }
    // The API server stores only what its CRD has, so a newer Karpenter gives this field a meaning.
    if let Some(field) = unknown_disruption_fields(document).next().filter(|_| origin == Origin::Stored) {
        return Err(Unjudgeable::UnknownField { place: "spec.disruption".into(), field: field.into() });
    }
    match (&disruption["budgets"], origin) {
        (Value::Null, Origin::Manifest) => Budgets::read(&default_budgets()),
        (list, _) => Budgets::stored(list),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Not yet seen by the API server, so the CRD's defaults are still to come.
    Manifest,
    /// As Karpenter reads it: what is missing is missing.
    Stored,
}

/// How much of the pool its document is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// What it lacks gets its default.
    Whole,
    /// Its fields reach the API server as they are, but what it lacks may be set elsewhere.
    Part,
    /// Input for a template, which decides what becomes of it.
    Values,
}

#[derive(Clone, Debug)]
pub struct NodePool {
    pub name: String,
    pub origin: Origin,
    pub extent: Extent,
    pub policy: Arc<Policy>,
    pub document: Value,
    /// Its NodeClass, if that was read with it.
    pub class: Option<Arc<NodeClass>>,
}

impl NodePool {
    pub fn read(document: Value, origin: Origin) -> Self {
        let policy = Policy {
            budgets: read_budgets(&document, origin),
            written_budgets: Arc::new(document["spec"]["disruption"]["budgets"].clone()),
            windows: PerReason::from_fn(|reason| Some(declared_window(&document, reason)?.1)),
            freezes: declared_freezes(&document),
        };
        let name = match &document["metadata"]["name"] {
            Value::String(name) => name.clone(),
            Value::Null => "(unnamed)".into(),
            other => other.to_string(),
        };
        Self { name, origin, extent: Extent::Whole, policy: Arc::new(policy), document, class: None }
    }

    pub fn with_document(&self, document: Value) -> Self {
        Self {
            name: self.name.clone(),
            extent: self.extent,
            class: self.class.clone(),
            ..Self::read(document, self.origin)
        }
    }

    /// With these budgets, and with these annotations set or, for `None`, removed.
    pub fn edited(&self, budgets: &[Draft], annotations: &[(String, Option<String>)]) -> Self {
        let mut document = self.document.clone();
        *slot(&mut document, &["spec", "disruption", "budgets"]) = json!(budgets);
        for (key, value) in annotations {
            *slot(&mut document, &["metadata", "annotations", key]) = json!(value);
        }
        self.with_document(document)
    }

    pub fn states_budgets(&self) -> bool {
        !self.disruption()["budgets"].is_null()
    }

    /// Whether its template gives every node `karpenter.sh/do-not-disrupt`.
    pub fn protects_nodes(&self) -> bool {
        self.document["spec"]["template"]["metadata"]["annotations"][DO_NOT_DISRUPT] == "true"
    }

    pub fn disruption(&self) -> &Value {
        &self.document["spec"]["disruption"]
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.document["metadata"]["annotations"][key].as_str()
    }

    pub fn test_alert_until(&self) -> Option<Time> {
        typed::instant(self.annotation(TEST_ALERT_ANNOTATION)?).ok()
    }

    /// The zone of its declared window or freeze, in which its operator thinks; otherwise UTC.
    pub fn zone(&self) -> Tz {
        self.policy
            .windows
            .values()
            .flatten()
            .map(Window::zone)
            .chain(self.policy.freezes.iter().map(|freeze| freeze.zone))
            .find(|zone| *zone != Tz::UTC)
            .unwrap_or(Tz::UTC)
    }

    pub fn is_v1beta1(&self) -> bool {
        is_v1beta1(&self.document)
    }

    pub fn class_reference(&self) -> &Value {
        &self.document["spec"]["template"]["spec"]["nodeClassRef"]
    }

    /// The group and kind of its NodeClass, which tell whose controller manages it.
    pub fn node_class(&self) -> (&str, &str) {
        let class = self.class_reference();
        (class["group"].as_str().unwrap_or_default(), class["kind"].as_str().unwrap_or_default())
    }

    pub fn provider(&self) -> &'static Provider {
        Provider::of(self.node_class().0)
    }

    /// Set on a static pool.
    /// How many nodes a static pool may have beyond its replicas, and so how many it replaces at a time.
    pub fn spare_nodes(&self) -> Option<u32> {
        let limit = &self.document["spec"]["limits"]["nodes"];
        let limit = limit.as_f64().or_else(|| quantity::parse(limit.as_str()?))?;
        Some((limit - self.replicas()? as f64) as u32)
    }

    pub fn replicas(&self) -> Option<u64> {
        self.document["spec"]["replicas"].as_u64()
    }

    /// The size that the document itself states, as in `kubectl get -o yaml`.
    pub fn stated_size(&self) -> Option<u32> {
        let status = &self.document["status"];
        let counted = status["resources"]["nodes"].as_str().and_then(|nodes| nodes.parse().ok());
        status["nodes"].as_u64().or(counted).or(self.replicas())?.try_into().ok()
    }

    /// `None` for `Never`, and for what does not parse.
    pub fn consolidate_after(&self) -> Option<TimeDelta> {
        duration::parse(self.disruption()["consolidateAfter"].as_str().unwrap_or("0s")).ok()
    }

    pub fn written_expire_after(&self) -> Option<&str> {
        let holder =
            if self.is_v1beta1() { self.disruption() } else { &self.document["spec"]["template"]["spec"] };
        holder["expireAfter"].as_str()
    }

    /// The age at which its new nodes expire. `None` if they never do, or the value does not parse.
    pub fn expire_after(&self) -> Option<TimeDelta> {
        let provider = self.provider();
        let written = self.written_expire_after().map(|text| duration::parse(text).ok());
        provider.life(written.unwrap_or(Some(provider.default_expire_after)))
    }

    /// The `terminationGracePeriod` that its new nodes get.
    pub fn grace_period(&self) -> Option<TimeDelta> {
        let written = self.document["spec"]["template"]["spec"]["terminationGracePeriod"].as_str();
        written.map_or(self.provider().default_grace_period, |text| duration::parse(text).ok())
    }

    /// The most that its provider accepts as `expireAfter`, if it has a limit.
    pub fn longest_expire_after(&self) -> Option<TimeDelta> {
        Some((self.provider().longest_life? - self.grace_period().unwrap_or_default()).max(TimeDelta::zero()))
    }

    /// Where `expireAfter: Never` is not to be had, a sentence that says so.
    pub fn life_limit(&self) -> Option<String> {
        Some(format!(
            "On {} a node lives {} days at most, its terminationGracePeriod of {} included, so expireAfter can be up to {}.",
            self.provider().name,
            self.provider().longest_life?.num_days(),
            duration::format(self.grace_period().unwrap_or_default()),
            duration::format(self.longest_expire_after()?),
        ))
    }

    /// Why Karpenter never disrupts this pool's nodes for `reason`, whatever the budgets say.
    pub fn rules_out(&self, reason: Reason) -> Option<&'static str> {
        match reason {
            Reason::Drifted | Reason::Unhealthy => None,
            _ if self.replicas().is_some() => Some("a static pool is not consolidated"),
            _ if self.disruption()["consolidateAfter"] == "Never" => Some("consolidateAfter is Never"),
            Reason::Underutilized if self.disruption()["consolidationPolicy"] == "WhenEmpty" => {
                Some("consolidationPolicy is WhenEmpty")
            }
            _ => None,
        }
    }

    pub fn possible_reasons(&self, among: &[Reason]) -> Vec<Reason> {
        among.iter().copied().filter(|reason| self.rules_out(*reason).is_none()).collect()
    }
}
