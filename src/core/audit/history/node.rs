//! One Node as its watch has shown it.

use super::series::Series;
use crate::core::audit::observation::NodeObject;
use crate::core::basics::time::Time;
use crate::core::karpenter::provider::UnhealthyCondition;

/// When something arrived from the Node watch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arrival {
    pub at: Time,
    /// Before `at` if the watch may have been further behind than is always allowed for.
    pub earliest: Time,
    /// Its place among all that this watch delivered, which unlike the time is certain.
    pub order: u64,
    /// It came as a change on a watch that was current, so it happened just then.
    pub live: bool,
}

/// The latest disruption taint that was put on the Node before its deletion.
#[derive(Clone, Copy, Debug)]
pub struct Taint {
    pub added: Arrival,
    pub removed_at: Option<Time>,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub object: Box<NodeObject>,
    pub taint: Option<Taint>,
    /// The taints that were taken back, whoever had put them there.
    pub abandoned: Option<Series>,
    /// When it was first seen initialized.
    pub initialized_at: Option<Time>,
    pub not_ready_since: Option<Time>,
    /// What was last wrong with it before its deletion began.
    pub last_unhealthy: Box<[UnhealthyCondition]>,
    /// How the time of that has moved, which restarts the toleration for repair.
    pub relapses: Option<Series>,
    /// When it was first seen deleting or gone.
    pub leaving: Option<Arrival>,
    pub gone_at: Option<Time>,
}

impl Node {
    /// A Node that is seen is alive, whatever an earlier list said.
    pub(super) fn update(&mut self, object: Box<NodeObject>, arrival: Arrival) {
        self.gone_at = None;
        self.leaving = object.meta.deleted_at.map(|_| self.leaving.unwrap_or(arrival));
        // Every termination taints the Node in the end, so only an earlier taint can be a mark.
        if self.leaving.is_none() {
            match (self.object.tainted, object.tainted, &mut self.taint) {
                (false, true, taint) => *taint = Some(Taint { added: arrival, removed_at: None }),
                (true, false, Some(taint)) => {
                    taint.removed_at = Some(arrival.at);
                    Series::repeat(&mut self.abandoned, arrival.at)
                }
                _ => {}
            }
        }
        if self.leaving.is_none() && !object.unhealthy.is_empty() {
            let since =
                |conditions: &[UnhealthyCondition]| conditions.iter().filter_map(|one| one.since).min();
            if let Some((before, last)) = since(&self.last_unhealthy).zip(since(&object.unhealthy))
                && before < last
            {
                let earlier = self.relapses.unwrap_or(Series { since: before, last: before, times: 0 });
                self.relapses = earlier.is_going_on(last).then(|| Series::after(Some(earlier), before, last));
            }
            self.last_unhealthy = object.unhealthy.clone();
        }
        self.initialized_at = object.initialized.then(|| self.initialized_at.unwrap_or(arrival.at));
        self.not_ready_since = (!object.ready).then(|| self.not_ready_since.unwrap_or(arrival.at));
        self.object = object;
    }

    pub(super) fn remove(&mut self, arrival: Arrival) {
        self.leaving.get_or_insert(arrival);
        self.gone_at.get_or_insert(arrival.at);
    }
}
