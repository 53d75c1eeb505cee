//! A list of pods in Kubernetes' protobuf encoding. A pod is mostly fields that are not read, and
//! protobuf skips those without looking at them, which JSON cannot.
//!
//! The tags are those of `generated.proto` in `k8s.io/api` and `k8s.io/apimachinery`, which never change.
//! Text is decoded as bytes, because Go does not promise UTF-8 and one pod must not cost us its page.

use std::borrow::Cow;

use bytes::Bytes;
use chrono::{DateTime, Datelike};
use prost::{DecodeError, Message};

use super::{Owner, Spec, Status, Toleration, Workload, WorkloadMetadata};
use crate::core::observation::Name;
use crate::sources::object::KubeObject;
use crate::sources::object::fields::{Annotations, Conditions, Stamp};

/// A server that has no protobuf answers in JSON.
pub const ACCEPT: &str = "application/vnd.kubernetes.protobuf,application/json";
const MAGIC: &[u8] = b"k8s\0";

pub struct PodPage {
    pub resource_version: String,
    pub r#continue: String,
    pub pods: Vec<KubeObject>,
}

/// `None` if the answer is not in protobuf.
pub fn pod_page(answer: &Bytes) -> Option<Result<PodPage, DecodeError>> {
    Some(open::<PodList>(answer)?.and_then(|PodList { metadata, items }| {
        // One pod at a time, into the same lists, so that the allocator has little to do.
        let mut pod = Pod::default();
        let pods = items.into_iter().map(|item| {
            pod.clear();
            pod.merge(item).map(|()| Workload::from(&pod).into())
        });
        let ListMeta { resource_version, r#continue } = metadata;
        Ok(PodPage { resource_version, r#continue, pods: pods.collect::<Result<_, _>>()? })
    }))
}

/// A refusal comes in the encoding that was asked for. `None` if it is no `Status` in protobuf.
pub fn refusal_message(answer: &Bytes) -> Option<String> {
    Some(text(&open::<Refusal>(answer)?.ok()?.message).into())
}

fn open<T: Message + Default>(answer: &Bytes) -> Option<Result<T, DecodeError>> {
    let envelope = answer.slice_ref(answer.strip_prefix(MAGIC)?);
    Some(Envelope::decode(envelope).and_then(|envelope| T::decode(envelope.raw)))
}

fn text(bytes: &Bytes) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// JSON leaves an empty text out.
fn name(bytes: &Bytes) -> Option<Name> {
    (!bytes.is_empty()).then(|| text(bytes).into())
}

fn stamp(time: Option<Timestamp>) -> Option<Stamp> {
    DateTime::from_timestamp(time?.seconds?, 0).filter(|time| (0..=9_999).contains(&time.year())).map(Stamp)
}

fn unless_empty<T, All: FromIterator<U>, U>(items: &[T], convert: impl Fn(&T) -> U) -> Option<All> {
    (!items.is_empty()).then(|| items.iter().map(convert).collect())
}

impl From<&Pod> for Workload {
    fn from(Pod { metadata, spec, status }: &Pod) -> Self {
        let annotations = metadata.annotations.iter().filter(|entry| Annotations::keeps(&text(&entry.key)));
        let annotations = annotations.map(|entry| (text(&entry.key).into(), text(&entry.value).into()));
        let mut conditions = Conditions::default();
        for one in &status.conditions {
            conditions.add(
                &text(&one.r#type),
                &text(&one.status),
                || stamp(one.since),
                &text(&one.reason),
                "",
            );
        }
        Self {
            kind: None,
            undecodable: None,
            metadata: WorkloadMetadata {
                name: name(&metadata.name),
                namespace: name(&metadata.namespace),
                uid: name(&metadata.uid),
                resource_version: name(&metadata.resource_version),
                deletion_timestamp: stamp(metadata.deletion_timestamp),
                labels: unless_empty(&metadata.labels, |entry| {
                    (text(&entry.key).into(), text(&entry.value).into())
                }),
                annotations: (!metadata.annotations.is_empty()).then(|| Annotations(annotations.collect())),
                owner_references: unless_empty(&metadata.owners, |owner| Owner {
                    api_version: name(&owner.api_version),
                    kind: text(&owner.kind).into(),
                    name: text(&owner.name).into(),
                    controller: owner.controller,
                }),
            },
            spec: Some(Spec {
                node_name: name(&spec.node_name),
                tolerations: unless_empty(&spec.tolerations, |one| Toleration {
                    key: name(&one.key),
                    operator: name(&one.operator),
                    value: name(&one.value),
                    effect: name(&one.effect),
                }),
                ..Spec::default()
            }),
            status: Some(Status {
                conditions: (!status.conditions.is_empty()).then_some(conditions),
                phase: name(&status.phase),
                start_time: stamp(status.start_time),
                ..Status::default()
            }),
        }
    }
}

#[derive(Message)]
struct Envelope {
    #[prost(bytes = "bytes", tag = "2")]
    raw: Bytes,
}

#[derive(Message)]
struct Refusal {
    #[prost(bytes = "bytes", tag = "3")]
    message: Bytes,
}

#[derive(Message)]
struct PodList {
    #[prost(message, required, tag = "1")]
    metadata: ListMeta,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    items: Vec<Bytes>,
}

#[derive(Message)]
struct ListMeta {
    #[prost(string, tag = "2")]
    resource_version: String,
    #[prost(string, tag = "3")]
    r#continue: String,
}

#[derive(Message)]
struct Pod {
    #[prost(message, required, tag = "1")]
    metadata: ObjectMeta,
    #[prost(message, required, tag = "2")]
    spec: PodSpec,
    #[prost(message, required, tag = "3")]
    status: PodStatus,
}

#[derive(Message)]
struct ObjectMeta {
    #[prost(bytes = "bytes", tag = "1")]
    name: Bytes,
    #[prost(bytes = "bytes", tag = "3")]
    namespace: Bytes,
    #[prost(bytes = "bytes", tag = "5")]
    uid: Bytes,
    #[prost(bytes = "bytes", tag = "6")]
    resource_version: Bytes,
    #[prost(message, optional, tag = "9")]
    deletion_timestamp: Option<Timestamp>,
    #[prost(message, repeated, tag = "11")]
    labels: Vec<MapEntry>,
    #[prost(message, repeated, tag = "12")]
    annotations: Vec<MapEntry>,
    #[prost(message, repeated, tag = "13")]
    owners: Vec<OwnerReference>,
}

#[derive(Message)]
struct MapEntry {
    #[prost(bytes = "bytes", tag = "1")]
    key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    value: Bytes,
}

#[derive(Clone, Copy, Message)]
struct Timestamp {
    #[prost(int64, optional, tag = "1")]
    seconds: Option<i64>,
}

#[derive(Message)]
struct OwnerReference {
    #[prost(bytes = "bytes", tag = "1")]
    kind: Bytes,
    #[prost(bytes = "bytes", tag = "3")]
    name: Bytes,
    #[prost(bytes = "bytes", tag = "5")]
    api_version: Bytes,
    #[prost(bool, optional, tag = "6")]
    controller: Option<bool>,
}

#[derive(Message)]
struct PodSpec {
    #[prost(bytes = "bytes", tag = "10")]
    node_name: Bytes,
    #[prost(message, repeated, tag = "22")]
    tolerations: Vec<PodToleration>,
}

#[derive(Message)]
struct PodToleration {
    #[prost(bytes = "bytes", tag = "1")]
    key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    operator: Bytes,
    #[prost(bytes = "bytes", tag = "3")]
    value: Bytes,
    #[prost(bytes = "bytes", tag = "4")]
    effect: Bytes,
}

#[derive(Message)]
struct PodStatus {
    #[prost(bytes = "bytes", tag = "1")]
    phase: Bytes,
    #[prost(message, repeated, tag = "2")]
    conditions: Vec<PodCondition>,
    #[prost(message, optional, tag = "7")]
    start_time: Option<Timestamp>,
}

#[derive(Message)]
struct PodCondition {
    #[prost(bytes = "bytes", tag = "1")]
    r#type: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    status: Bytes,
    #[prost(message, optional, tag = "4")]
    since: Option<Timestamp>,
    #[prost(bytes = "bytes", tag = "5")]
    reason: Bytes,
}

#[cfg(test)]
mod tests {
    use prost::encoding::bytes::encode;

    use super::*;

    fn message(fields: &[(u32, &[u8])]) -> Vec<u8> {
        let mut out = Vec::new();
        fields.iter().for_each(|(tag, value)| encode(*tag, &value.to_vec(), &mut out));
        out
    }

    #[test]
    fn a_page_that_is_cut_short_is_refused_and_a_damaged_one_does_not_panic() {
        let metadata = message(&[(1, b"web-\xff"), (11, &message(&[(1, b"app"), (2, b"web")])), (17, b"{}")]);
        let list = message(&[(1, &message(&[(2, b"7")])), (2, &message(&[(1, &metadata)]))]);
        let answer = [MAGIC, &message(&[(2, &list)])].concat();
        let page = pod_page(&answer.clone().into()).unwrap().unwrap();
        assert_eq!(
            (&*page.resource_version, page.pods[0].metadata.name.as_deref()),
            ("7", Some("web-\u{fffd}"))
        );
        for length in MAGIC.len() + 1..answer.len() {
            assert!(pod_page(&Bytes::copy_from_slice(&answer[..length])).unwrap().is_err(), "{length}");
        }
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut damaged = answer.clone();
            damaged[random.usize(MAGIC.len()..answer.len())] = random.u8(..);
            assert!(pod_page(&damaged.into()).is_some());
        }
    }
}
