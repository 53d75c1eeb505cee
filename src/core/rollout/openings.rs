//! When a pool's budgets allow drift, and for how many nodes at a time.

use chrono::TimeDelta;
use itertools::Itertools;

use crate::core::budget::{Budgets, Reason, Span};
use crate::core::time::{Time, rough};
use crate::core::words::count;

#[derive(Clone, Debug)]
pub struct Openings {
    /// In order. They do not overlap, and each allows at least one node.
    spans: Vec<(Span, u32)>,
    period: Span,
}

impl Openings {
    pub fn of(budgets: &Budgets, size: u32, now: Time, days: i64) -> Self {
        // A drifted node counts towards the size once it is initialized.
        let (period, size) = (Span::days(now, days), size.max(1));
        let levels = budgets.levels(Reason::Drifted, Some(size), period);
        let spans = levels.iter().flat_map(|(limit, table)| {
            table.spans().map(move |span| (span, limit.of(size).remaining(size, 0)))
        });
        Self {
            spans: spans.filter(|(_, nodes)| *nodes > 0).sorted_by_key(|(span, _)| span.start).collect(),
            period,
        }
    }

    /// Nothing is known from here on.
    pub fn end(&self) -> Time {
        self.period.end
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

    /// Why there is too little room, as part of a sentence.
    pub fn describe(&self, now: Time, deadline: Time) -> String {
        let before = self.from(now).iter().take_while(|(span, _)| span.start < deadline);
        let open: TimeDelta =
            before.clone().map(|(span, _)| span.end.min(deadline) - span.start.max(now)).sum();
        match before.map(|(_, nodes)| *nodes).max() {
            _ if deadline <= now => "it is already past".into(),
            None => "the budgets allow no drift before it".into(),
            Some(nodes) => format!(
                "the budgets allow drift for only {} before it, and for at most {} at a time",
                rough(open),
                count(nodes, "node")
            ),
        }
    }
}
