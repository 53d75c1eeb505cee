//! The product's reasoning. Nothing here does I/O or reads a clock: time is always an argument.
//!
//! Imports point one way. `docs/architecture.md` has the order, and `tests/suite/layers.rs` holds it.

pub mod audit;
pub mod budget;
pub mod cluster;
pub mod coverage;
pub mod diagnoses;
pub mod diff;
pub mod drain;
pub mod explain;
pub mod gauge;
pub mod history;
pub mod journal;
pub mod judge;
pub mod lint;
pub mod node_class;
pub mod observation;
pub mod past_week;
pub mod plan;
pub mod policy;
pub mod pool;
pub mod protection;
pub mod provider;
pub mod quantity;
pub mod release;
pub mod report;
pub mod rollout;
pub mod search;
pub mod source;
pub mod spans;
pub mod template;
pub mod terminations;
pub mod time;
pub mod typed;
pub mod version;
pub mod words;
