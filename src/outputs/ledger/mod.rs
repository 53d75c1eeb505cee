//! The history of terminations, and the journal beside it: in memory, and with `--data-dir` in SQLite. It has a thread of its
//! own, so a large file or a slow disk cannot hold up the audit.

mod disk;
mod earlier_run;
mod entry;
mod find;
mod keeper;
mod notes;
mod owner;
mod prune;
mod recorded;
mod schema;
mod store;

use std::path::Path;
use std::sync::mpsc::{self, SyncSender, TrySendError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use chrono::TimeDelta;
use tokio::sync::oneshot;

use self::disk::Disk;
use self::entry::{Entry, lost_with};
pub use self::find::{Filter, Place};
use self::keeper::{Message, Request};
pub use self::owner::FirstSight;
pub use self::recorded::Recorded;
pub use self::store::{Store, StoreError};
use crate::core::audit::{EarlierClaims, EarlierTotals, Report};
use crate::core::cluster::ClusterIdentity;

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
    /// Boxed, because the queue takes the memory for all its places at once.
    messages: SyncSender<Box<Message>>,
    /// What stands for the entries that did not fit in the queue. It goes with the next write.
    lost: Arc<Mutex<Option<Entry>>>,
    /// `None` without a file.
    pub health: Option<Health>,
}

impl Ledger {
    /// Returns at once. Trouble with the file is reported, and is never an error here.
    pub fn start(disk: Option<(&Path, Option<TimeDelta>)>) -> anyhow::Result<(Self, JoinHandle<()>)> {
        let health = disk.map(|_| Health::default());
        let file = disk.map(|(folder, retention)| (folder.join(FILE), retention)).zip(health.clone());
        let (recent, (messages, queue)) = (Store::in_memory()?, mpsc::sync_channel(QUEUE));
        let thread = thread::spawn(move || {
            let disk = file.map(|((path, retention), health)| {
                Disk::open(path, retention.unwrap_or(TimeDelta::days(90)), health)
            });
            keeper::run(&queue, recent, disk)
        });
        Ok((Self { messages, lost: Arc::default(), health }, thread))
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
        self.write(reports.into_iter().filter_map(Entry::of).collect());
    }

    /// It sees all that was noted before: in the file if that has it, and otherwise in memory, which
    /// `read` is told by a `false`. `None` if the ledger does not answer.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl Fn(&Store, bool) -> Result<T, StoreError> + Send + 'static,
    ) -> Option<T> {
        let answer = self.ask(|reply: oneshot::Sender<T>| {
            Request::Read(Box::new(move |recent, disk| {
                if reply.is_closed() {
                    return;
                }
                let on_disk = disk.and_then(|disk| disk.read_current(|store| read(store, true)));
                if let Some(found) = on_disk.or_else(|| read(recent, false).ok()) {
                    _ = reply.send(found);
                }
            }))
        });
        tokio::time::timeout(ANSWER_DEADLINE, answer).await.ok()?.ok()
    }

    /// Waits until all is written.
    pub fn close(&self, thread: JoinHandle<()>) {
        _ = self.messages.send(Box::new(Message::Close));
        _ = thread.join();
    }

    pub fn report_slow(&self, problem: &str) {
        self.health
            .iter()
            .for_each(|health| health.set(Some(format!("the ledger's disk does not keep up, so {problem}"))));
    }

    fn write(&self, mut entries: Vec<Entry>) {
        if entries.is_empty() {
            return;
        }
        let mut lost = self.lost.lock().unwrap_or_else(PoisonError::into_inner);
        entries.extend(lost.take());
        if let Err(TrySendError::Full(message)) = self.messages.try_send(Box::new(Message::Write(entries)))
            && let Message::Write(dropped) = *message
        {
            *lost = lost_with(dropped);
            self.report_slow("entries are being dropped");
        }
    }

    /// If the queue is full, the answer is an error.
    fn ask<T>(&self, request: impl FnOnce(oneshot::Sender<T>) -> Request) -> oneshot::Receiver<T> {
        let (reply, answer) = oneshot::channel();
        _ = self.messages.try_send(Box::new(Message::Ask(request(reply))));
        answer
    }
}
