//! The cluster as a source: its watches, and the evidence that they are current.

mod api;
mod body;
mod check;
mod complaint;
mod connection;
mod contexts;
mod currency;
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
use chrono::SubsecRound;
use futures_util::FutureExt;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use tokio::sync::Notify;
use tokio::sync::mpsc::{self, Sender};
use tokio::task::JoinSet;

pub use self::api::Api;
use self::check::{Checked, Checker};
pub use self::connection::ClusterFlags;
use self::currency::Currency;
use self::delivered::Delivered;
pub use self::error::ApiError;
use self::identity::OwnCluster;
pub use self::list::Pages;
pub use self::uids::uids;
use self::watch::Watch;
use super::Input;
use crate::core::audit::observation::Kind;
use crate::core::basics::Name;
use crate::core::basics::time::Time;

const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);

/// The clock by which the audit goes.
pub type Clock = Arc<dyn Fn() -> Time + Send + Sync>;

fn wait_asked_by(error: &ApiError) -> Duration {
    match error {
        ApiError::Throttled(Some(wait)) => LONGEST_RETRY_AFTER.min(*wait),
        _ => Duration::ZERO,
    }
}

/// Pauses that double from half a second to 15 s, each with as much again of jitter at most.
pub fn backoff() -> ExponentialBackoff {
    let delays = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(500))
        .with_max_delay(Duration::from_secs(15));
    delays.with_jitter().without_max_times().build()
}

/// Lists, watches and probes that have ended, by source, verb and result.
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

/// One kind on its way from the API server to the audit.
#[derive(Clone)]
struct Feed {
    api: Api,
    kind: Kind,
    inputs: Sender<Input>,
    delivered: Arc<Delivered>,
    requests: Requests,
}

impl Feed {
    /// The audit stops listening only when the process is about to end.
    async fn send(&self, input: Input) {
        _ = self.inputs.send(input).await;
    }
}

/// The running watches.
pub struct Watches {
    relists: Vec<Sender<String>>,
    checker: Arc<Checker>,
    inputs: Sender<Input>,
    pub clock: Clock,
    /// Its waiters probe their watches at once, as is worth doing before a stop.
    pub hurry: Arc<Notify>,
}

impl Watches {
    pub fn start(
        api: &Api,
        with_workloads: bool,
        inputs: &Sender<Input>,
        requests: &Requests,
        clock: impl Fn() -> Time + Send + Sync + 'static,
        tasks: &mut JoinSet<()>,
    ) -> Self {
        // A trace holds milliseconds, and its replay must see the very times that we did.
        let clock: Clock = Arc::new(move || clock().trunc_subsecs(3));
        let (mut checked, cluster, hurry) = (Vec::new(), OwnCluster::default(), Arc::<Notify>::default());
        for kind in Kind::watched(with_workloads) {
            let is_probed = Kind::REQUIRED.contains(&kind);
            let verbs = ["list", "watch"].into_iter().chain(is_probed.then_some("probe"));
            for (verb, succeeded) in itertools::iproduct!(verbs, [true, false]) {
                requests.counter(kind, verb, succeeded);
            }
            let (delivered, (relist, told_to_relist)) = (Arc::default(), mpsc::channel(1));
            let feed = Feed {
                api: api.clone(),
                kind,
                inputs: inputs.clone(),
                delivered: Arc::clone(&delivered),
                requests: requests.clone(),
            };
            let currency = is_probed.then(|| Currency::new(feed.clone(), clock.clone(), hurry.clone()));
            let watch = Watch { feed, cluster: cluster.clone(), currency };
            tasks.spawn(watch.run(told_to_relist));
            checked.push(Checked { kind, delivered, relist });
        }
        let relists = checked
            .iter()
            .filter(|watch| !watch.kind.is_workload())
            .map(|watch| watch.relist.clone())
            .collect();
        checked.retain(|watch| Kind::REQUIRED.contains(&watch.kind));
        Self {
            relists,
            checker: Arc::new(Checker::new(api.clone(), checked)),
            inputs: inputs.clone(),
            clock,
            hurry,
        }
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
