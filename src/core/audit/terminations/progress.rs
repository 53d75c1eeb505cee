//! The part of a record that goes on changing after its verdict: the drain, and the node's end.

use super::pods;
use super::record::{Basis, Step, Termination};
use crate::core::audit::history::{Claim, History, LAG, Seen};
use crate::core::audit::observation::Kind;

const GONE: &str = "NodeClaim gone";
const FOUND_GONE: &str = "NodeClaim gone, at or before this time";

/// `listed` is the claim's record so far.
pub(super) fn add(
    history: &History,
    claim: &Claim,
    mut record: Termination,
    listed: Option<&Termination>,
) -> Termination {
    let counted = listed.filter(|listed| listed.counted);
    pods::fill(history, claim, &mut record, counted);
    record.leaving = record.deleted_at.is_some() && claim.gone_at.is_none();
    let was_over = counted.is_some_and(|counted| !counted.leaving) && !claim.decoded;
    let Some(gone_at) = claim.gone_at.filter(|_| record.counted && !was_over) else { return record };

    let saw_deletion = claim.deletion.is_some_and(|deletion| deletion.seen != Seen::Never);
    let saw_it_go = saw_deletion && history.watches().unbroken(Kind::NodeClaim, gone_at - LAG / 10, gone_at);
    if saw_it_go {
        (record.drained_at, record.gone_at) = (claim.released_at, Some(gone_at));
    }
    let steps = &mut record.evidence.timeline;
    if (saw_deletion || counted.is_some_and(|counted| counted.leaving))
        && !steps.iter().any(|step| [GONE, FOUND_GONE].contains(&&*step.what))
    {
        let (basis, what) = if saw_it_go { (Basis::Seen, GONE) } else { (Basis::Inferred, FOUND_GONE) };
        let place = steps.partition_point(|step| step.at.timestamp() <= gone_at.timestamp());
        steps.insert(place, Step { at: gone_at, basis, what: what.into() });
    }
    record
}
