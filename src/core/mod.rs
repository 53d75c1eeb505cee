//! The product's reasoning. Nothing here does I/O or reads a clock: time is always an argument.

pub mod audit;
pub mod budget;
pub mod pool;
pub mod time;
pub mod words;
