//! The quick suite. It needs no cluster and no network.

#[path = "../support/mod.rs"]
mod support;

mod causes;
mod docs;
mod explain;
mod gauge;
mod lint;
mod manifests;
mod plan;
mod recordings;
mod replay;
mod server;
mod vectors;
mod verdicts;
