//! One run of an exporter's ledger in the test's own process, and the ledgers that it starts from.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::thread::JoinHandle;

use chrono::{SubsecRound, TimeDelta, Utc};
use karpenter_audit::core::audit::cluster::ClusterIdentity;
use karpenter_audit::core::audit::terminations::Termination;
use karpenter_audit::core::auditor::Report;
use karpenter_audit::core::basics::spans::{Span, Spans};
use karpenter_audit::core::basics::time::Time;
use karpenter_audit::core::evidence::journal::Note;
use karpenter_audit::outputs::ledger::{
    Beginning, Filter, FirstSight, Ledger, Origin, Ownership, Store, StoreError,
};
use rusqlite::Connection;
use tempfile::TempDir;

/// Written by the first release, in the end-to-end test that kills it. It must never be made anew.
pub const FIRST_RELEASE: &str = "tests/fixtures/ledger-v1.sqlite";
/// Written by the second release beside a real API server, over two runs. It must never be made anew.
pub const SECOND_RELEASE: &str = "tests/fixtures/ledger-v2.sqlite";
pub const ALWAYS: Span = Span { start: Time::UNIX_EPOCH, end: Time::MAX_UTC };
/// That of the cluster in which the second release's ledger was written.
const FLOW_SCHEMA: &str = "1eab43f0-5d02-4411-94ac-40e2ec08596a";

pub fn file(folder: &TempDir) -> PathBuf {
    folder.path().join("ledger.sqlite")
}

pub fn copy_of(fixture: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::copy(fixture, file(&folder)).unwrap();
    folder
}

pub fn alter(folder: &TempDir, statements: &str) {
    Connection::open(file(folder)).unwrap().execute_batch(statements).unwrap();
}

/// Negative days are in the future.
pub fn days_ago(days: i64) -> Time {
    static NOW: LazyLock<Time> = LazyLock::new(|| Utc::now().trunc_subsecs(0));
    *NOW - TimeDelta::days(days)
}

pub fn between(start: Time, end: Time) -> Span {
    Span { start, end }
}

pub fn watched(span: Span) -> Report {
    Report::Noted(Note::Watched(span))
}

pub fn listed(termination: Termination) -> Report {
    Report::Listed { termination: Arc::new(termination), announce: true, is_correction: false }
}

/// A lawful one, whose UID is its name.
pub fn termination(name: &str, at: Time) -> Termination {
    let record = serde_json::json!({
        "uid": name, "nodeclaim": name, "nodepool": "open", "cause": "empty", "verdict": "within_budget",
        "decided_at": at, "deleted_at": at, "explanation": "", "counted": true, "evidence": {},
    });
    serde_json::from_value(record).unwrap()
}

pub fn own_cluster() -> FirstSight {
    let identity = ClusterIdentity {
        server: "here".into(),
        flow_schema: Some(FLOW_SCHEMA.into()),
        pools: None,
        seen_at: Utc::now(),
        server_time: None,
    };
    FirstSight { identity, claims: Vec::new() }
}

pub fn other_cluster() -> FirstSight {
    let identity = ClusterIdentity { flow_schema: Some("other".into()), ..own_cluster().identity };
    FirstSight { identity, claims: vec![("other".into(), days_ago(3_000))] }
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(work)
}

/// It stops when it is dropped.
pub struct Run {
    pub ledger: Ledger,
    keeper: Option<JoinHandle<()>>,
}

impl Run {
    /// It has not reached a cluster.
    pub fn start(folder: &Path, retention_days: Option<i64>) -> Self {
        let (ledger, keeper) = Ledger::start(Some((folder, retention_days.map(TimeDelta::days)))).unwrap();
        Self { ledger, keeper: Some(keeper) }
    }

    pub fn in_own_cluster(folder: &TempDir, retention_days: Option<i64>) -> Self {
        let run = Self::start(folder.path(), retention_days);
        assert!(run.is_owner(own_cluster()));
        run
    }

    pub fn is_owner(&self, sight: FirstSight) -> bool {
        matches!(self.ledger.check_owner(sight).blocking_recv().unwrap(), Ownership::Ours(_))
    }

    pub fn note(&self, reports: impl IntoIterator<Item = Report>) -> &Self {
        self.ledger.note(reports);
        self
    }

    /// Waits for the file's thread, however busy the machine is.
    pub fn wait(&self) -> &Self {
        self.ledger.earlier_totals().blocking_recv().unwrap();
        self
    }

    pub fn error(&self) -> Option<String> {
        self.wait().ledger.health.as_ref().unwrap().error()
    }

    /// Also says whether the file answered.
    pub fn read_at_once<T: Send + 'static>(
        &self,
        read: impl Fn(&Store) -> Result<T, StoreError> + Send + Sync + 'static,
    ) -> (T, bool) {
        block_on(self.ledger.read(move |store, is_file| Ok((read(store)?, is_file)))).unwrap()
    }

    pub fn read<T: Send + 'static>(
        &self,
        read: impl Fn(&Store) -> Result<T, StoreError> + Send + Sync + 'static,
    ) -> T {
        self.wait().read_at_once(read).0
    }

    pub fn find(&self, filter: Filter) -> Vec<Termination> {
        self.read(move |store| {
            let (mut all, mut last) = store.find(&Filter { limit: 100_000, ..filter.clone() })?;
            while last.is_some() {
                let page = store.find(&Filter { limit: 100_000, before: last, ..filter.clone() })?;
                all.extend(page.0);
                last = page.1;
            }
            Ok(all)
        })
    }

    pub fn terminations(&self) -> Vec<Termination> {
        self.find(Filter::default())
    }

    pub fn observed(&self) -> Spans {
        self.read(|store| store.observed(ALWAYS, &[])).watched
    }

    pub fn beginning(&self) -> Beginning {
        self.read(|store| store.beginning(Origin::NewLedger, Utc::now()))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.ledger.close(self.keeper.take().unwrap());
    }
}
