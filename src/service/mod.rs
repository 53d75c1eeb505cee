//! The running exporter: one task owns the audit, and the rest send it inputs and questions.

mod inheritance;
mod live;
mod process;
mod source_log;

pub use self::live::{Live, Sinks};
pub use self::process::{finish_within, listen, stop_signal};
