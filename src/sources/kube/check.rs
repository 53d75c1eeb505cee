//! Checks that the watches have delivered every change to one pool. An accusation needs that, and sooner
//! than `currency` can show it of a large kind.
//!
//! A watch is current once it passes the version that its kind has now. A quiet one never does, so
//! then the pool is read afresh, and the watch must have delivered all that the read shows. A check
//! that fails or comes late leaves its mark unproven, and changes nothing for other pools.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{join_all, select_ok};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::api::Api;
use super::delivered::{Delivered, Expected, number};
use super::error::ApiError;
use super::list::Pages;
use crate::core::audit::observation::Kind;
use crate::sources::object::POOL_LABEL;

/// By then the mark has settled, so an answer would be of no use.
const DEADLINE: Duration = Duration::from_secs(9);
/// The audit allows for no more lag than this, so a watch that is further behind is listed again.
pub const CATCH_UP: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(100);
/// How long a watch gets to prove itself before the pool is read.
const QUIET: Duration = Duration::from_millis(300);
/// How long the API server's cache gets before etcd is asked as well.
const CACHE_PATIENCE: Duration = Duration::from_millis(1_500);
/// Reads take turns, which bounds the memory when many pools are checked together. None waits long
/// for its turn, or slow pools would blind the others.
const READS_AT_ONCE: usize = 4;
const TURN_PATIENCE: Duration = Duration::from_secs(2);

/// One watch, as far as checking it goes.
#[derive(Clone)]
pub struct Checked {
    pub kind: Kind,
    pub delivered: Arc<Delivered>,
    /// A message makes it list again, and says why.
    pub relist: Sender<String>,
}

pub struct Checker {
    api: Api,
    watches: Vec<Checked>,
    turns: Semaphore,
}

impl Checker {
    pub fn new(api: Api, watches: Vec<Checked>) -> Self {
        Self { api, watches, turns: Semaphore::new(READS_AT_ONCE) }
    }

    pub async fn check(&self, pool: &str) -> Result<(), ApiError> {
        let deadline = Instant::now() + DEADLINE;
        join_all(self.watches.iter().map(|watch| self.check_watch(watch, pool, deadline)))
            .await
            .into_iter()
            .collect()
    }

    async fn check_watch(&self, watch: &Checked, pool: &str, deadline: Instant) -> Result<(), ApiError> {
        let late = || ApiError::TooSlow(DEADLINE);
        let mut nothing = Pages::version_of(&self.api, watch.kind);
        timeout_at(deadline, nothing.next()).await.map_err(|_| late())??;
        let present = nothing.version;
        let (delivered, wanted) = (&watch.delivered, number(Some(&present))?);
        let passed = || delivered.has_reached(wanted);
        let read = tokio::select! {
            () = until(passed) => return Ok(()),
            read = timeout_at(deadline, self.read_afresh(watch, pool, &present)) => read.unwrap_or(Err(late())),
        };
        let expected = match read {
            Ok(expected) => expected,
            Err(error) => return timeout_at(deadline, until(passed)).await.map_err(|_| error),
        };
        let caught_up = || passed() || delivered.has_all(&expected);
        timeout(CATCH_UP, until(caught_up)).await.map_err(|_| {
            let why = format!(
                "the watch is behind what a fresh read of NodePool {pool} shows, so everything is listed again"
            );
            _ = watch.relist.try_send(why.clone());
            ApiError::Behind(why)
        })
    }

    async fn read_afresh(&self, watch: &Checked, pool: &str, present: &str) -> Result<Expected, ApiError> {
        sleep(QUIET).await;
        let _turn = timeout(TURN_PATIENCE, self.turns.acquire()).await;
        let known = watch.delivered.expect(Some(pool));
        let (selector, field) = match watch.kind {
            Kind::NodePool => ("fieldSelector", "metadata.name"),
            _ => ("labelSelector", POOL_LABEL),
        };
        let wanted = format!("{field}={pool}");
        let pages = || Pages::metadata_of(&self.api, watch.kind, (selector, &wanted));
        // Both are as fresh as `present`. etcd has no index of labels, and takes seconds in a large
        // cluster; the cache answers at once, but beside an old etcd may never learn that it is fresh.
        let cached = read(pages().cached(present, known.unread()), known.clone());
        let stored = sleep(CACHE_PATIENCE).then(|()| read(pages(), known));
        Ok(select_ok([cached.boxed(), stored.boxed()]).await?.0)
    }
}

async fn read(mut pages: Pages<'_>, mut expected: Expected) -> Result<Expected, ApiError> {
    while let Some(page) = pages.next().await? {
        expected.add(page)?;
    }
    Ok(expected)
}

async fn until(holds: impl Fn() -> bool) {
    while !holds() {
        sleep(POLL).await;
    }
}
