//! What Karpenter does, with no state: its budgets, its releases and providers, the pods that it leaves alone, and
//! the edits that drift a node.

pub mod budget;
pub mod drain;
pub mod drift;
pub mod gitops;
pub mod node_class;
pub mod pods;
pub mod policy;
pub mod pool;
pub mod protection;
pub mod provider;
pub mod release;
pub mod scrape;
pub mod settings;
pub mod template;
