//! A mark that was not cleared. It stays on record with its own time, whatever then happens to the node.

use std::sync::Arc;

use super::record::{AFTERWARDS, Basis, Cause, Step, Termination};
use crate::core::audit::history::{Claim, History, LAG, Mark};
use crate::core::audit::judge::Verdict;
use crate::core::basics::time::{Time, stamp};

#[derive(Debug)]
pub struct Uncleared {
    pub record: Arc<Termination>,
    /// The place of its taint in the Node watch, unless an earlier run saw it.
    taint: Option<u64>,
    /// When Karpenter said that it made the mark.
    stated_at: Option<Time>,
}

impl Uncleared {
    /// `None` if the mark was cleared, or is in a gap and looked lawful: the gap then speaks for it.
    pub fn of(history: &History, mark: &Mark, record: &Arc<Termination>) -> Option<Self> {
        let was_observed = mark.live
            && history.pool(&mark.pool).is_some_and(|pool| {
                pool.is_understood() && history.saw_whole(pool, mark.at, mark.settles_at)
            });
        let is_kept = record.looks_unlawful() || record.verdict == Verdict::Unverifiable && was_observed;
        is_kept.then(|| Self {
            record: record.clone(),
            taint: Some(mark.taint.order),
            stated_at: mark.stated_at(),
        })
    }

    pub fn inherited(record: &Arc<Termination>) -> Option<Self> {
        let is_kept = record.looks_unlawful() || record.verdict == Verdict::Unverifiable && !record.counted;
        is_kept.then(|| Self { record: record.clone(), taint: None, stated_at: record.decided_at })
    }

    /// Whether another look at the same mark has found less against it, as one with less evidence does.
    pub fn outweighs(&self, again: &Termination) -> bool {
        let weight = |one: &Termination| (one.verdict.is_violation(), one.suspected.is_some());
        weight(&self.record) > weight(again)
    }

    /// When it will be certain that a taint which has gone was not followed by the deletion.
    pub fn ends_at(history: &History, claim: &Claim) -> Option<Time> {
        Some(history.node_of(claim)?.taint?.removed_at? + LAG)
    }

    pub fn was_taken_back(&self, history: &History, claim: &Claim) -> bool {
        let stated_at = claim.reason_condition.as_ref().and_then(|stated| stated.condition.since);
        let is_restated = self.stated_at.zip(stated_at).map(|(then, now)| then != now);
        match (claim.standing_mark(), self.taint) {
            _ if is_restated == Some(true) => true,
            (Some(mark), Some(place)) => mark.taint.order != place,
            (Some(mark), None) => is_restated.is_none() && mark.taint.live && mark.at > self.record.time(),
            (None, _) => match Self::ends_at(history, claim) {
                Some(end) => history.now() >= end,
                None => claim.decoded && claim.deletion.is_none() && history.watches().are_synced(),
            },
        }
    }

    /// Its final record.
    pub fn taken_back(self, history: &History, claim: &Claim) -> Termination {
        let at = Self::ends_at(history, claim).map_or(history.now(), |end| end - LAG);
        let mut record = Arc::unwrap_or_clone(self.record);
        record.explanation += &format!(" By {} Karpenter had taken the mark back.", stamp(at));
        let what = "Mark taken back, at or before this time".into();
        record.evidence.timeline.push(Step { at, basis: Basis::Inferred, what });
        Termination { unmarked_at: Some(at), deleted_at: None, leaving: false, ..record }
    }

    /// The node was deleted while the mark stood. Whatever took it, the mark keeps its verdict and its time.
    pub fn with_deletion(&self, last: Termination) -> Termination {
        let is_about_the_mark = last.decided_at.is_some() && last.verdict != Verdict::Exempt;
        if is_about_the_mark
            && last.cause != Cause::Unknown
            && !self.outweighs(&last)
            && last.time() == self.record.time()
        {
            return last;
        }
        let mut kept = Termination::clone(&self.record);
        // Another verdict on the mark would only tell of it again, from less evidence.
        if last.explanation != kept.explanation && (!is_about_the_mark || !last.candidates.is_empty()) {
            kept.explanation += &format!("{AFTERWARDS}{}", last.explanation);
        }
        let Termination { cause, detail, candidates, deleted_at, .. } = last;
        Termination { cause, detail, candidates, deleted_at, ..kept }
    }
}
