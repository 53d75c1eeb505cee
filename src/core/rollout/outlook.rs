//! One pool's forecast in words.

use itertools::Itertools;

use super::openings::Openings;
use super::{Finish, HORIZONS};
use crate::core::diagnoses::held::{Held, HeldNode, Obstacle};
use crate::core::protection::Clears;
use crate::core::time::{Time, rough, stamp};
use crate::core::words::{count, list, list_some};

pub struct Outlook<'a> {
    pub held: &'a Held,
    pub finish: Option<Finish>,
    pub if_unblocked: Option<Finish>,
    pub deadline: Option<Time>,
    /// No budget or window would meet the deadline.
    pub is_hopeless: bool,
    pub now: Time,
}

impl Outlook<'_> {
    pub fn summary(&self, openings: &Openings) -> String {
        let when = |at: Time| format!("{} (in {})", stamp(at), rough(at - self.now));
        let mut sentences = vec![match self.finish {
            Some(Finish { earliest, likely, latest }) => {
                let [least, most] = [earliest, latest].map(|at| rough(at - self.now));
                let range = (least != most)
                    .then(|| format!(" That could take as little as {least} or as long as {most}."));
                format!(
                    "The last drifted node will likely be gone at {}.{}",
                    when(likely),
                    range.unwrap_or_default()
                )
            }
            None if self.may_clear() => {
                format!("It is unknown when the rollout will finish: {}.", self.obstacle())
            }
            None if self.if_unblocked.is_some() => {
                format!("The rollout will not finish: {}.", self.obstacle())
            }
            None if openings.most_nodes() == 0 => {
                format!(
                    "The rollout will not finish: its budgets allow no drift in the coming {} days.",
                    HORIZONS[1]
                )
            }
            None => format!(
                "The rollout will not finish: its budgets leave too little room for drift in the coming {} days.",
                HORIZONS[1]
            ),
        }];
        if let Some(unblocked) = self.if_unblocked.filter(|_| self.finish.is_none()) {
            sentences.push(format!(
                "If nothing blocked it, it would likely finish at {}.",
                when(unblocked.likely)
            ));
        }
        sentences.extend(self.expiry(openings));
        sentences.extend(self.deadline.map(|deadline| match self.finish {
            Some(finish) if finish.latest <= deadline => "The rollout will meet the deadline.".into(),
            Some(finish) if finish.likely <= deadline => {
                "The rollout will likely meet the deadline, but may miss it.".into()
            }
            None if self.may_clear() && self.if_unblocked.is_some_and(|finish| finish.likely <= deadline) => {
                "The rollout will miss the deadline unless the block ends in time.".into()
            }
            None => "The rollout will miss the deadline.".into(),
            Some(_) if self.if_unblocked.is_some_and(|finish| finish.likely <= deadline) => {
                format!("The rollout will miss the deadline, since {}.", self.obstacle())
            }
            Some(_) => format!(
                "The rollout will miss the deadline, since {}.",
                openings.describe(self.now, deadline)
            ),
        }));
        sentences.extend(self.is_hopeless.then(|| "No change of budget or schedule would meet it.".into()));
        sentences.join(" ")
    }

    /// About the nodes that expire before the budgets next allow drift.
    fn expiry(&self, openings: &Openings) -> Option<String> {
        let opens = openings.from(self.now).first().map_or(openings.end(), |(span, _)| span.start);
        let waiting = self.held.nodes.iter().filter(|node| node.is_drifted && node.going_since.is_none());
        let nodes = waiting.filter(|node| node.expires_at.is_some_and(|at| at.max(self.now) < opens)).count();
        (nodes > 0).then(|| {
            format!(
                "{} will expire before the budgets allow drift again, and expiry ignores budgets.",
                count(nodes, "drifted node")
            )
        })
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
                "{named} {} blocked by {}",
                if nodes.len() == 1 { "is" } else { "are" },
                list(kinds.sorted().dedup())
            )
        });
        let not_ready = Some(self.held.not_ready).filter(|nodes| *nodes > 0);
        let not_ready =
            not_ready.map(|nodes| format!("the budget is taken up by {}", count(nodes, "NotReady node")));
        let others = nodes.iter().filter(|node| !node.is_drifted).collect_vec();
        let others = (!others.is_empty()).then(|| {
            let named = list_some(others.iter().take(3).map(|node| &node.nodeclaim), others.len());
            format!(" ({named} did not drift, but will keep counting against the budget)")
        });
        held.map(|held| held + &others.unwrap_or_default()).into_iter().chain(not_ready).join(", and ")
    }
}

fn lasting(node: &HeldNode) -> impl Iterator<Item = &Obstacle> {
    node.obstacles.iter().filter(|one| one.clears != Clears::Soon)
}

/// What can follow "is blocked by".
fn in_words(kind: &str) -> &str {
    match kind {
        "do_not_disrupt" => "a do-not-disrupt annotation",
        "pod_disruption_budget" => "a PodDisruptionBudget",
        "multiple_pdbs" => "overlapping PodDisruptionBudgets",
        "pods_would_not_schedule" => "pods that fit nowhere else",
        "controller_unsynced" => "Karpenter's unsynced cluster state",
        "node_class_not_ready" => "a NodeClass that is not ready",
        "at_limit" => "the NodePool's limits",
        "replacement_failing" => "replacements that keep failing",
        "not_initialized" => "an initialization that does not finish",
        "draining" => "a drain that does not finish",
        "volumes_attached" => "volumes that do not detach",
        "instance_terminating" => "an instance that does not terminate",
        other => other,
    }
}
