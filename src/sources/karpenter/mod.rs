//! Scrapes the leading Karpenter's `/metrics`.

pub mod exposition;
mod installed;
mod leader;
mod sample;

use std::error::Error;
use std::str::FromStr;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use anyhow::{anyhow, bail};
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::Uri;
use hyper::body::Body;
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep, timeout};

use self::exposition::Filter;
pub use self::installed::Installed;
use self::leader::Finder;
use super::kube::{Api, backoff};
use super::{Input, fetch};

/// A counter's rise must show within the 10 s that a conclusion waits.
const INTERVAL: Duration = Duration::from_secs(5);
const DEADLINE: Duration = Duration::from_secs(30);
const MAX_BODY_MIB: usize = 1_024;

#[derive(Clone, Debug)]
pub enum Endpoint {
    /// Managed Karpenter has no metrics to read.
    None,
    Url(Uri),
}

impl FromStr for Endpoint {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        if text.eq_ignore_ascii_case("none") {
            return Ok(Self::None);
        }
        let url = fetch::parse_url(text)?;
        Ok(Self::Url(if url.path() == "/" && url.query().is_none() {
            format!("{url}metrics").parse()?
        } else {
            url
        }))
    }
}

pub enum Target {
    Fixed(Uri),
    Leader(Finder),
}

impl Target {
    /// `None` if there is nothing to scrape.
    pub fn new(endpoint: Option<Endpoint>, api: &Api, namespace: Option<String>) -> Option<Self> {
        match endpoint {
            Some(Endpoint::None) => None,
            Some(Endpoint::Url(url)) => Some(Self::Fixed(url)),
            None => Some(Self::Leader(Finder::new(api.clone(), namespace))),
        }
    }

    async fn scrape(&mut self) -> anyhow::Result<Input> {
        let url = match self {
            Self::Fixed(url) => url.clone(),
            Self::Leader(finder) => finder.url().await?,
        };
        let late = |_| Err(anyhow!("no complete answer within {} s", DEADLINE.as_secs()));
        timeout(DEADLINE, read(&url)).await.unwrap_or_else(late).map_err(|error| {
            if let Self::Leader(finder) = self {
                finder.forget();
            }
            let url = fetch::shown(&url);
            anyhow!("cannot scrape Karpenter at {url}: {error}. Check that it runs and that its port can be reached from here, or give --karpenter-url")
        })
    }
}

pub async fn run(mut target: Target, inputs: Sender<Input>, seconds: Gauge<f64, AtomicU64>) {
    let mut retries = backoff();
    loop {
        let started = Instant::now();
        let scrape = target.scrape().await;
        let took = started.elapsed();
        seconds.set(took.as_secs_f64());
        let (input, pause) = match scrape {
            Ok(input) => {
                retries = backoff();
                // Karpenter pays for every scrape, so a slow one is asked for less often.
                (input, INTERVAL.saturating_sub(took).max((took * 3).min(DEADLINE)))
            }
            Err(error) => {
                (Input::ScrapeFailed(error.to_string()), retries.next().unwrap_or(INTERVAL).min(INTERVAL * 2))
            }
        };
        if inputs.send(input).await.is_err() {
            return;
        }
        sleep(pause).await;
    }
}

async fn read(url: &Uri) -> anyhow::Result<Input> {
    let response = fetch::get(url, "text/plain;version=0.0.4").await?;
    if !response.status().is_success() {
        bail!("it answered {}", response.status());
    }
    read_body(response.into_body(), MAX_BODY_MIB).await
}

async fn read_body(
    mut body: impl Body<Data = Bytes, Error: Error + 'static> + Unpin,
    max_mib: usize,
) -> anyhow::Result<Input> {
    let (mut filter, mut size) = (Filter::default(), 0);
    while let Some(frame) = body.frame().await {
        let Ok(chunk) = frame.map_err(|error| anyhow!(fetch::root_cause(&error)))?.into_data() else {
            continue;
        };
        size += chunk.len();
        if size > max_mib << 20 {
            bail!("the answer is over the limit of {max_mib} MiB");
        }
        filter.push(&chunk)?;
        // One thread serves everything, and a huge scrape must not keep it.
        tokio::task::yield_now().await;
    }
    Ok(Input::scrape(filter.finish()?)?)
}

#[cfg(test)]
mod tests {
    use std::iter::repeat;

    use http_body_util::Full;

    use super::*;

    #[tokio::test]
    async fn a_scrape_is_read_up_to_its_limit_and_refused_past_it() {
        let of_size = |size: usize| {
            Full::from("karpenter_build_info 1\n".bytes().chain(repeat(b' ')).take(size).collect::<Vec<_>>())
        };
        assert!(matches!(read_body(of_size(1 << 20), 1).await, Ok(Input::Scrape(..))));
        let refused = read_body(of_size((1 << 20) + 1), 1).await.unwrap_err();
        assert_eq!(refused.to_string(), "the answer is over the limit of 1 MiB");
    }
}
