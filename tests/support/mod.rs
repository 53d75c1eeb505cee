//! What the quick suite, the end-to-end tests and the benchmarks share. Each uses a part of it.
#![allow(dead_code)]

pub mod command;
pub mod exporter;
pub mod folder;
pub mod objects;
pub mod scene;
pub mod scrape;
pub mod served;
