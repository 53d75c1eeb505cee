//! Since when the watches have been unbroken, and since when each pool has not been judged.

use std::collections::BTreeMap;

use chrono::TimeDelta;

use super::Note;
use crate::core::budget::Span;
use crate::core::history::{History, LAG};
use crate::core::observation::Name;
use crate::core::time::Time;

/// After a kill, a gap begins this and [`LAG`] before the exporter's last moment at most.
const NOTE_EVERY: TimeDelta = TimeDelta::seconds(2);

#[derive(Debug, Default)]
pub struct Watching {
    since: Option<Time>,
    unjudged: BTreeMap<Name, Time>,
    noted_at: Time,
}

impl Watching {
    pub fn since(&self) -> Option<Time> {
        self.since
    }

    pub fn follow(&mut self, history: &History, notes: &mut Vec<Note>) {
        if !history.watches().are_synced() {
            return self.stop(history.now(), notes);
        }
        self.since.get_or_insert(history.now());
        history.pools().keys().for_each(|name| self.follow_pool(history, name, notes));
    }

    pub fn follow_pool(&mut self, history: &History, name: &Name, notes: &mut Vec<Note>) {
        let is_unjudged = history.pool(name).is_some_and(|pool| {
            pool.unreadable > 0 || pool.stored().is_some_and(|stored| stored.spec.policy.budgets.is_err())
        });
        if is_unjudged && self.since.is_some() {
            self.unjudged.entry(name.clone()).or_insert(history.now());
        } else if let Some(start) = self.unjudged.remove(name) {
            notes.push(Note::Unjudged(name.clone(), Span { start, end: history.now() }));
        }
    }

    /// The marks of the last seconds have not been judged yet, and a kill would lose them.
    pub fn note_progress(&mut self, now: Time, notes: &mut Vec<Note>) {
        if now - self.noted_at >= NOTE_EVERY {
            self.noted_at = now;
            notes.extend(self.until(now - LAG));
        }
    }

    pub fn stop(&mut self, now: Time, notes: &mut Vec<Note>) {
        notes.extend(self.until(now));
        *self = Self::default();
    }

    pub fn until(&self, end: Time) -> impl Iterator<Item = Note> {
        let span = move |start| (start < end).then_some(Span { start, end });
        let unjudged = self
            .unjudged
            .iter()
            .filter_map(move |(pool, start)| Some(Note::Unjudged(pool.clone(), span(*start)?)));
        unjudged.chain(self.since.and_then(span).map(Note::Watched))
    }
}
