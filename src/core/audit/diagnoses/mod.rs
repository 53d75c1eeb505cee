//! Why nodes stay, and what is about to go wrong: read from the cluster's state when asked for.

pub mod churn;
pub mod drift;
pub mod expiry;
mod holds;
pub mod repair;
pub mod why;
