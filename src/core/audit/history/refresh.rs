//! Works out a claim's mark and what it counts as, from the claim, its Node and the time.

use chrono::TimeDelta;

use super::History;
use super::claim::{Claim, Counted, Seen};
use super::consumption::{Consumption, StandingMark};
use super::limits::{LAG, LONGEST_COMMAND};
use super::mark::{Confirmation, Mark};
use super::node::Node;
use super::node_counts::NodeState;
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::Reason;

/// This long after its deletion began, all the evidence about a claim's mark has arrived.
const EVIDENCE_COMPLETE: TimeDelta = TimeDelta::seconds(30);

impl History {
    /// Every change does this by itself. Time alone needs it at the claim's [`Self::next_refresh`].
    pub fn refresh(&mut self, uid: &Name) {
        self.follow_mark(uid);
        self.recount(uid);
    }

    /// When the passing of time may next settle or confirm the claim's mark.
    pub fn next_refresh(&self, claim: &Claim) -> Option<Time> {
        let mark = claim.mark.as_deref()?;
        let settles_at = (!mark.settled).then_some(mark.settles_at);
        self.confirmation_times(claim, mark).chain(settles_at).filter(|at| *at > self.now).min()
    }

    /// For a claim that has been gone for so long that it bears on no mark.
    pub fn retire_claim(&mut self, uid: &Name) {
        if self.claims.get_mut(uid).is_some_and(|claim| !std::mem::replace(&mut claim.retired, true)) {
            self.recount(uid);
        }
    }

    fn follow_mark(&mut self, uid: &Name) {
        let Some(claim) = self.claim(uid) else { return };
        if claim.deletion.is_some_and(|deletion| self.now - deletion.seen_at > EVIDENCE_COMPLETE) {
            return;
        }
        let (node, condition) = (self.node_of(claim), claim.reason_condition.as_deref());
        let taint = node.and_then(|node| node.taint);
        let newer = taint.map(|taint| Mark {
            node_initialized_at: node.and_then(|node| node.initialized_at),
            ..Mark::new(uid, pool_of(claim, node), taint, condition)
        });
        let newer = newer.filter(|new| {
            claim.mark.as_ref().is_none_or(|old| old.taint.order != new.taint.order || old.at < new.at)
        });
        let Some(mut mark) = newer.or_else(|| claim.mark.as_deref().cloned()) else { return };

        // A taint that goes ends the mark, unless the claim was already deleting.
        mark.stands = taint.is_some_and(|taint| {
            let deleting = |removed| claim.deletion.is_some_and(|deletion| deletion.seen_at <= removed + LAG);
            taint.removed_at.is_none_or(deleting)
        });
        mark.condition = condition.cloned();
        mark.clock_offset = self.clock_offset_at(claim, &mark);
        mark.by_counter = self.confirmation_by_counter(claim, &mark).or(mark.by_counter);
        mark.commands_nearby = self.commands_nearby(claim, &mark).max(mark.commands_nearby);
        mark.confirmation = self.confirmation(claim, &mark);
        if !mark.settled {
            let last_seen = condition.map_or(mark.at, |condition| condition.seen_at);
            mark.settles_at = last_seen.clamp(mark.at, mark.at + LAG) + LAG;
            mark.settled = self.now >= mark.settles_at;
            let goes_alone =
                matches!(mark.confirmation, Some(Confirmation::For(Reason::Drifted | Reason::Unhealthy)));
            if mark.settled && mark.live && !goes_alone {
                mark.command_start = self.join_command(mark.at);
            }
        }
        self.claims.entry(uid.clone()).and_modify(|claim| claim.mark = Some(Box::new(mark)));
    }

    fn clock_offset_at(&self, claim: &Claim, mark: &Mark) -> TimeDelta {
        let deletion = claim.deletion.filter(|deletion| deletion.seen == Seen::Live);
        let by_condition = mark.stated_at().map(|stated| stated - mark.at);
        by_condition.or(deletion.map(|deletion| deletion.at - deletion.seen_at)).unwrap_or(self.clock_offset)
    }

    /// Consolidation taints less than [`LAG`] apart are one command. Returns the time of its first.
    /// A command ends in time, or a steady stream of marks would excuse itself.
    fn join_command(&mut self, at: Time) -> Time {
        let running = self.command.filter(|(first, last)| at - *last < LAG && at - *first < LONGEST_COMMAND);
        self.command.insert((running.map_or(at, |(first, _)| first), at)).0
    }

    fn recount(&mut self, uid: &Name) {
        let Some(claim) = self.claim(uid) else { return };
        let node = self.node_of(claim);
        let counted = counted(claim, node, self.now);
        let consumption = consumption(claim, node, &counted);
        self.count_as(uid, counted, consumption);
    }

    /// Takes what the claim counted as out of its pool, and puts this in.
    pub(super) fn count_as(&mut self, uid: &Name, new: Counted, consumption: Option<Consumption>) {
        let (Some(claim), now) = (self.claims.get_mut(uid), self.now) else { return };
        let old = std::mem::replace(&mut claim.counted, new.clone());
        self.drifted.step(old.drifted, new.drifted, now);
        self.unhealthy.step(old.unhealthy, new.unhealthy, now);

        let (mut state, first_sign) = (old.state, new.first_sign.unwrap_or(now));
        let old_pool = self.pool_mut(&old.pool);
        old_pool.steady_claims -= u32::from(old.steady);
        old_pool.counts.merely_not_ready -= u32::from(old.merely_not_ready);
        if old.pool != new.pool {
            old_pool.counts.change(std::mem::take(&mut state), NodeState::Uncounted, first_sign, now);
            old_pool.consumption.set(uid, None, now);
        }
        let pool = self.pool_mut(&new.pool);
        // One watch has shown its end before the other showed its beginning, yet it was there.
        if new.ever_initialized && !old.ever_initialized && !new.state.is_in_size() {
            pool.counts.change(
                std::mem::replace(&mut state, NodeState::Idle),
                NodeState::Idle,
                first_sign,
                now,
            );
        }
        pool.counts.change(state, new.state, first_sign, now);
        pool.steady_claims += u32::from(new.steady);
        pool.counts.merely_not_ready += u32::from(new.merely_not_ready);
        pool.consumption.set(uid, consumption, now);
    }
}

/// A reboot takes the label away, but the node goes on counting.
fn working<'a>(claim: &Claim, node: Option<&'a Node>) -> Option<&'a Node> {
    node.filter(|node| node.gone_at.is_none() && (node.object.initialized || claim.object.is_rebooting()))
}

/// Karpenter groups by the Node's label.
fn pool_of<'a>(claim: &'a Claim, node: Option<&'a Node>) -> &'a Name {
    let labelled = working(claim, node).map(|node| &node.object.meta.pool).filter(|name| !name.is_empty());
    labelled.unwrap_or(&claim.object.meta.pool)
}

pub(super) fn counted(claim: &Claim, node: Option<&Node>, now: Time) -> Counted {
    let staying = claim.deletion.is_none();
    let is_left_alone = staying && !claim.object.is_rebooting();
    let state = match working(claim, node) {
        None => NodeState::Uncounted,
        Some(_) if claim.gone_at.is_some() => NodeState::Uncounted,
        Some(_) if claim.object.instance_terminating => NodeState::Terminating,
        Some(node) if !node.object.ready || !is_left_alone => NodeState::Impaired,
        Some(_) if claim.is_marked() => NodeState::Marked,
        Some(node) if node.object.tainted => NodeState::Tainted,
        Some(_) => NodeState::Idle,
    };
    Counted {
        pool: pool_of(claim, node).clone(),
        state,
        steady: staying && claim.reason_condition.is_none(),
        drifted: staying && claim.object.drifted.is_some(),
        unhealthy: staying && node.is_some_and(|node| !node.object.unhealthy.is_empty()),
        merely_not_ready: state == NodeState::Impaired && is_left_alone && !claim.is_marked(),
        impaired_since: (state == NodeState::Impaired).then(|| claim.counted.impaired_since.unwrap_or(now)),
        ever_initialized: claim.counted.ever_initialized || node.is_some_and(|node| node.object.initialized),
        first_sign: claim.initialized_at.into_iter().chain(node.and_then(|node| node.initialized_at)).min(),
    }
}

pub(super) fn consumption(claim: &Claim, node: Option<&Node>, counted: &Counted) -> Option<Consumption> {
    let mark = claim.standing_mark().zip(node).map(|(mark, node)| StandingMark {
        at: mark.at,
        order: mark.order,
        taint: mark.taint,
        confirmed: mark.confirmation.is_some(),
        on_initialized_node: mark.node_initialized_at.is_some(),
        commands_nearby: mark.commands_nearby,
        taint_removed: node.taint.is_none_or(|taint| taint.removed_at.is_some()),
        node_left: node.leaving.map(|left| left.order),
        released_at: claim.released_at,
    });
    let matters = mark.is_some() || counted.impaired_since.is_some() || claim.deletion.is_some();
    (matters && !claim.retired).then(|| Consumption {
        claim: claim.uid().clone(),
        node: claim.label().clone(),
        in_size: counted.state.is_in_size(),
        impaired_since: counted.impaired_since,
        rebooting_since: claim.rebooting_since,
        deletion_seen_at: claim.deletion.map(|deletion| deletion.seen_at),
        mark,
    })
}
