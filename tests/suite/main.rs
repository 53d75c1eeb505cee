//! The quick suite. It needs no cluster and no network.

#[path = "../support/mod.rs"]
mod support;

mod api;
mod causes;
mod chart;
mod clocks;
mod coverage;
mod credentials;
mod currency;
mod demo;
mod diagnoses;
mod diff;
mod docs;
mod edits;
mod evidence;
mod explain;
mod gauge;
mod keeping;
mod layers;
mod ledger;
mod lint;
mod live;
mod managed;
mod manifests;
mod pages;
mod plan;
mod pods_hit;
mod proof;
mod recordings;
mod repair;
mod replay;
mod report;
mod repositories;
mod rival_causes;
mod rollout;
mod secrets;
mod server;
mod simulation;
mod stuck;
mod terminal;
mod vectors;
mod verdicts;
mod weak_evidence;
mod why;
mod workloads;
