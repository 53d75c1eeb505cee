//! What was observed of the time that a list covers.

use chrono::TimeDelta;

use super::reader::Reader;
use crate::core::basics::text::{count, list_some};
use crate::core::basics::time::rough;
use crate::core::evidence::coverage::Coverage;

const GAPS_NAMED: usize = 3;

/// For a list of terminations.
pub fn describe(coverage: &Coverage, reader: Reader) -> String {
    let span = format!("from {} to {}", reader.time(coverage.since), reader.time(coverage.until));
    let latest = coverage
        .gaps
        .iter()
        .rev()
        .take(GAPS_NAMED)
        .map(|gap| format!("{} to {}", reader.time(gap.start), reader.time(gap.end)));
    match coverage.gaps.iter().len() {
            _ if coverage.since >= coverage.until => {
                "The exporter has not observed any of the time that this list covers, so terminations may be missing.".into()
            }
            _ if coverage.is_unobserved() => {
                format!("The time {span} was not observed, so this list does not show which nodes were terminated then.")
            }
            0 => format!("This list covers the time {span}, all of which was observed."),
            gaps => format!(
                "This list covers the time {span}, but {} of it was not observed, so terminations may be missing or unverifiable. It has {}: {}.",
                gap_length(coverage.gaps.length()),
                count(gaps, "gap"),
                list_some(latest, gaps)
            ),
        }
}

/// For a list of outages.
pub fn of_outages(coverage: &Coverage, reader: Reader) -> String {
    let span = format!("from {} to {}", reader.time(coverage.since), reader.time(coverage.until));
    if coverage.is_unobserved() {
        "Pods were not watched in this time, so it is unknown whether any workload went down. The exporter watches them with `serve --workloads`.".into()
    } else if coverage.gaps.is_empty() {
        format!("Nodes and pods were watched all the time {span}.")
    } else {
        format!(
            "For {} of the time {span}, nodes or pods were not watched, so outages may be missing.",
            gap_length(coverage.gaps.length())
        )
    }
}

/// Rounded up, so that no gap reads as `0s`.
pub fn gap_length(length: TimeDelta) -> String {
    rough(length + TimeDelta::milliseconds(999))
}
