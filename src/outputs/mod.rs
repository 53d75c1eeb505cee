//! Where results go: `/metrics`, the status page and its API, the log, the ledger and the terminal.

pub mod findings;
pub mod http;
pub mod ledger;
pub mod log;
pub mod metrics;
pub mod terminal;
