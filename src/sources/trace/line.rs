//! One line of a trace.

use std::borrow::Cow;

use chrono::TimeDelta;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::core::audit::observation::{Assurance, Current, Kind};
use crate::core::basics::time::{self, Time};
use crate::sources::object::{KubeObject, Pool, Shape, Workload};
use crate::sources::{Change, Input};

#[derive(Deserialize)]
struct Line<'a, O, T> {
    #[serde(borrow)]
    at: Cow<'a, str>,
    #[serde(borrow)]
    r#type: Cow<'a, str>,
    object: Option<O>,
    kind: Option<T>,
    body: Option<T>,
    error: Option<T>,
    nodepool: Option<T>,
    as_of: Option<T>,
    name: Option<T>,
    proofs: Option<serde_json::Value>,
    currency: Option<serde_json::Value>,
    clock_offset_ms: Option<serde_json::Value>,
}

pub fn parse(bytes: &[u8]) -> Result<(Time, Input), String> {
    let text = str::from_utf8(bytes).map_err(|_| "it is not UTF-8 text")?;
    let mut line = match serde_json::from_str::<Line<Box<KubeObject>, String>>(text) {
        Ok(line) => line,
        Err(_) => parse_leniently::<KubeObject>(text)?,
    };
    match line.object.as_ref().and_then(|object| object.kind()) {
        Some(Kind::NodePool) => line.object = object_as::<Pool>(text)?,
        Some(Kind::Pod | Kind::PodDisruptionBudget) => line.object = object_as::<Workload>(text)?,
        _ => {}
    }
    let at = time::parse(&line.at).map_err(|error| error.to_string())?;
    let missing = |field: &str| format!("{} has no `{field}`", line.r#type);
    let changed = |change, object: Option<_>| {
        object.map(|object| Input::Changed(change, object)).ok_or_else(|| missing("object"))
    };
    let kind = || line.kind.as_deref().map(|kind| kind.parse().ok()).ok_or_else(|| missing("kind"));
    let pool = || line.nodepool.as_deref().map(Into::into).ok_or_else(|| missing("nodepool"));
    let as_of = || {
        time::parse(line.as_of.as_deref().ok_or_else(|| missing("as_of"))?).map_err(|error| error.to_string())
    };
    let input = match &*line.r#type {
        "ADDED" => changed(Change::Added, line.object)?,
        "MODIFIED" => changed(Change::Modified, line.object)?,
        "DELETED" => changed(Change::Deleted, line.object)?,
        "SYNCED" => kind()?.map_or(Input::TimePassed, Input::Synced),
        "GAP" => kind()?.map_or(Input::TimePassed, |kind| Input::Gap(kind, line.error)),
        "INTERRUPTED" => {
            kind()?.map_or(Input::TimePassed, |kind| Input::Interrupted(kind, line.error.unwrap_or_default()))
        }
        "STARTED" if line.currency == Some(true.into()) => Input::Started(Assurance::Currency),
        "STARTED" if line.proofs == Some(true.into()) => Input::Started(Assurance::Checks),
        "CURRENT" => {
            let offset = line.clock_offset_ms.as_ref().map_or(Some(0), serde_json::Value::as_i64);
            let clock_offset = offset
                .and_then(TimeDelta::try_milliseconds)
                .ok_or("`clock_offset_ms` is not a whole number")?;
            let as_of = as_of()?;
            kind()?.map_or(Input::TimePassed, |kind| Input::Current(Current { kind, as_of, clock_offset }))
        }
        "CLUSTER" => line.name.as_deref().map_or(Input::TimePassed, |name| Input::Named(name.into())),
        "PROOF" => Input::CheckPassed { pool: pool()?, as_of: as_of()? },
        "PROOF_FAILED" => Input::CheckFailed { pool: pool()?, error: line.error.unwrap_or_default() },
        "SCRAPE" => Input::scrape(line.body.ok_or_else(|| missing("body"))?)
            .unwrap_or_else(|error| Input::ScrapeFailed(error.to_string())),
        "SCRAPE_FAILED" => Input::ScrapeFailed(line.error.unwrap_or_else(|| "the scrape failed".into())),
        _ => Input::TimePassed,
    };
    Ok((at, input))
}

fn object_as<S: Shape>(text: &str) -> Result<Option<Box<KubeObject>>, String> {
    match serde_json::from_str::<Line<S, String>>(text) {
        Ok(line) => Ok(line.object.map(|object| Box::new(object.into()))),
        Err(_) => Ok(parse_leniently::<S>(text)?.object),
    }
}

/// For an object that does not decode, or a type of line whose fields mean something else.
fn parse_leniently<S: Shape>(text: &str) -> Result<Line<'_, Box<KubeObject>, String>, String> {
    let line: Line<&RawValue, &RawValue> = serde_json::from_str(text.trim_end())
        .map_err(|error| error.to_string().replace("line 1 column", "column"))?;
    // Such an object could not even be named in a warning.
    let object = line.object.map(|raw| KubeObject::salvage::<S>(raw.get())).transpose().map_err(|error| {
        format!("its object cannot be read within the limit of 128 levels of nesting: {error}")
    })?;
    let string = |raw: Option<&RawValue>| serde_json::from_str(raw?.get()).ok();
    Ok(Line {
        at: line.at,
        r#type: line.r#type,
        object: object.map(Box::new),
        kind: string(line.kind),
        body: string(line.body),
        error: string(line.error),
        nodepool: string(line.nodepool),
        as_of: string(line.as_of),
        name: string(line.name),
        proofs: line.proofs,
        currency: line.currency,
        clock_offset_ms: line.clock_offset_ms,
    })
}
