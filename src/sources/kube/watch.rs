//! Lists and then watches one kind, for ever.
//!
//! A taint carries no time, so one that arrives late could frame Karpenter. A watch that fails or
//! overruns is therefore never resumed: it is a gap, and everything is listed again. Pods and
//! PodDisruptionBudgets accuse nobody and are costly to list, so their watches go on from where they were.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use futures_util::future::OptionFuture;
use futures_util::{StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::mpsc::Receiver;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;

use super::currency::Currency;
use super::delivered::number;
use super::error::ApiError;
use super::identity::OwnCluster;
use super::list::{self, Pages};
use super::{Feed, backoff, wait_asked_by};
use crate::core::audit::observation::Kind;
use crate::sources::fetch::root_cause;
use crate::sources::object::{KubeObject, Pool, Shape, Workload};
use crate::sources::{Change, Input};

/// The server ends each watch after this long, which proves that the connection is alive.
const TIMEOUT: Duration = Duration::from_secs(40);
/// With the timeout, still less than the shortest grace.
const OVERRUN: Duration = Duration::from_secs(10);
/// Several times the largest object that etcd stores.
const MAX_EVENT: usize = 16 << 20;

#[derive(Deserialize)]
struct WatchEvent<'a, O> {
    r#type: &'a str,
    object: O,
}

pub struct Watch {
    pub feed: Feed,
    pub cluster: OwnCluster,
    /// For the kinds that verdicts rest on.
    pub currency: Option<Currency>,
}

impl Watch {
    /// A message on `relist` makes it give up its watch and list again.
    pub async fn run(self, mut relist: Receiver<String>) {
        // Where the watch stands, if it can go on from there.
        let (mut retries, mut version) = (backoff(), None);
        loop {
            let begun = self.begin(&mut version).await;
            let started = Instant::now();
            let error = match begun {
                Err(error) => error,
                Ok(version) => {
                    // Whatever the reason was, this list is newer than it.
                    _ = relist.try_recv();
                    let Err(error) = tokio::select! {
                        biased;
                        Some(why) = relist.recv() => Err(ApiError::Behind(why)),
                        Some(behind) = OptionFuture::from(self.currency.as_ref().map(Currency::run)) => behind,
                        failure = self.follow(version) => failure,
                    };
                    self.feed.requests.count(self.feed.kind, "watch", false);
                    error
                }
            };
            version.take_if(|_| {
                !self.feed.kind.is_workload() || matches!(error, ApiError::Expired | ApiError::Garbled(_))
            });
            // Only a watch that held shows that the trouble is over.
            if started.elapsed() > OVERRUN {
                retries = backoff();
            }
            self.feed
                .send(match version {
                    Some(_) => Input::Interrupted(self.feed.kind, error.to_string()),
                    None => Input::Gap(self.feed.kind, Some(error.to_string())),
                })
                .await;
            sleep(retries.next().unwrap_or(TIMEOUT).max(wait_asked_by(&error))).await;
        }
    }

    /// Lists, unless there is a version to go on from.
    async fn begin<'a>(&self, version: &'a mut Option<String>) -> Result<&'a mut String, ApiError> {
        if let Some(known) = version {
            return self.cluster.confirm(&self.feed.api).await.map(|_| known);
        }
        let listed = self.list().await;
        self.feed.requests.count(self.feed.kind, "list", listed.is_ok());
        Ok(version.insert(listed?))
    }

    async fn list(&self) -> Result<String, ApiError> {
        self.feed.delivered.clear();
        let identity = self.cluster.confirm(&self.feed.api).await?;
        if self.feed.kind.is_workload() {
            return self.read_workloads().await;
        }
        self.feed.send(Input::Identified(Box::new(identity))).await;
        self.read_list().await
    }

    /// No check asks what these watches have delivered.
    async fn read_workloads(&self) -> Result<String, ApiError> {
        let mut pages = Pages::all(&self.feed.api, self.feed.kind);
        while let Some(page) = pages.next().await? {
            for object in page {
                self.feed.send(Input::Changed(Change::Added, Box::new(object))).await;
            }
        }
        Ok(pages.version)
    }

    async fn read_list(&self) -> Result<String, ApiError> {
        let mut pages = Pages::all(&self.feed.api, self.feed.kind);
        let sent = self.currency.as_ref().map(Currency::sending);
        while let Some(page) = pages.next().await? {
            for object in page {
                self.deliver(Change::Added, object).await;
            }
        }
        if let Some((currency, sent)) = self.currency.as_ref().zip(sent) {
            currency.begin_with(sent, &pages)?;
        }
        Ok(pages.version)
    }

    async fn follow(&self, version: &mut String) -> Result<Infallible, ApiError> {
        let (mut synced, mut just_listed) = (false, true);
        loop {
            let started = Instant::now();
            let overran = |_| {
                ApiError::Behind(format!(
                    "the watch was silent or late for over {} s, so {}",
                    OVERRUN.as_secs(),
                    if self.feed.kind.is_workload() {
                        "it is restarted"
                    } else {
                        "everything is listed again"
                    }
                ))
            };
            let ended =
                timeout(TIMEOUT + OVERRUN, self.watch_once(version, &mut synced)).await.map_err(overran)?;
            just_listed = match ended {
                // The API server sends no bookmarks for Events, so a quiet watch's version is compacted
                // away. Events outlive that by far, and a new list has all that came meanwhile.
                Err(ApiError::Expired) if self.feed.kind == Kind::Event && !just_listed => {
                    *version = timeout(OVERRUN, self.read_list()).await.map_err(overran)??;
                    self.feed.requests.count(self.feed.kind, "list", true);
                    true
                }
                other => other.map(|()| false)?,
            };
            self.feed.requests.count(self.feed.kind, "watch", true);
            // A proxy that ends every watch at once must not make us spin.
            sleep(Duration::from_millis(500).saturating_sub(started.elapsed())).await;
        }
    }

    async fn watch_once(&self, version: &mut String, synced: &mut bool) -> Result<(), ApiError> {
        let (path, seconds) = (list::path(self.feed.kind), TIMEOUT.as_secs().to_string());
        let query = [
            list::selector(self.feed.kind),
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &seconds),
            ("resourceVersion", version),
        ];
        let body = self
            .feed
            .api
            .stream(path, &query)
            .await
            .map_err(|error| list::explain_missing(self.feed.kind, error))?;
        // Not before now: with the right to list but not to watch, the list is stale at once.
        if !std::mem::replace(synced, true) {
            self.feed.send(Input::Synced(self.feed.kind)).await;
            self.reached(version).await?;
        }
        let bytes =
            StreamReader::new(body.into_data_stream().map_err(|error| io::Error::other(root_cause(&error))));
        let mut lines = FramedRead::new(bytes, LinesCodec::new_with_max_length(MAX_EVENT));
        let decode = match self.feed.kind {
            Kind::NodePool => decode::<Pool>,
            Kind::Pod | Kind::PodDisruptionBudget => decode::<Workload>,
            _ => decode::<KubeObject>,
        };
        while let Some(line) = lines.next().await {
            let (change, mut object) =
                decode(&line.map_err(|error| ApiError::Unreachable(error.to_string()))?, path)?;
            if let Some(newer) = &object.metadata.resource_version {
                newer.as_str().clone_into(version);
            }
            if let Some(change) = change {
                if let Some(currency) = &self.currency {
                    currency.before_change(number(Some(version))?).await?;
                }
                object.set_kind(self.feed.kind);
                self.deliver(change, object).await;
            }
            self.reached(version).await?;
        }
        Ok(())
    }

    async fn reached(&self, version: &str) -> Result<(), ApiError> {
        if let Some(currency) = &self.currency {
            currency.reached(number(Some(version))?).await;
        }
        Ok(())
    }

    async fn deliver(&self, change: Change, object: KubeObject) {
        if !object.matters() {
            return;
        }
        let (uid, pool) = (object.metadata.uid.clone(), object.pool().cloned().unwrap_or_default());
        self.feed.send(Input::Changed(change, Box::new(object))).await;
        if self.currency.is_some() {
            self.feed.delivered.note(uid, (change != Change::Deleted).then_some(pool));
        }
    }
}

/// A bookmark has no change.
fn decode<S: Shape>(line: &str, path: &str) -> Result<(Option<Change>, KubeObject), ApiError> {
    let event = match serde_json::from_str::<WatchEvent<S>>(line) {
        Ok(event) if event.r#type != "ERROR" => {
            WatchEvent { r#type: event.r#type, object: event.object.into() }
        }
        _ => {
            let event: WatchEvent<&RawValue> =
                serde_json::from_str(line).map_err(|error| ApiError::Garbled(error.to_string()))?;
            let raw = event.object.get();
            if event.r#type == "ERROR" {
                let status: serde_json::Value = serde_json::from_str(raw).unwrap_or_default();
                let code = status["code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(500);
                return Err(ApiError::from_status(code, raw.as_bytes(), path));
            }
            WatchEvent { r#type: event.r#type, object: KubeObject::decode::<S>(raw) }
        }
    };
    let change = match event.r#type {
        "ADDED" => Some(Change::Added),
        "MODIFIED" => Some(Change::Modified),
        "DELETED" => Some(Change::Deleted),
        _ => None,
    };
    Ok((change, event.object))
}
