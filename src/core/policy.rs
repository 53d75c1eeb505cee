//! The rules that one pool's disruptions are judged by: its budgets and its declared windows.

use std::sync::Arc;

use serde_json::Value;

use super::budget::{Budgets, PerReason, Unjudgeable, Window};

#[derive(Debug)]
pub struct Policy {
    pub budgets: Result<Budgets, Unjudgeable>,
    /// Shared with every termination that quotes them.
    pub written_budgets: Arc<Value>,
    pub windows: PerReason<Option<Window>>,
}
