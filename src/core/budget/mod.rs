//! Karpenter's budget arithmetic, oddities included, and the windows that operators declare.

mod budgets;
pub mod describe;
mod draft;
pub mod duration;
mod limit;
mod reason;
pub mod schedule;
pub mod timetable;
pub mod window;

pub use budgets::{Active, Budget, Budgets, Unjudgeable};
pub use draft::Draft;
pub use limit::{Allowed, Limit};
pub use reason::{PerReason, Reason};
pub use schedule::Schedule;
pub use timetable::{Span, Timetable};
pub use window::Window;

#[cfg(test)]
mod tests;
