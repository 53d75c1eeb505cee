//! From Kubernetes's shapes to the core's.

use serde_json::json;

use super::fields::{self, DO_NOT_DISRUPT, DRAIN_DEADLINE, Stamp};
use super::{KubeObject, without_nulls};
use crate::core::budget::duration;
use crate::core::observation::{
    ClaimObject, Condition, EventObject, Kind, Meta, Name, NodeObject, Object, PoolObject,
    UnhealthyCondition, Unreadable,
};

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
            (_, Some(error)) => Object::Unreadable(Unreadable { kind, meta, error }),
            (Kind::NodePool, _) => Object::Pool(self.into_pool(meta)),
            (Kind::NodeClaim, _) => Object::Claim(self.into_claim(meta)),
            (Kind::Node, _) => Object::Node(self.into_node(meta)),
            (Kind::Event, _) => Object::Event(self.into_event(meta)?),
        })
    }

    fn into_pool(self, meta: Meta) -> PoolObject {
        let document = json!({
            "apiVersion": self.api_version,
            "kind": "NodePool",
            "metadata": {"name": meta.name, "annotations": self.metadata.annotations},
            "spec": self.spec,
        });
        PoolObject { meta, document: without_nulls(document) }
    }

    fn into_claim(self, meta: Meta) -> ClaimObject {
        let (spec, status) = (self.spec.unwrap_or_default(), self.status.unwrap_or_default());
        let conditions = status.conditions.unwrap_or_default();
        let holds = |name| conditions.true_one(name).is_some();
        let detailed = |name, detail: fn(&fields::Condition) -> Option<Name>| {
            conditions.true_one(name).map(|condition| Condition {
                since: condition.last_transition_time.map(|stamp| stamp.0),
                detail: detail(condition).unwrap_or_default(),
            })
        };
        let mut owners = self.metadata.owner_references.into_iter().flatten();
        let annotations = self.metadata.annotations.unwrap_or_default().0;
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
            // Up to 1.3.0 only the message holds the reason.
            disruption_reason: detailed("DisruptionReason", |condition| {
                condition.message.clone().or(condition.reason.clone())
            }),
        }
    }

    fn into_node(self, meta: Meta) -> NodeObject {
        let spec = self.spec.unwrap_or_default();
        let conditions = self.status.and_then(|status| status.conditions).unwrap_or_default();
        let mut taints = spec.taints.iter().flatten();
        let unhealthy = conditions
            .0
            .iter()
            .filter(|condition| (condition.status == "True") == (condition.r#type == "PreemptionScheduled"));
        let convert = |one: &fields::Condition| UnhealthyCondition {
            condition: one.r#type,
            status: one.status,
            since: one.last_transition_time.map(|stamp| stamp.0),
        };
        NodeObject {
            meta,
            unhealthy: unhealthy.map(convert).collect(),
            do_not_disrupt: self
                .metadata
                .annotations
                .is_some_and(|all| all.0.get(DO_NOT_DISRUPT).is_some_and(|value| value == "true")),
            provider_id: spec.provider_id.filter(|id| !id.is_empty()),
            initialized: self
                .metadata
                .labels
                .is_some_and(|labels| labels.initialized.as_deref() == Some("true")),
            ready: conditions.true_one("Ready").is_some(),
            tainted: taints.any(|taint| {
                taint.key == "karpenter.sh/disrupted" && taint.effect.as_deref() == Some("NoSchedule")
            }),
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
