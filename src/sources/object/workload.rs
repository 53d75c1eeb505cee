//! Pods and PodDisruptionBudgets. Only the fields here are decoded, kept or recorded, so a pod's
//! containers and their environment never leave the answer that they came in.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use smol_str::{ToSmolStr, format_smolstr};

use super::fields::{Annotations, Conditions, DISRUPTED_TAINT, Stamp};
use super::{KubeObject, Metadata, without_nulls};
use crate::core::audit::observation::{Kind, Object};
use crate::core::basics::Name;
use crate::core::karpenter::pods::{
    FOREIGN_ANNOTATIONS, Label, Pdb, PodDisruption, PodObject, PodState, PodTraits, Requirement, Role, Term,
};
use crate::core::karpenter::pool::DO_NOT_DISRUPT;
use crate::core::review::lint::IGNORE_ANNOTATION;

/// The owners of ReplicaSets, each with the label that holds the end of its ReplicaSets' names.
const HASH_LABELS: [(&str, &str); 2] =
    [("Deployment", "pod-template-hash"), ("Rollout", "rollouts-pod-template-hash")];

/// Labels that are usually part of a workload's own selector.
const NAMING_LABELS: [&str; 8] = [
    "app.kubernetes.io/name",
    "app.kubernetes.io/instance",
    "app.kubernetes.io/component",
    "app",
    "k8s-app",
    "name",
    "component",
    "release",
];

#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Workload {
    pub(super) kind: Option<Name>,
    metadata: WorkloadMetadata,
    spec: Option<Spec>,
    status: Option<Status>,
    /// A recording has this in place of an object that did not decode.
    undecodable: Option<String>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct WorkloadMetadata {
    name: Option<Name>,
    namespace: Option<Name>,
    uid: Option<Name>,
    #[serde(skip_serializing)]
    resource_version: Option<Name>,
    deletion_timestamp: Option<Stamp>,
    deletion_grace_period_seconds: Option<i64>,
    labels: Option<BTreeMap<Name, Name>>,
    annotations: Option<Annotations>,
    owner_references: Option<Vec<Owner>>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Owner {
    api_version: Option<Name>,
    kind: Name,
    name: Name,
    controller: Option<bool>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    // A Pod's.
    node_name: Option<Name>,
    tolerations: Option<Vec<Toleration>>,
    // A PodDisruptionBudget's.
    selector: Option<Selector>,
    min_available: Option<Value>,
    max_unavailable: Option<Value>,
    unhealthy_pod_eviction_policy: Option<Name>,
}

#[derive(Debug, Deserialize, Serialize)]
struct Toleration {
    key: Option<Name>,
    operator: Option<Name>,
    value: Option<Name>,
    effect: Option<Name>,
}

impl Toleration {
    /// Whether it tolerates `karpenter.sh/disrupted:NoSchedule`.
    fn covers_disruption(&self) -> bool {
        let [key, operator, value, effect] = [&self.key, &self.operator, &self.value, &self.effect]
            .map(|field| field.as_deref().unwrap_or_default());
        matches!((key, effect), ("" | DISRUPTED_TAINT, "" | "NoSchedule"))
            && matches!((operator, value), ("Exists", _) | ("" | "Equal", ""))
    }
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Selector {
    match_labels: Option<BTreeMap<Name, Name>>,
    match_expressions: Option<Vec<Requirement>>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    conditions: Option<Conditions>,
    // A Pod's.
    phase: Option<Name>,
    start_time: Option<Stamp>,
    // A PodDisruptionBudget's.
    disruptions_allowed: Option<i64>,
    expected_pods: Option<i64>,
    current_healthy: Option<i64>,
    desired_healthy: Option<i64>,
}

impl From<Workload> for KubeObject {
    fn from(mut workload: Workload) -> Self {
        let tolerations = workload.spec.iter_mut().flat_map(|spec| &mut spec.tolerations);
        tolerations.for_each(|all| all.retain(Toleration::covers_disruption));
        let metadata = Metadata {
            name: workload.metadata.name.clone(),
            uid: workload.metadata.uid.clone(),
            resource_version: workload.metadata.resource_version.take(),
            ..Metadata::default()
        };
        Self {
            kind: workload.kind.clone(),
            metadata,
            undecodable: workload.undecodable.clone(),
            workload: Some(Box::new(workload)),
            ..Self::default()
        }
    }
}

impl Workload {
    /// As JSON, without the fields that it lacks.
    pub fn to_json(&self) -> Value {
        without_nulls(serde_json::to_value(self).unwrap_or_default())
    }

    pub fn into_object(self, kind: Kind) -> Object {
        let (spec, status) = (self.spec.unwrap_or_default(), self.status.unwrap_or_default());
        match kind {
            Kind::Pod => Object::Pod(Box::new(pod(self.metadata, spec, status))),
            _ => Object::Pdb(Box::new(pdb(self.metadata, spec, status))),
        }
    }
}

fn pod(metadata: WorkloadMetadata, spec: Spec, status: Status) -> PodObject {
    let (labels, owners) =
        (metadata.labels.unwrap_or_default(), metadata.owner_references.unwrap_or_default());
    let is_owned_by = |version, kind| {
        owners.iter().any(|owner| owner.api_version.as_deref() == Some(version) && owner.kind == kind)
    };
    let role = if is_owned_by("v1", "Node") {
        Role::Static
    } else if is_owned_by("apps/v1", "DaemonSet") {
        Role::DaemonSet
    } else {
        Role::Movable
    };
    let owner = owners.iter().find(|owner| owner.controller == Some(true)).or(owners.first());
    let conditions = status.conditions.unwrap_or_default();
    let (ready, target) = (conditions.get("Ready"), conditions.true_one("DisruptionTarget"));
    let annotations = metadata.annotations.unwrap_or_default().0;
    let naming = NAMING_LABELS.iter().filter_map(|key| Some(format!("{key}={}", labels.get(*key)?)));
    let disruption = target.and_then(|target| match target.reason.as_deref()? {
        "EvictionByEvictionAPI" => Some(PodDisruption::Evicted),
        "DeletionByPodGC" | "DeletionByTaintManager" | "TerminationByKubelet" => {
            Some(PodDisruption::NodeLost)
        }
        _ => None,
    });
    let deleted_at = metadata.deletion_timestamp.map(|stamp| stamp.0);
    let grace_period = metadata.deletion_grace_period_seconds.and_then(TimeDelta::try_seconds);
    PodObject {
        stopping_since: match disruption {
            Some(_) => target.and_then(|target| target.since()),
            None => deleted_at.zip(grace_period).and_then(|(due, grace)| due.checked_sub_signed(grace)),
        },
        uid: metadata.uid.unwrap_or_default(),
        name: metadata.name.unwrap_or_default(),
        node: spec.node_name.unwrap_or_default(),
        traits: PodTraits {
            namespace: metadata.namespace.unwrap_or_default(),
            workload: owner.filter(|_| role != Role::Static).map(|owner| workload_of(owner, &labels)),
            role,
            labels: labels.iter().map(|(key, value)| Label::new(key, value)).collect(),
            selector: naming.format(",").to_smolstr(),
            do_not_disrupt: annotations.get(DO_NOT_DISRUPT).map(Name::from),
            foreign_annotation: FOREIGN_ANNOTATIONS
                .iter()
                .find(|(key, value)| annotations.get(*key).is_some_and(|own| own == value)),
            accepted_risks: annotations.get(IGNORE_ANNOTATION).map(Name::from),
            tolerates_disruption: spec.tolerations.iter().flatten().any(Toleration::covers_disruption),
        },
        state: PodState {
            started_at: status.start_time.map(|stamp| stamp.0),
            ready: ready.filter(|ready| ready.status != "Unknown").map(|ready| ready.status == "True"),
            ready_changed_at: ready.and_then(|ready| ready.since()),
            deleted_at,
            is_pending: status.phase.as_deref() == Some("Pending"),
            is_finished: matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")),
            disruption,
        },
    }
}

fn workload_of(owner: &Owner, labels: &BTreeMap<Name, Name>) -> Name {
    let above_replica_set =
        HASH_LABELS.iter().filter(|_| owner.kind == "ReplicaSet").find_map(|(kind, label)| {
            Some((*kind, owner.name.strip_suffix(labels.get(*label)?.as_str())?.strip_suffix('-')?))
        });
    let (kind, name) = above_replica_set.unwrap_or((&owner.kind, &owner.name));
    format_smolstr!("{kind}/{name}")
}

fn pdb(metadata: WorkloadMetadata, spec: Spec, status: Status) -> Pdb {
    let terms = |selector: Selector| {
        let equal = |(key, value)| Requirement { key, operator: "In".into(), values: Some(vec![value]) };
        let labels = selector.match_labels.into_iter().flatten().map(equal);
        labels.chain(selector.match_expressions.into_iter().flatten()).map(Term::from).collect()
    };
    let setting = [("maxUnavailable", spec.max_unavailable), ("minAvailable", spec.min_available)];
    let conditions = status.conditions.unwrap_or_default();
    Pdb {
        uid: metadata.uid.unwrap_or_default(),
        namespace: metadata.namespace.unwrap_or_default(),
        name: metadata.name.unwrap_or_default(),
        selector: spec.selector.map(terms),
        setting: setting.into_iter().find_map(|(field, value)| {
            value.map(|value| (field, value.as_str().map_or_else(|| value.to_smolstr(), Name::from)))
        }),
        always_evicts_unready: spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow"),
        disruptions_allowed: status.disruptions_allowed.unwrap_or_default(),
        expected_pods: status.expected_pods.unwrap_or_default(),
        current_healthy: status.current_healthy.unwrap_or_default(),
        desired_healthy: status.desired_healthy.unwrap_or_default(),
        blocking_since: conditions
            .get("DisruptionAllowed")
            .filter(|one| one.status == "False")
            .and_then(|one| one.since()),
    }
}
