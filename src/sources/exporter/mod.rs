//! Asks a running exporter's API: at its own address, or through the API server's proxy.

mod find;
mod journal;

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use http_body_util::{BodyExt, Limited};
use hyper::{StatusCode, Uri};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::find::{Found, find};
pub use self::journal::JournalReader;
use super::fetch;
use super::kube::Api;
use crate::core::coverage::Coverage;
use crate::core::terminations::Termination;
use crate::core::time::{Time, stamp};
use crate::core::words::shortened;

const DEADLINE: Duration = Duration::from_secs(15);
/// A full page of terminations, each with 50 budgets.
const MAX_ANSWER: usize = 16 << 20;
/// With 500 to a page, twice what a ledger holds.
const MAX_PAGES: usize = 800;

pub type Query<'a> = [(&'a str, Option<String>)];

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
            Self::At(url) => f.write_str(url.to_string().trim_end_matches('/')),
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
        let query = Vec::from_iter(query.iter().filter_map(|(key, value)| Some((*key, value.as_deref()?))));
        let ask = async {
            match self {
                Self::At(_) => {
                    let url = format!("{self}/api/v1/{route}?{}", serde_urlencoded::to_string(&query)?);
                    let response = fetch::get(&url.parse()?, "application/json").await?;
                    let status = response.status();
                    let body = Limited::new(response.into_body(), MAX_ANSWER).collect().await;
                    decode(status, &body.map_err(|error| anyhow!(error))?.to_bytes())
                }
                Self::Proxied { api, path, .. } => {
                    let (status, body) = api.proxied(&format!("{path}/api/v1/{route}"), &query).await?;
                    decode(status, &body)
                }
            }
        };
        let answer = tokio::time::timeout(DEADLINE, ask)
            .await
            .unwrap_or_else(|_| Err(anyhow!("it did not answer in time")));
        answer.with_context(|| format!("cannot ask the exporter at {self}"))
    }

    /// `None` from a release that does not keep it.
    pub async fn coverage(&self, times: Range<Time>) -> anyhow::Result<Option<Coverage>> {
        let query = [
            ("since", Some(stamp(times.start))),
            ("until", Some(stamp(times.end))),
            ("limit", Some("1".into())),
        ];
        let page: Option<Value> = self.ask("terminations", &query).await?;
        Ok(page.and_then(|mut page| serde_json::from_value(page["coverage"].take()).ok()))
    }

    pub async fn terminations(&self, times: Range<Time>) -> anyhow::Result<Vec<Termination>> {
        #[derive(Deserialize)]
        struct Page {
            terminations: Vec<Termination>,
            next: Option<String>,
        }
        let page = async |cursor| {
            let (since, until) = (Some(stamp(times.start)), Some(stamp(times.end)));
            let query =
                [("since", since), ("until", until), ("limit", Some("500".into())), ("cursor", cursor)];
            let page: Page = self
                .ask("terminations", &query)
                .await?
                .context("the exporter has no list of terminations")?;
            Ok((page.terminations, page.next))
        };
        all_pages(page).await
    }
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
        return serde_json::from_slice(body)
            .map(Some)
            .context("its answer is not that of a karpenter-audit exporter");
    }
    // An exporter gives an `error`, and the API server a `message`.
    let refusal: Value = serde_json::from_slice(body).unwrap_or_default();
    match (refusal["error"].as_str(), refusal["message"].as_str()) {
        (Some(_), _) if status == StatusCode::NOT_FOUND => Ok(None),
        (Some(why), _) | (_, Some(why)) => bail!("the answer was {status}: {}", shortened(why)),
        (None, None) => bail!("it answered {status}"),
    }
}
