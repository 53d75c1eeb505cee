//! What a repository applies to each of its clusters. A *target* is what one cluster gets.
//!
//! A `checkout` has one side's files, and `discover` finds its targets: folders of manifests, and those of
//! `helm`, `kustomize` and `terraform`. `renderer` runs the programs that some of them need. `compare` pairs the
//! targets of two sides, and `bearing` says whether a change that none of them accounts for may matter.

mod bearing;
mod checkout;
mod classes;
mod compare;
mod config;
mod discover;
mod doubt;
mod folders;
mod git;
mod guesses;
mod halves;
mod helm;
mod kustomize;
mod leaves;
mod pairing;
mod renderer;
mod side;
mod strays;
mod target;
mod terraform;

pub use self::compare::{Compared, ComparedClass, Comparison, Options, compare};
pub use self::folders::{Folders, Rendered};
pub use self::git::Revision;
pub use self::side::Operand;
