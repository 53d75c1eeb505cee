//! The cluster as a source: four watches, and the check that backs an accusation.

mod api;
mod delivered;
mod list;
pub mod once;
mod verify;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use tokio::sync::mpsc::{self, Sender, UnboundedSender};
use tokio::task::JoinSet;
use tokio::time::Instant;

pub use self::api::{Api, ApiError, ClusterFlags};
pub use self::list::Pages;
use self::verify::Checked;
use self::watch::Watch;
use super::Input;
use crate::core::audit::{Kind, Name};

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
    checked: Vec<Checked>,
    suspects: UnboundedSender<(Name, Instant)>,
}

impl Watches {
    pub fn start(api: &Api, inputs: &Sender<Input>, requests: &Requests, tasks: &mut JoinSet<()>) -> Self {
        let mut checked = Vec::new();
        for kind in Kind::ALL {
            for (verb, succeeded) in itertools::iproduct!(["list", "watch"], [true, false]) {
                requests.counter(kind, verb, succeeded);
            }
            let (delivered, (doubts, doubted)) = (Arc::default(), mpsc::channel(1));
            let watch = Watch {
                api: api.clone(),
                kind,
                inputs: inputs.clone(),
                delivered: Arc::clone(&delivered),
                requests: requests.clone(),
            };
            tasks.spawn(watch.run(doubted));
            checked.push(Checked { kind, delivered, doubts });
        }
        let (suspects, queue) = mpsc::unbounded_channel();
        let required = checked.iter().filter(|watch| Kind::REQUIRED.contains(&watch.kind));
        tasks.spawn(verify::run(api.clone(), required.cloned().collect(), queue));
        Self { checked, suspects }
    }

    /// Proves within the core's wait that this pool's view is current, or else causes a gap.
    pub fn verify(&self, pool: Name) {
        _ = self.suspects.send((pool, Instant::now()));
    }

    pub fn list_again(&self, why: &str) {
        for watch in &self.checked {
            _ = watch.doubts.try_send(why.into());
        }
    }
}
