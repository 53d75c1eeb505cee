//! A mark: the moment at which Karpenter decided to disrupt a node, which is what budgets govern.

use std::cell::Cell;
use std::rc::Rc;

use chrono::TimeDelta;

use super::Context;
use super::assessment::Assessment;
use super::cause::{self, Removal};
use super::verdict::{Judgement, judge};
use crate::core::audit::clock::TOO_FAR_APART;
use crate::core::audit::cluster::busy::Moment;
use crate::core::audit::cluster::claim::{Claim, Sighting};
use crate::core::audit::cluster::node::Taint;
use crate::core::audit::{Kind, LAG};
use crate::core::budget::Reason;
use crate::core::time::Time;

#[derive(Debug)]
pub struct Mark {
    /// By our clock.
    pub at: Time,
    pub taint: Taint,
    /// It dates from the taint, so the Node watch orders it against other marks.
    ordered: bool,
    pub witnessed: bool,
    pub stands: bool,
    /// Karpenter has owned up to the taint. Shared with later marks, which may learn this late.
    pub confirmed: Rc<Cell<bool>>,
    /// Karpenter's count of commands vouched for it.
    pub counted_by_controller: bool,
    pub assessment: Option<Assessment>,
    /// With the admission and the number of late confirmations that it rests on.
    judged: Option<((Admission, usize), Judgement)>,
}

/// How Karpenter owned up to a disruption.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    For(Reason),
    /// Before 1.2 the reason shows only at the deletion.
    ReasonUnsaid,
    /// A reason from a later release than ours.
    UnknownReason,
}

impl Mark {
    /// The mark that the claim's taint and condition now amount to, unless that is `current`.
    pub fn newer_than(current: Option<&Self>, claim: &Claim, taint: Taint) -> Option<Self> {
        let added = taint.added;
        // Karpenter may choose a node that a person has tainted. Then only the condition dates it.
        let restated = claim.statement.as_ref().filter(|statement| {
            statement.seen_at > added.at + LAG
                && (statement.witnessed || statement.condition.since > Some(added.at + LAG))
        });
        let at = restated.map_or(added.at, |statement| statement.seen_at);
        if current.is_some_and(|mark| mark.taint.added.order == added.order && mark.at >= at) {
            return None;
        }
        Some(Self {
            at,
            taint,
            ordered: restated.is_none(),
            witnessed: restated.map_or(added.witnessed, |statement| statement.witnessed),
            stands: true,
            confirmed: Rc::default(),
            counted_by_controller: false,
            assessment: None,
            judged: None,
        })
    }

    pub fn moment(&self) -> Moment {
        Moment { at: self.at, order: self.ordered.then_some(self.taint.added.order) }
    }

    /// `None` until it is assessed. Every change to the claim asks again, so the answer is kept.
    pub(super) fn judge(&mut self, admission: Admission) -> Option<Judgement> {
        let assessment = self.assessment.as_ref()?;
        let grounds = (admission, assessment.as_ref().map_or(0, |facts| facts.confirmed_late().count()));
        self.judged.take_if(|(earlier, _)| *earlier != grounds);
        Some(self.judged.get_or_insert_with(|| (grounds, judge(assessment, admission))).1.clone())
    }

    /// A taint that goes ends the mark, unless the claim was already deleting.
    pub fn follow(&mut self, claim: &Claim, taint: Option<Taint>) {
        self.stands = taint.is_some_and(|taint| {
            taint.removed_at.is_none_or(|removed| {
                claim.deletion.is_some_and(|deletion| deletion.seen_at <= removed + LAG)
            })
        });
    }

    /// When every watch has caught up with both the taint and the condition.
    pub fn due_at(&self, claim: &Claim) -> Time {
        claim.statement.as_ref().map_or(self.at, |statement| statement.seen_at.clamp(self.at, self.at + LAG))
            + LAG
    }

    /// The time by Karpenter's own clock, if it stated one.
    pub fn stated_at(&self, claim: &Claim) -> Option<Time> {
        claim.statement.as_ref()?.condition.since
    }

    pub fn decided_at(&self, claim: &Claim) -> Time {
        self.stated_at(claim).unwrap_or(self.at)
    }

    /// Whether we saw the decision when it was made. A taint that follows its condition by far was
    /// put back by someone, or arrived late.
    pub fn is_dated(&self, claim: &Claim) -> bool {
        self.witnessed && claim.statement.as_ref().is_none_or(|statement| statement.seen_at >= self.at - LAG)
    }

    /// The earliest and the latest that the decision's own time can be, whichever clock is right.
    pub(super) fn bounds(&self, context: &Context, claim: &Claim) -> (Time, Time) {
        let theirs = self.stated_at(claim).unwrap_or(self.at + context.cluster.clock_ahead);
        let theirs = theirs.clamp(self.at - TOO_FAR_APART, self.at + TOO_FAR_APART);
        (self.taint.added.at.min(theirs), self.at.max(theirs))
    }

    /// How far the claim's own times are from ours, if that is too far to judge by either.
    pub fn clocks_apart(&self, claim: &Claim) -> Option<TimeDelta> {
        let deletion = claim.deletion.filter(|deletion| deletion.sighting == Sighting::Witnessed);
        let apart = self
            .stated_at(claim)
            .map(|at| at - self.at)
            .or(deletion.map(|deletion| deletion.at - deletion.seen_at))?;
        Some(apart.abs()).filter(|apart| *apart > TOO_FAR_APART)
    }

    /// People add the taint too, so it counts for nothing until Karpenter owns up to it.
    pub(super) fn admission(&self, context: &Context, claim: &Claim) -> Option<Admission> {
        if !self.stands {
            return None;
        }
        // The deletion speaks of the latest taint, which the Node watch may have yet to deliver.
        let caught_up = context.node.is_some_and(|node| node.leaving.is_some())
            || claim.deletion.is_some_and(|deletion| context.now >= deletion.seen_at + LAG);
        let told = cause::admission(context, claim);
        // Across a gap this may no longer be the mark that the deletion speaks of.
        let same_mark = context.cluster.watches.unbroken_since(Kind::Node, self.at);
        let inferred = || Removal::of(context, claim)?.counted_reason().map(Admission::For);
        told.or_else(inferred)
            .filter(|_| claim.statement.is_some() || caught_up && (same_mark || !self.witnessed))
            .or(self.counted_by_controller.then_some(Admission::ReasonUnsaid))
    }

    /// Whether Karpenter's count of commands accounts for this taint. One that outlasts [`LAG`]
    /// waits for a replacement; a drift command takes one drifted node, consolidation several.
    pub(super) fn is_counted_by_controller(
        &self,
        context: &Context,
        claim: &Claim,
        mut taints_nearby: impl Iterator,
    ) -> bool {
        let started = |reason| context.controller.replacements_around(reason, self.at);
        let mut one_each = |commands: u64| commands > 0 && taints_nearby.nth(commands as usize - 1).is_none();
        !context.release.states_reason
            && self.witnessed
            && self.stands
            && claim.deletion.is_none_or(|deletion| deletion.seen_at > self.at + LAG)
            && (started(Reason::Underutilized) > 0
                || claim.object.drifted.is_some() && one_each(started(Reason::Drifted)))
    }
}
