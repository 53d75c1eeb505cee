//! From observations to verdicts: the `history` takes them in, the `judge` reads it, and `terminations` records
//! what went.

pub mod cluster;
pub mod gauge;
pub mod history;
pub mod judge;
pub mod observation;
pub mod terminations;
