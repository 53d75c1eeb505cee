//! The smallest changes of budget or window that would meet a deadline.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::openings::Openings;
use super::simulation::Simulation;
use super::speed::Speed;
use crate::core::budget::duration;
use crate::core::time::Time;
use crate::core::words::count;

#[derive(Debug, Serialize, Deserialize)]
pub struct Suggestion {
    /// `raise_budget`, `lengthen_openings` or `extra_opening`.
    pub kind: String,
    pub nodes: Option<u32>,
    pub minutes: Option<u32>,
    pub summary: String,
}

pub fn for_deadline(
    simulation: Simulation,
    openings: &Openings,
    speed: Speed,
    deadline: Time,
) -> Vec<Suggestion> {
    let now = simulation.now;
    let meets =
        |openings: Openings| simulation.finish(&openings, speed).is_some_and(|finish| finish <= deadline);
    let (most_nodes, most_minutes) = (
        simulation.held.nodes.len() as u32,
        (deadline.min(openings.end()) - now).num_minutes().max(0) as u32 + 1,
    );
    let length = |minutes: u32| TimeDelta::minutes(minutes.into());
    let suggest =
        |kind: &str, nodes, minutes, summary| Suggestion { kind: kind.into(), nodes, minutes, summary };

    let raise = least(1, most_nodes, |nodes| meets(openings.raised_to(nodes))).map(|nodes| {
        suggest(
            "raise_budget",
            Some(nodes),
            None,
            format!(
                "Raise the budget for Drifted to {} at a time, in the hours in which it allows any.",
                count(nodes, "node")
            ),
        )
    });
    let lengthen =
        least(1, most_minutes, |minutes| meets(openings.lengthened(length(minutes)))).map(|minutes| {
            suggest(
                "lengthen_openings",
                None,
                Some(minutes),
                format!("Extend each period in which drift is allowed by {}.", exact(minutes)),
            )
        });
    let extra = || {
        let opened = |minutes, nodes| meets(openings.opened_until(now + length(minutes), nodes));
        let present = openings.most_nodes().max(1);
        let nodes = least(present, most_nodes.max(present), |nodes| opened(most_minutes, nodes))?;
        let minutes = least(1, most_minutes, |minutes| opened(minutes, nodes))?;
        let summary =
            format!("Allow drift for the next {}, with {} at a time.", exact(minutes), count(nodes, "node"));
        Some(suggest("extra_opening", Some(nodes), Some(minutes), summary))
    };
    match Vec::from_iter(raise.into_iter().chain(lengthen)) {
        none if none.is_empty() => Vec::from_iter(extra()),
        some => some,
    }
}

fn exact(minutes: u32) -> String {
    duration::format(TimeDelta::minutes(minutes.into()))
}

/// The least number in the range that is enough, where more never hurts.
fn least(mut low: u32, mut high: u32, is_enough: impl Fn(u32) -> bool) -> Option<u32> {
    if low > high || !is_enough(high) {
        return None;
    }
    while low < high {
        let middle = low.midpoint(high);
        if is_enough(middle) { high = middle } else { low = middle + 1 }
    }
    Some(high)
}
