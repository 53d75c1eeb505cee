//! The ledger's thread. Memory always has the latest; the file has all, while it can be written.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};

use super::store::{Store, StoreError};
use super::{Entry, Filter, Health, Message};
use crate::core::audit::Memory;
use crate::core::audit::terminations::Termination;

pub const KEPT_IN_MEMORY: i64 = 1_000;
pub const KEPT_ON_DISK: i64 = 200_000;
/// How much waits for a disk that cannot be written; past it, the oldest is dropped.
const BACKLOG: usize = 20_000;
const BATCH: usize = 2_000;
/// A list brings thousands of claims, and each transaction rewrites most of their table. So once
/// this many have come within [`LINGER`], the rest of that time's are written together.
const FLOOD: usize = 100;
const LINGER: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(5);
const PRUNE_EVERY: Duration = Duration::from_secs(600);

pub struct Disk {
    path: PathBuf,
    retention: TimeDelta,
    store: Option<Store>,
    backlog: VecDeque<Entry>,
    /// It is not ours to write to, now or later.
    refused: bool,
    failed_at: Option<Instant>,
    pruned_at: Option<Instant>,
    health: Health,
}

impl Disk {
    pub fn open(path: PathBuf, retention: TimeDelta, health: Health) -> (Self, Memory) {
        let mut disk = Self {
            path,
            retention,
            store: None,
            backlog: VecDeque::new(),
            refused: false,
            failed_at: None,
            pruned_at: None,
            health,
        };
        let memory = Store::open(&disk.path).and_then(|store| disk.store.insert(store).memory(Utc::now()));
        let memory = memory.map_err(|error| disk.fail(&error)).unwrap_or_default();
        (disk, memory)
    }

    fn fail(&mut self, error: &StoreError) {
        if !matches!(error, StoreError::Unavailable(_)) {
            (self.refused, self.store) = (true, None);
        }
        self.failed_at = Some(Instant::now());
        self.health.set(Some(format!(
            "cannot use the ledger {}: {error}. The audit goes on, with its history in memory",
            self.path.display()
        )));
    }

    fn flush(&mut self, force: bool) {
        if self.refused {
            return self.backlog.clear();
        }
        self.backlog.drain(..self.backlog.len().saturating_sub(BACKLOG));
        if force || self.failed_at.is_none_or(|at| at.elapsed() >= RETRY) {
            match self.write() {
                Ok(()) => {
                    self.failed_at = None;
                    self.health.set(None);
                }
                Err(error) => self.fail(&error),
            }
        }
    }

    fn write(&mut self) -> Result<(), StoreError> {
        let store = match &mut self.store {
            Some(store) => store,
            closed => closed.insert(Store::open(&self.path)?),
        };
        if self.pruned_at.is_none_or(|at| at.elapsed() >= PRUNE_EVERY) {
            store.prune(Utc::now().checked_sub_signed(self.retention), KEPT_ON_DISK)?;
            self.pruned_at = Some(Instant::now());
        }
        if !self.backlog.is_empty() {
            store.write(&self.backlog)?;
            self.backlog.clear();
        }
        Ok(())
    }

    /// `None` if the file cannot answer, or lacks the latest.
    fn find(&mut self, filter: &Filter) -> Option<Vec<Termination>> {
        let behind = self.backlog.iter().any(|entry| matches!(entry, Entry::Listed(_)));
        self.store.as_ref().filter(|_| !behind)?.find(filter).map_err(|error| self.fail(&error)).ok()
    }
}

pub fn run(messages: &Receiver<Message>, mut recent: Store, mut disk: Option<Disk>) {
    let (mut window, mut arrived, mut lingering) = (Instant::now(), 0, false);
    loop {
        let first = match messages.recv_timeout(if lingering {
            LINGER.saturating_sub(window.elapsed())
        } else {
            RETRY
        }) {
            Err(RecvTimeoutError::Disconnected) => return,
            received => received.ok(),
        };
        let (mut entries, mut questions, mut closing) = (Vec::new(), Vec::new(), false);
        for message in first.into_iter().chain(messages.try_iter().take(BATCH)) {
            match message {
                Message::Write(entry) => entries.push(entry),
                Message::Find(filter, reply) => questions.push((filter, reply)),
                Message::Close => closing = true,
            }
        }
        let mut terminations =
            entries.iter().filter(|entry| matches!(entry, Entry::Listed(_) | Entry::Withdrawn(_))).peekable();
        if terminations.peek().is_some()
            && let Err(error) = recent.write(terminations).and_then(|()| recent.prune(None, KEPT_IN_MEMORY))
        {
            tracing::error!("cannot keep the history in memory: {error}");
        }
        if let Some(disk) = &mut disk {
            if window.elapsed() >= LINGER {
                (window, arrived) = (Instant::now(), 0);
            }
            lingering =
                arrived >= FLOOD && !closing && entries.iter().all(|entry| matches!(entry, Entry::Known(_)));
            arrived += entries.len();
            disk.backlog.extend(entries);
            if !lingering {
                disk.flush(closing);
            }
        }
        for (filter, reply) in questions.into_iter().filter(|(_, reply)| !reply.is_closed()) {
            if let Some(found) =
                disk.as_mut().and_then(|disk| disk.find(&filter)).or_else(|| recent.find(&filter).ok())
            {
                _ = reply.send(found);
            }
        }
        if closing {
            return;
        }
    }
}
