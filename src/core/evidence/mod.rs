//! What auditors are shown: which time was observed, what else was noted, and the reports on both.

pub mod coverage;
pub mod journal;
pub mod past_week;
pub mod report;
