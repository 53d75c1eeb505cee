//! Puts a claim's mark and its deletion together into one Termination.

use super::cause::{self, Removal};
use super::mark::Admission;
use super::record::{Cause, Evidence, Termination, Verdict};
use super::verdict::{Judgement, judge};
use super::{Case, Context, timeline};
use crate::core::audit::LAG;
use crate::core::audit::cluster::claim::{Claim, Sighting};
use crate::core::time::{Time, rough};

fn cause_of(admission: Admission) -> Cause {
    match admission {
        Admission::For(reason) => reason.into(),
        _ => Cause::Unknown,
    }
}

fn termination(claim: &Claim, cause: Cause, decided_at: Option<Time>, judgement: Judgement) -> Termination {
    let meta = &claim.object.meta;
    Termination {
        uid: meta.uid.clone(),
        nodeclaim: meta.name.clone(),
        node: claim.object.node_name.clone(),
        nodepool: meta.pool.clone(),
        cause,
        verdict: judgement.verdict,
        decided_at,
        deleted_at: claim.deletion.map(|deletion| deletion.at),
        explanation: judgement.explanation,
        counted: false,
        evidence: judgement.evidence,
    }
}

/// The verdict on the mark that stands, once it is assessed and Karpenter has owned up to it.
pub fn on_mark(
    context: &Context,
    claim: &Claim,
    case: &mut Case,
    admission: Option<Admission>,
) -> Option<Termination> {
    let admission = admission?;
    let mut judgement = case.mark.as_mut()?.judge(admission)?;
    let mark = case.mark.as_ref()?;
    if let Some(apart) = mark.clocks_apart(claim).filter(|_| judgement.verdict.is_violation()) {
        let looks = std::mem::replace(&mut judgement.verdict, Verdict::Unverifiable);
        judgement.explanation += &format!(
            " That looks like {looks}, but the exporter's clock and the cluster's are {} apart.",
            rough(apart)
        );
    }
    let mut marked = with_inherited(
        termination(claim, cause_of(admission), Some(mark.decided_at(claim)), judgement),
        case,
    );
    marked.evidence.timeline = timeline::of(context, claim, Some(mark), &marked);
    Some(marked)
}

/// A decision that we only found standing may be one that the run before a restart saw being made.
fn with_inherited(own: Termination, case: &Case) -> Termination {
    let same = |earlier: &&Termination| {
        own.verdict == Verdict::Unverifiable
            && (earlier.cause, earlier.decided_at) == (own.cause, own.decided_at)
    };
    match case.inherited.as_deref().filter(same) {
        Some(earlier) => Termination { deleted_at: own.deleted_at, ..earlier.clone() },
        None => own,
    }
}

/// The last word on a claim whose deletion has begun. `marked` is the verdict on its mark.
pub fn on_deletion(
    context: &Context,
    claim: &Claim,
    case: &Case,
    marked: Option<Termination>,
) -> Option<Termination> {
    let (removal, deletion) = (Removal::of(context, claim)?, claim.deletion?);
    // Karpenter removes taint and condition together, so one without the other is a leftover.
    let abandoned = case.mark.as_ref().is_some_and(|mark| {
        !mark.stands && claim.statement.as_ref().is_some_and(|statement| statement.seen_at <= mark.at + LAG)
    });
    let missed = deletion.sighting == Sighting::Missed;
    let admission = if missed || abandoned {
        removal.announced(LAG).map(|reason| reason.map_or(Admission::UnknownReason, Admission::For))
    } else {
        cause::admission(context, claim)
    };
    let marked = marked.filter(|_| !missed);

    let mut last =
        match (removal.other_cause(marked.is_some() || admission.is_some(), case.mark.as_ref()), marked) {
            (None, Some(marked)) => marked,
            (None, None) => {
                let admission = admission.unwrap_or(Admission::ReasonUnsaid);
                let stated_at = claim.statement.as_ref().and_then(|statement| statement.condition.since);
                termination(
                    claim,
                    cause_of(admission),
                    stated_at,
                    judge(&Err(super::assessment::Doubt::Unwitnessed), admission),
                )
            }
            (Some((Cause::Unknown, explanation)), _) => {
                termination(claim, Cause::Unknown, None, Judgement::unverifiable(explanation))
            }
            (Some((cause, sentence)), marked) => {
                let explanation = format!("{sentence} Budgets do not apply to that.");
                let judgement =
                    Judgement { verdict: Verdict::Exempt, explanation, evidence: Evidence::default() };
                termination(claim, cause, marked.and_then(|marked| marked.decided_at), judgement)
            }
        };
    last = with_inherited(last, case);
    if last.evidence.budgets.is_null() {
        let pool =
            context.cluster.pools.get(&last.nodepool).filter(|_| deletion.sighting == Sighting::Witnessed);
        let spec = pool.and_then(|pool| pool.spec_at(deletion.seen_at));
        last.evidence.budgets = spec.map(|spec| spec.policy.written_budgets.clone()).unwrap_or_default();
    }
    if let Some(violation) = case.violation.as_ref().filter(|_| !last.verdict.is_violation()) {
        let explanation = format!("{} Afterwards: {}", violation.explanation, last.explanation);
        last = Termination {
            cause: last.cause,
            deleted_at: last.deleted_at,
            explanation,
            ..Termination::clone(violation)
        };
    }
    last.counted = true;
    last.evidence.timeline = timeline::of(context, claim, case.mark.as_ref(), &last);
    Some(last)
}
