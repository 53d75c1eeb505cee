//! The entries that the file does not have yet.

use std::collections::VecDeque;

use super::entry::{Entry, lost_with};

/// Each note on coverage replaces one of the last few.
const REPLACEABLE: usize = 64;
/// How many bytes wait for a file that cannot be written. A question takes twice as many again.
const LARGEST: usize = 10 << 20;

#[derive(Default)]
pub struct Backlog(pub VecDeque<Entry>);

impl Backlog {
    pub fn push(&mut self, entry: Entry) {
        if matches!(entry, Entry::Noted(_))
            && let Some(back) =
                self.0.iter().rev().take(REPLACEABLE).position(|earlier| entry.replaces(earlier))
        {
            self.0.remove(self.0.len() - 1 - back);
        }
        self.0.push_back(entry);
    }

    /// Drops the oldest if there are too many. Their time then no longer counts as observed.
    pub fn trim(&mut self) {
        let sizes = self.0.iter().rev().scan(0, |total, entry| {
            *total += entry.size();
            Some(*total)
        });
        let kept = sizes.take_while(|total| *total <= LARGEST).count();
        if let Some(lost) = lost_with(self.0.drain(..self.0.len() - kept)) {
            self.0.push_front(lost);
        }
    }
}
