//! What is kept for reports besides the terminations: when the audit could judge, each version of a
//! pool's policy, and the node time that the rules cost. No verdict rests on any of it.

mod costs;
mod policies;
mod watching;

use self::costs::Costs;
pub use self::costs::{CostKind, NodeTime};
use self::policies::PolicyLog;
pub use self::policies::{BUDGETS, LastChanges, PolicyVersion};
use self::watching::Watching;
use super::budget::Span;
use super::diagnoses::churn::Consolidation;
use super::history::History;
use super::observation::{Fact, Kind, Name, Object};
use super::terminations::Termination;
use super::time::Time;

#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    /// NodePools, NodeClaims and Nodes were watched. It is told again, with a later end, while that lasts.
    Watched(Span),
    /// This pool could not be judged. It is told again in the same way.
    Unjudged(Name, Span),
    /// It may be the same as the last one of an earlier run.
    Policy(Box<PolicyVersion>),
    /// These are all the NodePools, so any other that an earlier run knew has been deleted.
    Pools(Time, Vec<Name>),
    Cost(Box<NodeTime>),
    /// It is told again if a launch turns out to have followed it.
    Consolidation(Name, Box<Consolidation>),
}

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
                live: history.watches().is_synced(Kind::NodePool),
            },
            Fact::Synced(kind) | Fact::Gap(kind, _) if Kind::REQUIRED.contains(kind) => Touched::All,
            _ => Touched::Nothing,
        }
    }

    pub fn after(&mut self, history: &History, touched: Touched) {
        let unreadable = history.unreadable().len();
        let touched = if std::mem::replace(&mut self.unreadable, unreadable) == unreadable {
            touched
        } else {
            Touched::All
        };
        let notes = &mut self.notes;
        match touched {
            Touched::Nothing => {}
            Touched::Pool { name, live } => {
                self.watching.follow_pool(history, &name, notes);
                if self.has_watched {
                    self.policies.follow(history, &name, live, notes);
                }
            }
            Touched::All => {
                self.watching.follow(history, notes);
                self.has_watched |= self.watching.since().is_some();
                if self.has_watched && history.watches().is_synced(Kind::NodePool) {
                    self.policies.follow_all(history, notes);
                }
            }
        }
        self.watching.note_progress(history.now(), notes);
    }

    /// Nothing more will be seen on this clock.
    pub fn stop(&mut self, history: &History) {
        self.costs.add_up(history, self.watching.since(), true, &mut self.notes);
        self.costs.forget_times();
        self.watching.stop(history.now(), &mut self.notes);
    }

    pub fn note_termination(&mut self, history: &History, termination: &Termination) {
        self.costs.note_termination(history, termination, &mut self.notes);
    }

    /// The launch of this claim has been found to be churn.
    pub fn note_relaunch(&mut self, uid: Name) {
        self.costs.note_relaunch(uid);
    }

    /// What is being watched, or not judged, up to this very moment. The notes lag behind that.
    pub fn under_way(&self, now: Time) -> Vec<Note> {
        self.watching.until(now).collect()
    }

    pub fn last_changes(&self, pool: &str) -> LastChanges {
        self.policies.last_changes(pool)
    }

    pub fn take_notes(&mut self) -> impl Iterator<Item = Note> {
        self.notes.drain(..)
    }
}
