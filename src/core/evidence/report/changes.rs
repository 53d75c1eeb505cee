//! From the versions of the pools' policies to what changed, when, and by whom.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use crate::core::audit::observation::BUDGETS;
use crate::core::basics::Name;
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;
use crate::core::evidence::journal::PolicyVersion;
use crate::core::karpenter::budget::{Budgets, Loosening};

#[derive(Debug, Serialize)]
pub struct PolicyChange {
    pub at: Time,
    /// It was seen as it happened. Otherwise it was found afterwards, and happened at `at` or before.
    pub exact: bool,
    pub nodepool: Name,
    pub change: Change,
    /// `budgets`, or the key of an annotation. `None` for a pool that was deleted.
    pub field: Option<Name>,
    pub before: Option<Value>,
    pub after: Option<Value>,
    /// `None` where Kubernetes keeps none, as for most removals.
    pub manager: Option<String>,
    pub loosens: bool,
    pub freeze_lifted: bool,
    #[serde(skip)]
    pub loosening: Option<Loosening>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Change {
    Created,
    Changed,
    Deleted,
}

#[derive(Debug, Default)]
pub struct Policies {
    pub changes: Vec<PolicyChange>,
    /// For each pool that existed in the span, the fields that it last had there.
    pub last: BTreeMap<Name, BTreeMap<Name, Value>>,
}

impl Policies {
    /// The versions may be those of several replicas.
    pub fn of(versions: Vec<PolicyVersion>, span: Span) -> Self {
        let mut policies = Self::default();
        let in_order = versions.into_iter().sorted_by_key(|one| one.seen_at);
        for (pool, versions) in in_order.into_group_map_by(|one| one.nodepool.clone()) {
            let versions = distinct(versions);
            let mut before = None;
            for version in &versions {
                let changes = changes(before.replace(version), version);
                // A ledger gives no live version from after the span, but one that it found later may date from it.
                let is_in_time = |at: Time| version.live || at < span.end;
                let is_in_force = is_in_time(version.seen_at) || changes.iter().any(|one| is_in_time(one.at));
                match version.uid {
                    Some(_) if is_in_force => _ = policies.last.insert(pool.clone(), version.fields.clone()),
                    None if version.seen_at < span.start => _ = policies.last.remove(&pool),
                    _ => {}
                }
                policies
                    .changes
                    .extend(changes.into_iter().filter(|one| span.start <= one.at && is_in_time(one.at)));
            }
        }
        policies.changes.sort_by_key(|one| (one.at, one.nodepool.clone(), one.field.clone()));
        policies
    }
}

/// Each write once, and as seen live where any replica did.
fn distinct(versions: Vec<PolicyVersion>) -> Vec<PolicyVersion> {
    let mut writes = foldhash::HashSet::default();
    let is_new = |one: &PolicyVersion| {
        !one.live
            || one.resource_version.clone().is_none_or(|version| writes.insert((one.uid.clone(), version)))
    };
    let mut distinct = Vec::<PolicyVersion>::new();
    for next in versions.into_iter().filter(is_new) {
        match distinct.last_mut().filter(|last| last.is_same_policy(&next)) {
            Some(last) if next.live && !last.live && next.resource_version == last.resource_version => {
                *last = next
            }
            Some(_) => {}
            None => distinct.push(next),
        }
    }
    distinct
}

fn changes(before: Option<&PolicyVersion>, version: &PolicyVersion) -> Vec<PolicyChange> {
    let whole = |change, at, exact| PolicyChange {
        at,
        exact,
        nodepool: version.nodepool.clone(),
        change,
        field: None,
        before: None,
        after: None,
        manager: None,
        loosens: false,
        freeze_lifted: false,
        loosening: None,
    };
    let same_pool = before.filter(|before| before.uid == version.uid);
    let was_deleted = same_pool.is_none() && before.is_some_and(|before| before.uid.is_some());
    let created_at = version.created_at.filter(|_| !version.live).unwrap_or(version.seen_at);
    let mut all = Vec::from_iter(
        was_deleted.then(|| whole(Change::Deleted, created_at, version.live && version.uid.is_none())),
    );
    if version.uid.is_none() {
        return all;
    }
    // What a pool had when it was first found may have been set at any time since its creation.
    if same_pool.is_none() && (!version.live || version.fields.is_empty()) {
        all.extend(version.created_at.map(|_| whole(Change::Created, created_at, true)));
        return all;
    }
    let nothing = PolicyVersion::default();
    let earlier = same_pool.unwrap_or(&nothing);
    all.extend(version.fields_changed_since(earlier).into_iter().map(|field| {
        let at = version.changed_at(field).max(earlier.seen_at);
        let budgets =
            |one: &PolicyVersion| Budgets::stored(one.fields.get(BUDGETS).unwrap_or(&Value::Null)).ok();
        let sides =
            same_pool.filter(|_| field == BUDGETS).and_then(|before| budgets(before).zip(budgets(version)));
        let loosening = sides.and_then(|(before, after)| Loosening::of(&before, &after, |_| true, None, at));
        let change = if same_pool.is_some() { Change::Changed } else { Change::Created };
        PolicyChange {
            field: Some(field.clone()),
            before: earlier.fields.get(field).cloned(),
            after: version.fields.get(field).cloned(),
            manager: version.writer_of(field),
            loosens: loosening.is_some(),
            freeze_lifted: loosening.as_ref().is_some_and(|one| one.lifts_freeze),
            loosening,
            ..whole(change, at, version.live)
        }
    }));
    all
}
