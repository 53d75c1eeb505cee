//! How long a pool's latest replacements for drift took, and how long Karpenter waited between them.

use std::collections::VecDeque;

use chrono::TimeDelta;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::core::answers::room::Room;
use crate::core::audit::history::{Claim, History};
use crate::core::audit::terminations::{Cause, Termination};
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::Reason;

pub const SAMPLES_KEPT: usize = 20;
/// Karpenter notices room within this time.
pub const PROMPT: TimeDelta = TimeDelta::seconds(15);
/// The least, the likely and the most for a replacement of which nothing is known.
pub const ASSUMED: [TimeDelta; 3] = [TimeDelta::minutes(1), TimeDelta::minutes(5), TimeDelta::minutes(15)];
/// A longer pause between two marks is no pace.
const LONGEST_PAUSE: TimeDelta = TimeDelta::hours(1);

/// Both are measured from when Karpenter marked the node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replacement {
    pub until_drained: TimeDelta,
    pub until_gone: TimeDelta,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pace {
    pub replacements: VecDeque<Replacement>,
    pub last_mark: Option<Time>,
    /// Before each mark of a node that was already waiting: the time since the last mark, or 0 if the budget explains it.
    pauses: VecDeque<TimeDelta>,
}

fn push<T>(samples: &mut VecDeque<T>, one: T) {
    samples.push_back(one);
    samples.drain(..samples.len().saturating_sub(SAMPLES_KEPT));
}

impl Replacement {
    /// A drain that had to be forced is left out, since it says nothing of how long the next will take.
    pub fn of(one: &Termination) -> Option<Self> {
        let marked_at = one.decided_at.filter(|_| one.cause == Cause::Drifted && one.forced_pods() == 0)?;
        let since_mark = |at| Some(at - marked_at).filter(|length| *length > TimeDelta::zero());
        Some(Self { until_drained: since_mark(one.drained_at?)?, until_gone: since_mark(one.gone_at?)? })
    }
}

impl Pace {
    /// The median from a mark until the node is gone, or what is assumed without a measurement.
    pub fn usual_replacement(pace: Option<&Self>) -> TimeDelta {
        let all = pace
            .into_iter()
            .flat_map(|pace| &pace.replacements)
            .map(|one| one.until_gone)
            .sorted()
            .collect_vec();
        all.get(all.len() / 2).copied().unwrap_or(ASSUMED[1])
    }

    /// A record may be listed again, and then brings the same times.
    pub(super) fn note_replacement(&mut self, termination: &Termination) {
        if let Some(one) = Replacement::of(termination).filter(|one| !self.replacements.contains(one)) {
            push(&mut self.replacements, one);
        }
    }

    pub(super) fn note_mark(&mut self, history: &History, claim: &Claim, termination: &Termination) {
        let Some(at) = termination
            .decided_at
            .filter(|at| termination.cause == Cause::Drifted && Some(*at) > self.last_mark)
        else {
            return;
        };
        if let Some(pause) = self.last_mark.replace(at).and_then(|last| pause(history, claim, last, at)) {
            push(&mut self.pauses, pause);
        }
    }

    /// The mean time between marks that the budget does not explain. `None` until two have been measured.
    pub fn spacing(&self) -> Option<TimeDelta> {
        let mut pauses = self.pauses.iter().copied().sorted().collect_vec();
        let [.., second, longest] = &mut pauses[..] else { return None };
        // One node that was blocked for a while sets no pace.
        *longest = (*longest).min(*second * 2);
        Some(pauses.iter().sum::<TimeDelta>() / pauses.len() as i32)
    }
}

/// `None` unless the node could have followed the last at once, as far as the schedules go.
fn pause(history: &History, claim: &Claim, last: Time, at: Time) -> Option<TimeDelta> {
    let pool = history.pool(&claim.object.meta.pool).filter(|pool| history.saw_whole(pool, last, at))?;
    let spec = &pool.versions.between(last, at).exactly_one().ok()?.spec;
    let budgets = spec.policy.budgets.as_ref().ok()?;
    let was_waiting = claim.object.drifted.as_ref()?.since? <= last + PROMPT && at - last < LONGEST_PAUSE;
    if !was_waiting || !budgets.frozen(Reason::Drifted, Span::covering(last, at)).is_never() {
        return None;
    }
    let (counts, from, until) = (&pool.counts, at - PROMPT, at - TimeDelta::seconds(2));
    let going = counts.marked.most(from, until) + counts.impaired.most(from, until);
    let was_full = Room::of(budgets.limit_at(Reason::Drifted, at), counts.size().least(from, until), going)
        .is_full()
        || spec
            .spare_nodes()
            .is_some_and(|spare| going + counts.terminating.most(from, until) >= spare.max(1));
    Some(if was_full { TimeDelta::zero() } else { at - last })
}
