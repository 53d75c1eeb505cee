//! When a pool's budgets allow drift, and for how many nodes at a time.

use chrono::TimeDelta;
use itertools::Itertools;

use crate::core::answers::room::Room;
use crate::core::basics::spans::{Span, Spans};
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::{Budgets, Reason};

/// How far ahead a rollout is played.
pub const HORIZON_DAYS: i64 = 400;

#[derive(Clone, Debug)]
pub struct Openings {
    /// In order. They do not overlap, and each allows at least one node.
    spans: Vec<(Span, u32)>,
    pub period: Span,
    /// A static pool replaces no more nodes at a time than its `limits.nodes` leaves room for.
    pub spare: Option<u32>,
}

impl Openings {
    pub fn of(budgets: &Budgets, size: u32, spare: Option<u32>, now: Time, days: i64) -> Self {
        // A drifted node counts towards the size once it is initialized.
        let (period, size) = (Span::days(now, days), size.max(1));
        let levels = budgets.levels(Reason::Drifted, Some(size), period);
        let spans = levels.iter().flat_map(|(limit, table)| {
            table.spans().map(move |span| (span, Room::of(*limit, size, 0).left()))
        });
        Self {
            spans: spans.filter(|(_, nodes)| *nodes > 0).sorted_by_key(|(span, _)| span.start).collect(),
            period,
            spare,
        }
    }

    /// Those that are not over at this time.
    pub fn from(&self, time: Time) -> &[(Span, u32)] {
        &self.spans[self.spans.partition_point(|(span, _)| span.end <= time)..]
    }

    pub fn most_nodes(&self) -> u32 {
        self.spans.iter().map(|(_, nodes)| *nodes).max().unwrap_or(0)
    }

    pub fn raised_to(&self, nodes: u32) -> Self {
        Self { spans: self.spans.iter().map(|(span, own)| (*span, nodes.max(*own))).collect(), ..*self }
    }

    /// Each stays open for this much longer, or until the next begins.
    pub fn lengthened(&self, by: TimeDelta) -> Self {
        let starts = self.spans.iter().skip(1).map(|(next, _)| next.start).chain([self.period.end]);
        let spans = self
            .spans
            .iter()
            .zip(starts)
            .map(|((span, nodes), next)| (Span { end: next.min(span.end + by), ..*span }, *nodes));
        Self { spans: spans.collect(), ..*self }
    }

    /// Adds an opening at the start of the period, which replaces those that it covers.
    pub fn opened_until(&self, end: Time, nodes: u32) -> Self {
        let later =
            self.from(end).iter().map(|(span, nodes)| (Span { start: span.start.max(end), ..*span }, *nodes));
        Self {
            spans: [(Span { start: self.period.start, end }, nodes)].into_iter().chain(later).collect(),
            ..*self
        }
    }

    pub fn times(&self) -> Spans {
        self.spans.iter().map(|(span, _)| *span).collect()
    }

    /// For how long they are open before this time, and for at most how many nodes.
    pub fn before(&self, now: Time, deadline: Time) -> Option<(TimeDelta, u32)> {
        let before = self.from(now).iter().take_while(|(span, _)| span.start < deadline);
        let open = before.clone().map(|(span, _)| span.end.min(deadline) - span.start.max(now)).sum();
        Some((open, before.map(|(_, nodes)| *nodes).max()?))
    }
}
