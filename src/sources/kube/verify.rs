//! While an accusation waits, reads its pool afresh to prove that the watches are not behind.
//! If they cannot be shown to be current, they break, and the core sees a gap.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::{Sender, UnboundedReceiver};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::api::{Api, ApiError};
use super::delivered::{Delivered, number};
use super::list::Pages;
use crate::core::audit::{Kind, Name};
use crate::sources::object::POOL_LABEL;

/// The marks of one command share one read.
const BATCH: Duration = Duration::from_secs(1);
/// The gap must reach the core before its 10 s are over.
const DEADLINE: Duration = Duration::from_millis(8_500);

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
        for pool in more.chain([pool]).collect::<BTreeSet<_>>() {
            for watch in &watches {
                tokio::spawn(check(api.clone(), watch.clone(), pool.clone(), marked + DEADLINE));
            }
        }
    }
}

async fn check(api: Api, watch: Checked, pool: Name, deadline: Instant) {
    let problem = match timeout_at(deadline, catch_up(&api, &watch, &pool)).await {
        Ok(Ok(())) => return,
        Ok(Err(error)) => format!("pool {pool} could not be read afresh before an accusation: {error}"),
        Err(_) => format!(
            "the watch is behind what a fresh read of pool {pool} shows, so everything is listed again"
        ),
    };
    _ = watch.doubts.try_send(problem);
}

async fn catch_up(api: &Api, watch: &Checked, pool: &str) -> Result<(), ApiError> {
    let (selector, field) = match watch.kind {
        Kind::NodePool => ("fieldSelector", "metadata.name"),
        _ => ("labelSelector", POOL_LABEL),
    };
    let wanted = format!("{field}={pool}");
    let mut gone = watch.delivered.members_of(pool);
    let mut pages = Pages::metadata_of(api, watch.kind, (selector, &wanted));
    let mut newest = 0;
    while let Some(page) = pages.next().await? {
        for object in page {
            let version = object.metadata.resource_version.as_deref().and_then(number);
            newest = newest
                .max(version.ok_or_else(|| ApiError::Garbled("a resourceVersion is not a number".into()))?);
            gone.remove(&object.metadata.uid.unwrap_or_default());
        }
    }
    while !watch.delivered.has_caught_up(newest, pool, &gone) {
        sleep(Duration::from_millis(100)).await;
    }
    Ok(())
}
