//! Who went down with a node, and who will.
//!
//! `outages` follows the services that lose their last pod. `risks` looks ahead, from each workload's `profile` and
//! each pool's `herds`, and every risk has the `remedy` that suits it.

mod herds;
mod outages;
mod patterns;
mod profile;
mod remedy;
mod risks;

pub use self::herds::Herd;
pub use self::outages::{End, Outage, Outages};
pub use self::patterns::Pattern;
pub use self::profile::Profile;
pub use self::remedy::{Remedy, Step};
pub use self::risks::{Danger, Risk, RiskCounts, RiskFinder, RiskKind};
