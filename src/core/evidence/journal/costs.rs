//! The node time that freezes, stuck drains and churn cost. It is added up once a minute, from the
//! nodes as they then are.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use itertools::Itertools;

use super::note::{CostKind, NodeTime, Note};
use crate::core::audit::history::{Claim, History, Pool};
use crate::core::audit::terminations::{Cause, Termination};
use crate::core::basics::Name;
use crate::core::basics::spans::{Span, Spans};
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::Reason;

/// A deletion that takes no longer than this is a normal one.
pub const STUCK_AFTER: TimeDelta = TimeDelta::minutes(10);
/// How far back a pool's freezes are worked out and remembered.
const LONGEST_WAIT: TimeDelta = TimeDelta::days(400);

#[derive(Debug, Default)]
pub struct Costs {
    added_until: Time,
    /// That a node was empty shows only when it goes, so each pool's freezes of Empty are remembered.
    frozen_for_empty: BTreeMap<Name, Spans>,
    /// The claims that were launched as churn and have yet to initialize.
    relaunched: Vec<Name>,
}

impl Costs {
    /// It does nothing within the minute of its last sum, unless this is its `last_chance`.
    pub fn add_up(
        &mut self,
        history: &History,
        watched_since: Option<Time>,
        last_chance: bool,
        notes: &mut Vec<Note>,
    ) {
        let now = history.now();
        let is_due = last_chance || now.timestamp() / 60 != self.added_until.timestamp() / 60;
        let Some(since) = watched_since.filter(|_| is_due) else { return };
        let span = Span { start: self.added_until.max(since).max(now - LONGEST_WAIT), end: now };
        self.added_until = now;
        self.frozen_for_empty.retain(|name, _| history.pool(name).is_some());
        for (name, pool) in history.pools() {
            let members = history.members(name);
            let drifted = members.drifted.iter().filter_map(|(_, uid)| history.claim(uid));
            let waiting = drifted.filter(|claim| !claim.is_marked()).collect_vec();
            if !waiting.is_empty() {
                note(CostKind::DriftedInFreeze, &waiting, &frozen(pool, Reason::Drifted, span), notes);
            }
            let stuck =
                members.leaving.iter().map(|(since, uid)| ((*since + STUCK_AFTER).max(span.start), uid));
            for (start, alike) in &stuck.take_while(|(start, _)| *start < now).chunk_by(|(start, _)| *start) {
                let claims = alike.filter_map(|(_, uid)| history.claim(uid)).collect_vec();
                note(CostKind::StuckDraining, &claims, &Span { start, end: now }.into(), notes);
            }
            if members.nodes > 0
                && let more = frozen(pool, Reason::Empty, span)
                && !more.is_empty()
            {
                let known = self.frozen_for_empty.entry(name.clone()).or_default();
                *known = known.union(&more).within(Span { start: now - LONGEST_WAIT, end: now });
            }
        }
        self.relaunched.retain(|uid| {
            let Some(claim) = history.claim(uid) else { return false };
            let Some((start, end)) = claim.object.meta.created_at.zip(claim.initialized_at) else {
                return true;
            };
            note(CostKind::Churn, &[claim], &Span { start, end }.into(), notes);
            false
        });
    }

    /// A node that goes as empty has been so since its last pod went.
    pub fn note_termination(&mut self, history: &History, termination: &Termination, notes: &mut Vec<Note>) {
        let waited = || {
            let claim = history.claim(&termination.uid)?;
            let wait = history.pool(&termination.nodepool)?.stored()?.spec.consolidate_after()?;
            let due = Span {
                start: claim.object.last_pod_event?.checked_add_signed(wait)?,
                end: termination.time(),
            };
            Some((claim, self.frozen_for_empty.get(&termination.nodepool)?.within(due)))
        };
        if termination.counted
            && termination.cause == Cause::Empty
            && let Some((claim, spans)) = waited()
        {
            note(CostKind::EmptyInFreeze, &[claim], &spans, notes);
        }
    }

    pub fn note_relaunch(&mut self, uid: Name) {
        self.relaunched.push(uid);
    }

    /// For when the clock is set back.
    pub fn forget_times(&mut self) {
        self.added_until = Time::default();
    }
}

fn frozen(pool: &Pool, reason: Reason, span: Span) -> Spans {
    let budgets = pool.stored().and_then(|stored| stored.spec.policy.budgets.as_ref().ok());
    let timetable = budgets.map(|budgets| budgets.frozen(reason, Span::covering(span.start, span.end)));
    timetable.iter().flat_map(|timetable| timetable.spans()).collect::<Spans>().within(span)
}

/// The claims are all of one pool.
fn note(kind: CostKind, claims: &[&Claim], spans: &Spans, notes: &mut Vec<Note>) {
    let objects = claims.iter().map(|claim| &claim.object);
    let alike = objects
        .map(|object| (&object.meta.pool, &object.instance_type, object.millicpus))
        .sorted()
        .dedup_with_count();
    for (nodes, (pool, instance_type, millicpus)) in alike {
        notes.extend(spans.iter().map(|span| {
            let (nodepool, instance_type) = (pool.clone(), instance_type.clone());
            Note::Cost(Box::new(NodeTime {
                nodepool,
                kind,
                instance_type,
                millicpus,
                nodes: nodes as u32,
                span,
            }))
        }));
    }
}
