//! While an accusation waits, proves that the watches are not behind. If they cannot be shown to
//! be current, they break, and the core sees a gap.
//!
//! A watch is current once it passes the version that its kind has now. A quiet one never does, so
//! then the suspected pools are read afresh, and it must have delivered all that they show.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_ok;
use futures_util::{FutureExt, TryStreamExt, stream};
use tokio::sync::mpsc::{Sender, UnboundedReceiver};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::api::{Api, ApiError};
use super::delivered::{Delivered, number};
use super::list::Pages;
use crate::core::audit::{Kind, Name};
use crate::core::words::list_some;
use crate::sources::object::POOL_LABEL;

/// The marks of one command share one check.
const BATCH: Duration = Duration::from_secs(1);
/// The gap must reach the core before its 10 s are over.
const DEADLINE: Duration = Duration::from_millis(8_500);
const POLL: Duration = Duration::from_millis(100);
/// How long a watch gets to prove itself before any pool is read.
const QUIET: Duration = Duration::from_millis(300);
/// How long the API server's cache gets before etcd is asked as well.
const CACHE_PATIENCE: Duration = Duration::from_millis(1_500);
/// Bounds the memory when many pools are suspected together.
const READS_AT_ONCE: usize = 4;

/// One watch, as far as checking it goes.
#[derive(Clone)]
pub struct Checked {
    pub kind: Kind,
    pub delivered: Arc<Delivered>,
    pub doubts: Sender<String>,
}

pub async fn run(api: Api, watches: Vec<Checked>, mut suspects: UnboundedReceiver<(Name, Instant)>) {
    while let Some((pool, marked)) = suspects.recv().await {
        sleep_until(marked + BATCH).await;
        let more = std::iter::from_fn(|| suspects.try_recv().ok()).map(|(pool, _)| pool);
        let pools: BTreeSet<Name> = more.chain([pool]).collect();
        for watch in &watches {
            let check = Check { api: api.clone(), watch: watch.clone(), pools: pools.clone() };
            tokio::spawn(check.run(marked + DEADLINE));
        }
    }
}

struct Check {
    api: Api,
    watch: Checked,
    pools: BTreeSet<Name>,
}

/// What a fresh read showed of one pool.
struct Reading {
    newest: u64,
    uids: BTreeSet<Name>,
}

impl Check {
    async fn run(self, deadline: Instant) {
        let pools = list_some(self.pools.iter().take(3), self.pools.len());
        let problem = match self.prove(deadline).await {
            Ok(()) => return,
            Err(Some(error)) => {
                format!("pool {pools} could not be read afresh before an accusation: {error}")
            }
            Err(None) => format!(
                "the watch is behind what a fresh read of pool {pools} shows, or that read was too slow, so everything is listed again"
            ),
        };
        _ = self.watch.doubts.try_send(problem);
    }

    /// The error is `None` if no read failed, and only the time ran out.
    async fn prove(&self, deadline: Instant) -> Result<(), Option<ApiError>> {
        let mut failure = None;
        let proof = async {
            let present = Pages::present_version(&self.api, self.watch.kind).await?;
            let wanted = version_of(Some(&present))?;
            let by_reading = async {
                sleep(QUIET).await;
                let pools = stream::iter(self.pools.iter().cloned().map(Ok));
                let read =
                    pools.try_for_each_concurrent(READS_AT_ONCE, |pool| self.catch_up(pool, &present)).await;
                read.map_err(|error| failure = Some(error))
            };
            tokio::select! {
                () = until(|| self.watch.delivered.has_reached(wanted)) => Ok(()),
                Ok(()) = by_reading => Ok(()),
            }
        };
        timeout_at(deadline, proof).await.map_err(|_| failure)?.map_err(Some)
    }

    async fn catch_up(&self, pool: Name, present: &str) -> Result<(), ApiError> {
        let delivered = &self.watch.delivered;
        let mut gone = delivered.members_of(&pool);
        let (selector, field) = match self.watch.kind {
            Kind::NodePool => ("fieldSelector", "metadata.name"),
            _ => ("labelSelector", POOL_LABEL),
        };
        let wanted = format!("{field}={pool}");
        let pages = || Pages::metadata_of(&self.api, self.watch.kind, (selector, &wanted));
        // Both are as fresh as `present`. etcd has no index of labels, and takes seconds in a large
        // cluster; the cache answers at once, but beside an old etcd may never learn that it is fresh.
        let cached = read(pages().cached(present, gone.len()));
        let stored = sleep(CACHE_PATIENCE).then(|()| read(pages()));
        let (reading, _) = select_ok([cached.boxed(), stored.boxed()]).await?;
        gone.retain(|uid| !reading.uids.contains(uid));
        until(|| delivered.has_reached(reading.newest) && delivered.has_dropped(&pool, &gone)).await;
        Ok(())
    }
}

async fn read(mut pages: Pages<'_>) -> Result<Reading, ApiError> {
    let mut reading = Reading { newest: 0, uids: BTreeSet::new() };
    while let Some(page) = pages.next().await? {
        for object in page {
            reading.newest = reading.newest.max(version_of(object.metadata.resource_version.as_deref())?);
            reading.uids.extend(object.metadata.uid);
        }
    }
    Ok(reading)
}

fn version_of(text: Option<&str>) -> Result<u64, ApiError> {
    text.and_then(number).ok_or_else(|| ApiError::Garbled("a resourceVersion is not a number".into()))
}

async fn until(holds: impl Fn() -> bool) {
    while !holds() {
        sleep(POLL).await;
    }
}
