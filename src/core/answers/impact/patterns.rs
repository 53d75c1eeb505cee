//! What the terminations that hit one workload add up to.

use itertools::Itertools;

use crate::core::audit::terminations::{HitPod, Termination};
use crate::core::basics::Name;
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;

#[derive(Debug)]
pub enum Pattern {
    /// The fewest pods that stayed Ready.
    StayedUp(u32),
    /// Each replica has been moved at least twice.
    KeepsMoving {
        times: usize,
        span: Span,
    },
    /// How many of its pods started on a node that had already drifted.
    LandsOnDrifted(usize),
    TwoZones(Name, Name),
}

impl Pattern {
    /// `hits` are its pods, each with the termination that took it. `landed` counts the running ones on such nodes.
    pub fn all(hits: &[(&Termination, &HitPod)], replicas: usize, landed: usize, now: Time) -> Vec<Self> {
        let moved = hits.iter().filter(|(_, pod)| pod.fate.is_some() && pod.is_disrupted()).collect_vec();
        let terminations = moved.iter().map(|(one, _)| *one).unique_by(|one| &one.uid).collect_vec();
        let fewest = moved
            .iter()
            .filter_map(|(_, pod)| pod.ready_left)
            .min()
            .filter(|fewest| *fewest > 0 && hits.iter().all(|(one, _)| !one.pods_partial));
        let is_restless = terminations.len() >= 3 && moved.len() >= 2 * replicas.max(1);
        let span =
            moved.iter().filter_map(|(_, pod)| pod.left_at).minmax().into_option().filter(|_| is_restless);
        let landed = landed + moved.iter().filter(|(_, pod)| pod.landed_on_drifted).count();
        let drains = terminations.iter().filter_map(|one| {
            let end = one.drained_at.or(one.leaving.then_some(now))?;
            Some((one.instance.as_ref()?.zone.as_ref()?, one.deleted_at?, end))
        });
        let zones = drains.collect_vec().into_iter().array_combinations().find_map(|[one, other]| {
            (one.0 != other.0 && one.1 < other.2 && other.1 < one.2)
                .then(|| Self::TwoZones(one.0.min(other.0).clone(), one.0.max(other.0).clone()))
        });
        let all = [
            fewest.map(Self::StayedUp),
            span.map(|(start, end)| Self::KeepsMoving { times: moved.len(), span: Span { start, end } }),
            (landed > 0).then_some(Self::LandsOnDrifted(landed)),
            zones,
        ];
        all.into_iter().flatten().collect()
    }
}
