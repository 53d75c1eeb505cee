//! What holds each node, what is going wrong, whom it hurts, and when a rollout will end. All of it is data: `outputs::words` has
//! the sentences.

pub mod combined;
pub mod holds;
pub mod impact;
pub mod memory;
pub mod node;
pub mod refused;
pub mod rollout;
pub mod room;
pub mod safety;
pub mod search;
pub mod subject;
pub mod trends;
pub mod workload;
