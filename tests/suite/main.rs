//! The quick suite. It needs no cluster and no network.

#[path = "../support/mod.rs"]
mod support;

mod api;
mod causes;
mod clocks;
mod diagnoses;
mod docs;
mod explain;
mod gauge;
mod ledger;
mod lint;
mod manifests;
mod plan;
mod recordings;
mod replay;
mod server;
mod simulation;
mod vectors;
mod verdicts;
mod why;
