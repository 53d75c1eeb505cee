//! How fast a pool's replacements are taken to be.

use std::sync::Arc;

use chrono::TimeDelta;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::core::answers::trends::pace::{ASSUMED, Pace, Replacement};
use crate::core::audit::history::History;
use crate::core::karpenter::pods::Pdb;
use crate::core::karpenter::protection::is_drained;

/// How long Karpenter sleeps when it has found nothing to disrupt.
const POLL: TimeDelta = TimeDelta::seconds(10);
/// Karpenter marks one drifted node at a time, and simulates each first.
pub const SIMULATION: TimeDelta = TimeDelta::seconds(2);
/// The least, the likely and the most for an evicted pod to be Ready again.
const POD_START: [TimeDelta; 3] = [TimeDelta::zero(), TimeDelta::seconds(30), TimeDelta::minutes(5)];

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ReplaceTime {
    /// From the mark until the node is gone.
    pub seconds: i64,
    pub source: TimeSource,
    pub samples: usize,
    /// What was given, if that is not used.
    pub unused_seconds: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TimeSource {
    Measured,
    Given,
    Assumed,
}

#[derive(Clone, Copy, Debug)]
pub struct Speed {
    /// From a mark until the node no longer uses the budget.
    pub turn: TimeDelta,
    /// From a mark until the node is gone.
    pub total: TimeDelta,
    /// Until Karpenter notices that there is room.
    pub reaction: TimeDelta,
    /// After each drain, until a PodDisruptionBudget lets Karpenter mark another node.
    pub recovery: TimeDelta,
    /// Between one mark and the next: for Karpenter's own work, and as it has been measured.
    pub work: TimeDelta,
    pub spacing: TimeDelta,
    /// The least time that a PodDisruptionBudget takes to let all its pods go, after the first.
    pub evictions: TimeDelta,
}

pub struct Speeds {
    /// The fast, the likely and the slow one.
    pub all: [Speed; 3],
    pub basis: ReplaceTime,
    /// The one that lets its pods on drifted nodes go in most rounds, if that is more than one.
    pub slowest_pdb: Option<Arc<Pdb>>,
}

impl Speeds {
    pub fn of(history: &History, pool: &str, pace: &Pace, given: Option<TimeDelta>) -> Self {
        let spread = |part: fn(&Replacement) -> TimeDelta| {
            let measured = pace.replacements.iter().map(part).sorted().collect_vec();
            if measured.is_empty() {
                given.map_or(ASSUMED, |given| widened(&[given]))
            } else {
                widened(&measured)
            }
        };
        let totals = spread(|one| one.until_gone);
        let is_static = history.pool(pool).and_then(|pool| pool.stored()?.spec.spare_nodes()).is_some();
        let counts_until_gone = is_static || history.release(pool).newest().counts_terminating;
        let turns = if counts_until_gone { totals } else { spread(|one| one.until_drained) };
        let (spacing, (slowest_pdb, rounds)) = (pace.spacing(), slowest_pdb(history, pool).unzip());
        let all = [0, 1, 2].map(|index| {
            let spacing = spacing.map(|spacing| widened(&[spacing])[index]);
            // Once marks have been timed, a pod's start is part of what was measured.
            let pod_start =
                spacing.map_or(POD_START[index], |spacing| POD_START[index].min(spacing.max(turns[index])));
            let unmeasured =
                if spacing.is_none() && rounds.is_some() { pod_start } else { TimeDelta::zero() };
            Speed {
                turn: turns[index],
                total: totals[index],
                reaction: POLL * index as i32 / 2,
                recovery: unmeasured,
                work: SIMULATION * index as i32,
                spacing: spacing.unwrap_or_default(),
                evictions: pod_start * (rounds.unwrap_or(1) - 1),
            }
        });
        let samples = pace.replacements.len();
        let (source, unused) = match (samples, given) {
            (1.., _) => (TimeSource::Measured, given),
            (0, Some(_)) => (TimeSource::Given, None),
            (0, None) => (TimeSource::Assumed, None),
        };
        let unused_seconds = unused.map(|given| given.num_seconds());
        Self {
            all,
            basis: ReplaceTime { seconds: totals[1].num_seconds(), source, samples, unused_seconds },
            slowest_pdb,
        }
    }
}

/// The least, the median and the most of samples that are in order. A few understate the spread, so it is widened.
fn widened(all: &[TimeDelta]) -> [TimeDelta; 3] {
    let last = all.len() - 1;
    [all[0] * 4 / 5, (all[last / 2] + all[all.len() / 2]) / 2, all[last] * 5 / 4]
}

fn slowest_pdb(history: &History, pool: &str) -> Option<(Arc<Pdb>, i32)> {
    let (members, all) = (history.members(pool), history.pods()?);
    let uids = members.drifted.iter().map(|(_, uid)| uid).chain(members.leaving.iter().map(|(_, uid)| uid));
    let claims = uids.filter_map(|uid| history.claim(uid)).filter(|claim| claim.object.drifted.is_some());
    let pods = claims.filter_map(|claim| history.pods_of(claim)).flatten();
    let pods = pods.filter(|pod| pod.state.is_active() && is_drained(&pod.traits));
    let counted = pods.flat_map(|pod| all.pdbs_of(pod)).into_grouping_map_by(|pdb| Arc::as_ptr(pdb));
    let rounds = counted.fold_with(|_, pdb| (*pdb, 0u64), |(pdb, pods), _, _| (pdb, pods + 1)).into_values();
    let rounds = rounds.filter_map(|(pdb, pods)| {
        let at_once = u64::try_from(pdb.at_once()).ok().filter(|pods| *pods > 0)?;
        Some((pdb, pods.div_ceil(at_once) as i32))
    });
    rounds
        .filter(|(_, rounds)| *rounds > 1)
        .max_by_key(|&(pdb, rounds)| (rounds, &pdb.namespace, &pdb.name))
        .map(|(pdb, rounds)| (pdb.clone(), rounds))
}
