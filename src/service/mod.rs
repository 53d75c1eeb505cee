//! The running exporter: one task owns the audit, and the rest send it inputs and questions.

mod handle;
pub mod live;
mod process;

pub use self::handle::{Handle, Question};
pub use self::process::{listen, stop_signal};
