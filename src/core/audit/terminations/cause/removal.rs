//! A claim that is being deleted, with the evidence around that moment.

use crate::core::audit::history::{Claim, Deletion, History};

#[derive(Clone, Copy)]
pub struct Removal<'a> {
    pub(super) history: &'a History,
    pub(super) claim: &'a Claim,
    pub(super) deletion: Deletion,
}

impl<'a> Removal<'a> {
    pub fn of(history: &'a History, claim: &'a Claim) -> Option<Self> {
        Some(Self { history, claim, deletion: claim.deletion? })
    }
}

/// What a finding could draw on. One that has less than an earlier one does not correct it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Support {
    pub(super) events: usize,
    pub(super) counters: bool,
}

impl Support {
    pub fn has_all_of(self, earlier: Self) -> bool {
        self.events >= earlier.events && self.counters >= earlier.counters
    }
}
