//! What changed to make a node drift, as far as the objects show.

use itertools::Itertools;

use crate::core::audit::history::{Claim, History, Pool};
use crate::core::audit::observation::{ARCHITECTURE, CAPACITY_TYPE, ClaimObject, INSTANCE_TYPE, ZONE};
use crate::core::basics::text::list;
use crate::core::basics::time::Time;
use crate::core::basics::{Name, duration};
use crate::core::karpenter::pods::Requirement;
use crate::core::karpenter::pool::NodePool;

#[derive(Debug)]
pub struct DriftCause {
    /// Karpenter's own.
    reason: Name,
    changes: Vec<Changed>,
}

#[derive(Debug)]
enum Changed {
    Image {
        own: Name,
        newest: Option<Name>,
    },
    Template {
        at: Time,
        fields: Vec<Name>,
    },
    Length {
        field: &'static str,
        old: String,
        new: String,
    },
    /// The labels that they no longer allow.
    Requirements(Vec<String>),
}

impl DriftCause {
    /// `None` unless the claim has drifted.
    pub fn of(history: &History, claim: &Claim) -> Option<Self> {
        let (object, reason) = (&claim.object, claim.object.drifted.as_ref()?.detail.clone());
        let changes = history.pool(&object.meta.pool).and_then(|pool| match &*reason {
            "NodePoolDrifted" => template(history, pool, object),
            "RequirementsDrifted" => Some(vec![requirements(&pool.stored()?.spec, object)?]),
            _ if reason.starts_with("AMI") || reason.starts_with("Image") => Some(vec![image(pool, object)?]),
            _ => None,
        });
        Some(Self { reason, changes: changes.unwrap_or_default() })
    }

    /// It is part of a termination's stored timeline, and so is worded here.
    pub fn describe(&self, time: impl Fn(Time) -> String) -> String {
        let mut changes = self.changes.iter().map(|change| match change {
            Changed::Image { own, newest: None } => format!("it runs {own}"),
            Changed::Image { own, newest: Some(newest) } => {
                format!("it runs {own}, while the NodePool's newest node runs {newest}")
            }
            Changed::Template { at, fields } => {
                format!("the NodePool template's {} changed at {}", list(fields), time(*at))
            }
            Changed::Length { field, old, new } => format!("{field} was {old} and is now {new}"),
            Changed::Requirements(unmet) => {
                format!("the NodePool's requirements no longer allow its {}", list(unmet))
            }
        });
        if self.changes.is_empty() {
            self.reason.to_string()
        } else {
            format!("{}: {}", self.reason, changes.join("; "))
        }
    }
}

fn image(pool: &Pool, claim: &ClaimObject) -> Option<Changed> {
    let own = claim.image.clone()?;
    let newest = pool.newest_images.get(&claim.architecture).map(|(_, image)| image.clone());
    Some(Changed::Image { newest: newest.filter(|newest| *newest != own), own })
}

fn template(history: &History, pool: &Pool, claim: &ClaimObject) -> Option<Vec<Changed>> {
    let spec = &pool.stored()?.spec;
    let edits = pool.template_edits.iter().filter(|(at, _)| Some(*at) >= claim.meta.created_at).collect_vec();
    let fields = edits.iter().flat_map(|(_, fields)| fields).unique().cloned().collect();
    let edited = edits.first().map(|(at, _)| Changed::Template { at: *at, fields });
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
        Changed::Length { field, old, new }
    });
    Some(edited.into_iter().chain(lengths).collect())
}

/// Only these labels of a claim are kept.
fn requirements(spec: &NodePool, claim: &ClaimObject) -> Option<Changed> {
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
    Some(unmet.collect_vec()).filter(|unmet| !unmet.is_empty()).map(Changed::Requirements)
}
