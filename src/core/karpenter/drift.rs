//! Which nodes an edit to a pool or to its NodeClass makes Karpenter replace.

use std::sync::LazyLock;

use itertools::Itertools;
use regex_lite::Regex;
use serde_json::{Value, json};

use super::node_class::NodeClass;
use super::pool::{NodePool, UNKNOWN_MARKS, is_templated};
use super::settings::Setting;
use super::template::{self, HASHED_FIELDS, hashed};

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let [open, close] = UNKNOWN_MARKS;
    Regex::new(&format!("{open}[^{close}]*{close}")).expect("a valid pattern")
});

/// The widest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    EveryNode,
    /// The nodes that a requirement or a selector no longer matches.
    Unmatched,
    /// The value, or what the provider makes of it, is not known.
    Possible,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DriftedField {
    pub name: String,
    /// The NodeClass that it is a field of, unless it is the pool's own.
    pub class: Option<String>,
    pub reach: Reach,
}

/// Never empty, and the widest comes first.
#[derive(Clone, Debug, PartialEq)]
pub struct Drift(pub Vec<DriftedField>);

impl Drift {
    pub fn of_pool(old: &NodePool, new: &NodePool, settings: &[Setting]) -> Option<Self> {
        let own = |name: &str, reach| DriftedField { name: name.into(), class: None, reach };
        let hashed = HASHED_FIELDS.into_iter().filter_map(|path| {
            let [before, after] = [old, new].map(|pool| template::field(pool, path));
            Some(own(path[1], reach(&before, &after, Reach::EveryNode)?))
        });
        let waits = settings.iter().filter(|setting| {
            !new.is_v1beta1() && ["expireAfter", "terminationGracePeriod"].contains(&&*setting.name)
        });
        let waits = waits.filter_map(|one| {
            Some(own(&one.name, reach(&json!(one.from), &json!(one.to), Reach::EveryNode)?))
        });
        let [before, after] = [old, new].map(|pool| template::field(pool, ["spec", "requirements"]));
        let narrowed = reach(&before, &after, Reach::Unmatched).filter(|_| !only_widens(&before, &after));
        let classes =
            old.class.as_deref().zip(new.class.as_deref()).filter(|(old, new)| old.is_same_object(new));
        let of_class = classes.and_then(|(old, new)| Self::of_class(old, new)).map(|drift| drift.0);
        Self::of(
            hashed
                .chain(waits)
                .chain(narrowed.map(|reach| own("requirements", reach)))
                .chain(of_class.into_iter().flatten()),
        )
    }

    pub fn of_class(old: &NodeClass, new: &NodeClass) -> Option<Self> {
        let field =
            |name: &str, reach| DriftedField { name: name.into(), class: Some(new.to_string()), reach };
        let [mut before, mut after] = [old, new].map(|class| without_nulls(&class.spec));
        if !before.is_object() || !after.is_object() {
            return Self::of((before != after).then(|| field("spec", Reach::Possible)));
        }
        if let Some(rules) = new.rules() {
            (rules.normalize)(&mut before);
            (rules.normalize)(&mut after);
        }
        let [before, after] = [hashed(&before), hashed(&after)];
        let names =
            [&before, &after].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
        Self::of(names.sorted().dedup().filter_map(|name| {
            let (name, before, after) = (name.as_str(), &before[name], &after[name]);
            let only_gains =
                || items(before).iter().all(|term| items(after).contains(term)) && !before.is_string();
            let widest = match new.rules() {
                None => Reach::Possible,
                Some(rules) if rules.unhashed.contains(&name) => return None,
                Some(rules) if rules.alternatives.contains(&name) && only_gains() => return None,
                Some(rules) if rules.selectors.contains(&name) => Reach::Unmatched,
                Some(_) => Reach::EveryNode,
            };
            Some(field(name, reach(before, after, widest)?))
        }))
    }

    fn of(fields: impl IntoIterator<Item = DriftedField>) -> Option<Self> {
        let fields = fields.into_iter().sorted_by_key(|field| field.reach).collect_vec();
        (!fields.is_empty()).then_some(Self(fields))
    }

    pub fn reach(&self) -> Reach {
        self.0[0].reach
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The API server drops them before it fills in defaults.
fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        Value::Object(fields) => {
            let stated = fields.iter().filter(|(_, value)| !value.is_null());
            stated.map(|(key, value)| (key.clone(), without_nulls(value))).collect()
        }
        scalar => scalar.clone(),
    }
}

/// `widest` if the values are certain to differ.
fn reach(before: &Value, after: &Value, widest: Reach) -> Option<Reach> {
    (before != after).then(|| if could_be_equal(before, after) { Reach::Possible } else { widest })
}

fn could_be_equal(one: &Value, other: &Value) -> bool {
    let could_become = |text: &Value, other: &Value| {
        let Some(text) = text.as_str().filter(|text| is_templated(text)) else { return false };
        let is_variable = text.starts_with("${") && text.find('}') == Some(text.len() - 1);
        let parts = PLACEHOLDER.split(text).collect_vec();
        is_variable
            || parts.iter().all(|part| part.is_empty())
            || other.as_str().is_some_and(|other| fits(&parts, other))
    };
    match (one, other) {
        (Value::Array(one), Value::Array(other)) => {
            let all_in = |these: &[Value], those: &[Value]| {
                these.iter().all(|this| those.iter().any(|that| could_be_equal(this, that)))
            };
            one.len() == other.len() && all_in(one, other)
        }
        (Value::Object(fields), Value::Object(others)) => {
            fields.keys().chain(others.keys()).unique().all(|key| could_be_equal(&one[key], &other[key]))
        }
        _ => one == other || could_become(one, other) || could_become(other, one),
    }
}

/// Whether the text is these parts with anything between them.
fn fits(parts: &[&str], text: &str) -> bool {
    let [first, middle @ .., last] = parts else { return false };
    let rest = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    rest.and_then(|rest| middle.iter().try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

/// Whether every node that met the old requirements meets the new ones.
fn only_widens(before: &Value, after: &Value) -> bool {
    let follows = |new: &Value| items(before).iter().any(|old| old["key"] == new["key"] && implies(old, new));
    !after.is_string() && items(after).iter().all(follows)
}

fn implies(old: &Value, new: &Value) -> bool {
    let within = |inner: &Value, outer: &Value| {
        inner["values"].is_array()
            && items(&inner["values"]).iter().all(|value| items(&outer["values"]).contains(value))
    };
    let bound = |one: &Value| one["values"][0].as_str().and_then(|text| text.parse::<i64>().ok());
    let bounds = bound(old).zip(bound(new));
    match (old["operator"].as_str(), new["operator"].as_str()) {
        _ if old == new => true,
        (Some("In"), Some("In")) => within(old, new),
        (Some("NotIn"), Some("NotIn")) => within(new, old),
        (Some("Gt"), Some("Gt" | "Gte")) | (Some("Gte"), Some("Gte")) => {
            bounds.is_some_and(|(old, new)| new <= old)
        }
        (Some("Lt"), Some("Lt" | "Lte")) | (Some("Lte"), Some("Lte")) => {
            bounds.is_some_and(|(old, new)| new >= old)
        }
        (Some("In" | "Gt" | "Gte" | "Lt" | "Lte" | "Exists"), Some("Exists")) => true,
        _ => false,
    }
}
