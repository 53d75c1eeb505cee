//! How many risks there are. Counting them walks every pod, which a scrape must not have to wait for.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chrono::TimeDelta;
use itertools::Itertools;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::Question;
use super::moment::Moment;
use crate::core::answers::impact::RiskCounts;
use crate::core::auditor::Snapshot;
use crate::core::basics::time::Time;

const KEPT_FOR: TimeDelta = TimeDelta::seconds(30);
/// After this the last count is given, and the new one is there for the next request.
const PATIENCE: Duration = Duration::from_millis(50);

#[derive(Clone, Default)]
pub struct LastRiskCounts(Arc<Mutex<Counted>>);

#[derive(Default)]
struct Counted {
    /// When the latest count was begun, and whether pods could then be seen.
    begun: Option<(Time, bool)>,
    counts: RiskCounts,
}

impl LastRiskCounts {
    fn lock(&self) -> MutexGuard<'_, Counted> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn takes_turn(&self, snapshot: &Snapshot) -> bool {
        let begun = &mut self.lock().begun;
        let is_due = begun.is_none_or(|(at, saw_pods)| {
            (snapshot.at - at).abs() >= KEPT_FOR || saw_pods != snapshot.sees_pods
        });
        if is_due {
            *begun = Some((snapshot.at, snapshot.sees_pods));
        }
        is_due
    }
}

impl Moment<'_> {
    /// There are none while nodes cannot be read.
    pub async fn risk_counts(&self, snapshot: &Snapshot) -> RiskCounts {
        if !snapshot.sees_nodes {
            return RiskCounts::new();
        }
        let last = &self.site.risk_counts;
        if last.takes_turn(snapshot)
            && let Some(view) = self.site.audit.ask(Question::View).await
        {
            let (last, findings) = (
                last.clone(),
                snapshot.findings().map(|(pool, one)| (pool.clone(), one.clone())).collect_vec(),
            );
            let count = move || {
                let counts = view.count_risks(findings.iter().map(|(pool, one)| (pool, one)));
                last.lock().counts = counts;
                drop(view);
                mimalloc::collect(true);
            };
            _ = timeout(PATIENCE, spawn_blocking(count)).await;
        }
        last.lock().counts.clone()
    }
}
