//! The steps of one termination, each either seen or inferred.

use super::Context;
use super::mark::Mark;
use super::record::{Basis, Cause, Step, Termination};
use crate::core::audit::LAG;
use crate::core::audit::cluster::claim::{Claim, Sighting};
use crate::core::audit::cluster::notes::Sign;
use crate::core::time::Time;

pub fn of(context: &Context, claim: &Claim, mark: Option<&Mark>, termination: &Termination) -> Vec<Step> {
    let (object, node) = (&claim.object, context.node);
    let mut steps = Vec::with_capacity(8);
    let mut step = |at: Option<Time>, basis, what| steps.extend(at.map(|at| Step { at, basis, what }));

    step(object.meta.created_at, Basis::Seen, "NodeClaim created".into());
    if let Some(drift) = &object.drifted {
        step(drift.since, Basis::Seen, format!("Drifted ({})", drift.detail).into());
    }
    if let Some(added) = mark.filter(|mark| mark.stands).map(|mark| mark.taint.added) {
        // The claim's own times are whole seconds, and the taint comes before them.
        let at = claim
            .statement
            .as_ref()
            .and_then(|statement| statement.condition.since)
            .filter(|at| added.at - *at < LAG);
        let (basis, what) = if added.witnessed {
            (Basis::Seen, "Node tainted")
        } else {
            (Basis::Inferred, "Node tainted, at or before this time")
        };
        step(Some(added.at.min(at.or(termination.deleted_at).unwrap_or(added.at))), basis, what.into());
    }
    if let Some(statement) = &claim.statement {
        step(
            statement.condition.since,
            Basis::Seen,
            format!("Karpenter gave the reason: {}", statement.condition.detail).into(),
        );
    }
    if let Some(deletion) = claim.deletion.filter(|_| termination.counted) {
        let stated = object.meta.deleted_at.is_some() || deletion.sighting == Sighting::Witnessed;
        let (basis, what) = if stated {
            (Basis::Seen, "NodeClaim deleted")
        } else {
            (Basis::Inferred, "NodeClaim deleted, at or before this time")
        };
        step(Some(deletion.at), basis, what.into());
        if termination.cause != Cause::Unknown {
            // Only these are ever stated outright.
            let told = match termination.cause {
                Cause::Interrupted => {
                    context.cluster.notes_on(claim).any(|note| note.sign == Sign::Interrupted)
                }
                cause => cause.is_judged() && super::cause::admission(context, claim).is_some(),
            };
            step(
                Some(deletion.at),
                if told { Basis::Seen } else { Basis::Inferred },
                format!("Cause: {}", termination.cause).into(),
            );
        }
        step(node.and_then(|node| node.object.meta.deleted_at), Basis::Seen, "Node began draining".into());
        step(
            claim.gone_at.filter(|_| deletion.sighting != Sighting::Missed),
            Basis::Seen,
            "NodeClaim gone".into(),
        );
    }
    steps.sort_by_key(|step| step.at.timestamp());
    steps
}
