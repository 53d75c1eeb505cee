//! Frees a full disk. A migration and a deletion both need room for their journal, and SQLite does not
//! give the pages of deleted rows back to the disk. So rows go a few at a time, and we give those pages back.

use super::file::LedgerFile;
use super::notes::{LOST, write_span};
use super::schema;
use super::store::{Result, Store, StoreError};
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;

const MOST_AT_ONCE: i64 = 2_000;
/// Enough to free the room for a journal, and few enough for SQLite to write them all in one go.
const WITHOUT_JOURNAL: i64 = 64;

/// Works on every schema. `is_asked` says that the user gave the retention, which allows a first step
/// without a journal on a disk that has no room at all.
pub fn make(file: &LedgerFile, expired_before: Time, is_asked: bool) -> Result<()> {
    let (store, mut rows) = (file.open_to_write()?, MOST_AT_ONCE);
    loop {
        file.health.note_progress();
        match store.drop_some(expired_before, rows) {
            Ok(0) => return give_back(&store, file),
            Ok(_) => rows = MOST_AT_ONCE.min(rows * 2),
            Err(StoreError::Full) if rows > 1 => {
                give_back(&store, file)?;
                rows = (rows / 4).max(1);
            }
            Err(StoreError::Full) if is_asked => {
                store.0.execute_batch("PRAGMA journal_mode = MEMORY; PRAGMA cache_spill = OFF")?;
                store.drop_some(expired_before, WITHOUT_JOURNAL)?;
                store.0.execute_batch("PRAGMA journal_mode = DELETE; PRAGMA cache_spill = ON")?;
                give_back(&store, file)?;
            }
            Err(error) => return Err(error),
        }
    }
}

impl Store {
    /// The newest expired termination is left for `prune`, which then notes why the history begins there.
    fn drop_some(&self, before: Time, rows: i64) -> Result<usize> {
        let (transaction, values) = (self.0.unchecked_transaction()?, [before.timestamp_millis(), rows]);
        let version = schema::version(&self.0, "main")?;
        if version == 0 {
            return Ok(0);
        }
        let id = if version < 3 { "uid" } else { "id" };
        let terminations = format!(
            "DELETE FROM terminations WHERE rowid IN (SELECT rowid FROM terminations
            WHERE time_ms < ? AND {id} NOT IN (SELECT uid FROM claims) ORDER BY time_ms DESC LIMIT ? OFFSET 1)"
        );
        let mut dropped = self.0.execute(&terminations, values)?;
        if version > 1 {
            let costs = "DELETE FROM costs WHERE rowid IN (SELECT rowid FROM costs WHERE to_ms < ? LIMIT ?)";
            dropped += self.0.execute(costs, values)?;
            if dropped > 0 {
                write_span(&self.0, LOST, "", Span { start: Time::UNIX_EPOCH, end: before })?;
            }
        }
        transaction.commit()?;
        Ok(dropped)
    }
}

/// Makes a hole in the file for each leaf of SQLite's freelist. Its file format says that those pages hold
/// no information. Unlike `VACUUM`, this needs no room, and a kill half-way does no harm.
#[cfg(target_os = "linux")]
pub fn give_back(store: &Store, file: &LedgerFile) -> Result<()> {
    use std::os::unix::fs::FileExt;

    use rusqlite::{Transaction, TransactionBehavior};
    use rustix::fs::{FallocateFlags, fallocate};
    const FIRST_TRUNK_AT: u64 = 32;

    // Closing a file drops all of the process's locks on it, so this one must outlive the transaction.
    let bytes = std::fs::File::options().read(true).write(true).open(&file.path)?;
    let _no_other_writer = Transaction::new_unchecked(&store.0, TransactionBehavior::Immediate)?;
    let size = u64::from(store.0.pragma_query_value(None, "page_size", |row| row.get::<_, u32>(0))?);
    let number_at = |offset| {
        let mut number = [0; 4];
        bytes.read_exact_at(&mut number, offset).map(|()| u64::from(u32::from_be_bytes(number)))
    };
    // A trunk page has the number of the next, how many leaves it has, and their numbers. Pages count from 1.
    let mut trunk = number_at(FIRST_TRUNK_AT)?;
    while trunk != 0 {
        let start = (trunk - 1) * size;
        for index in 0..number_at(start + 4)? {
            let leaf = number_at(start + 8 + 4 * index)?;
            let hole = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            // Where the file system has no holes, the ledger still uses the pages again.
            if fallocate(&bytes, hole, (leaf - 1) * size, size).is_err() {
                return Ok(());
            }
            file.health.note_progress();
        }
        trunk = number_at(start)?;
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub fn give_back(_: &Store, _: &LedgerFile) -> Result<()> {
    Ok(())
}
