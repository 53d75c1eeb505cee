//! What changes besides the allowance.

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use super::budget::{DatedFreeze, Draft, Reason, describe};
use super::pool::{DO_NOT_DISRUPT, NodePool, is_templated};
use crate::core::basics::duration;
use crate::core::basics::text::list;

#[derive(Debug, Serialize)]
pub struct Setting {
    pub name: String,
    /// `None` where it is not set.
    pub from: Option<String>,
    pub to: Option<String>,
}

/// Each as it takes effect, so that a default equals the value that the API server writes for it.
fn all_of(pool: &NodePool) -> Vec<(String, Option<String>)> {
    let spec = &pool.document["spec"];
    let text = |value: &Value| {
        (!value.is_null()).then(|| value.as_str().map_or_else(|| value.to_string(), Into::into))
    };
    let wait = |text: String| duration::parse(&text).map_or(text, duration::format);
    let default_policy = if pool.is_v1beta1() { "WhenUnderutilized" } else { "WhenEmptyOrUnderutilized" };
    let default_expiry = duration::format(pool.provider().default_expire_after);
    let budgets = pool.policy.budgets.as_ref().ok().map(|budgets| {
        let tidy = |draft: Draft| Draft { duration: draft.duration.map(wait), ..draft };
        let each =
            budgets.all().iter().map(|budget| describe::as_written(&serde_json::json!(tidy(budget.into()))));
        each.sorted().map(|budget| format!("{{{budget}}}")).join(", ")
    });
    let plain = [
        ("budgets", budgets.or(text(&pool.policy.written_budgets))),
        ("the dated freeze", DatedFreeze::text_of(&pool.policy.freezes)),
        (
            "consolidationPolicy",
            text(&pool.disruption()["consolidationPolicy"]).or(Some(default_policy.into())),
        ),
        ("consolidateAfter", text(&pool.disruption()["consolidateAfter"]).or(Some("0s".into())).map(wait)),
        ("expireAfter", Some(wait(pool.written_expire_after().map_or(default_expiry, Into::into)))),
        // A provider's default for this one goes to the NodeClaim, so writing it out changes the template.
        ("terminationGracePeriod", text(&spec["template"]["spec"]["terminationGracePeriod"]).map(wait)),
        ("replicas", text(&spec["replicas"])),
        ("limits.nodes", text(&spec["limits"]["nodes"])),
        (
            "do-not-disrupt on the template",
            text(&spec["template"]["metadata"]["annotations"][DO_NOT_DISRUPT]),
        ),
        ("the NodeClass", pool.class.as_ref().map(ToString::to_string)),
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

/// A change that lets more nodes go whatever the budgets say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exposure {
    /// `do-not-disrupt` leaves the template.
    Unprotected,
    ExpiresSooner,
}

impl Exposure {
    pub fn all(old: &NodePool, new: &NodePool) -> Vec<Self> {
        let is_known = !old.written_expire_after().is_some_and(is_templated);
        let is_sooner =
            new.expire_after().is_some_and(|now| old.expire_after().is_none_or(|then| now < then));
        let all = [
            (old.protects_nodes() && !new.protects_nodes()).then_some(Self::Unprotected),
            (is_known && is_sooner).then_some(Self::ExpiresSooner),
        ];
        all.into_iter().flatten().collect()
    }
}

/// An edit that the CRD forbids, although both versions are valid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Immutable {
    /// The group or the kind in `nodeClassRef`.
    ClassKind,
    /// Whether it has `replicas`.
    Static,
}

impl Immutable {
    pub fn all(old: &NodePool, new: &NodePool) -> Vec<Self> {
        let differs = |key: &str| {
            let stated = [old, new]
                .map(|pool| pool.class_reference()[key].as_str().filter(|text| !is_templated(text)));
            matches!(stated, [Some(before), Some(after)] if before != after)
        };
        let is_static = |pool: &NodePool| !pool.document["spec"]["replicas"].is_null();
        let all = [
            (differs("group") || differs("kind")).then_some(Self::ClassKind),
            (is_static(old) != is_static(new)).then_some(Self::Static),
        ];
        all.into_iter().flatten().filter(|_| !old.is_v1beta1() && !new.is_v1beta1()).collect()
    }
}
