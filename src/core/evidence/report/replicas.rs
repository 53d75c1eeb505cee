//! Puts together what the replicas of one cluster have on record.

use chrono::TimeDelta;
use foldhash::HashMap;
use itertools::Itertools;

use super::extract::{Brief, Overview};
use crate::core::answers::impact::{End, Outage};
use crate::core::audit::history::LONGEST_DELAY;
use crate::core::audit::judge::Verdict;
use crate::core::audit::terminations::Cause;
use crate::core::basics::Name;
use crate::core::basics::spans::{Span, Spans};
use crate::core::basics::time::Time;
use crate::core::evidence::coverage::Observed;

/// Where a report on these clusters must end: before the time that one of them has yet to show, unless that
/// would leave out something that is already known to be amiss. Each cluster is its replicas' overviews.
pub fn end_of_report(clusters: &[Vec<&Overview>], span: Span) -> Time {
    let Some(pending_since) = clusters.iter().filter_map(|replicas| pending_since(replicas, span)).min()
    else {
        return span.end;
    };
    let last_uncleared = clusters.iter().flatten().filter_map(|one| one.last_uncleared_at).max();
    let needed_until = last_uncleared.filter(|at| *at >= pending_since).map(|at| at + TimeDelta::seconds(1));
    needed_until.unwrap_or(pending_since).min(span.end)
}

/// The first moment that is pending for one replica, and that no other has observed.
fn pending_since(replicas: &[&Overview], span: Span) -> Option<Time> {
    let start = replicas.iter().filter_map(|one| one.pending_since).min()?.max(span.start);
    let watched: Spans = replicas.iter().flat_map(|one| one.observed.watched.iter()).collect();
    Some(Spans::from(Span { start, end: span.end }).without(&watched).extent()?.start)
}

/// Each termination once, from the replica that knows most about it.
pub fn best_known(replicas: Vec<(&Observed, Vec<Brief>)>, span: Span) -> Vec<Brief> {
    let observed = replicas.iter().map(|(observed, _)| *observed).collect_vec();
    let mut best = HashMap::<Name, Vec<Brief>>::default();
    for (index, (_, briefs)) in replicas.into_iter().enumerate() {
        let others = || observed.iter().enumerate().filter(|(other, _)| *other != index);
        // One that watched the node go has its record, in this span or before it.
        let is_known_better = |one: &Brief| {
            let so_far = Spans::from(Span { start: span.start, end: one.time + TimeDelta::milliseconds(1) });
            was_only_found_gone(one)
                && !so_far.is_empty()
                && others().any(|(_, other)| so_far.without(&other.of(Some(&one.nodepool))).is_empty())
        };
        let own = briefs.into_iter().filter(|one| !is_known_better(one));
        for (uid, records) in own.into_group_map_by(|one| one.uid.clone()) {
            merge(best.entry(uid).or_default(), records);
        }
    }
    best.into_values().flatten().collect()
}

/// Both are one claim's records. Each of `known` stands for at most one of `more`.
fn merge(known: &mut Vec<Brief>, more: Vec<Brief>) {
    let mut unmatched = std::mem::take(known);
    for one in more.into_iter().sorted_by_key(|one| one.time) {
        let alike = unmatched.iter().enumerate().filter(|(_, other)| is_same_event(&one, other));
        let nearest = alike.min_by_key(|(_, other)| (other.time - one.time).abs()).map(|(place, _)| place);
        known.push(match nearest.map(|place| unmatched.swap_remove(place)) {
            Some(other) if certainty(&other) >= certainty(&one) => other,
            _ => one,
        });
    }
    known.extend(unmatched);
}

/// A claim is deleted once, but may be marked many times.
fn is_same_event(one: &Brief, other: &Brief) -> bool {
    let is_taken_back = |brief: &Brief| brief.details.as_ref().is_some_and(|one| one.unmarked_at.is_some());
    let has_own_time =
        |brief: &Brief| brief.verdict.is_violation() || brief.is_suspected() || is_taken_back(brief);
    let ends = |gone: &Brief, marked: &Brief| was_only_found_gone(gone) && !is_taken_back(marked);
    (one.time - other.time).abs() <= LONGEST_DELAY
        || !has_own_time(one) && !has_own_time(other)
        || ends(one, other)
        || ends(other, one)
}

/// Its replica saw neither a mark nor what took the node.
fn was_only_found_gone(one: &Brief) -> bool {
    let has_trace = one.details.as_ref().is_none_or(|details| details.decided_at.is_some());
    one.verdict == Verdict::Unverifiable && one.cause == Cause::Unknown && !has_trace
}

/// Only a proof outweighs a suspicion.
fn certainty(one: &Brief) -> impl Ord + use<> {
    (
        one.verdict.is_violation(),
        one.watches_current,
        one.is_suspected(),
        one.verdict != Verdict::Unverifiable,
        one.details.is_some(),
        one.cause != Cause::Unknown,
    )
}

/// Those of two replicas, each once, by namespace and time. The one that saw the end says more.
#[expect(clippy::result_large_err, reason = "`coalesce` hands both back in an `Err`")]
pub fn all_outages(known: Vec<Outage>, more: Vec<Outage>) -> Vec<Outage> {
    let all = known.into_iter().map(|one| (one, 0)).chain(more.into_iter().map(|one| (one, 1)));
    let all = all.sorted_by_key(|(one, _)| (one.owner(), one.from)).coalesce(|one, next| {
        if one.1 + next.1 != 1 || one.0.owner() != next.0.owner() || next.0.from - one.0.from > LONGEST_DELAY
        {
            return Err((one, next));
        }
        let better =
            [one.0, next.0].into_iter().max_by_key(|one| (one.end == Some(End::Ready), one.to.is_some()));
        Ok((better.expect("there are two"), 2))
    });
    all.map(|(one, _)| one).sorted_by_key(|one| (one.namespace.clone(), one.from)).collect()
}
