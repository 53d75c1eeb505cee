//! Where results go: `/metrics`, the status page and its API, the log, the ledger and the terminal.

pub mod findings;
pub mod http;
pub mod ledger;
pub mod log;
pub mod metrics;
pub mod terminal;

use itertools::Itertools;
use serde_json::Value;

/// One stored budget on one line: `nodes: "0", schedule: "0 9 * * *", duration: "8h"`.
fn budget_as_written(budget: &Value) -> String {
    let Some(fields) = budget.as_object() else { return budget.to_string() };
    fields
        .iter()
        .sorted_by_key(|(key, _)| ["nodes", "reasons", "schedule"].map(|first| first != *key))
        .map(|(key, value)| format!("{key}: {value}"))
        .join(", ")
}
