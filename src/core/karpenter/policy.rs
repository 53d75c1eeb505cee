//! The rules that one pool's disruptions are judged by: its budgets and its declared windows.

use std::sync::Arc;

use serde_json::Value;

use super::budget::{Budgets, DatedFreeze, PerReason, Reason, Timetable, Unjudgeable, Window};
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;

#[derive(Debug)]
pub struct Policy {
    pub budgets: Result<Budgets, Unjudgeable>,
    /// Shared with every termination that quotes them.
    pub written_budgets: Arc<Value>,
    pub windows: PerReason<Option<Window>>,
    pub freezes: Vec<DatedFreeze>,
}

impl Policy {
    /// Dated freezes do not cover repair.
    pub fn freezes_for(&self, reason: Reason) -> &[DatedFreeze] {
        if reason == Reason::Unhealthy { &[] } else { &self.freezes }
    }

    /// When its author means a disruption to be able to start: in the window, and in no dated freeze.
    /// `None` if neither is declared.
    pub fn declared_open(&self, reason: Reason, period: Span) -> Option<Timetable> {
        let window = self.windows[reason].as_ref().map(|window| window.timetable(period));
        match self.freezes_for(reason) {
            [] => window,
            freezes => Some(
                window
                    .unwrap_or_else(|| Timetable::always(period))
                    .without(&DatedFreeze::any_of(freezes, period)),
            ),
        }
    }

    /// The same, but `None` without a declared window, whatever dated freezes there are.
    pub fn open_in_window(&self, reason: Reason, period: Span) -> Option<Timetable> {
        self.windows[reason].as_ref().and_then(|_| self.declared_open(reason, period))
    }

    /// Whether the budgets are 0 at this time, or the declared window or a dated freeze rules it out.
    /// `None` if that depends on budgets that are not understood.
    pub fn shuts_out(&self, reason: Reason, time: Time) -> Option<bool> {
        let is_declared_shut =
            self.declared_open(reason, Span::covering(time, time)).is_some_and(|open| open.is_never());
        Some(is_declared_shut || self.budgets.as_ref().ok()?.limit_at(reason, time).is_frozen())
    }

    /// The first dated freeze that holds at any time of the period.
    pub fn freeze_within(&self, reason: Reason, period: Span) -> Option<&DatedFreeze> {
        self.freezes_for(reason).iter().find(|freeze| !freeze.timetable(period).is_never())
    }

    /// Its author has a Karpenter in mind whose repair obeys budgets.
    pub fn names_repair(&self) -> bool {
        self.has_repair_window()
            || self.budgets.as_ref().is_ok_and(|budgets| budgets.names(Reason::Unhealthy))
    }

    /// Its author means repair to wait at times.
    pub fn has_repair_window(&self) -> bool {
        self.windows[Reason::Unhealthy].as_ref().is_some_and(|window| !window.is_always())
    }

    /// The reasons that its budgets can name without being refused where they were accepted.
    pub fn nameable_reasons(&self) -> &'static [Reason] {
        if self.names_repair() { &Reason::ALL } else { &Reason::EXCEPT_REPAIR }
    }
}
