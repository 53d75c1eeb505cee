//! What changes besides the allowance, and whether that replaces nodes.

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use crate::core::budget::{DatedFreeze, Draft, Reason, describe, duration};
use crate::core::pool::{DO_NOT_DISRUPT, Extent, NodePool};
use crate::core::template;
use crate::core::words::list;

#[derive(Debug, Serialize)]
pub struct Setting {
    pub name: String,
    /// `None` where it is not set.
    pub from: Option<String>,
    pub to: Option<String>,
}

/// Each as it takes effect, so that a default equals the value that the API server writes for it.
fn all_of(pool: &NodePool) -> Vec<(String, Option<String>)> {
    let (spec, is_whole) = (&pool.document["spec"], pool.extent == Extent::Whole);
    let text = |value: &Value| {
        (!value.is_null()).then(|| value.as_str().map_or_else(|| value.to_string(), Into::into))
    };
    let wait = |text: String| duration::parse(&text).map_or(text, duration::format);
    let or = |written: Option<String>, default: Option<String>| written.or(default.filter(|_| is_whole));
    let default_policy = if pool.is_v1beta1() { "WhenUnderutilized" } else { "WhenEmptyOrUnderutilized" };
    let provider = pool.provider();
    let budgets =
        pool.policy.budgets.as_ref().ok().filter(|_| is_whole || pool.states_budgets()).map(|budgets| {
            let tidy = |draft: Draft| Draft { duration: draft.duration.map(wait), ..draft };
            let each = budgets
                .all()
                .iter()
                .map(|budget| describe::as_written(&serde_json::json!(tidy(budget.into()))));
            each.sorted().map(|budget| format!("{{{budget}}}")).join(", ")
        });
    let plain = [
        ("budgets", budgets.or(text(&pool.policy.written_budgets))),
        ("the dated freeze", DatedFreeze::text_of(&pool.policy.freezes)),
        (
            "consolidationPolicy",
            or(text(&pool.disruption()["consolidationPolicy"]), Some(default_policy.into())),
        ),
        ("consolidateAfter", or(text(&pool.disruption()["consolidateAfter"]), Some("0s".into())).map(wait)),
        (
            "expireAfter",
            or(
                pool.written_expire_after().map(Into::into),
                Some(duration::format(provider.default_expire_after)),
            )
            .map(wait),
        ),
        (
            "terminationGracePeriod",
            or(
                text(&spec["template"]["spec"]["terminationGracePeriod"]),
                provider.default_grace_period.map(duration::format),
            )
            .map(wait),
        ),
        ("replicas", text(&spec["replicas"])),
        ("limits.nodes", text(&spec["limits"]["nodes"])),
        (
            "do-not-disrupt on the template",
            text(&spec["template"]["metadata"]["annotations"][DO_NOT_DISRUPT]),
        ),
    ];
    plain.map(|(name, value)| (name.into(), value)).into()
}

pub fn changed(old: &NodePool, new: &NodePool) -> Vec<Setting> {
    let window = |pool: &NodePool, reason| pool.policy.windows[reason].as_ref().map(ToString::to_string);
    let windows = Reason::ALL.into_iter().chunk_by(|reason| (window(old, *reason), window(new, *reason)));
    let windows = windows.into_iter().map(|((from, to), reasons)| Setting {
        name: format!("the window for {}", list(reasons)),
        from,
        to,
    });
    let others =
        all_of(old).into_iter().zip(all_of(new)).map(|((name, from), (_, to))| Setting { name, from, to });
    windows.chain(others).filter(|setting| setting.from != setting.to).collect()
}

/// Karpenter replaces a node whose pool's template no longer has the hash that it was made with.
#[derive(Debug, Serialize)]
pub struct Drift {
    /// The fields of the template that make it so.
    pub fields: Vec<&'static str>,
    /// Otherwise only those that the new requirements rule out.
    pub every_node: bool,
}

impl Drift {
    pub fn of(old: &NodePool, new: &NodePool) -> Option<Self> {
        let settings = changed(old, new);
        let waits = ["expireAfter", "terminationGracePeriod"].into_iter();
        let waits =
            waits.filter(|name| !new.is_v1beta1() && settings.iter().any(|setting| setting.name == *name));
        match template::changed_fields(old, new).into_iter().chain(waits).collect_vec() {
            fields if !fields.is_empty() => Some(Self { fields, every_node: true }),
            _ => template::differs(old, new, ["spec", "requirements"])
                .then(|| Self { fields: vec!["requirements"], every_node: false }),
        }
    }

    pub fn describe(&self) -> String {
        match self.every_node {
            true => format!(
                "The change to {} makes every node drift, and Karpenter replaces them as the budgets for Drifted allow.",
                list(&self.fields)
            ),
            false => "The change to the requirements makes the nodes that no longer meet them drift.".into(),
        }
    }
}
