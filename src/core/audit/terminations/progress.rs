//! The part of a record that goes on changing after its verdict: the drain, and the node's end.

use itertools::Itertools;

use super::pods;
use super::record::{Basis, Step, Termination};
use crate::core::audit::history::{Claim, History, LAG, Seen};
use crate::core::audit::observation::Kind;
use crate::core::basics::Name;
use crate::core::basics::time::Time;

/// How many other deletions are looked at. Among that many, any zone that is being disrupted shows.
const NEIGHBOURS: usize = 100;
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
    record.other_zones =
        counted.map_or_else(|| other_zones(history, claim), |counted| counted.other_zones.clone());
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

/// Budgets know nothing of zones, so they let the nodes of several go at once.
fn other_zones(history: &History, claim: &Claim) -> Vec<Name> {
    let drain = |claim: &Claim| Some((claim.deletion?.seen_at, claim.released_at.unwrap_or(Time::MAX_UTC)));
    let (Some((start, end)), Some(own), Some(pool)) =
        (drain(claim), &claim.object.zone, history.pool(&claim.object.meta.pool))
    else {
        return Vec::new();
    };
    let leaving = history.members(&claim.object.meta.pool).leaving.iter().take(NEIGHBOURS);
    let others =
        leaving.chain(pool.deletions.iter().rev().take(NEIGHBOURS)).filter_map(|(_, uid)| history.claim(uid));
    let at_once =
        others.filter(|other| drain(other).is_some_and(|(from, until)| from < end && start < until));
    at_once
        .filter_map(|other| other.object.zone.as_ref().filter(|zone| *zone != own))
        .sorted()
        .dedup()
        .cloned()
        .collect()
}
