//! The latest history of this run. It answers where there is no file, or the file does not.

use super::entry::{Entry, lost_with};
use super::keeper::Keeper;
use super::prune::Limits;
use super::store::Store;

pub struct Memory(pub Store);

impl Keeper for Memory {
    fn add(&mut self, entries: Vec<Entry>, _: bool) {
        if entries.is_empty() {
            return;
        }
        if let Err(error) = self.0.write(&entries).and_then(|_| self.0.prune(None, Limits::IN_MEMORY)) {
            tracing::error!("cannot keep the history in memory: {error}");
            _ = self.0.write(&lost_with(entries));
        }
    }
}
