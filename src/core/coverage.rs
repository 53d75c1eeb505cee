//! When a disruption could have been judged, and when not.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::budget::Span;
use super::observation::Name;
use super::spans::Spans;
use super::time::{Time, rough, stamp};
use super::words::{count, list_some};

const GAPS_NAMED: usize = 3;

/// What one exporter saw, or several replicas together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Observed {
    /// NodePools, NodeClaims and Nodes were all being watched, and the records of that time are still kept.
    pub watched: Spans,
    /// When a pool could not be judged all the same.
    pub unjudged: BTreeMap<Name, Spans>,
}

impl Observed {
    /// When this pool could be judged, or with `None` when every pool could.
    pub fn of(&self, pool: Option<&str>) -> Spans {
        let unjudged = self.unjudged.iter().filter(|(name, _)| pool.is_none_or(|pool| *name == pool));
        self.watched.without(&unjudged.flat_map(|(_, spans)| spans.iter()).collect())
    }

    /// A pool was judged whenever either replica could judge it.
    pub fn merged(&self, other: &Self) -> Self {
        let watched = self.watched.union(&other.watched);
        let unjudged =
            self.unjudged.keys().chain(other.unjudged.keys()).map(|pool| {
                (pool.clone(), watched.without(&self.of(Some(pool))).without(&other.of(Some(pool))))
            });
        Self { unjudged: unjudged.collect(), watched }
    }

    pub fn coverage(&self, pool: Option<&str>, span: Span) -> Coverage {
        let observed = self.of(pool).within(span);
        Coverage {
            since: span.start,
            until: span.end,
            observed_seconds: observed.length().num_seconds(),
            gaps: Spans::from(span).without(&observed),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    pub since: Time,
    pub until: Time,
    pub observed_seconds: i64,
    pub gaps: Spans,
}

impl Coverage {
    pub fn is_unobserved(&self) -> bool {
        self.gaps.length() >= self.until - self.since
    }

    /// For a list of terminations.
    pub fn describe(&self) -> String {
        let span = format!("from {} to {}", stamp(self.since), stamp(self.until));
        let latest = self
            .gaps
            .iter()
            .rev()
            .take(GAPS_NAMED)
            .map(|gap| format!("{} to {}", stamp(gap.start), stamp(gap.end)));
        match self.gaps.iter().len() {
            _ if self.since >= self.until => {
                "The exporter has not observed any of the time that this list covers, so terminations may be missing.".into()
            }
            _ if self.is_unobserved() => {
                format!("The time {span} was not observed, so this list does not show which nodes were terminated then.")
            }
            0 => format!("This list covers the time {span}, all of which was observed."),
            gaps => format!(
                "This list covers the time {span}, but {} of it was not observed, so terminations may be missing or unverifiable. It has {}: {}.",
                gap_length(self.gaps.length()),
                count(gaps, "gap"),
                list_some(latest, gaps)
            ),
        }
    }
}

/// Rounded up, so that no gap reads as `0s`.
pub fn gap_length(length: TimeDelta) -> String {
    rough(length + TimeDelta::milliseconds(999))
}
