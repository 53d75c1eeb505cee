//! Where facts come from: the cluster, Karpenter's metrics, recordings and manifests.

pub mod exporter;
pub mod fetch;
mod input;
pub mod karpenter;
pub mod kube;
pub mod manifests;
pub mod object;
pub mod targets;
pub mod trace;

pub use input::{Change, Input, PAUSED};
