//! What is kept for reports besides the terminations: when the audit could judge, each version of a
//! pool's policy, and the node time that the rules cost. No verdict rests on any of it.

mod costs;
mod note;
mod policies;
mod version;
mod watching;

use self::costs::Costs;
pub use self::costs::STUCK_AFTER;
pub use self::note::{CostKind, NodeTime, Note};
pub use self::policies::LastChanges;
use self::policies::PolicyLog;
pub use self::version::PolicyVersion;
pub use self::watching::Progress;
use self::watching::Watching;
use crate::core::audit::history::History;
use crate::core::audit::observation::{Fact, Kind, Object};
use crate::core::audit::terminations::Termination;
use crate::core::basics::Name;
use crate::core::basics::time::Time;

/// Which pools a fact may change.
pub enum Touched {
    Nothing,
    Pool { name: Name, live: bool },
    All,
}

#[derive(Debug, Default)]
pub struct Journal {
    watching: Watching,
    policies: PolicyLog,
    costs: Costs,
    /// How many objects did not decode after the last fact.
    unreadable: usize,
    /// Until then the ledger cannot know that it is this cluster's.
    has_watched: bool,
    /// What was still pending when the audit ended.
    left_pending: Option<Time>,
    notes: Vec<Note>,
}

impl Journal {
    /// The history has advanced to the fact's time, and has yet to take it in.
    pub fn before(&mut self, history: &History, fact: &Fact) -> Touched {
        let ends_watch = matches!(fact, Fact::Gap(kind, _) if Kind::REQUIRED.contains(kind));
        self.costs.add_up(history, self.watching.since(), ends_watch, &mut self.notes);
        match fact {
            Fact::Added(Object::Pool(pool))
            | Fact::Modified(Object::Pool(pool))
            | Fact::Deleted(Object::Pool(pool)) => Touched::Pool {
                name: pool.meta.name.clone(),
                live: history.watches().is_timely(Kind::NodePool, history.now()),
            },
            Fact::Synced(kind) | Fact::Gap(kind, _) if Kind::REQUIRED.contains(kind) => Touched::All,
            _ => Touched::Nothing,
        }
    }

    pub fn after(&mut self, progress: Progress, touched: Touched) {
        let history = progress.history;
        let unreadable = history.unreadable().len();
        let is_as_before = std::mem::replace(&mut self.unreadable, unreadable) == unreadable
            && !self.watching.is_outdated(history);
        let touched = if is_as_before { touched } else { Touched::All };
        let notes = &mut self.notes;
        match touched {
            Touched::Nothing => {}
            Touched::Pool { name, live } => {
                self.watching.follow_pool(history, &name, notes);
                if self.has_watched && self.policies.follow(history, &name, live, notes) && live {
                    Watching::note_edit(history, &name, notes);
                }
            }
            Touched::All => {
                self.watching.follow(progress, notes);
                self.has_watched |= self.watching.since().is_some();
                if self.has_watched && history.watches().is_synced(Kind::NodePool) {
                    self.policies.follow_all(history, notes);
                }
            }
        }
        self.watching.note_progress(progress, notes);
    }

    /// Nothing more will be seen on this clock.
    pub fn close_costs(&mut self, history: &History) {
        self.costs.add_up(history, self.watching.since(), true, &mut self.notes);
        self.costs.forget_times();
    }

    pub fn stop(&mut self, progress: Progress) {
        self.left_pending =
            progress.history.watches().stopped_at().and(self.watching.pending_since(progress));
        self.watching.stop(progress, &mut self.notes);
    }

    pub fn note_termination(&mut self, history: &History, termination: &Termination) {
        self.costs.note_termination(history, termination, &mut self.notes);
    }

    /// The launch of this claim has been found to be churn.
    pub fn note_relaunch(&mut self, uid: Name) {
        self.costs.note_relaunch(uid);
    }

    /// What is observed, or not judged, as of this very moment. The notes lag behind that.
    pub fn under_way(&self, progress: Progress) -> Vec<Note> {
        self.watching.under_way(progress)
    }

    pub fn pending_since(&self, progress: Progress) -> Option<Time> {
        self.watching.pending_since(progress).or(self.left_pending)
    }

    pub fn last_changes(&self, pool: &str) -> LastChanges {
        self.policies.last_changes(pool)
    }

    pub fn take_notes(&mut self) -> impl Iterator<Item = Note> {
        self.notes.drain(..)
    }
}
