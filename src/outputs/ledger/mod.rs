//! The history of terminations: in memory, and with `--data-dir` in SQLite. It has a thread of its
//! own, so a large file or a slow disk cannot hold up the audit.

mod disk;
mod earlier_run;
mod keeper;
mod owner;
mod store;

use std::path::Path;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use chrono::TimeDelta;
use tokio::sync::oneshot;

use self::disk::Disk;
use self::keeper::{Message, Request};
pub use self::owner::FirstSight;
pub use self::store::Filter;
use self::store::{Entry, Store};
use crate::core::audit::{EarlierClaims, EarlierTotals, Report};
use crate::core::cluster::ClusterIdentity;
use crate::core::terminations::Termination;

const FILE: &str = "ledger.sqlite";
/// In writes, each of all that one observation changed.
const QUEUE: usize = 16_384;
const ANSWER_DEADLINE: Duration = Duration::from_secs(5);

/// What the file has for the cluster that is being watched.
pub enum Ownership {
    Ours(EarlierClaims),
    /// It is another cluster's, or no ledger that we can use.
    Refused,
}

/// What is wrong with the file, if anything. Each change is logged.
#[derive(Clone, Debug, Default)]
pub struct Health(Arc<Mutex<Option<String>>>);

impl Health {
    pub fn error(&self) -> Option<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn set(&self, error: Option<String>) {
        let before =
            std::mem::replace(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner), error.clone());
        match error {
            _ if error == before => {}
            Some(error) => tracing::error!("{error}"),
            None => tracing::info!("the ledger is being written again"),
        }
    }
}

#[derive(Clone)]
pub struct Ledger {
    messages: SyncSender<Message>,
    /// `None` without a file.
    pub health: Option<Health>,
}

impl Ledger {
    /// Returns at once. Trouble with the file is reported, and is never an error here.
    pub fn start(disk: Option<(&Path, TimeDelta)>) -> anyhow::Result<(Self, JoinHandle<()>)> {
        let health = disk.map(|_| Health::default());
        let file = disk.map(|(folder, retention)| (folder.join(FILE), retention)).zip(health.clone());
        let (recent, (messages, queue)) = (Store::in_memory()?, mpsc::sync_channel(QUEUE));
        let thread = thread::spawn(move || {
            let disk = file.map(|((path, retention), health)| Disk::open(path, retention, health));
            keeper::run(&queue, recent, disk)
        });
        Ok((Self { messages, health }, thread))
    }

    pub fn has_file(&self) -> bool {
        self.health.is_some()
    }

    pub fn earlier_totals(&self) -> oneshot::Receiver<EarlierTotals> {
        self.ask(Request::Totals)
    }

    /// Nothing is written to the file before this has shown that it is this cluster's.
    pub fn check_owner(&self, sight: FirstSight) -> oneshot::Receiver<Ownership> {
        self.ask(|reply| Request::CheckOwner(sight, reply))
    }

    /// Keeps the file's idea of its cluster up to date, as pools come and go.
    pub fn note_cluster(&self, identity: ClusterIdentity) {
        self.write(vec![Entry::Cluster(Box::new(identity))]);
    }

    /// These are written together.
    pub fn note(&self, reports: impl IntoIterator<Item = Report>) {
        let entries = reports.into_iter().filter_map(|report| match report {
            Report::Listed { termination, is_correction: true, .. } => Some(Entry::Corrected(termination)),
            Report::Listed { termination, .. } => Some(Entry::Listed(termination)),
            Report::Withdrawn { uid } => Some(Entry::Withdrawn(uid)),
            Report::Alive { uid, deleted_at } => Some(Entry::Alive(uid, deleted_at)),
            Report::Known(claim) => Some(Entry::Known(claim)),
            Report::Forgotten { uid } => Some(Entry::Forgotten(uid)),
            Report::CheckWanted { .. } | Report::MismatchEnded(_) => None,
        });
        self.write(entries.collect());
    }

    /// The latest first, including all that was noted before. `None` if the ledger does not answer.
    pub async fn find(&self, filter: Filter) -> Option<Vec<Termination>> {
        tokio::time::timeout(ANSWER_DEADLINE, self.ask(|reply| Request::Find(filter, reply))).await.ok()?.ok()
    }

    /// Waits until all is written.
    pub fn close(&self, thread: JoinHandle<()>) {
        _ = self.messages.send(Message::Close);
        _ = thread.join();
    }

    pub fn report_slow(&self, problem: &str) {
        self.health
            .iter()
            .for_each(|health| health.set(Some(format!("the ledger's disk does not keep up, so {problem}"))));
    }

    fn write(&self, entries: Vec<Entry>) {
        if !entries.is_empty() && self.messages.try_send(Message::Write(entries)).is_err() {
            self.report_slow("entries are being dropped");
        }
    }

    /// If the queue is full, the answer is an error.
    fn ask<T>(&self, request: impl FnOnce(oneshot::Sender<T>) -> Request) -> oneshot::Receiver<T> {
        let (reply, answer) = oneshot::channel();
        _ = self.messages.try_send(Message::Ask(Box::new(request(reply))));
        answer
    }
}
