//! Recordings: JSON Lines of what a watcher saw. `docs/traces.md` gives the format.

mod batches;
mod line;
mod reader;
mod recorder;

pub use self::reader::{Reader, TraceError};
pub use self::recorder::Recorder;
use crate::core::audit::{Audit, Fact, Observation, Report};
use crate::core::time::Time;

/// Feeds a trace to an audit, up to and including `until`. At the trace's own end, and only there,
/// the pending conclusions are drawn from what was seen.
pub fn play(
    reader: &mut Reader,
    audit: &mut Audit,
    until: Option<Time>,
    mut report: impl FnMut(Report),
) -> Result<(), TraceError> {
    let mut stopped_at = None;
    while let Some(observation) = reader.next_entry()? {
        stopped_at = until.filter(|until| observation.at > *until);
        if stopped_at.is_some() {
            break;
        }
        audit.observe(observation);
        audit.take_reports().into_iter().for_each(&mut report);
    }
    match stopped_at {
        Some(until) => audit
            .observe(Observation { at: until + chrono::TimeDelta::nanoseconds(1), fact: Fact::TimePassed }),
        None => audit.finish(),
    }
    audit.take_reports().into_iter().for_each(report);
    Ok(())
}
