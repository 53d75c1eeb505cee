//! What shows that a taint is Karpenter's: its condition or, before 1.2, an Event or a counter.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use itertools::Itertools;

use super::History;
use super::candidates::{self, Candidate};
use super::claim::{Claim, Seen};
use super::controller::{Counter, Rise};
use super::events::{Event, EventKind};
use super::limits::{LAG, SKEW};
use super::mark::{Confirmation, Mark};
use super::node::{Arrival, Taint};
use crate::core::audit::observation::Kind;
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::Reason;

/// Karpenter does not repeat an Event within two minutes, though it may retry the deletion.
const EVENT_LEAD: TimeDelta = TimeDelta::seconds(150);
/// How long a deletion waits for the scrape that counts it, and for the watches to pass that scrape.
const COUNTER_WAIT: TimeDelta = TimeDelta::seconds(20);
/// How many seconds after a taint, and after a deletion, the counters are consulted.
const AFTER_TAINT: [i64; 5] = [15, 20, 30, 45, 60];
const AFTER_DELETION: [i64; 3] = [10, 15, 20];

impl History {
    /// What the claim's condition, or else an Event at its deletion, says of a voluntary disruption.
    pub fn stated_confirmation(&self, claim: &Claim) -> Option<Confirmation> {
        match &claim.reason_condition {
            Some(known) => Some(Confirmation::of(known.condition.detail.parse().ok())),
            None => Some(self.disruption_event(claim, SKEW + LAG)?.0),
        }
    }

    /// Whether its condition came long after the taint, although its own time is the taint's. Otherwise
    /// Karpenter chose a node that a person had tainted.
    pub fn has_late_condition(&self, mark: &Mark) -> bool {
        let tainted_at = mark.taint.at + self.watches.clock_offset();
        mark.order.is_none() && mark.stated_at().is_some_and(|stated| stated < tainted_at + LAG / 2)
    }

    /// What `DisruptionTerminating` confirms, and when it was sent.
    pub fn disruption_event(&self, claim: &Claim, late: TimeDelta) -> Option<(Confirmation, Time)> {
        self.events_at_deletion(claim, late).find_map(|event| match event.kind {
            EventKind::Disrupting(reason) => Some((Confirmation::of(reason), event.at)),
            _ => None,
        })
    }

    /// The Events from shortly before the claim's deletion until `late` after it.
    pub fn events_at_deletion<'a>(
        &'a self,
        claim: &'a Claim,
        late: TimeDelta,
    ) -> impl Iterator<Item = &'a Event> {
        let deletion = claim.deletion;
        self.events_about(claim).filter(move |event| {
            deletion.is_some_and(|deletion| {
                event.at <= deletion.at + late
                    && (deletion.seen == Seen::Never || event.at >= deletion.at - EVENT_LEAD)
            })
        })
    }

    /// Within one second the order is unknown; long before, it was not the Node that took the claim.
    pub fn node_was_deleted_first(&self, claim: &Claim) -> bool {
        self.node_of(claim).zip(claim.deletion).is_some_and(|(node, deletion)| {
            let long_before = node.gone_at.is_some_and(|gone| gone < deletion.seen_at - LAG);
            node.object.meta.deleted_at.is_some_and(|at| at < deletion.at)
                && !(long_before && deletion.seen == Seen::Live)
        })
    }

    /// For a deletion that only a counter can confirm: when that will have shown, also for the other
    /// nodes of its command.
    pub fn awaits_counter_until(&self, claim: &Claim) -> Option<Time> {
        let unstated = claim.standing_mark().is_some() && self.stated_confirmation(claim).is_none();
        (unstated && self.counted_reason(claim).is_some()).then_some(claim.deletion?.seen_at + COUNTER_WAIT)
    }

    /// For a deletion whose wait is over while the next scrape, which would count it, is still to come.
    pub fn awaits_scrape_until(&self, claim: &Claim) -> Option<Time> {
        let (seen_at, counted) = (claim.deletion?.seen_at, self.controller.counted()?);
        let is_slow = counted.start() < counted.end() && self.now - *counted.end() < COUNTER_WAIT;
        let pool = &claim.object.meta.pool;
        let is_uncovered = self.is_scraped(pool) && !self.counters_cover(pool, *counted.end(), seen_at);
        (self.now >= seen_at + LAG && is_slow && is_uncovered).then_some(seen_at + COUNTER_WAIT)
    }

    /// A mark that we never saw standing, made by `latest` at the latest.
    pub fn unseen_mark(&self, claim: &Claim, confirmation: Confirmation, latest: Time) -> Mark {
        let taint = Taint {
            added: Arrival { at: latest, earliest: latest, order: 0, live: false },
            removed_at: None,
        };
        Mark {
            condition: claim.reason_condition.as_deref().cloned(),
            confirmation: Some(confirmation),
            node_initialized_at: claim
                .initialized_at
                .or(self.node_of(claim).and_then(|node| node.initialized_at)),
            ..Mark::new(claim.uid(), &claim.object.meta.pool, taint, None)
        }
    }

    pub(super) fn note_candidates(&mut self, uid: &Name) {
        let Some(claim) = self.claims.get(uid).filter(|claim| self.relies_on_counters(claim)) else { return };
        let taint = self.node_of(claim).and_then(|node| node.taint).map(|taint| taint.added);
        let voluntary = taint.is_some() || self.stated_confirmation(claim).is_some();
        let deletion = claim.deletion.filter(|_| voluntary);
        if let Some(deletion) = deletion {
            let of_pool = self.candidates.deletions.entry(claim.object.meta.pool.clone()).or_default();
            of_pool.insert(uid.clone(), candidates::of_deletion(deletion));
        }
        self.candidates.taints.extend(taint.map(|added| (added.order, candidates::of_taint(added))));
    }

    pub(super) fn confirmation(&self, claim: &Claim, mark: &Mark) -> Option<Confirmation> {
        let stated = self.stated_confirmation(claim);
        let stated = stated.filter(|_| claim.reason_condition.is_some() || self.deletion_ends(claim, mark));
        stated.or(mark.by_counter).filter(|_| mark.stands)
    }

    /// When time alone may bring a confirmation.
    pub(super) fn confirmation_times(&self, claim: &Claim, mark: &Mark) -> impl Iterator<Item = Time> {
        let open = mark.stands && claim.reason_condition.is_none();
        let after = |start: Time, seconds: &'static [i64]| {
            seconds.iter().map(move |s| start + TimeDelta::seconds(*s))
        };
        let after_deletion =
            claim.deletion.into_iter().flat_map(move |one| after(one.seen_at, &AFTER_DELETION));
        after(mark.at, &AFTER_TAINT).chain(after_deletion).filter(move |_| open)
    }

    pub(super) fn confirmation_by_counter(&self, claim: &Claim, mark: &Mark) -> Option<Confirmation> {
        if !self.relies_on_counters(claim) || !mark.stands {
            return None;
        }
        let by_deletion = self
            .counted_reason(claim)
            .filter(|reason| self.deletion_ends(claim, mark) && self.deletion_was_counted(claim, *reason));
        let by_command = || mark.by_counter.is_none() && self.command_was_counted(claim, mark);
        by_deletion.map(Confirmation::For).or_else(|| by_command().then_some(Confirmation::WithoutReason))
    }

    pub(super) fn commands_nearby(&self, claim: &Claim, mark: &Mark) -> u64 {
        if self.relies_on_counters(claim) { total(self.commands_around(mark.taint)) } else { 0 }
    }

    /// Whether Karpenter counted a command around this taint, besides the one that made the `later` mark.
    pub fn has_own_command(&self, claim: &Claim, taint: Arrival, later: &Mark) -> bool {
        let is_shared = self.commands_around(taint).any(|rise| may_count(rise, later.taint));
        self.relies_on_counters(claim) && total(self.commands_around(taint)) > u64::from(is_shared)
    }

    fn commands_around(&self, taint: Arrival) -> impl Iterator<Item = &Rise> {
        let commands = self.controller.rises().filter(|rise| matches!(rise.counter, Counter::Commands(_)));
        commands.filter(move |rise| may_count(rise, taint))
    }

    /// Its Karpenter may set no condition, and is the one whose counters we read.
    fn relies_on_counters(&self, claim: &Claim) -> bool {
        let pool = &claim.object.meta.pool;
        !self.release(pool).rules().has_reason_condition && self.is_scraped(pool)
    }

    /// A deletion speaks of the latest taint. The Node watch may have yet to deliver that one, or
    /// have missed it in a gap.
    fn deletion_ends(&self, claim: &Claim, mark: &Mark) -> bool {
        let has_passed = |time| {
            self.now >= time + LAG
                && (!self.watches.show_currency() || self.watches.was_current_at(Kind::Node, time))
        };
        let caught_up = self.node_of(claim).is_some_and(|node| node.leaving.is_some())
            || claim.deletion.is_some_and(|deletion| has_passed(deletion.seen_at));
        caught_up && (!mark.live || self.watches.unbroken(Kind::Node, mark.at, self.now))
    }

    /// The one voluntary reason under which Karpenter counted deletions in the pool just then.
    fn counted_reason(&self, claim: &Claim) -> Option<Reason> {
        let deletion = claim.deletion.filter(|deletion| deletion.seen == Seen::Live)?;
        let expired = claim.object.expires_at().is_some_and(|expiry| deletion.at >= expiry);
        if !self.relies_on_counters(claim) || expired || self.node_was_deleted_first(claim) {
            return None;
        }
        let counted = self.deletions_around(&claim.object.meta.pool, deletion.seen_at)?;
        let reasons = counted.into_iter().filter_map(|reason| reason.parse().ok());
        reasons.filter(|reason| Reason::EXCEPT_REPAIR.contains(reason)).unique().exactly_one().ok()
    }

    fn deletion_was_counted(&self, claim: &Claim, reason: Reason) -> bool {
        let pool = &claim.object.meta.pool;
        let wanted = |counter: &Counter| match counter {
            Counter::Deletions { pool: counted, reason: name } => {
                counted == pool && name.parse() == Ok(reason)
            }
            Counter::Commands(_) => false,
        };
        let others = self.candidates.deletions.get(pool).into_iter().flat_map(BTreeMap::values);
        claim
            .deletion
            .is_some_and(|deletion| self.all_counted(&candidates::of_deletion(deletion), others, wanted))
    }

    /// For a mark that waits for its replacement. The counter of commands names no pool, so every
    /// taint in the cluster is a candidate.
    fn command_was_counted(&self, claim: &Claim, mark: &Mark) -> bool {
        let waited = claim.deletion.is_none_or(|deletion| deletion.seen_at > mark.at + LAG);
        let wanted = |counter: &Counter| match counter {
            Counter::Commands(reason) => *reason != Reason::Drifted || claim.object.drifted.is_some(),
            Counter::Deletions { .. } => false,
        };
        mark.live
            && waited
            && self.all_counted(&candidates::of_taint(mark.taint), self.candidates.taints.values(), wanted)
    }

    fn all_counted<'a>(
        &self,
        own: &Candidate,
        others: impl Iterator<Item = &'a Candidate>,
        wanted: impl Fn(&Counter) -> bool,
    ) -> bool {
        let rises = self.controller.rises().filter(|rise| wanted(&rise.counter)).collect_vec();
        // A candidate that is still on its way would leave its rise to another.
        let has_delivered = |kind, from, until| {
            self.watches.unbroken(kind, from, until)
                && (!self.watches.show_currency() || self.watches.delivered_in_time(kind, until - LAG, until))
        };
        candidates::all_counted(own, others, &rises, |from, until| {
            until <= self.now
                && !self.watches.stopped_before(until)
                && [Kind::Node, Kind::NodeClaim].into_iter().all(|kind| has_delivered(kind, from, until))
        })
    }
}

fn may_count(rise: &Rise, taint: Arrival) -> bool {
    let taint = candidates::of_taint(taint);
    rise.after <= *taint.end() && *taint.start() <= rise.seen_at
}

fn total<'a>(rises: impl Iterator<Item = &'a Rise>) -> u64 {
    rises.fold(0, |sum, rise| rise.by.saturating_add(sum))
}
