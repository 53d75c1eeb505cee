//! Recordings: JSON Lines of what a watcher saw. `docs/traces.md` gives the format.

mod line;
mod old_pauses;
mod reader;
mod recorder;

use self::old_pauses::OldPauses;
pub use self::reader::{Reader, TraceError};
pub use self::recorder::Recorder;
use super::Input;
use crate::core::audit::observation::{Assurance, Fact, Kind, Observation};
use crate::core::auditor::{Audit, Report};
use crate::core::basics::typed::When;

/// Feeds a trace to an audit, up to and including `until`, where a length runs from its start. At the trace's own end, and only there,
/// the pending conclusions are drawn from what was seen.
pub fn play(
    reader: &mut Reader,
    audit: &mut Audit,
    until: Option<When>,
    mut report: impl FnMut(Report),
) -> Result<(), TraceError> {
    let (mut stopped_at, mut assurance, mut old_pauses) = (None, None, OldPauses::default());
    let mut began_at = None;
    while let Some((at, input)) = reader.next_entry()? {
        let began_at = *began_at.get_or_insert(at);
        stopped_at = until.map(|until| until.after(began_at)).filter(|until| at > *until);
        if stopped_at.is_some() {
            break;
        }
        // Of recordings that were joined, nothing was seen between the end of one and the start of the next.
        let is_start = matches!(input, Input::Started(_));
        if is_start && assurance > Some(Assurance::Gaps) {
            for kind in Kind::watched(audit.history().watches().has_workloads) {
                audit.observe(Observation { at: audit.now(), fact: Fact::Gap(kind, None) });
            }
        }
        // The evidence itself says so as well as the first line, which someone may have cut off.
        let shown = match input {
            Input::Started(assurance) => assurance,
            Input::Current(_) => Assurance::Currency,
            Input::CheckPassed { .. } | Input::CheckFailed { .. } => Assurance::Checks,
            _ => Assurance::Gaps,
        };
        if is_start || assurance < Some(shown) {
            assurance = Some(shown);
            audit.observe(Observation { at, fact: Fact::Assures(shown) });
        }
        let harmless = assurance == Some(Assurance::Gaps) && old_pauses.left_list_whole(&input);
        let input = if harmless { Input::TimePassed } else { input };
        audit.observe(Observation { at, fact: input.into_fact() });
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
