//! When a disruption could have been judged, and when not.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::journal::Note;
use crate::core::basics::Name;
use crate::core::basics::spans::{Span, Spans};
use crate::core::basics::time::Time;

/// What one exporter saw, or several replicas together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Observed {
    /// NodePools, NodeClaims and Nodes were all being watched, and the records of that time are still kept.
    pub watched: Spans,
    /// When a pool could not be judged all the same.
    pub unjudged: BTreeMap<Name, Spans>,
    /// When Pods and PodDisruptionBudgets were being watched.
    #[serde(default)]
    pub pods_watched: Spans,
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
        Self {
            unjudged: unjudged.collect(),
            watched,
            pods_watched: self.pods_watched.union(&other.pods_watched),
        }
    }

    pub fn add(&mut self, note: &Note) {
        let (spans, span) = match note {
            Note::Watched(span) => (&mut self.watched, span),
            Note::Unjudged(pool, span) => (self.unjudged.entry(pool.clone()).or_default(), span),
            Note::PodsWatched(span) => (&mut self.pods_watched, span),
            _ => return,
        };
        *spans = spans.union(&Spans::from(*span));
    }

    pub fn coverage(&self, pool: Option<&str>, span: Span) -> Coverage {
        Coverage::of(&self.of(pool), span)
    }

    /// That of a list of outages, or of the pods that terminations hit. Without `since`, it begins when nodes and pods were
    /// first watched together.
    pub fn pod_coverage(&self, since: Option<Time>, end: Time) -> Coverage {
        let both = self.watched.without(&self.watched.without(&self.pods_watched));
        Coverage::of(
            &both,
            Span { start: since.or(both.extent().map(|both| both.start)).unwrap_or(end).min(end), end },
        )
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
    fn of(observed: &Spans, span: Span) -> Self {
        let observed = observed.within(span);
        Self {
            since: span.start,
            until: span.end,
            observed_seconds: observed.length().num_seconds(),
            gaps: Spans::from(span).without(&observed),
        }
    }

    /// Without the gap that it begins with.
    pub fn since_first_observed(self) -> Self {
        let first = self.gaps.iter().next().filter(|gap| gap.start == self.since);
        let since = first.map_or(self.since, |gap| gap.end);
        Self { since, gaps: self.gaps.within(Span { start: since, end: self.until }), ..self }
    }

    pub fn is_unobserved(&self) -> bool {
        self.gaps.length() >= self.until - self.since
    }
}
