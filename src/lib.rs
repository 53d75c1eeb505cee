//! karpenter-audit. This library exists for the binary, its tests and its benchmarks: it is no
//! public API. `docs/architecture.md` is the map.

pub mod commands;
pub mod core;
pub mod outputs;
pub mod service;
pub mod sources;
