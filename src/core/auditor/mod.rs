//! Drives all the other groups: observations in, and plain data out.
//!
//! The `driver` takes observations, and tells a `report` of what it concludes. All that it does for a question is
//! to hand out a `view`, from which another thread works out the answer, a `snapshot`, or what needs `attention`.

mod agenda;
pub mod attention;
mod driver;
mod earlier_run;
mod forecast;
mod report;
mod snapshot;
mod view;

pub use self::driver::{Audit, Settings};
pub use self::earlier_run::{EarlierClaims, EarlierTotals};
pub use self::forecast::Forecaster;
pub use self::report::{KnownClaim, Listing, Report};
pub use self::snapshot::{PoolView, ReasonView, Snapshot};
pub use self::view::View;
