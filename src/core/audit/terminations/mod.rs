//! The termination audit: follows each NodeClaim from its mark to its deletion.
//!
//! A taint begins a `mark`. After [`LAG`] its `assessment` is gathered, and once Karpenter owns up
//! to it, it gets a `verdict`. [`LAG`] after the deletion begins, `cause` says what really took the
//! node, and the `conclusion` is counted.

mod assessment;
mod case;
mod cause;
mod conclusion;
mod mark;
mod record;
mod timeline;
mod verdict;

use std::collections::VecDeque;
use std::sync::Arc;

use chrono::TimeDelta;

pub use self::case::Case;
use self::mark::{Admission, Mark};
pub use self::record::*;
use super::cluster::Cluster;
use super::cluster::claim::Claim;
use super::cluster::node::Node;
use super::controller::{Controller, Release};
use super::{Agenda, Audit, LAG, Name, Report, Settings, Task};
use crate::core::budget::Reason;
use crate::core::time::Time;

/// Marks cannot chain into one command for ever, or a steady stream would excuse itself.
const LONGEST_COMMAND: TimeDelta = TimeDelta::minutes(10);

/// Everything that a judgement may look at.
struct Context<'a> {
    now: Time,
    settings: Settings,
    cluster: &'a Cluster,
    /// The Node of the claim under review.
    node: Option<&'a Node>,
    controller: &'a Controller,
    release: Release,
}

#[derive(Debug, Default)]
pub struct TerminationAudit {
    /// The first and the latest taint of the current consolidation command.
    command: Option<(Time, Time)>,
    /// Recent taints that no condition explained, which Karpenter's counters must account for.
    taints: VecDeque<(Time, Name)>,
}

impl Audit {
    /// Draws whatever can now be concluded about a claim. Safe to call at any time.
    pub(super) fn review(&mut self, uid: &Name) {
        let now = self.agenda.now;
        let Some(claim) = self.cluster.claims.get(uid) else { return };
        let eventful = claim.case.is_some()
            || claim.deletion.is_some()
            || self.cluster.node_of(claim).is_some_and(|node| node.taint.is_some());
        if !eventful {
            return self.cluster.recount(uid, now);
        }

        let mut case =
            self.cluster.claims.get_mut(uid).and_then(|claim| claim.case.take()).unwrap_or_default();
        let release = self.controller.release();
        let release =
            if self.cluster.has_seen_statement { release.having_stated_a_reason() } else { release };
        let claim = &self.cluster.claims[uid];
        let context = Context {
            now,
            settings: self.settings,
            cluster: &self.cluster,
            node: self.cluster.node_of(claim),
            controller: &self.controller,
            release,
        };
        let news = if case.counted {
            None
        } else {
            self.terminations.advance(&context, claim, &mut case, &mut self.agenda)
        };
        let forget = case.schedule_end(claim, &mut self.agenda);

        if let Some(termination) = news {
            self.cluster.pool_mut(&termination.nodepool).record(&termination);
        }
        if let Some(claim) = self.cluster.claims.get_mut(uid) {
            claim.case = Some(case);
        }
        self.cluster.recount(uid, now);
        if forget {
            self.cluster.forget_claim(uid);
            self.agenda.reports.push(Report::Forgotten { uid: uid.clone() });
        }
    }
}

impl TerminationAudit {
    /// Returns the claim's Termination if it has changed.
    fn advance(
        &mut self,
        context: &Context,
        claim: &Claim,
        case: &mut Case,
        agenda: &mut Agenda,
    ) -> Option<Arc<Termination>> {
        self.follow_taint(context, claim, case, agenda);
        let admission = case.mark.as_mut().and_then(|mark| self.examine(context, claim, mark, agenda));
        let marked = conclusion::on_mark(context, claim, case, admission);
        if let Some(violation) = marked.as_ref().filter(|marked| marked.verdict.is_violation()) {
            case.violation = Some(Arc::new(violation.clone()));
        }
        let current = if case.counts_at(claim).is_some_and(|due| context.now >= due) {
            conclusion::on_deletion(context, claim, case, marked).map(Arc::new)
        } else {
            case.violation.clone().or(marked.map(Arc::new))
        };
        case.list(claim, current, agenda)
    }

    fn follow_taint(&mut self, context: &Context, claim: &Claim, case: &mut Case, agenda: &mut Agenda) {
        let taint = context.node.and_then(|node| node.taint);
        if let Some(mark) = taint.and_then(|taint| Mark::newer_than(case.mark.as_ref(), claim, taint)) {
            agenda.schedule(mark.at + LAG, Task::Review { claim: claim.object.meta.uid.clone() });
            if assessment::is_suspect(context, claim, &mark) {
                agenda.reports.push(Report::Suspected { pool: claim.object.meta.pool.clone() });
            }
            if mark.witnessed && !context.release.states_reason {
                self.taints.drain(..self.taints.partition_point(|(at, _)| *at < context.now - LAG * 5));
                self.taints.push_back((context.now, claim.object.meta.uid.clone()));
            }
            case.mark = Some(mark);
        }
        if let Some(mark) = &mut case.mark {
            mark.follow(claim, taint);
        }
    }

    /// Assesses the mark when it is due, and looks for Karpenter's word on it.
    fn examine(
        &mut self,
        context: &Context,
        claim: &Claim,
        mark: &mut Mark,
        agenda: &mut Agenda,
    ) -> Option<Admission> {
        let age = context.now - mark.at;
        if age >= LAG && age <= LAG * 3 && !mark.counted_by_controller {
            mark.counted_by_controller =
                mark.is_counted_by_controller(context, claim, self.standing_taints_near(context, mark.at));
        }
        let admission = mark.admission(context, claim);
        mark.confirmed.set(admission.is_some());
        if age < LAG || mark.assessment.is_some() {
            return admission;
        }
        let due = mark.due_at(claim);
        if context.now < due {
            agenda.schedule(due, Task::Review { claim: claim.object.meta.uid.clone() });
        } else {
            let drift = admission == Some(Admission::For(Reason::Drifted));
            let command_start = if drift || !mark.witnessed { mark.at } else { self.join_command(mark.at) };
            mark.assessment = Some(assessment::assess(context, claim, mark, command_start));
            if admission.is_none() && !context.release.states_reason {
                // The scrape that shows the command may still be on its way.
                for retry in [LAG * 2, LAG * 3] {
                    agenda.schedule(mark.at + retry, Task::Review { claim: claim.object.meta.uid.clone() });
                }
            }
        }
        admission
    }

    /// The other taints from about the same time that still wait for a replacement.
    fn standing_taints_near<'a>(&'a self, context: &'a Context, at: Time) -> impl Iterator<Item = &'a Mark> {
        let first = self.taints.partition_point(|(other, _)| *other < at - LAG / 2);
        let near = self.taints.range(first..).take_while(move |(other, _)| *other <= at + LAG / 2);
        near.filter_map(|(at, uid)| {
            let claim = context.cluster.claims.get(uid).filter(|claim| claim.deletion.is_none())?;
            claim.case.as_ref()?.mark.as_ref().filter(|other| other.stands && other.at == *at)
        })
    }

    /// Consolidation taints less than [`LAG`] apart are one command. Returns its first.
    fn join_command(&mut self, at: Time) -> Time {
        let running = self.command.filter(|(first, last)| at - *last < LAG && at - *first < LONGEST_COMMAND);
        self.command.insert((running.map_or(at, |(first, _)| first), at)).0
    }
}
