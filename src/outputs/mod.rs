//! Where results go: `/metrics`, the log and the terminal.

pub mod findings;
pub mod http;
pub mod log;
pub mod metrics;
pub mod terminal;
