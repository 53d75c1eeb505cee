//! The answer to `why` for a node, in words.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::holds::ToldHold;
use super::reader::Reader;
use super::{pods, risks, trends};
use crate::core::answers::holds::{Cutoff, Hold, HoldKind, Stops, Why};
use crate::core::answers::node::{Health, LiveNode, NodeAnswer, Stage};
use crate::core::audit::terminations::{Instance, Termination};
use crate::core::basics::Name;
use crate::core::basics::text::{NAMED, count, list_some};
use crate::core::basics::time::Time;

#[derive(Debug, Serialize, Deserialize)]
pub struct ToldNode {
    pub at: Time,
    pub termination: Option<Termination>,
    /// What followed that.
    pub aftermath: Option<String>,
    pub staying: Option<Staying>,
    pub leaving: Option<Leaving>,
    pub marked: Option<Marked>,
}

/// What is told at every stage.
#[derive(Debug, Serialize, Deserialize)]
pub struct Standing {
    pub nodeclaim: Name,
    pub node: Option<Name>,
    pub nodepool: Name,
    pub instance: Option<Instance>,
    pub summary: String,
    pub holds: Vec<ToldHold>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Staying {
    #[serde(flatten)]
    pub standing: Standing,
    pub drifted_since: Option<Time>,
    pub expires_at: Option<Time>,
    /// What happens then.
    #[serde(default)]
    pub expiry: String,
    pub occupants: Option<Vec<String>>,
    /// About pods whose `do-not-disrupt` Karpenter ignores.
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Marked {
    #[serde(flatten)]
    pub standing: Standing,
    pub since: Time,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Leaving {
    #[serde(flatten)]
    pub standing: Standing,
    pub since: Time,
    pub deadline: Option<Time>,
    pub uses_budget: bool,
}

impl ToldNode {
    pub fn of(NodeAnswer { at, termination, undone, node }: NodeAnswer, reader: Reader) -> Self {
        let mut told = Self {
            at,
            termination,
            aftermath: undone.map(trends::undone),
            staying: None,
            leaving: None,
            marked: None,
        };
        let Some(node) = node else { return told };
        let standing = |summary, holds: &[Hold]| Standing {
            nodeclaim: node.nodeclaim.clone(),
            node: node.node.clone(),
            nodepool: node.nodepool.clone(),
            instance: node.instance.clone(),
            summary,
            holds: ToldHold::all(holds, &node.cutoffs, reader),
        };
        match node.stage {
            Stage::Leaving { since, deadline, ref crowds_out } => {
                let standing =
                    standing(leaving(&node, since, deadline, crowds_out.as_deref(), reader), &node.holds);
                told.leaving = Some(Leaving { standing, since, deadline, uses_budget: crowds_out.is_some() });
            }
            Stage::Marked(since) => {
                let summary = format!(
                    "Karpenter marked it {} ago, and deletes it once any replacements are initialized. If they fail or take too long, it removes the mark and keeps the node.",
                    reader.away(since)
                );
                told.marked = Some(Marked { standing: standing(summary, &node.holds), since });
            }
            _ => {}
        }
        if !node.is_recorded {
            let is_told = told.leaving.is_some() || told.marked.is_some();
            let mut standing = standing(headline(&node, reader), if is_told { &[] } else { &node.holds });
            if matches!(node.stage, Stage::Running) {
                remark_on(&mut standing.holds, &node, reader);
            }
            told.staying = Some(Staying {
                standing,
                drifted_since: node.drift.as_ref().and_then(|(since, _)| *since),
                expires_at: node.expires_at,
                expiry: expiry(&node, reader),
                notes: node
                    .ignored
                    .iter()
                    .map(|(pod, annotation)| format!("{pod}: {}", pods::ignored(annotation)))
                    .collect(),
                occupants: node.occupants,
            });
        }
        told
    }

    /// Each with what it says of the node. For the seconds until a mark or a deletion is counted, the node is
    /// staying as well, which is left out.
    pub fn stage(&self) -> Option<(&'static str, &Standing)> {
        let leaving = self.leaving.as_ref().map(|one| ("is leaving, but still there", &one.standing));
        let marked = self.marked.as_ref().map(|one| ("is marked, but still there", &one.standing));
        leaving.or(marked).or(self.staying.as_ref().map(|one| ("is still there", &one.standing)))
    }

    pub fn only_staying(&self) -> Option<&Staying> {
        self.staying.as_ref().filter(|_| self.leaving.is_none() && self.marked.is_none())
    }
}

impl Staying {
    pub fn occupancy(&self) -> Option<String> {
        Some(match self.occupants.as_deref()? {
            [] => "It is empty: no pod on it would have to move.".into(),
            pods => format!(
                "It is not empty, since it runs {} that would have to move: {}.",
                count(pods.len(), "pod"),
                list_some(pods.iter().take(NAMED), pods.len())
            ),
        })
    }
}

/// Adds which holds outlast the node, and says so if none explains why it stays.
fn remark_on(holds: &mut Vec<ToldHold>, node: &LiveNode, reader: Reader) {
    for hold in holds.iter_mut() {
        if node
            .expires_at
            .is_some_and(|at| hold.until.map_or(hold.kind == HoldKind::Frozen, |until| until > at))
        {
            hold.explanation += " The node will expire while this still applies.";
        }
    }
    let explains =
        |hold: &Hold| hold.stops_drift() || node.drift.is_none() && hold.stops == Stops::Consolidation;
    if node.holds.iter().any(explains) {
        return;
    }
    let pods = match node.occupants {
        Some(_) => {
            "no pod blocks its disruption. Karpenter may not have reached this node yet, or may find no other place for its pods"
        }
        None => {
            "it is unknown whether anything else blocks it. Without `--workloads`, the exporter learns of a PodDisruptionBudget or a pod's do-not-disrupt annotation only from Events"
        }
    };
    let events = match &node.last_blocked {
        _ if !node.sees_events => "The exporter cannot read Events.".into(),
        Some(quote) => {
            format!("An Event of {} ago no longer seems to apply: {}", reader.away(quote.at), quote.message)
        }
        None => "No Event names a blocker, but Karpenter does not send one every time.".into(),
    };
    let place = holds.iter().position(|hold| hold.holds == Stops::Consolidation).unwrap_or(holds.len());
    holds.insert(
        place,
        ToldHold::plain(
            HoldKind::Unknown,
            Stops::Disruption,
            format!("The budgets have room, and {pods}. {events}"),
        ),
    );
}

/// The most pressing first.
fn headline(node: &LiveNode, reader: Reader) -> String {
    let health = health(node);
    let outlook = match (&node.stage, &node.drift) {
        (Stage::Unseen, _) => return "Its state is unknown, because the exporter cannot read the cluster right now.".into(),
        (Stage::Gone, _) => return "It has just been deleted. Its cause and verdict will be known once the exporter has confirmed that it saw everything.".into(),
        (Stage::Leaving { .. }, _) => return "Its deletion has just begun. The cause will be known within seconds.".into(),
        (Stage::Marked(_) | Stage::BeingMarked, _) => return "Karpenter has just marked it for disruption. The verdict will be known within seconds.".into(),
        (Stage::Rebooting(reboot), _) => return format!(
            "Karpenter has been rebooting it{} to repair it ({}). Meanwhile it counts against the budget for every reason. It is deleted only if the reboot fails.",
            reader.lasting(reboot.since),
            reboot.message
        ),
        (Stage::WithoutPool, _) => "It has no NodePool, so Karpenter never disrupts it voluntarily.".into(),
        (Stage::Starting, _) => "It is not initialized yet, so neither drift nor consolidation applies to it.".into(),
        (Stage::Running, Some((since, cause))) => {
            let age = since.map(|since| format!(" {} ago", reader.away(since))).unwrap_or_default();
            let drifted = format!("It drifted{age} ({})", cause.describe(|time| reader.time(time)));
            let is_waited_out = |hold: &Hold, at| hold.stops_drift() && hold.outlasts(at);
            match node.expires_at.filter(|at| node.holds.iter().any(|hold| is_waited_out(hold, *at))) {
                Some(at) => format!("It is due to expire at {}, before Karpenter may replace it for drift, and expiry ignores budgets. {drifted}.", reader.time(at)),
                None => format!("{drifted} and is waiting to be replaced."),
            }
        }
        (Stage::Running, None) if let Some(health) = health => return health,
        (Stage::Running, None) => {
            format!("It has not drifted, so only consolidation would remove it{}.", if node.expires_at.is_some() { " before it expires" } else { "" })
        }
    };
    health.into_iter().chain([outlook]).join(" ")
}

fn health(node: &LiveNode) -> Option<String> {
    let repair = node.holds.iter().find_map(|hold| match hold.why {
        Why::RepairOff(_) => Some("Karpenter's node repair is off"),
        Why::DoNotRepair => Some("an annotation forbids its repair"),
        Why::RepairBlocked(_) | Why::RepairCrowded(_) => Some("node repair is blocked in its NodePool"),
        Why::Toleration(.., Some(_)) => Some("its repair never becomes due"),
        _ => None,
    });
    match &node.health {
        Health::Healthy => None,
        Health::NotReady => Some("It is NotReady, and no known repair policy covers that.".into()),
        Health::Unhealthy(condition) => Some(format!(
            "It is unhealthy ({condition}), and {}.",
            repair.unwrap_or("Karpenter has not repaired it yet")
        )),
    }
}

fn expiry(node: &LiveNode, reader: Reader) -> String {
    let Some(at) = node.expires_at else { return "It never expires.".into() };
    if at <= reader.now {
        return format!("It was due to expire at {}, whatever the budgets allow.", reader.time(at));
    }
    let herd = node
        .herd
        .as_ref()
        .map(|herd| format!(" It is not alone: {}", risks::herd(herd, reader)))
        .unwrap_or_default();
    let is_forced = node.cutoffs.iter().any(|cutoff| matches!(cutoff, Cutoff::Expiry { .. }));
    // Once the node is tainted, no more pods join a relay.
    let stays =
        |hold: &Hold| hold.stops_drain() && hold.outlasts(at) && !matches!(hold.why, Why::Pod(.., Some(_)));
    let drain = match !is_forced && node.holds.iter().any(stays) {
        true => {
            " That drain will not finish while a pod on it is protected, since the node has no terminationGracePeriod. Meanwhile it will use the budget."
        }
        false => "",
    };
    format!(
        "It expires at {}. Karpenter starts to delete it then, whatever the budgets allow.{drain}{herd}",
        reader.when(at)
    )
}

fn leaving(
    node: &LiveNode,
    since: Time,
    deadline: Option<Time>,
    crowds_out: Option<&[Name]>,
    reader: Reader,
) -> String {
    let end = match deadline {
        _ if node.holds.iter().any(|hold| hold.stops == Stops::Deletion) => "Its drain is over.".into(),
        Some(at) if at > reader.now => format!("Karpenter will force the drain at {}.", reader.when(at)),
        Some(at) => format!("Karpenter was due to force the drain at {}.", reader.time(at)),
        None => "It has no terminationGracePeriod, so Karpenter will never force the drain. Setting one on the NodePool now would apply only to new nodes.".into(),
    };
    let budget = match crowds_out {
        None => String::new(),
        Some([]) => " Meanwhile it counts against the NodePool's budget.".into(),
        Some(waiting) => format!(
            " Meanwhile it counts against the NodePool's budget, which leaves no room to replace {} for drift.",
            list_some(waiting.iter().take(3), waiting.len())
        ),
    };
    format!("Its deletion began {} ago, at {}. {end}{budget}", reader.away(since), reader.time(since))
}
