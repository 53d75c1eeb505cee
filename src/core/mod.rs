//! The product's reasoning. Nothing here does I/O or reads a clock: time is always an argument.
//!
//! Each group imports only from those before it, and no file imports one that leads back to it.
//! `tests/suite/layers.rs` holds that.

pub mod basics;

pub mod karpenter;

pub mod review;

pub mod audit;

pub mod answers;

pub mod evidence;

pub mod auditor;
