//! One pool's forecast in words.

use chrono_tz::Tz;
use itertools::Itertools;

use super::openings::Openings;
use super::{Finish, HORIZONS};
use crate::core::diagnoses::held::{Held, HeldNode, Obstacle};
use crate::core::protection::Clears;
use crate::core::time::{Time, long, rough};
use crate::core::words::{count, list, list_some};

pub struct Outlook<'a> {
    pub held: &'a Held,
    pub finish: Option<Finish>,
    pub if_unblocked: Option<Finish>,
    pub deadline: Option<Time>,
    /// No budget or window would meet the deadline.
    pub is_hopeless: bool,
    pub now: Time,
    pub zone: Tz,
}

impl Outlook<'_> {
    pub fn summary(&self, openings: &Openings) -> String {
        let when = |at: Time| format!("{} (in {})", long(at, self.zone), rough(at - self.now));
        let mut sentences = vec![match self.finish {
            Some(Finish { earliest, likely, latest }) => format!(
                "The last will likely be gone on {}, in {} at the earliest and {} at the latest.",
                when(likely),
                rough(earliest - self.now),
                rough(latest - self.now)
            ),
            None if self.may_clear() => {
                format!("There is no telling when it will finish: {}.", self.obstacle())
            }
            None if self.if_unblocked.is_some() => format!("It will not finish: {}.", self.obstacle()),
            None if openings.most_nodes() == 0 => {
                format!("It will not finish: its budgets allow no drift in the coming {} days.", HORIZONS[1])
            }
            None => format!(
                "It will not finish: its budgets leave too little room for drift in the coming {} days.",
                HORIZONS[1]
            ),
        }];
        if let Some(unblocked) = self.if_unblocked.filter(|_| self.finish.is_none()) {
            sentences.push(format!("Without that it would likely be over on {}.", when(unblocked.likely)));
        }
        sentences.extend(self.deadline.map(|deadline| match self.finish {
            Some(finish) if finish.latest <= deadline => "It will meet the deadline.".into(),
            Some(finish) if finish.likely <= deadline => {
                "It will likely meet the deadline, but may miss it.".into()
            }
            None if self.may_clear() && self.if_unblocked.is_some_and(|finish| finish.likely <= deadline) => {
                "It will miss the deadline unless that ends in time.".into()
            }
            None => "It will miss the deadline.".into(),
            Some(_) if self.if_unblocked.is_some_and(|finish| finish.likely <= deadline) => {
                format!("It will miss the deadline, since {}.", self.obstacle())
            }
            Some(_) => format!("It will miss the deadline, since {}.", openings.describe(self.now, deadline)),
        }));
        sentences.extend(self.is_hopeless.then(|| "No budget or window would meet it.".into()));
        sentences.join(" ")
    }

    /// The nodes that the finish depends on, and that something holds for more than minutes.
    fn held_nodes(&self) -> impl Iterator<Item = &HeldNode> {
        self.held
            .nodes
            .iter()
            .filter(|node| (node.is_drifted || node.uses_budget) && lasting(node).next().is_some())
    }

    /// Whether all that stands in the way can end by itself, as a job does.
    fn may_clear(&self) -> bool {
        self.if_unblocked.is_some()
            && self.held_nodes().flat_map(lasting).all(|one| one.clears != Clears::Never)
    }

    fn obstacle(&self) -> String {
        let nodes = self.held_nodes().collect_vec();
        let kinds = self.held_nodes().flat_map(lasting).map(|one| in_words(one.kind));
        let named = list_some(nodes.iter().take(3).map(|node| &node.nodeclaim), nodes.len());
        let held = (!nodes.is_empty()).then(|| {
            format!(
                "{named} {} held by {}",
                if nodes.len() == 1 { "is" } else { "are" },
                list(kinds.sorted().dedup())
            )
        });
        let not_ready = Some(self.held.not_ready).filter(|nodes| *nodes > 0);
        let not_ready =
            not_ready.map(|nodes| format!("the budget is used by {}", count(nodes, "NotReady node")));
        held.into_iter().chain(not_ready).join(", and ")
    }
}

fn lasting(node: &HeldNode) -> impl Iterator<Item = &Obstacle> {
    node.obstacles.iter().filter(|one| one.clears != Clears::Soon)
}

/// What can follow "is held by".
fn in_words(kind: &str) -> &str {
    match kind {
        "do_not_disrupt" => "do-not-disrupt",
        "pod_disruption_budget" => "a PodDisruptionBudget",
        "multiple_pdbs" => "overlapping PodDisruptionBudgets",
        "pods_would_not_schedule" => "pods that fit nowhere else",
        "controller_unsynced" => "Karpenter's unsynced cluster state",
        "node_class_not_ready" => "a NodeClass that is not ready",
        "at_limit" => "the pool's limits",
        "replacement_failing" => "replacements that keep failing",
        "not_initialized" => "a start that does not finish",
        "draining" => "a drain that does not end",
        "volumes_attached" => "volumes that do not detach",
        "instance_terminating" => "an instance that does not end",
        other => other,
    }
}
