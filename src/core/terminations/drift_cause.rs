//! What changed to make a node drift, as far as the objects show.

use itertools::Itertools;

use crate::core::budget::duration;
use crate::core::history::{Claim, History, Pool};
use crate::core::observation::{ARCHITECTURE, CAPACITY_TYPE, ClaimObject, INSTANCE_TYPE, Requirement, ZONE};
use crate::core::pool::NodePool;
use crate::core::time::stamp;
use crate::core::words::list;

/// Karpenter's reason, and after it whatever we can add. `None` unless the claim has drifted.
pub fn drift_cause(history: &History, claim: &Claim) -> Option<String> {
    let (object, reason) = (&claim.object, &claim.object.drifted.as_ref()?.detail);
    let change = history.pool(&object.meta.pool).and_then(|pool| match &**reason {
        "NodePoolDrifted" => template(history, pool, object),
        "RequirementsDrifted" => requirements(&pool.stored()?.spec, object),
        _ if reason.starts_with("AMI") || reason.starts_with("Image") => image(pool, object),
        _ => None,
    });
    Some(change.map_or_else(|| reason.to_string(), |change| format!("{reason}: {change}")))
}

fn image(pool: &Pool, claim: &ClaimObject) -> Option<String> {
    let own = claim.image.as_ref()?;
    let newer = pool.newest_images.get(&claim.architecture).filter(|(_, image)| image != own);
    Some(match newer {
        Some((_, image)) => format!("it runs {own}, while the NodePool's newest node runs {image}"),
        None => format!("it runs {own}"),
    })
}

fn template(history: &History, pool: &Pool, claim: &ClaimObject) -> Option<String> {
    let spec = &pool.stored()?.spec;
    let edits = pool.template_edits.iter().filter(|(at, _)| Some(*at) >= claim.meta.created_at).collect_vec();
    let edited = edits.first().map(|(at, _)| {
        let fields = list(edits.iter().flat_map(|(_, fields)| fields).unique());
        format!("the NodePool template's {fields} changed at {}", stamp(*at))
    });
    // A managed Karpenter puts its own defaults on the claim, and early recordings cut the template short.
    let written = &spec.document["spec"]["template"]["spec"];
    let has_defaults = !history.provider(&claim.meta.pool).is_managed && !written["requirements"].is_null();
    let is_comparable = |field: &str| !written[field].is_null() || has_defaults;
    let lengths = [
        ("expireAfter", claim.expire_after, spec.expire_after(), "Never"),
        ("terminationGracePeriod", claim.grace_period, spec.grace_period(), "unset"),
    ];
    let lengths = lengths.into_iter().filter(|(field, old, new, _)| old != new && is_comparable(field));
    let lengths = lengths.map(|(field, old, new, without)| {
        let [old, new] = [old, new].map(|length| length.map_or(without.into(), duration::format));
        format!("{field} was {old} and is now {new}")
    });
    Some(edited.into_iter().chain(lengths).join("; ")).filter(|text| !text.is_empty())
}

/// Only these labels of a claim are kept.
fn requirements(spec: &NodePool, claim: &ClaimObject) -> Option<String> {
    let written = spec.document["spec"]["template"]["spec"]["requirements"].clone();
    let required: Vec<Requirement> = serde_json::from_value(written).ok()?;
    let labels = [
        (INSTANCE_TYPE, &claim.instance_type),
        (ZONE, &claim.zone),
        (CAPACITY_TYPE, &claim.capacity_type),
        (ARCHITECTURE, &claim.architecture),
    ];
    let unmet = labels.into_iter().filter_map(|(key, value)| {
        let value = value.as_deref()?;
        let is_refused = required.iter().any(|one| one.key == key && !one.admits(Some(value)));
        is_refused.then(|| format!("{key}={value}"))
    });
    Some(list(unmet))
        .filter(|unmet| !unmet.is_empty())
        .map(|unmet| format!("the NodePool's requirements no longer allow its {unmet}"))
}
