//! The latest history of this run. It answers where there is no file, or the file does not.

use super::entry::{Entry, lost_with};
use super::keeper::Keeper;
use super::prune::Limits;
use super::store::{Result, Store};

/// The store is pruned after so many entries, so that a burst of them cannot take it far past its size.
const STEP: usize = 100;

pub struct Memory {
    pub store: Store,
    /// In bytes.
    largest: i64,
}

impl Memory {
    pub fn new(has_file: bool) -> Result<Self> {
        Ok(Self { store: Store::in_memory()?, largest: if has_file { 4 << 20 } else { 32 << 20 } })
    }

    fn write(&mut self, entries: &[Entry]) -> Result<()> {
        self.store.write(entries)?;
        let size = "SELECT (page_count - freelist_count) * page_size, (SELECT count(*) FROM terminations)
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        let (bytes, records): (i64, i64) =
            self.store.0.prepare_cached(size)?.query_row([], |row| row.try_into())?;
        let mut limits = Limits::IN_MEMORY;
        if bytes > self.largest {
            limits.terminations = limits.terminations.min(records * self.largest / bytes * 9 / 10);
        }
        self.store.prune(None, limits).map(drop)
    }
}

impl Keeper for Memory {
    fn add(&mut self, entries: Vec<Entry>, _: bool) {
        for entries in entries.chunks(STEP) {
            if let Err(error) = self.write(entries) {
                tracing::error!("cannot keep the history in memory: {error}");
                _ = self.store.write(&lost_with(entries.iter().cloned()));
            }
        }
    }
}
