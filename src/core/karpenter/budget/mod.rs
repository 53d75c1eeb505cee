//! Karpenter's budget arithmetic, oddities included, and the windows and dated freezes that operators declare.

mod budgets;
mod dated;
pub mod describe;
mod draft;
mod limit;
pub mod loosening;
mod reason;
pub mod schedule;
pub mod shift;
pub mod timetable;
pub mod window;

pub use self::budgets::{Active, Budget, Budgets, Unjudgeable};
pub use self::dated::DatedFreeze;
pub use self::draft::Draft;
pub use self::limit::{Allowed, Limit};
pub use self::loosening::Loosening;
pub use self::reason::{PerReason, Reason};
pub use self::schedule::Schedule;
pub use self::shift::{Levels, Shift};
pub use self::timetable::Timetable;
pub use self::window::Window;

#[cfg(test)]
mod tests;
