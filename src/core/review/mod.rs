//! What `explain`, `lint`, `plan` and `diff` work out. It knows nothing of a running cluster.

pub mod diff;
pub mod explain;
pub mod lint;
pub mod plan;
pub mod upgrade;
