//! Asks a running exporter's API.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use http_body_util::{BodyExt, Limited};
use hyper::{StatusCode, Uri};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::fetch;
use crate::core::terminations::Termination;
use crate::core::time::{Time, stamp};

const DEADLINE: Duration = Duration::from_secs(15);
/// A full page of terminations, each with 50 budgets.
const MAX_ANSWER: usize = 16 << 20;
/// With 500 to a page, twice what a ledger holds.
const MAX_PAGES: usize = 800;

/// Whether anything at all listens there.
pub async fn is_there(exporter: &Uri) -> bool {
    let Some(address) = exporter.authority() else { return false };
    tokio::net::TcpStream::connect(address.as_str()).await.is_ok()
}

/// `None` if the exporter knows no such thing. `route` is below `/api/v1/`.
pub async fn ask<T: DeserializeOwned>(exporter: &Uri, route: &str) -> anyhow::Result<Option<T>> {
    let url = format!("{}/api/v1/{route}", exporter.to_string().trim_end_matches('/')).parse()?;
    let ask = async {
        let response = fetch::get(&url, "application/json").await?;
        let is_ours = response.headers().get("content-type").is_some_and(|kind| kind == "application/json");
        let status = response.status();
        let body =
            Limited::new(response.into_body(), MAX_ANSWER).collect().await.map_err(|error| anyhow!(error))?;
        match status {
            StatusCode::OK => serde_json::from_slice(&body.to_bytes())
                .map(Some)
                .context("it does not answer as karpenter-audit does"),
            StatusCode::NOT_FOUND if is_ours => Ok(None),
            _ => bail!("it answered {status}"),
        }
    };
    let answer =
        tokio::time::timeout(DEADLINE, ask).await.unwrap_or_else(|_| Err(anyhow!("no answer in time")));
    answer.with_context(|| format!("cannot ask the exporter at {exporter}"))
}

pub async fn terminations(exporter: &Uri, times: Range<Time>) -> anyhow::Result<Vec<Termination>> {
    #[derive(Deserialize)]
    struct Page {
        terminations: Vec<Termination>,
        next: Option<String>,
    }
    let (mut all, mut cursor) = (Vec::new(), None);
    for _ in 0..MAX_PAGES {
        let query = [
            ("since", Some(stamp(times.start))),
            ("until", Some(stamp(times.end))),
            ("limit", Some("500".into())),
            ("cursor", cursor),
        ];
        let query = serde_urlencoded::to_string(Vec::from_iter(
            query.into_iter().filter_map(|(key, value)| Some((key, value?))),
        ))?;
        let page: Page = ask(exporter, &format!("terminations?{query}"))
            .await?
            .context("the exporter has no list of terminations")?;
        all.extend(page.terminations);
        cursor = page.next;
        if cursor.is_none() {
            return Ok(all);
        }
    }
    bail!("the exporter's list of terminations does not end")
}
