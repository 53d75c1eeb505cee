//! From Kubernetes's shapes to the core's.

use serde_json::json;

use super::fields::{
    self, DISRUPTED_TAINT, DO_NOT_REPAIR, DRAIN_DEADLINE, INITIALIZED, NODE_CLASS_READY, STAGES, Stamp,
    is_unhealthy,
};
use super::{KubeObject, without_nulls};
use crate::core::audit::observation::{
    ARCHITECTURE, CAPACITY_TYPE, ClaimObject, Condition, EventObject, INSTANCE_TYPE, Kind, Meta, NodeObject,
    Object, PoolObject, PoolStatus, Reboot, Revision, Unreadable, ZONE,
};
use crate::core::basics::text::shortened;
use crate::core::basics::{Name, duration, quantity};
use crate::core::karpenter::pool::DO_NOT_DISRUPT;
use crate::core::karpenter::provider::{Provider, UnhealthyCondition};

impl KubeObject {
    /// `None` for what the audit does not follow.
    pub fn into_object(self) -> Option<Object> {
        let kind = self.kind()?;
        let name = self.metadata.name.clone().unwrap_or_default();
        let meta = Meta {
            uid: self.metadata.uid.clone().unwrap_or_else(|| format!("{kind}/{name}").into()),
            name,
            pool: self.pool().cloned().unwrap_or_default(),
            created_at: self.metadata.creation_timestamp.map(|stamp| stamp.0),
            deleted_at: self.metadata.deletion_timestamp.map(|stamp| stamp.0),
        };
        Some(match (kind, self.undecodable.clone()) {
            (_, Some(error)) => Object::Unreadable(Box::new(Unreadable { kind, meta, error })),
            (Kind::NodePool, _) => Object::Pool(Box::new(self.into_pool(meta))),
            (Kind::NodeClaim, _) => Object::Claim(Box::new(self.into_claim(meta))),
            (Kind::Node, _) => Object::Node(Box::new(self.into_node(meta))),
            (Kind::Event, _) => Object::Event(Box::new(self.into_event(meta)?)),
            (Kind::Pod | Kind::PodDisruptionBudget, _) => self.workload?.into_object(kind),
        })
    }

    fn into_pool(self, meta: Meta) -> PoolObject {
        let document = json!({
            "apiVersion": self.api_version,
            "kind": "NodePool",
            "metadata": {"name": meta.name, "annotations": self.metadata.annotations},
            "spec": self.spec,
        });
        let status = self.status.unwrap_or_default();
        let conditions = status.conditions.unwrap_or_default();
        let failure = conditions.get(NODE_CLASS_READY).filter(|ready| ready.status == "False");
        let status = PoolStatus {
            node_class_failure: failure.map(|one| Condition {
                since: one.since(),
                detail: failure_of(one).unwrap_or_default().into(),
            }),
            resources: status
                .resources
                .iter()
                .flatten()
                .filter_map(|(name, used)| Some((name.clone(), used.as_str()?.into())))
                .collect(),
        };
        let managers =
            self.metadata.managed_fields.iter().flatten().filter_map(|entry| entry.to_manager()).collect();
        let revision = Revision { resource_version: self.metadata.resource_version, managers };
        PoolObject { meta, document: without_nulls(document), status, revision }
    }

    fn into_claim(self, meta: Meta) -> ClaimObject {
        let (spec, status) = (self.spec.unwrap_or_default(), self.status.unwrap_or_default());
        let conditions = status.conditions.unwrap_or_default();
        let holds = |name| conditions.true_one(name).is_some();
        let detailed = |name, detail: fn(&fields::Condition) -> Option<Name>| {
            conditions.true_one(name).map(|condition| {
                Box::new(Condition {
                    since: condition.since(),
                    detail: detail(condition).unwrap_or_default(),
                })
            })
        };
        let mut owners = self.metadata.owner_references.into_iter().flatten();
        let annotations = self.metadata.annotations.unwrap_or_default().0;
        let labels = self.metadata.labels.unwrap_or_default();
        ClaimObject {
            meta,
            owner_uid: owners
                .find(|owner| owner.kind.as_deref() == Some("NodePool"))
                .and_then(|owner| owner.uid),
            provider_id: status.provider_id.filter(|id| !id.is_empty()),
            node_name: status.node_name.filter(|name| !name.is_empty()),
            expire_after: spec.expire_after.and_then(|text| duration::parse(&text).ok()),
            grace_period: spec.termination_grace_period.and_then(|text| duration::parse(&text).ok()),
            drain_deadline: annotations
                .get(DRAIN_DEADLINE)
                .and_then(|text| Stamp::parse(text))
                .map(|stamp| stamp.0),
            has_invalid_deadline: annotations
                .get(DRAIN_DEADLINE)
                .is_some_and(|text| Stamp::parse(text).is_none()),
            launched: holds("Launched"),
            registered: holds("Registered"),
            initialized: holds("Initialized"),
            instance_terminating: holds("InstanceTerminating"),
            consolidatable: holds("Consolidatable"),
            last_pod_event: status
                .last_pod_event_time
                .or_else(|| conditions.true_one("Initialized")?.last_transition_time)
                .map(|stamp| stamp.0),
            drifted: detailed("Drifted", |condition| condition.reason.clone()),
            // In the first releases with this condition, only the message holds the reason.
            disruption_reason: detailed("DisruptionReason", |condition| {
                condition.message.clone().or(condition.reason.clone())
            }),
            reboot: conditions.get("Rebooting").map(|condition| {
                let message = condition.message.clone().unwrap_or_default();
                Box::new(Reboot {
                    is_under_way: condition.status == "True",
                    since: condition.since(),
                    message,
                })
            }),
            start_error: STAGES
                .into_iter()
                .find(|stage| !holds(stage))
                .and_then(|stage| failure_of(conditions.get(stage)?)),
            awaits_volumes: conditions.get("VolumesDetached").map(|detached| detached.status == "Unknown"),
            image: status.image_id.filter(|id| !id.is_empty()),
            architecture: labels.get(ARCHITECTURE).cloned(),
            instance_type: labels.get(INSTANCE_TYPE).cloned(),
            millicpus: status.capacity.and_then(|capacity| {
                let cpu = capacity.cpu?;
                Some((cpu.as_f64().or_else(|| quantity::parse(cpu.as_str()?))? * 1e3).round() as u32)
            }),
            zone: labels.get(ZONE).cloned(),
            capacity_type: labels.get(CAPACITY_TYPE).cloned(),
            silent_deletion: Provider::all_silent_deletions()
                .find(|deletion| labels.get(deletion.label).is_some_and(|value| value == deletion.value)),
        }
    }

    fn into_node(self, meta: Meta) -> NodeObject {
        let spec = self.spec.unwrap_or_default();
        let conditions = self.status.and_then(|status| status.conditions).unwrap_or_default();
        let mut taints = spec.taints.iter().flatten();
        let unhealthy =
            conditions.0.iter().filter(|condition| is_unhealthy(condition.r#type, condition.status));
        let convert = |one: &fields::Condition| UnhealthyCondition {
            condition: one.r#type,
            status: one.status,
            reason: one.reason.clone().unwrap_or_default(),
            since: one.since(),
        };
        let annotations = self.metadata.annotations.unwrap_or_default().0;
        let is_set = |key| annotations.get(key).is_some_and(|value| value == "true");
        NodeObject {
            meta,
            unhealthy: unhealthy.map(convert).collect(),
            do_not_disrupt: is_set(DO_NOT_DISRUPT),
            do_not_repair: is_set(DO_NOT_REPAIR),
            provider_id: spec.provider_id.filter(|id| !id.is_empty()),
            initialized: self
                .metadata
                .labels
                .is_some_and(|labels| labels.get(INITIALIZED).is_some_and(|value| value == "true")),
            ready: conditions.true_one("Ready").is_some(),
            is_cordoned: spec.unschedulable == Some(true),
            tainted: taints
                .any(|taint| taint.key == DISRUPTED_TAINT && taint.effect.as_deref() == Some("NoSchedule")),
        }
    }

    fn into_event(self, meta: Meta) -> Option<EventObject> {
        let (about, subject) = self.subject()?;
        Some(EventObject {
            about,
            name: subject.name.clone()?,
            uid: subject.uid.clone().filter(|uid| !uid.is_empty()),
            at: self.last_timestamp.or(self.event_time).map(|stamp| stamp.0).or(meta.created_at),
            reason: self.reason?,
            message: self.message.unwrap_or_default(),
        })
    }
}

fn failure_of(condition: &fields::Condition) -> Option<Box<str>> {
    let reason = condition.reason.as_ref().filter(|reason| *reason != "AwaitingReconciliation")?;
    let message = condition.message.as_ref().map(|message| format!(": {message}")).unwrap_or_default();
    Some(shortened(&format!("{reason}{message}")).into())
}
