//! What Karpenter's CRD accepts in a NodePool outside `spec.disruption`. One slip there keeps the
//! budgets out of the cluster too. `tests/e2e/crds.rs` holds this to real API servers.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

use super::subject::Subject;
use crate::core::basics::text::either;
use crate::core::karpenter::pool::{ANNOTATION_PREFIX, Extent, is_templated};

#[derive(Clone, Copy)]
enum Shape {
    /// Another check has it, or nothing can be wrong with it.
    Any,
    Text,
    /// With what it is called.
    Matching(&'static LazyLock<Regex>, &'static str),
    OneOf(&'static [&'static str]),
    Integer(i64, i64),
    Quantity,
    /// With those that must be there.
    Fields(&'static [(&'static str, Shape)], &'static [&'static str]),
    Map(&'static Shape),
    List(&'static Shape),
}

use Shape::{Any, Fields, Integer, List, Map, Matching, OneOf, Quantity, Text};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

const DOMAIN: &str = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*";
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^{DOMAIN}$")));
static KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!("^({DOMAIN}/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$")));
static LABEL: LazyLock<Regex> =
    LazyLock::new(|| pattern("^(([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9])?$"));
static GROUP: LazyLock<Regex> = LazyLock::new(|| pattern("^[^/]*$"));
static QUANTITY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$",
    )
});

const LABELS: Shape = Map(&Matching(&LABEL, "a label's value"));
const TAINTS: Shape = List(&Fields(
    &[
        ("key", Matching(&KEY, "a taint's key")),
        ("value", Matching(&KEY, "a taint's value")),
        ("effect", OneOf(&["NoSchedule", "PreferNoSchedule", "NoExecute"])),
        ("timeAdded", Text),
    ],
    &["key", "effect"],
));
const REQUIREMENTS: Shape = List(&Fields(
    &[
        ("key", Matching(&KEY, "a label's key")),
        ("operator", OneOf(&["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"])),
        ("values", List(&Text)),
        ("minValues", Integer(1, 50)),
    ],
    &["key", "operator"],
));
const NODE: Shape = Fields(
    &[
        (
            "nodeClassRef",
            Fields(
                &[
                    ("group", Matching(&GROUP, "an API group without its version")),
                    ("kind", Text),
                    ("name", Text),
                ],
                &["group", "kind", "name"],
            ),
        ),
        ("requirements", REQUIREMENTS),
        ("taints", TAINTS),
        ("startupTaints", TAINTS),
        ("expireAfter", Any),
        ("terminationGracePeriod", Any),
    ],
    &[],
);
const V1BETA1_NODE: Shape = Fields(
    &[
        ("nodeClassRef", Fields(&[("apiVersion", Text), ("kind", Text), ("name", Text)], &["name"])),
        ("requirements", REQUIREMENTS),
        ("taints", TAINTS),
        ("startupTaints", TAINTS),
        ("kubelet", Any),
        ("resources", Any),
    ],
    &[],
);
const METADATA: Shape = Fields(
    &[
        ("name", Matching(&NAME, "a name")),
        ("labels", LABELS),
        ("annotations", Map(&Text)),
        ("generateName", Any),
        ("namespace", Any),
        ("uid", Any),
        ("resourceVersion", Any),
        ("generation", Any),
        ("creationTimestamp", Any),
        ("deletionTimestamp", Any),
        ("deletionGracePeriodSeconds", Any),
        ("ownerReferences", Any),
        ("finalizers", Any),
        ("managedFields", Any),
        ("selfLink", Any),
    ],
    &[],
);
/// `spec.template.spec` is walked apart, since it differs by API version.
const POOL: Shape = Fields(
    &[
        ("apiVersion", Any),
        ("kind", Any),
        ("metadata", METADATA),
        ("status", Any),
        (
            "spec",
            Fields(
                &[
                    ("disruption", Any),
                    ("limits", Map(&Quantity)),
                    ("replicas", Integer(0, i64::MAX)),
                    ("weight", Integer(1, 100)),
                    (
                        "template",
                        Fields(
                            &[
                                ("metadata", Fields(&[("labels", LABELS), ("annotations", Map(&Text))], &[])),
                                ("spec", Any),
                            ],
                            &[],
                        ),
                    ),
                ],
                &[],
            ),
        ),
    ],
    &[],
);
const NODE_PATH: [&str; 3] = ["spec", "template", "spec"];

pub enum Breach {
    /// With the fields that there are.
    UnknownField(Vec<&'static str>),
    Refused {
        title: String,
        advice: String,
    },
}

/// Each with its path.
pub fn breaches(subject: &Subject) -> Vec<(Vec<String>, Breach)> {
    let (pool, document) = (subject.pool, &subject.pool.document);
    let node = &document["spec"]["template"]["spec"];
    let is_whole = subject.is_whole();
    let mut walk = Walk { path: Vec::new(), found: Vec::new(), is_whole };
    // People paste a part of a pool together with whatever stood beside it.
    if pool.extent == Extent::Values || !document["kind"].is_string() {
        return Vec::new();
    }
    walk.check(document, POOL);
    walk.spec(&document["spec"]);
    walk.path = NODE_PATH.map(String::from).to_vec();
    walk.check(node, if pool.is_v1beta1() { V1BETA1_NODE } else { NODE });
    walk.node(node);
    walk.found.truncate(MOST_BREACHES);
    walk.found
}

/// Where a field of this name does belong.
pub fn home_of(key: &str) -> Option<String> {
    fn find(shape: Shape, key: &str) -> Option<String> {
        let Fields(fields, _) = shape else { return None };
        let here = fields.iter().find(|(name, _)| *name == key).map(|_| key.into());
        here.or_else(|| {
            fields.iter().find_map(|(name, shape)| Some(format!("{name}.{}", find(*shape, key)?)))
        })
    }
    let in_node = || Some(format!("{}.{}", NODE_PATH.join("."), find(NODE, key)?));
    find(POOL, key)
        .filter(|_| !["name", "kind", "metadata", "spec", "apiVersion"].contains(&key))
        .or_else(|| in_node().filter(|home| home.matches('.').count() == 3))
}

/// Scripts fill these in before the pool is applied: `<<ZONE>>`, `$ZONE`, `__ZONE__`, `CLUSTER_NAME`.
fn is_placeholder(value: &Value) -> bool {
    value.as_str().is_some_and(|text| {
        let is_shouted = text.contains('_') && !text.contains(char::is_lowercase);
        is_templated(text) || is_shouted || text.contains("__") || text.contains(['<', '$', '{', '%', '@'])
    })
}

/// A file with more is not a NodePool with mistakes, and placing each takes a search of it.
pub const MOST_BREACHES: usize = 100;

struct Walk {
    path: Vec<String>,
    found: Vec<(Vec<String>, Breach)>,
    /// What it lacks is really missing.
    is_whole: bool,
}

impl Walk {
    fn refuse(&mut self, below: &[&str], title: impl Into<String>, advice: impl Into<String>) {
        let path = self.path.iter().cloned().chain(below.iter().map(ToString::to_string)).collect();
        self.found.push((path, Breach::Refused { title: title.into(), advice: advice.into() }));
    }

    fn within(&mut self, step: impl ToString, act: impl FnOnce(&mut Self)) {
        self.path.push(step.to_string());
        act(self);
        self.path.pop();
    }

    fn check(&mut self, value: &Value, shape: Shape) {
        match (shape, value) {
            _ if value.is_null()
                || is_placeholder(value) && !matches!(shape, OneOf(_))
                || value.as_str().is_some_and(is_templated) => {}
            (Any, _) | (Text, Value::String(_)) => {}
            (Matching(pattern, _), Value::String(text)) if pattern.is_match(text) => {}
            (Matching(_, what), Value::String(_)) => self.refuse(
                &[],
                format!("{value} is not {what}"),
                "Keep to the characters and the length that Kubernetes allows there.",
            ),
            (OneOf(known), _) if known.iter().any(|word| value == word) => {}
            (OneOf(known), _) => self.refuse(
                &[],
                format!("{value} is not one of the values that this field accepts"),
                format!("Write {}.", either(known)),
            ),
            (Text | Matching(..), Value::Bool(_)) => self.refuse(
                &[],
                format!("this is read as the boolean {value}, and must be a string"),
                "Put it in quotes. kubectl also takes y, n, yes, no, on and off for booleans.",
            ),
            (Text | Matching(..), _) => {
                self.refuse(&[], format!("{value} must be a string"), "Put it in quotes.")
            }
            (Integer(min, max), _) if value.as_i64().is_some_and(|number| (min..=max).contains(&number)) => {}
            (Integer(min, max), _) => {
                let most = if max < i64::MAX { format!(" to {max}") } else { String::new() };
                self.refuse(
                    &[],
                    format!("{value} is not a whole number from {min}{most}"),
                    "Write one, without quotes.",
                )
            }
            (Quantity, _)
                if value.is_i64()
                    || value.is_u64()
                    || value.as_str().is_some_and(|text| QUANTITY.is_match(text)) => {}
            (Quantity, _) => self.refuse(
                &[],
                format!("{value} is not a quantity"),
                "Write a whole number, or a string such as \"500m\" or \"64Gi\".",
            ),
            (List(shape), Value::Array(items)) => items
                .iter()
                .enumerate()
                .for_each(|(index, item)| self.within(index, |walk| walk.check(item, *shape))),
            (List(_), _) => self.refuse(&[], "this must be a list", "Start each item with `- `."),
            // Our own annotations have their own rule.
            (Map(shape), Value::Object(fields)) => fields
                .iter()
                .filter(|(key, _)| !key.starts_with(ANNOTATION_PREFIX))
                .for_each(|(key, value)| self.within(key, |walk| walk.check(value, *shape))),
            (Fields(known, required), Value::Object(_)) => self.fields(value, known, required),
            (Map(_) | Fields(..), _) => {
                self.refuse(&[], "this must be a map", "Write it as `key: value` lines.")
            }
        }
    }

    fn fields(&mut self, holder: &Value, known: &[(&'static str, Shape)], required: &[&str]) {
        let before = self.found.len();
        // A key with `$` is a directive of a patch, or is still to be filled in.
        for (key, value) in holder.as_object().into_iter().flatten().filter(|(key, _)| !key.starts_with('$'))
        {
            self.within(key, |walk| match known.iter().find(|(name, _)| name == key) {
                Some((_, shape)) => walk.check(value, *shape),
                None => {
                    let known = known.iter().map(|(name, _)| *name).collect();
                    walk.found.push((walk.path.clone(), Breach::UnknownField(known)))
                }
            });
        }
        // A reference to a class with neither its kind nor its name is more likely a patch than a slip.
        let is_bare = self.path.last().is_some_and(|key| key == "nodeClassRef")
            && holder["name"].is_null()
            && holder["kind"].is_null();
        let missing = required.iter().find(|key| holder[key].is_null() && !is_bare);
        if let Some(key) = missing.filter(|_| self.is_whole && self.found.len() == before) {
            self.refuse(&[], format!("`{key}` is required here"), "Add it.");
        }
    }

    fn spec(&mut self, spec: &Value) {
        if !spec["replicas"].is_null() {
            if !spec["weight"].is_null() {
                self.refuse(
                    &["spec", "weight"],
                    "a NodePool with `replicas` may not have a `weight`",
                    "Remove one of them.",
                );
            }
            if let Some(other) =
                spec["limits"].as_object().and_then(|limits| limits.keys().find(|key| *key != "nodes"))
            {
                self.refuse(
                    &["spec", "limits", other],
                    "a NodePool with `replicas` can limit only `nodes`",
                    "Remove this limit.",
                );
            }
        }
        for key in
            spec["template"]["metadata"]["labels"].as_object().into_iter().flat_map(|labels| labels.keys())
        {
            self.restricted(&["spec", "template", "metadata", "labels", key], key);
        }
    }

    fn restricted(&mut self, below: &[&str], key: &str) {
        let is_karpenters = key.split('/').next().is_some_and(|domain| domain.ends_with("karpenter.sh"));
        if is_karpenters && key != "karpenter.sh/capacity-type" || key == "kubernetes.io/hostname" {
            self.refuse(
                below,
                format!("a NodePool may not set the label {key}"),
                "Remove it. If it is meant as an annotation, move it to `annotations`.",
            );
        }
    }

    fn node(&mut self, node: &Value) {
        // Without a whole reference to its class, this is more likely a patch than a pool.
        let has_class = ["kind", "name"].iter().all(|key| !node["nodeClassRef"][key].is_null());
        if self.is_whole && has_class && node["requirements"].is_null() {
            self.refuse(
                &[],
                "`requirements` is required here",
                "Add it. `requirements: []` allows every instance type.",
            );
        }
        for (index, one) in node["requirements"].as_array().into_iter().flatten().enumerate() {
            let (index, values) =
                (index.to_string(), one["values"].as_array().map_or(&[][..], Vec::as_slice));
            self.restricted(&["requirements", &index, "key"], one["key"].as_str().unwrap_or_default());
            let is_number = |value: &Value| {
                !value.is_string()
                    || is_placeholder(value)
                    || value.as_str().is_some_and(|text| text.parse::<u64>().is_ok())
            };
            let title = match one["operator"].as_str().unwrap_or_default() {
                _ if !self.is_whole || !(one["values"].is_array() || one["values"].is_null()) => continue,
                "In" if values.is_empty() => "`In` needs at least one value",
                "In" if one["minValues"].as_u64() > Some(values.len() as u64)
                    && !values.iter().any(is_placeholder) =>
                {
                    "there are fewer values than `minValues`"
                }
                "Gt" | "Lt" | "Gte" | "Lte" if !matches!(values, [only] if is_number(only)) => {
                    "this operator takes one whole number"
                }
                _ => continue,
            };
            self.refuse(&["requirements", &index, "values"], title, "Correct `values`.");
        }
    }
}
