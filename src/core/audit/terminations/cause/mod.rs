//! What deleted a NodeClaim. Most paths leave no direct sign.
//!
//! A `removal` has the evidence: `signs` reads the objects and Events, and `counters` shares out the rises of
//! Karpenter's counter. Each of the `suspects` says whether that fits one cause, and `precedence` which of them
//! wins. `finding` has the sentences, and `details` says more about a cause once it is found.

mod counters;
mod details;
mod finding;
mod precedence;
mod removal;
mod signs;
mod suspects;

pub use self::details::repaired_condition;
pub use self::finding::Finding;
pub use self::removal::{Removal, Support};
