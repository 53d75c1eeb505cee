//! A list of pods in Kubernetes' protobuf encoding. A pod is mostly fields that are not read, and
//! protobuf skips those without looking at them, which JSON cannot.
//!
//! The field numbers are those of `generated.proto` in `k8s.io/api` and `k8s.io/apimachinery`, which
//! never change. Each function is named after the message that it reads.

use std::borrow::Cow;

use chrono::{DateTime, Datelike};
use protozero::field::{Field, FieldValue};
use protozero::{Error, Message};

use super::{Owner, POD_CONDITIONS, Spec, Status, Toleration, Workload, WorkloadMetadata, covers_disruption};
use crate::core::observation::{Name, PodLabels};
use crate::sources::object::fields::{Annotations, Conditions, Stamp};

/// A server that has no protobuf answers in JSON.
pub const ACCEPT: &str = "application/vnd.kubernetes.protobuf,application/json";
const MAGIC: &[u8] = b"k8s\0";

#[derive(Default)]
pub struct PodPage {
    pub resource_version: String,
    pub r#continue: String,
    pub pods: Vec<Workload>,
}

#[derive(Debug, thiserror::Error)]
#[error("the list of pods is not valid protobuf")]
pub struct Invalid;

/// `None` if the answer is not in protobuf.
pub fn pod_page(answer: &[u8]) -> Option<Result<PodPage, Invalid>> {
    Some(envelope(answer.strip_prefix(MAGIC)?).and_then(pod_list).map_err(|Error| Invalid))
}

/// A refusal comes in the encoding that was asked for. `None` if it is no `Status` in protobuf.
pub fn refusal_message(answer: &[u8]) -> Option<String> {
    let [message] = envelope(answer.strip_prefix(MAGIC)?).and_then(|status| texts(status, [3])).ok()?;
    Some(message.into())
}

fn envelope(bytes: &[u8]) -> Result<Message<'_>, Error> {
    find(bytes.into(), 2)?.ok_or(Error)?.get_message()
}

fn pod_list(message: Message) -> Result<PodPage, Error> {
    let mut page = PodPage::default();
    for field in message.fields() {
        match field? {
            Field { number: 1, value } => {
                [page.resource_version, page.r#continue] =
                    texts(value.get_message()?, [2, 3])?.map(Into::into)
            }
            Field { number: 2, value } => page.pods.push(pod(value.get_message()?)?),
            _ => {}
        }
    }
    Ok(page)
}

fn pod(message: Message) -> Result<Workload, Error> {
    let mut pod = Workload { kind: Some(Name::new_static("Pod")), ..Workload::default() };
    for field in message.fields() {
        let Field { number, value } = field?;
        match number {
            1 => pod.metadata = object_meta(value.get_message()?)?,
            2 => pod.spec = Some(pod_spec(value.get_message()?)?),
            3 => pod.status = Some(pod_status(value.get_message()?)?),
            _ => {}
        }
    }
    Ok(pod)
}

fn object_meta(message: Message) -> Result<WorkloadMetadata, Error> {
    let (mut metadata, mut labels) = (WorkloadMetadata::default(), Vec::new());
    for field in message.fields() {
        let Field { number, value } = field?;
        match number {
            1 => metadata.name = name(&text(&value)?),
            3 => metadata.namespace = name(&text(&value)?),
            5 => metadata.uid = name(&text(&value)?),
            9 => metadata.deletion_timestamp = time(&value)?,
            11 => labels.push(texts(value.get_message()?, [1, 2])?),
            12 => {
                let kept = &mut metadata.annotations.get_or_insert_default().0;
                let [key, value] = texts(value.get_message()?, [1, 2])?;
                kept.extend(Annotations::keeps(&key).then(|| (key.into(), value.into())));
            }
            13 => {
                let owners = metadata.owner_references.get_or_insert_with(room_for_one);
                owners.push(owner_reference(value.get_message()?)?)
            }
            _ => {}
        }
    }
    metadata.labels =
        (!labels.is_empty()).then(|| PodLabels::new(labels.iter().map(|[key, value]| (&**key, &**value))));
    Ok(metadata)
}

fn owner_reference(message: Message) -> Result<Owner, Error> {
    let [kind, owner, api_version] = texts(message, [1, 3, 5])?;
    let controller = find(message, 6)?.map(|value| value.get_bool()).transpose()?;
    Ok(Owner { api_version: name(&api_version), kind: kind.into(), name: owner.into(), controller })
}

fn pod_spec(message: Message) -> Result<Spec, Error> {
    let mut spec = Spec::default();
    for field in message.fields() {
        let Field { number, value } = field?;
        match number {
            10 => spec.node_name = name(&text(&value)?),
            22 => spec.tolerations.get_or_insert_default().extend(toleration(value.get_message()?)?),
            _ => {}
        }
    }
    Ok(spec)
}

/// `None` for one that has nothing to do with disruption.
fn toleration(message: Message) -> Result<Option<Toleration>, Error> {
    let fields = texts(message, [1, 2, 3, 4])?;
    Ok(covers_disruption(fields.each_ref().map(|field| &**field)).then(|| {
        let [key, operator, value, effect] = fields.map(|field| name(&field));
        Toleration { key, operator, value, effect }
    }))
}

fn pod_status(message: Message) -> Result<Status, Error> {
    let mut status = Status::default();
    for field in message.fields() {
        let Field { number, value } = field?;
        match number {
            1 => status.phase = name(&text(&value)?),
            2 => pod_condition(
                value.get_message()?,
                status.conditions.get_or_insert_with(|| Conditions(room_for_one())),
            )?,
            7 => status.start_time = time(&value)?,
            _ => {}
        }
    }
    Ok(status)
}

fn pod_condition(message: Message, conditions: &mut Conditions) -> Result<(), Error> {
    // Most are of no interest, and their type comes first.
    let r#type = find(message, 1)?.map(|r#type| r#type.get_bytes()).transpose()?;
    if let Some(r#type) = POD_CONDITIONS.into_iter().find(|wanted| Some(wanted.as_bytes()) == r#type) {
        let [status, reason] = texts(message, [2, 5])?;
        conditions.add(r#type, &status, || time(&find(message, 4).ok()??).ok()?, &reason, "");
    }
    Ok(())
}

/// `None` for what JSON writes as null or cannot write.
fn time(value: &FieldValue) -> Result<Option<Stamp>, Error> {
    let seconds = find(value.get_message()?, 1)?.map(|seconds| seconds.get_int64()).transpose()?;
    let time = seconds.and_then(|seconds| DateTime::from_timestamp(seconds, 0));
    Ok(time.filter(|time| (0..=9_999).contains(&time.year())).map(Stamp))
}

fn find(message: Message<'_>, number: u64) -> Result<Option<FieldValue<'_>>, Error> {
    let found = message.fields().find(|field| field.as_ref().map_or(true, |field| field.number == number));
    Ok(found.transpose()?.map(|field| field.value))
}

/// The fields with these numbers. One that is missing is empty.
fn texts<const N: usize>(message: Message<'_>, numbers: [u64; N]) -> Result<[Cow<'_, str>; N], Error> {
    let mut texts = [const { Cow::Borrowed("") }; N];
    for field in message.fields() {
        let Field { number, value } = field?;
        if let Some(index) = numbers.iter().position(|wanted| *wanted == number) {
            texts[index] = text(&value)?;
        }
    }
    Ok(texts)
}

/// Go does not promise UTF-8, and one pod must not cost us its page.
fn text<'a>(value: &FieldValue<'a>) -> Result<Cow<'a, str>, Error> {
    Ok(String::from_utf8_lossy(value.get_bytes()?))
}

/// There is rarely a second, and small blocks are much quicker to allocate.
fn room_for_one<T>() -> Vec<T> {
    Vec::with_capacity(1)
}

/// JSON leaves an empty text out.
fn name(text: &str) -> Option<Name> {
    (!text.is_empty()).then(|| text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Numbers and lengths are small enough for one byte.
    fn message(fields: &[(u8, &[u8])]) -> Vec<u8> {
        let encode = |(number, value): &(u8, &[u8])| [&[number << 3 | 2, value.len() as u8], *value].concat();
        fields.iter().flat_map(encode).collect()
    }

    #[test]
    fn a_page_that_is_cut_short_is_refused_and_a_damaged_one_does_not_panic() {
        let metadata = message(&[(1, b"web-\xff"), (11, &message(&[(1, b"app"), (2, b"web")])), (14, b"{}")]);
        let list = message(&[(1, &message(&[(2, b"7")])), (2, &message(&[(1, &metadata)]))]);
        let answer = [MAGIC, &message(&[(2, &list)])].concat();
        let page = pod_page(&answer).unwrap().unwrap();
        assert_eq!(
            (&*page.resource_version, page.pods[0].metadata.name.as_deref()),
            ("7", Some("web-\u{fffd}"))
        );
        for length in MAGIC.len()..answer.len() {
            assert!(pod_page(&answer[..length]).unwrap().is_err(), "{length}");
        }
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut damaged = answer.clone();
            damaged[random.usize(MAGIC.len()..answer.len())] = random.u8(..);
            assert!(pod_page(&damaged).is_some());
        }
    }
}
