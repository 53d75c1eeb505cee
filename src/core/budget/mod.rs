//! Karpenter's budget arithmetic, oddities included, and the windows and dated freezes that operators declare.

mod budgets;
mod dated;
pub mod describe;
mod draft;
pub mod duration;
mod limit;
mod reason;
pub mod schedule;
pub mod shift;
pub mod timetable;
pub mod window;

pub use budgets::{Active, Budget, Budgets, Unjudgeable};
pub use dated::DatedFreeze;
pub use draft::Draft;
pub use limit::{Allowed, Limit};
pub use reason::{PerReason, Reason};
pub use schedule::Schedule;
pub use shift::{Levels, Shift};
pub use timetable::{Span, Timetable};
pub use window::Window;

#[cfg(test)]
mod tests;
