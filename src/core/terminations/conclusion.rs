//! Puts a claim's mark and its deletion together into one Termination.

use std::sync::Arc;

use super::cause::{Finding, Removal, repaired_condition};
use super::record::{AFTERWARDS, Cause, Evidence, Instance, Termination};
use super::timeline;
use crate::core::budget::Reason;
use crate::core::history::{Claim, Confirmation, History, LAG, Mark, Seen};
use crate::core::judge::{Grace, Grounds, Judgement, Verdict, judge};
use crate::core::time::Time;

/// Earlier conclusions on a claim, which are kept after the mark that they were about is removed.
#[derive(Debug, Default)]
pub struct Earlier {
    pub violation: Option<Arc<Termination>>,
    pub suspicion: Option<Arc<Termination>>,
    /// What the run before a restart, which may have seen more, made of it.
    pub inherited: Option<Arc<Termination>>,
}

impl Earlier {
    pub fn keep_if_unlawful(&mut self, termination: &Arc<Termination>) {
        if termination.verdict.is_violation() {
            self.violation = Some(termination.clone());
        } else if termination.suspected.is_some() {
            self.suspicion = Some(termination.clone());
        }
    }

    /// A decision that we only found standing may be one that the earlier run saw being made.
    fn or_inherited(&self, own: Termination) -> Termination {
        let same = |earlier: &&Termination| {
            own.verdict == Verdict::Unverifiable
                && (earlier.cause, earlier.decided_at) == (own.cause, own.decided_at)
        };
        match self.inherited.as_deref().filter(same) {
            Some(earlier) => Termination { deleted_at: own.deleted_at, ..earlier.clone() },
            None => own,
        }
    }

    /// A violation keeps its verdict whatever then takes the node. A suspicion stays in the explanation.
    fn add_to(&self, last: Termination) -> Termination {
        let afterwards =
            |earlier: &Termination| format!("{}{AFTERWARDS}{}", earlier.explanation, last.explanation);
        match (self.violation.as_deref(), self.suspicion.as_deref()) {
            _ if last.verdict.is_violation() => last,
            (Some(violation), _) => Termination {
                cause: last.cause,
                detail: last.detail.clone(),
                candidates: last.candidates.clone(),
                deleted_at: last.deleted_at,
                // A suspicion would only tell of the same mark again, from less evidence.
                explanation: if last.suspected.is_some() {
                    violation.explanation.clone()
                } else {
                    afterwards(violation)
                },
                ..violation.clone()
            },
            (None, Some(suspicion)) if last.suspected.is_none() => Termination {
                suspected: suspicion.suspected.filter(|_| last.verdict == Verdict::Unverifiable),
                explanation: afterwards(suspicion),
                ..last
            },
            (None, _) => last,
        }
    }
}

/// The verdict on the mark that stands.
pub fn on_mark(history: &History, claim: &Claim, judgement: Judgement, earlier: &Earlier) -> Termination {
    let mark = claim.standing_mark();
    let cause = cause_of(mark.and_then(|mark| mark.confirmation));
    let mut marked =
        earlier.or_inherited(voluntary(history, claim, cause, mark.map(Mark::decided_at), judgement));
    marked.evidence.timeline = timeline::of(history, claim, &marked);
    marked
}

/// The final record of a claim whose deletion has begun. `marked` is the verdict on its mark.
pub fn on_deletion(
    history: &History,
    claim: &Claim,
    marked: Option<Arc<Termination>>,
    earlier: &Earlier,
    grace: Grace,
) -> Option<Termination> {
    let deletion = claim.deletion?;
    let missed = deletion.seen == Seen::Never;
    // Karpenter removes taint and condition together, so one without the other is a leftover.
    let abandoned = claim.mark.as_ref().is_some_and(|mark| {
        !mark.stands
            && claim.reason_condition.as_ref().is_some_and(|condition| condition.seen_at <= mark.at + LAG)
    });
    let event = history.disruption_event(claim, LAG);
    let confirmation = if missed || abandoned {
        event.map(|(confirmed, _)| confirmed)
    } else {
        history.stated_confirmation(claim)
    };
    let marked = marked.filter(|_| !missed).map(Arc::unwrap_or_clone);

    let of_mark = claim.standing_mark().filter(|_| marked.is_some()).and_then(|mark| mark.confirmation);
    let own = match (Removal::of(history, claim)?.other_cause(of_mark.or(confirmation)), marked) {
        (None, Some(marked)) => marked,
        (None, None) => {
            let latest = event.map_or(deletion.at, |(_, sent_at)| sent_at);
            let mark =
                history.unseen_mark(claim, confirmation.unwrap_or(Confirmation::WithoutReason), latest);
            let judgement = judge(history, &mark, &history.policies(&mark.pool), grace);
            voluntary(history, claim, cause_of(confirmation), mark.stated_at(), judgement)
        }
        (Some(Finding { cause: Cause::Unknown, sentence, candidates, .. }), _) => {
            let unknown =
                termination(history, claim, Cause::Unknown, None, unjudged(Verdict::Unverifiable, sentence));
            Termination { candidates, ..unknown }
        }
        (Some(Finding { cause, sentence, detail, .. }), marked) => {
            let exempt = unjudged(
                Verdict::Exempt,
                format!("{sentence} Disruption budgets do not apply to this cause."),
            );
            Termination {
                detail,
                ..termination(history, claim, cause, marked.and_then(|marked| marked.decided_at), exempt)
            }
        }
    };
    let mut own = earlier.or_inherited(own);
    let stored = history.pool(&own.nodepool).and_then(|pool| pool.versions.at(deletion.seen_at));
    let policy = stored.filter(|_| deletion.seen == Seen::Live).map(|stored| &stored.spec.policy);
    if let Some(policy) = policy.filter(|_| own.evidence.grounds.budgets.is_null()) {
        own.evidence.grounds.budgets = policy.written_budgets.clone();
    }
    let expired_in_freeze = policy
        .filter(|_| own.cause == Cause::Expired)
        .and_then(|policy| policy.shuts_out(Reason::Drifted, deletion.at));
    let mut last = Termination { counted: true, expired_in_freeze, ..earlier.add_to(own) };
    last.evidence.timeline = timeline::of(history, claim, &last);
    Some(last)
}

fn cause_of(confirmation: Option<Confirmation>) -> Cause {
    match confirmation {
        Some(Confirmation::For(reason)) => reason.into(),
        _ => Cause::Unknown,
    }
}

fn unjudged(verdict: Verdict, explanation: String) -> Judgement {
    Judgement { verdict, suspected: None, explanation, grounds: Grounds::default() }
}

fn voluntary(
    history: &History,
    claim: &Claim,
    cause: Cause,
    decided_at: Option<Time>,
    judgement: Judgement,
) -> Termination {
    let mut one = termination(history, claim, cause, decided_at, judgement);
    one.detail = (cause == Cause::Repaired).then(|| repaired_condition(history, claim)).flatten();
    one.explanation.extend(one.detail.iter().map(|condition| format!(" It was unhealthy ({condition}).")));
    one
}

fn termination(
    history: &History,
    claim: &Claim,
    cause: Cause,
    decided_at: Option<Time>,
    judgement: Judgement,
) -> Termination {
    let meta = &claim.object.meta;
    Termination {
        cluster: history.cluster_name().cloned(),
        uid: meta.uid.clone(),
        nodeclaim: meta.name.clone(),
        node: claim.object.node_name.clone(),
        nodepool: meta.pool.clone(),
        instance: Instance::of(&claim.object),
        cause,
        detail: None,
        candidates: Vec::new(),
        corrected_from: None,
        verdict: judgement.verdict,
        suspected: judgement.suspected,
        proven: false,
        expired_in_freeze: None,
        decided_at,
        unmarked_at: None,
        deleted_at: claim.deletion.map(|deletion| deletion.at),
        explanation: judgement.explanation,
        counted: false,
        leaving: false,
        drained_at: None,
        gone_at: None,
        pods: None,
        pods_partial: false,
        evidence: Evidence { grounds: judgement.grounds, timeline: Vec::new() },
    }
}
