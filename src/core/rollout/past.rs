//! Gives a fresh read of the cluster what only an exporter can know: how long replacements took, and
//! where Karpenter has been stuck.

use chrono::TimeDelta;

use super::{PoolRollout, TimeSource};
use crate::core::audit::PoolView;
use crate::core::diagnoses::held::Obstacle;
use crate::core::diagnoses::pace::{Pace, Replacement, SAMPLES_KEPT};
use crate::core::diagnoses::stalls::StallKind;
use crate::core::protection::Clears;
use crate::core::terminations::Termination;

impl PoolRollout {
    /// `self` is the exporter's forecast, and `replaced` its terminations for drift, the latest first.
    pub fn lend_past_to(&self, pool: &mut PoolView, replaced: &[Termination]) {
        pool.pace = self.pace(replaced);
        let is_held_by =
            |kinds: &[String], kind: StallKind| kinds.iter().any(|one| one == <&str>::from(kind));
        // Only some nodes are named, but this stall holds them all.
        let is_unsynced =
            self.nodes.iter().any(|one| is_held_by(&one.held_by, StallKind::ControllerUnsynced));
        for node in pool.held.iter_mut().flat_map(|held| &mut held.nodes) {
            let named = self.nodes.iter().find(|one| one.nodeclaim == node.nodeclaim);
            if is_unsynced {
                node.obstacles.push(stall(StallKind::ControllerUnsynced, false));
            }
            if node.deleted_at.is_none()
                && named.is_some_and(|one| is_held_by(&one.held_by, StallKind::ReplacementFailing))
            {
                node.obstacles.push(stall(StallKind::ReplacementFailing, true));
            }
            node.obstacles.sort();
            node.obstacles.dedup();
        }
    }

    fn pace(&self, replaced: &[Termination]) -> Pace {
        let mut pace = Pace(replaced.iter().filter_map(Replacement::of).take(SAMPLES_KEPT).collect());
        // The exporter keeps its measurements for longer than the records that they came from.
        if let Some(time) = self.replace_time
            && time.source == TimeSource::Measured
            && pace.0.is_empty()
            && let Some(median) = TimeDelta::try_seconds(time.seconds)
        {
            let typical = Replacement { until_drained: median, until_gone: median };
            pace.0.resize(time.samples.min(SAMPLES_KEPT), typical);
        }
        pace
    }
}

fn stall(kind: StallKind, stops_drain: bool) -> Obstacle {
    Obstacle { kind: kind.into(), owner: None, clears: Clears::Never, stops_mark: true, stops_drain }
}
