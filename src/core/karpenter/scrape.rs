//! What one scrape of Karpenter's `/metrics` says.

use std::collections::BTreeMap;

use super::budget::PerReason;

#[derive(Debug, Default)]
pub struct Scrape {
    /// `process_start_time_seconds`, which tells one process from the next.
    pub started: Option<f64>,
    /// It lost the election, so it has no gauge and no disruption counters.
    pub standby: bool,
    /// The provider's version, not the core library's.
    pub version: Option<String>,
    pub has_unsynced_time: bool,
    /// Its cluster state is not synced, and for how many seconds if it says so.
    pub is_unsynced: bool,
    pub unsynced_seconds: u32,
    pub has_v0_series: bool,
    /// The controller that repairs nodes whatever the budgets say.
    pub has_repair_controller: bool,
    /// The disruption loop has counted its candidates: for any reason, and for repair.
    pub has_candidates: bool,
    pub has_repair_candidates: bool,
    /// Every pool that a `karpenter_nodepools_*` series names, and its gauge where it has one.
    pub pools: BTreeMap<String, PerReason<Option<i64>>>,
    pub progress: Progress,
    /// Commands started. Each has tainted at least one node.
    pub commands: PerReason<u64>,
    /// Some command has deleted a node before it launched the replacement.
    pub has_terminated_first: bool,
    /// How often the search for a single node to consolidate has run out of time.
    pub search_timeouts: u64,
    /// Claims deleted, by pool and lower-case reason.
    pub disrupted: BTreeMap<(String, String), u64>,
}

/// How far the disruption loop has got.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub candidates: PerReason<u64>,
    pub finished_runs: PerReason<u64>,
    pub errors: u64,
}

impl Scrape {
    /// A counter that falls gives a restart away even without a start time.
    pub fn continues(&self, earlier: &Self) -> bool {
        let runs = |scrape: &Self| {
            scrape.progress.finished_runs.values().fold(0, |sum: u64, runs| sum.saturating_add(*runs))
        };
        self.started == earlier.started && runs(self) >= runs(earlier)
    }
}
