//! The rules that one pool's disruptions are judged by: its budgets and its declared windows.

use std::sync::Arc;

use serde_json::Value;

use super::budget::{Budgets, PerReason, Reason, Unjudgeable, Window};

#[derive(Debug)]
pub struct Policy {
    pub budgets: Result<Budgets, Unjudgeable>,
    /// Shared with every termination that quotes them.
    pub written_budgets: Arc<Value>,
    pub windows: PerReason<Option<Window>>,
}

impl Policy {
    /// Its author has a Karpenter in mind whose repair obeys budgets.
    pub fn names_repair(&self) -> bool {
        self.has_repair_window()
            || self.budgets.as_ref().is_ok_and(|budgets| budgets.names(Reason::Unhealthy))
    }

    /// Its author means repair to wait at times.
    pub fn has_repair_window(&self) -> bool {
        self.windows[Reason::Unhealthy].as_ref().is_some_and(|window| *window != Window::Always)
    }

    /// The reasons that its budgets can name without being refused where they were accepted.
    pub fn nameable_reasons(&self) -> &'static [Reason] {
        if self.names_repair() { &Reason::ALL } else { &Reason::EXCEPT_REPAIR }
    }
}
