//! The product's reasoning. Nothing here does I/O or reads a clock: time is always an argument.

pub mod attention;
pub mod audit;
pub mod budget;
pub mod explain;
pub mod lint;
pub mod plan;
pub mod policy;
pub mod pool;
pub mod time;
pub mod words;
