//! The cluster as a source: its watches, and the check that backs an accusation.

mod api;
mod body;
mod check;
mod complaint;
mod connection;
mod contexts;
mod delivered;
mod error;
mod identity;
mod kubeconfig;
mod list;
pub mod once;
mod proxy;
mod settings;
mod uids;
mod watch;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use futures_util::FutureExt;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use tokio::sync::mpsc::{self, Sender};
use tokio::task::JoinSet;

pub use self::api::Api;
use self::check::{Checked, Checker};
pub use self::connection::ClusterFlags;
pub use self::error::ApiError;
use self::identity::OwnCluster;
pub use self::list::Pages;
pub use self::uids::uids;
use self::watch::Watch;
use super::Input;
use crate::core::observation::{Kind, Name};
use crate::core::time::Time;

/// Pauses that double from half a second to 15 s, each with as much again of jitter at most.
pub fn backoff() -> ExponentialBackoff {
    let delays = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(500))
        .with_max_delay(Duration::from_secs(15));
    delays.with_jitter().without_max_times().build()
}

/// Lists and watches that have ended, by source, verb and result.
#[derive(Clone, Debug, Default)]
pub struct Requests(pub Family<[(&'static str, &'static str); 3], Counter>);

impl Requests {
    fn counter(&self, kind: Kind, verb: &'static str, succeeded: bool) -> Counter {
        let result = if succeeded { "success" } else { "error" };
        self.0.get_or_create_owned(&[("source", kind.plural()), ("verb", verb), ("result", result)])
    }

    fn count(&self, kind: Kind, verb: &'static str, succeeded: bool) {
        self.counter(kind, verb, succeeded).inc();
    }
}

/// The running watches.
pub struct Watches {
    relists: Vec<Sender<String>>,
    checker: Arc<Checker>,
    inputs: Sender<Input>,
}

impl Watches {
    pub fn start(
        api: &Api,
        with_workloads: bool,
        inputs: &Sender<Input>,
        requests: &Requests,
        tasks: &mut JoinSet<()>,
    ) -> Self {
        let (mut checked, cluster) = (Vec::new(), OwnCluster::default());
        for kind in Kind::watched(with_workloads) {
            for (verb, succeeded) in itertools::iproduct!(["list", "watch"], [true, false]) {
                requests.counter(kind, verb, succeeded);
            }
            let (delivered, (relist, told_to_relist)) = (Arc::default(), mpsc::channel(1));
            let watch = Watch {
                api: api.clone(),
                cluster: cluster.clone(),
                kind,
                inputs: inputs.clone(),
                delivered: Arc::clone(&delivered),
                requests: requests.clone(),
            };
            tasks.spawn(watch.run(told_to_relist));
            checked.push(Checked { kind, delivered, relist });
        }
        let relists = checked
            .iter()
            .filter(|watch| !watch.kind.is_workload())
            .map(|watch| watch.relist.clone())
            .collect();
        checked.retain(|watch| Kind::REQUIRED.contains(&watch.kind));
        Self { relists, checker: Arc::new(Checker::new(api.clone(), checked)), inputs: inputs.clone() }
    }

    /// Starts a check of one pool. Its result is an input, and so comes after all that it vouches for.
    pub fn check(&self, pool: Name, as_of: Time) {
        let (checker, inputs) = (self.checker.clone(), self.inputs.clone());
        tokio::spawn(async move {
            let unread = |error: &str| {
                format!("NodePool {pool} could not be read again to confirm a possible violation: {error}")
            };
            let input = match AssertUnwindSafe(checker.check(&pool)).catch_unwind().await {
                Ok(Ok(())) => Input::CheckPassed { pool, as_of },
                Ok(Err(ApiError::Behind(error))) => Input::CheckFailed { pool, error },
                Ok(Err(error)) => Input::CheckFailed { error: unread(&error.to_string()), pool },
                Err(_) => Input::CheckFailed { error: unread("the check panicked, which is a bug"), pool },
            };
            _ = inputs.send(input).await;
        });
    }

    pub fn list_again(&self, why: &str) {
        self.relists.iter().for_each(|relist| _ = relist.try_send(why.into()));
    }
}
