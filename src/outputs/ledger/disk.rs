//! The ledger's file over one run: it is only read until it is shown to be this cluster's, and no other
//! exporter has it. What it lacks meanwhile, or while the disk fails, waits in the backlog.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};

use super::backlog::Backlog;
use super::beginning::Origin;
use super::entry::Entry;
use super::file::{LedgerFile, Lock};
use super::keeper::{Keeper, RETRY};
use super::prune::Limits;
use super::retention::Retention;
use super::store::{Result, Store, StoreError};
use super::{FirstSight, Health, Ownership, room};
use crate::core::auditor::EarlierTotals;
use crate::core::basics::text::printable;
use crate::core::basics::time::{rough, stamp};
use crate::core::evidence::journal::Note;

const PRUNE_EVERY: Duration = Duration::from_secs(600);

enum Access {
    /// It could not be looked at, the last time that was tried.
    Unknown,
    /// It is a ledger, and nothing says that it is another cluster's.
    Read,
    Write(Store, Retention),
    /// It is not ours to use, now or later.
    Refused,
}

pub struct Disk {
    file: LedgerFile,
    /// As `--retention` gives it.
    asked: Option<TimeDelta>,
    /// `None` until the cluster has been seen.
    sight: Option<FirstSight>,
    access: Access,
    lock: Option<Lock>,
    /// Another exporter has been writing what we saw too.
    was_shared: bool,
    backlog: Backlog,
    /// When a file that is not being written is looked at again.
    retry_at: Option<Instant>,
    pruned_at: Option<Instant>,
    has_logged_limit: bool,
    health: Health,
}

impl Keeper for Disk {
    fn add(&mut self, entries: Vec<Entry>, is_last: bool) {
        if matches!(self.access, Access::Refused) {
            return;
        }
        self.health.note_progress();
        for entry in entries {
            match (&entry, &mut self.sight) {
                (Entry::Cluster(identity), Some(sight)) => sight.identity = *identity.clone(),
                // It would vouch for a time that nobody watched, and cut off all that was watched since.
                (Entry::Noted(Note::Watched(span)), Some(sight)) if sight.is_long_past(span.end) => continue,
                _ => {}
            }
            self.backlog.push(entry);
        }
        if is_last || self.retry_at.is_none_or(|at| at <= Instant::now()) {
            self.flush();
        }
        if self.was_shared && self.lock.is_none() {
            // The other exporter writes these too. A cost would count twice, and a claim may have gone since.
            self.backlog.0.retain(|entry| !matches!(entry, Entry::Noted(Note::Cost(_)) | Entry::Alive(..)));
        }
        self.backlog.trim();
    }

    fn rest(&mut self) {
        self.health.note_idle();
    }
}

impl Disk {
    /// This checks the whole file, which takes seconds for a large one.
    pub fn open(path: PathBuf, asked: Option<TimeDelta>, health: Health) -> Self {
        health.note_progress();
        let mut disk = Self {
            file: LedgerFile::new(path, health.clone()),
            asked,
            sight: None,
            access: Access::Unknown,
            lock: None,
            was_shared: false,
            backlog: Backlog::default(),
            retry_at: None,
            pruned_at: None,
            has_logged_limit: false,
            health,
        };
        disk.flush();
        disk
    }

    pub fn earlier_totals(&mut self) -> EarlierTotals {
        self.read_until(None, |store| store.earlier_totals(Utc::now())).unwrap_or_default()
    }

    /// Writes nothing.
    pub fn check_owner(&mut self, sight: FirstSight) -> Ownership {
        if self.sight.is_none() && !matches!(self.access, Access::Refused) {
            self.backlog.push(Entry::Cluster(Box::new(sight.identity.clone())));
            self.sight = Some(sight);
            if let Err(error) = self.examine() {
                self.fail(&error);
            }
        }
        let claims = self.read_until(None, Store::earlier_claims).unwrap_or_default();
        if matches!(self.access, Access::Refused) { Ownership::Refused } else { Ownership::Ours(claims) }
    }

    /// `None` if the file cannot answer by then.
    pub fn read<T>(&mut self, deadline: Instant, read: impl FnOnce(&Store) -> Result<T>) -> Option<T> {
        self.read_until(Some(deadline), read)
    }

    pub fn flush(&mut self) {
        if matches!(self.access, Access::Refused) {
            return;
        }
        let written = match self.write() {
            Err(StoreError::Full) => self.make_room().and_then(|()| self.write()),
            written => written,
        };
        match written {
            Ok(()) => {
                let is_writing = matches!(self.access, Access::Write(..));
                self.retry_at = (!is_writing).then(|| Instant::now() + RETRY);
                self.health.set(None);
            }
            Err(error) => self.fail(&error),
        }
    }

    fn read_until<T>(
        &mut self,
        deadline: Option<Instant>,
        read: impl FnOnce(&Store) -> Result<T>,
    ) -> Option<T> {
        let answer = match &mut self.access {
            Access::Unknown | Access::Refused => return None,
            Access::Write(store, _) if self.backlog.0.is_empty() => {
                store.read_until(deadline, &self.health, read)
            }
            access => {
                // Our cluster's identity must not be shown with records that may be another's.
                let waiting = self.backlog.0.iter();
                let waiting =
                    waiting.filter(|entry| self.sight.is_some() || !matches!(entry, Entry::Cluster(_)));
                let view = self.file.view(matches!(access, Access::Write(..)), &Vec::from_iter(waiting));
                view.and_then(|mut view| view.read_until(deadline, &self.health, read))
            }
        };
        match &answer {
            Err(error) if error.is_final() => self.fail(error),
            // A question that fails says nothing about whether the file can be written.
            Err(error) => tracing::debug!("the ledger's file did not answer a question: {error}"),
            Ok(_) => {}
        }
        answer.ok()
    }

    fn write(&mut self) -> Result<()> {
        if !matches!(self.access, Access::Write(..)) {
            self.take_over()?;
        }
        let Access::Write(store, retention) = &mut self.access else { return Ok(()) };
        if !self.backlog.0.is_empty() {
            for name in store.write(&self.backlog.0)? {
                tracing::warn!(
                    "NodeClaim {} is alive, so the record of its termination is withdrawn",
                    printable(&name)
                );
            }
            self.backlog = Backlog::default();
        }
        let prune_every = PRUNE_EVERY.min(retention.length.to_std().unwrap_or_default());
        if self.pruned_at.is_none_or(|at| at.elapsed() >= prune_every) {
            let dropped = store.prune(store.expired_before(*retention, Utc::now())?, Limits::ON_DISK)?;
            if dropped.is_some() && self.pruned_at.is_none() {
                // Whoever has shortened the retention may want the room.
                room::give_back(store, &self.file)?;
            }
            self.pruned_at = Some(Instant::now());
            if let Some((Origin::SizeLimit, until)) = dropped
                && !std::mem::replace(&mut self.has_logged_limit, true)
            {
                tracing::warn!(
                    "the ledger has reached its limit of {} rows of one kind, so it keeps less than its retention of {}. \
                     Its history now begins at {}",
                    Limits::ON_DISK.terminations,
                    rough(retention.length),
                    stamp(until)
                );
            }
        }
        Ok(())
    }

    /// Goes as far as it may. Before the cluster has been seen, that is to find out what would be in the way.
    fn take_over(&mut self) -> Result<()> {
        self.examine()?;
        self.file.check_writable()?;
        if self.sight.is_none() {
            return self.file.check_unlocked();
        }
        if self.lock.is_none() {
            self.lock = Some(self.file.lock()?);
            // Whoever had the lock may have changed the file since.
            self.examine()?;
        }
        let mut store = self.file.open_to_write()?;
        store.migrate()?;
        let retention = store.take_over(self.asked, Utc::now())?;
        if self.was_shared {
            // The other exporter may have seen more of a mark than we did.
            let accused = store.violations_and_suspicions()?;
            self.backlog.0.retain(|entry| entry.clears().is_none_or(|id| !accused.contains(&id)));
        }
        tracing::info!("the ledger {} keeps its history for {}", self.file, rough(retention.length));
        self.access = Access::Write(store, retention);
        Ok(())
    }

    fn examine(&mut self) -> Result<()> {
        self.access = Access::Unknown;
        self.file.check()?;
        if let Some(sight) = &self.sight {
            self.file.view(false, &[])?.check_owner(sight)?;
        }
        self.access = Access::Read;
        Ok(())
    }

    /// Drops what has expired from a file that has no room to be migrated or pruned.
    fn make_room(&mut self) -> Result<()> {
        if self.lock.is_none() {
            return Err(StoreError::Full);
        }
        let (view, now) = (self.file.view(matches!(self.access, Access::Write(..)), &[])?, Utc::now());
        let expired = view.expired_before(view.retention(self.asked, now)?, now)?;
        drop(view);
        room::make(&self.file, expired.ok_or(StoreError::Full)?, self.asked.is_some())
    }

    fn fail(&mut self, error: &StoreError) {
        if error.is_final() {
            (self.access, self.lock, self.backlog) = (Access::Refused, None, Backlog::default());
        }
        self.was_shared |= matches!(error, StoreError::InUse) && self.lock.is_none();
        self.retry_at = Some(Instant::now() + RETRY);
        self.health.set(Some(format!(
            "cannot use the ledger {}: {error}. The audit goes on, and keeps what is new in memory",
            self.file
        )));
    }
}
