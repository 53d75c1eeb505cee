//! Which time has been observed, and since when each pool has not been judged.

use std::collections::BTreeMap;

use chrono::TimeDelta;

use super::Note;
use crate::core::audit::history::{History, LAG, LONGEST_DELAY};
use crate::core::basics::Name;
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;

const NOTE_EVERY: TimeDelta = TimeDelta::seconds(2);

#[derive(Debug, Default)]
pub struct Watching {
    /// Since when the watches have had no gap.
    since: Option<Time>,
    /// As much of that time as has been noted.
    noted: Option<Span>,
    unjudged: BTreeMap<Name, Time>,
    /// Since when pods have been watched too.
    pods_since: Option<Time>,
    noted_at: Time,
}

/// How far the audit has got.
#[derive(Clone, Copy)]
pub struct Progress<'a> {
    pub history: &'a History,
    /// The earliest time of which a termination's record may still be missing.
    pub undecided_since: Option<Time>,
}

impl Watching {
    pub fn since(&self) -> Option<Time> {
        self.since
    }

    /// Whether a gap has begun or ended since the last [`Self::follow`].
    pub fn is_outdated(&self, history: &History) -> bool {
        self.since != history.watches().sound_since(history.now())
    }

    pub fn follow(&mut self, progress: Progress, notes: &mut Vec<Note>) {
        let history = progress.history;
        if self.is_outdated(history) {
            self.stop(progress, notes);
            self.since = history.watches().sound_since(history.now());
        }
        history.pools().keys().for_each(|name| self.follow_pool(history, name, notes));
    }

    pub fn follow_pool(&mut self, history: &History, name: &Name, notes: &mut Vec<Note>) {
        if history.pool(name).is_some_and(|pool| !pool.is_understood()) && self.since.is_some() {
            self.unjudged.entry(name.clone()).or_insert(history.now());
        } else if let Some(start) = self.unjudged.remove(name) {
            notes.push(Note::Unjudged(name.clone(), Span { start, end: history.now() }));
        }
    }

    /// In a recording that does not show its watches current, only an edit's own time tells that it came late.
    pub fn note_edit(history: &History, name: &Name, notes: &mut Vec<Note>) {
        let written_at = history.pool(name).and_then(|pool| {
            pool.revision.managers.iter().find(|one| Some(&one.name) == pool.last_writer.as_ref())?.at
        });
        if let Some(start) = written_at.and_then(|at| at.checked_sub_signed(history.clock_offset()))
            && history.now() - start > LONGEST_DELAY
            && !history.watches().show_currency()
        {
            notes.push(Note::Unjudged(name.clone(), Span { start, end: history.now() }));
        }
    }

    pub fn note_progress(&mut self, progress: Progress, notes: &mut Vec<Note>) {
        let now = progress.history.now();
        match progress.history.pods() {
            Some(_) => _ = self.pods_since.get_or_insert(now),
            None => {
                notes.extend(self.pods_since.take().map(|start| Note::PodsWatched(Span { start, end: now })))
            }
        }
        if now - self.noted_at >= NOTE_EVERY {
            self.noted_at = now;
            // A watch may be this far behind, and after a kill nothing would show that.
            let observed = self.observed(progress, now - LAG).filter(|span| span.start < span.end);
            if observed != self.noted {
                self.noted = observed;
                notes.extend(self.notes_on(observed));
            }
        }
    }

    pub fn stop(&mut self, progress: Progress, notes: &mut Vec<Note>) {
        notes.extend(self.under_way(progress));
        *self = Self::default();
    }

    pub fn under_way(&self, progress: Progress) -> Vec<Note> {
        self.notes_on(self.observed(progress, progress.history.now()))
    }

    /// From when on the time that is being watched is not yet observed.
    pub fn pending_since(&self, progress: Progress) -> Option<Time> {
        let now = progress.history.now();
        self.observed(progress, now).map(|span| span.end.max(span.start)).filter(|since| *since < now)
    }

    /// The observed part of the time since the last gap, which may be empty. `trusted_until` stands in where a
    /// recording does not show its watches current.
    fn observed(&self, Progress { history, undecided_since }: Progress, trusted_until: Time) -> Option<Span> {
        let (since, watches) = (self.since?, history.watches());
        // Records are dated by the cluster's clock, so a time counts only if it was watched by both clocks.
        let offset = watches.clock_offset();
        // That clock is known to a second, and what a list found must not be dated within observed time.
        let margin = TimeDelta::seconds(watches.show_currency().into());
        let start = self.noted.map_or(since + offset.max(TimeDelta::zero()) + margin, |noted| noted.start);
        // A mark takes the Node watch and the NodeClaim watch, and its second half may follow by this much.
        let shown = || watches.shown_until().map_or(since, |shown| shown - LAG);
        let seen_until = if watches.show_currency() { shown() } else { trusted_until };
        let end = seen_until.min(undecided_since.unwrap_or(seen_until)) + offset.min(TimeDelta::zero());
        Some(Span { start, end: self.noted.map_or(end, |noted| noted.end.max(end)) })
    }

    fn notes_on(&self, observed: Option<Span>) -> Vec<Note> {
        let Some(observed) = observed.filter(|span| span.start < span.end) else { return Vec::new() };
        let unjudged = self.unjudged.iter().filter(|(_, start)| **start < observed.end);
        unjudged
            .map(|(pool, start)| Note::Unjudged(pool.clone(), Span { start: *start, end: observed.end }))
            .chain(
                self.pods_since
                    .filter(|start| *start < observed.end)
                    .map(|start| Note::PodsWatched(Span { start, ..observed })),
            )
            .chain([Note::Watched(observed)])
            .collect()
    }
}
