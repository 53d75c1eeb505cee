//! The ledger's file: whether it may be written, and what waits while it cannot be.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};

use super::entry::{Entry, lost_with};
use super::prune::Kept;
use super::store::{Store, StoreError};
use super::{FirstSight, Health, Ownership};
use crate::core::audit::EarlierTotals;
use crate::core::words::printable;

const KEPT_ON_DISK: i64 = 200_000;
/// Each note on coverage replaces one of the last few.
const REPLACEABLE: usize = 64;
/// How much waits for a disk that cannot be written; past it, the oldest is dropped.
const BACKLOG: usize = 20_000;
pub const RETRY: Duration = Duration::from_secs(5);
const PRUNE_EVERY: Duration = Duration::from_secs(600);

/// Whose ledger the file is.
enum Owner {
    /// The cluster has not been seen yet.
    Unknown,
    /// It has been seen, but the file could not be read then.
    ToBeChecked(FirstSight),
    ThisCluster,
    /// It is not ours to write to, now or later.
    Refused,
}

pub struct Disk {
    path: PathBuf,
    retention: TimeDelta,
    store: Option<Store>,
    owner: Owner,
    backlog: VecDeque<Entry>,
    failed_at: Option<Instant>,
    pruned_at: Option<Instant>,
    health: Health,
}

impl Disk {
    /// This checks the whole file, which takes seconds for a large one.
    pub fn open(path: PathBuf, retention: TimeDelta, health: Health) -> Self {
        let (owner, backlog) = (Owner::Unknown, VecDeque::new());
        let mut disk =
            Self { path, retention, store: None, owner, backlog, failed_at: None, pruned_at: None, health };
        disk.flush();
        disk
    }

    pub fn earlier_totals(&mut self) -> Option<EarlierTotals> {
        self.read(|store| store.earlier_totals(Utc::now()))
    }

    pub fn check_owner(&mut self, sight: FirstSight) -> Ownership {
        if let Owner::Unknown = self.owner {
            self.owner = Owner::ToBeChecked(sight);
            self.flush();
        }
        match self.owner {
            Owner::Refused => Ownership::Refused,
            Owner::ThisCluster => Ownership::Ours(self.read(Store::earlier_claims).unwrap_or_default()),
            _ => Ownership::Ours(Vec::new()),
        }
    }

    /// `last_chance` does not wait out the pause after a failure.
    pub fn add(&mut self, entries: impl IntoIterator<Item = Entry>, last_chance: bool) {
        for entry in entries {
            if matches!(entry, Entry::Noted(_))
                && let Some(back) =
                    self.backlog.iter().rev().take(REPLACEABLE).position(|earlier| entry.replaces(earlier))
            {
                self.backlog.remove(self.backlog.len() - 1 - back);
            }
            self.backlog.push_back(entry);
        }
        if last_chance || self.failed_at.is_none_or(|at| at.elapsed() >= RETRY) {
            self.flush();
        }
        let kept = if matches!(self.owner, Owner::Refused) { 0 } else { BACKLOG };
        let lost = lost_with(self.backlog.drain(..self.backlog.len().saturating_sub(kept)));
        lost.into_iter().for_each(|lost| self.backlog.push_front(lost));
    }

    /// `None` if the file cannot answer, or lacks the latest.
    pub fn read_current<T>(&mut self, read: impl FnOnce(&Store) -> Result<T, StoreError>) -> Option<T> {
        let is_behind = self.backlog.iter().any(|entry| entry.needed_for().is_some());
        if is_behind { None } else { self.read(read) }
    }

    fn read<T>(&mut self, read: impl FnOnce(&Store) -> Result<T, StoreError>) -> Option<T> {
        read(self.store.as_ref()?).map_err(|error| self.fail(&error)).ok()
    }

    fn flush(&mut self) {
        if matches!(self.owner, Owner::Refused) {
            return;
        }
        match self.write() {
            Ok(()) => {
                self.failed_at = None;
                self.health.set(None);
            }
            Err(error) => self.fail(&error),
        }
    }

    fn write(&mut self) -> Result<(), StoreError> {
        let store = match &mut self.store {
            Some(store) => store,
            closed => closed.insert(Store::open(&self.path)?),
        };
        if let Owner::ToBeChecked(sight) = &self.owner {
            store.check_owner(sight)?;
            self.backlog.push_front(Entry::Cluster(Box::new(sight.identity.clone())));
            self.owner = Owner::ThisCluster;
        }
        if self.pruned_at.is_none_or(|at| at.elapsed() >= PRUNE_EVERY) {
            let since = Utc::now().checked_sub_signed(self.retention);
            store.prune(Kept { since, terminations: KEPT_ON_DISK, notes: KEPT_ON_DISK })?;
            self.pruned_at = Some(Instant::now());
        }
        if matches!(self.owner, Owner::ThisCluster) && !self.backlog.is_empty() {
            for name in store.write(&self.backlog)? {
                tracing::warn!(
                    "NodeClaim {} is alive, so the record of its termination is withdrawn",
                    printable(&name)
                );
            }
            self.backlog = VecDeque::new();
        }
        Ok(())
    }

    fn fail(&mut self, error: &StoreError) {
        if !matches!(error, StoreError::Unavailable(_)) {
            (self.owner, self.store) = (Owner::Refused, None);
        }
        self.failed_at = Some(Instant::now());
        self.health.set(Some(format!(
            "cannot use the ledger {}: {error}. The audit goes on, with its history in memory",
            self.path.display()
        )));
    }
}
