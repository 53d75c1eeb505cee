//! The history of terminations: in memory, and with `--data-dir` in SQLite. It has a thread of its
//! own, so a slow or full disk cannot hold up the audit.

mod keeper;
mod store;

use std::path::Path;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use chrono::TimeDelta;
use tokio::sync::oneshot;

use self::keeper::Disk;
use self::store::Store;
use crate::core::audit::terminations::{Cause, Termination, Verdict};
use crate::core::audit::{KnownClaim, Memory, Name, Report};
use crate::core::time::Time;

const FILE: &str = "ledger.sqlite";
/// Room for the first list of a large cluster.
const QUEUE: usize = 32_768;
const ANSWER_DEADLINE: Duration = Duration::from_secs(5);

enum Entry {
    Listed(Arc<Termination>),
    Withdrawn(Name),
    Known(Box<KnownClaim>),
    Forgotten(Name),
}

enum Message {
    Write(Entry),
    Find(Box<Filter>, oneshot::Sender<Vec<Termination>>),
    Close,
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// A UID, a NodeClaim's name or a Node's.
    pub name: Option<String>,
    pub nodepool: Option<String>,
    pub cause: Option<Cause>,
    pub verdict: Option<Verdict>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// Only what comes after this time and UID, going back.
    pub before: Option<(i64, String)>,
    pub limit: usize,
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
    /// Trouble with the file is reported, and is never an error here.
    pub fn start(disk: Option<(&Path, TimeDelta)>) -> anyhow::Result<(Self, Memory, JoinHandle<()>)> {
        let health = disk.map(|_| Health::default());
        let opened = disk
            .zip(health.clone())
            .map(|((folder, retention), health)| Disk::open(folder.join(FILE), retention, health));
        let (disk, memory) = opened.unzip();
        let (recent, (messages, queue)) = (Store::in_memory()?, mpsc::sync_channel(QUEUE));
        let thread = thread::spawn(move || keeper::run(&queue, recent, disk));
        Ok((Self { messages, health }, memory.unwrap_or_default(), thread))
    }

    pub fn note(&self, report: Report) {
        let entry = match (report, &self.health) {
            (Report::Listed { termination, .. }, _) => Entry::Listed(termination),
            (Report::Withdrawn { uid }, _) => Entry::Withdrawn(uid),
            (Report::Known(claim), Some(_)) => Entry::Known(Box::new(claim)),
            (Report::Forgotten { uid }, Some(_)) => Entry::Forgotten(uid),
            _ => return,
        };
        if let (Err(_), Some(health)) = (self.messages.try_send(Message::Write(entry)), &self.health) {
            health.set(Some("the ledger's disk does not keep up, so entries are being dropped".into()));
        }
    }

    /// The latest first, including all that was noted before. `None` if the ledger does not answer.
    pub async fn find(&self, filter: Filter) -> Option<Vec<Termination>> {
        let (reply, answer) = oneshot::channel();
        self.messages.try_send(Message::Find(Box::new(filter), reply)).ok()?;
        tokio::time::timeout(ANSWER_DEADLINE, answer).await.ok()?.ok()
    }

    /// Waits until all is written.
    pub fn close(&self, thread: JoinHandle<()>) {
        _ = self.messages.send(Message::Close);
        _ = thread.join();
    }
}
