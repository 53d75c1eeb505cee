//! Asks a running exporter's API: at its own address, or through the API server's proxy.

mod find;
mod identity;
mod journal;

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use http_body_util::{BodyExt, Limited};
use hyper::{StatusCode, Uri};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub use self::find::{Found, find};
pub use self::identity::{Audits, Identity};
pub use self::journal::JournalReader;
use super::fetch;
use super::kube::Api;
use crate::core::audit::terminations::Termination;
use crate::core::basics::text::shortened;
use crate::core::basics::time::{Time, stamp};
use crate::core::evidence::coverage::Coverage;

/// `demo` sends it with every answer.
const RECORDING_HEADER: &str = "karpenter-audit-recording";
const DEADLINE: Duration = Duration::from_secs(15);
/// Several times the largest page.
const MAX_ANSWER: usize = 16 << 20;
/// More than a full ledger takes, with 250 pods on each node.
const MAX_PAGES: usize = 5_000;

pub type Query<'a> = [(&'a str, Option<String>)];

struct Reply<T> {
    /// `None` if the exporter knows no such thing.
    body: Option<T>,
    is_recording: bool,
}

#[derive(Clone)]
pub enum Exporter {
    At(Uri),
    Proxied {
        api: Api,
        /// That of the `proxy` of its pod or Service.
        path: String,
        name: String,
    },
}

impl fmt::Display for Exporter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(url) => f.write_str(&fetch::shown(url)),
            Self::Proxied { name, .. } => f.write_str(name),
        }
    }
}

impl Exporter {
    /// The one that a port-forward leads to, if anything at all listens there.
    pub async fn local() -> Option<Self> {
        tokio::net::TcpStream::connect("127.0.0.1:9810").await.ok()?;
        Some(Self::At(Uri::from_static("http://127.0.0.1:9810")))
    }

    /// `None` if the exporter knows no such thing. `route` is below `/api/v1/`.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        route: &str,
        query: &Query<'_>,
    ) -> anyhow::Result<Option<T>> {
        Ok(self.request(route, query).await?.body)
    }

    async fn request<T: DeserializeOwned>(&self, route: &str, query: &Query<'_>) -> anyhow::Result<Reply<T>> {
        let query = Vec::from_iter(query.iter().filter_map(|(key, value)| Some((*key, value.as_deref()?))));
        let ask = async {
            match self {
                Self::At(base) => {
                    // A gateway in front of the exporter may want the URL's own query.
                    let own = base.query().map(|own| format!("{own}&")).unwrap_or_default();
                    let url = format!("{self}/api/v1/{route}?{own}{}", serde_urlencoded::to_string(&query)?);
                    let (head, body) = fetch::get(&url.parse()?, "application/json").await?.into_parts();
                    let body = Limited::new(body, MAX_ANSWER).collect().await;
                    let body = decode(head.status, &body.map_err(|error| anyhow!(error))?.to_bytes())?;
                    Ok(Reply { body, is_recording: head.headers.contains_key(RECORDING_HEADER) })
                }
                Self::Proxied { api, path, .. } => {
                    let (status, body) = api.proxied(&format!("{path}/api/v1/{route}"), &query).await?;
                    Ok(Reply { body: decode(status, &body)?, is_recording: false })
                }
            }
        };
        let answer = tokio::time::timeout(DEADLINE, ask)
            .await
            .unwrap_or_else(|_| Err(anyhow!("it did not answer in time")));
        answer.with_context(|| format!("cannot ask the exporter at {self}"))
    }

    /// With what was observed of that time. Their pods and timelines are left out, since a month has too many.
    pub async fn terminations(&self, times: Range<Time>) -> anyhow::Result<(Vec<Termination>, Coverage)> {
        let page = async |limit: &str, cursor| -> anyhow::Result<Page> {
            let (since, until) = (Some(stamp(times.start)), Some(stamp(times.end)));
            let query =
                [("since", since), ("until", until), ("limit", Some(limit.into())), ("cursor", cursor)];
            self.ask("terminations", &query).await?.context("the exporter has no list of terminations")
        };
        let coverage = page("1", None).await?.coverage;
        let terminations = all_pages(async |cursor| {
            let mut page = page("500", cursor).await?;
            for one in &mut page.terminations {
                (one.pods, one.evidence.timeline) = Default::default();
            }
            Ok((page.terminations, page.next))
        });
        Ok((terminations.await?, coverage))
    }
}

#[derive(Deserialize)]
struct Page {
    terminations: Vec<Termination>,
    coverage: Coverage,
    next: Option<String>,
}

/// `page` takes a cursor, and gives some items and the next cursor.
async fn all_pages<T>(
    page: impl AsyncFn(Option<String>) -> anyhow::Result<(Vec<T>, Option<String>)>,
) -> anyhow::Result<Vec<T>> {
    let (mut all, mut cursor) = (Vec::new(), None);
    for _ in 0..MAX_PAGES {
        let (items, next) = page(cursor).await?;
        all.extend(items);
        cursor = next;
        if cursor.is_none() {
            return Ok(all);
        }
    }
    bail!("the exporter's list is over the limit of {MAX_PAGES} pages")
}

fn decode<T: DeserializeOwned>(status: StatusCode, body: &[u8]) -> anyhow::Result<Option<T>> {
    if status == StatusCode::OK {
        // The parser's error would quote the answer, and whatever gave that may have repeated the URL.
        return serde_json::from_slice(body)
            .map(Some)
            .map_err(|_| anyhow!("its answer is not that of a karpenter-audit exporter of this release"));
    }
    // An exporter gives nothing but an `error`, and the API server a `Status`. A gateway is not quoted.
    let refusal: Map<String, Value> = serde_json::from_slice(body).unwrap_or_default();
    let text = |field| refusal.get(field).and_then(Value::as_str);
    match (text("error"), text("message")) {
        (Some(_), _) if refusal.len() == 1 && status == StatusCode::NOT_FOUND => Ok(None),
        (Some(why), _) if refusal.len() == 1 => bail!("the answer was {status}: {}", shortened(why)),
        (_, Some(why)) if text("kind") == Some("Status") => {
            bail!("the answer was {status}: {}", shortened(why))
        }
        _ => bail!("it answered {status}"),
    }
}
