//! The quick suite. It needs no cluster and no network.

#[path = "../support/mod.rs"]
mod support;

mod causes;
mod gauge;
mod manifests;
mod recordings;
mod replay;
mod server;
mod vectors;
mod verdicts;
