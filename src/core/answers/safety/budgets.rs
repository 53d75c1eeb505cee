//! When a pool's budgets let Karpenter mark a node, which goes on for a while after they have closed.

use chrono::TimeDelta;
use itertools::Itertools;

use super::threat::{Ground, Threat};
use crate::core::audit::history::{History, LAG, Pool};
use crate::core::audit::judge::{Grace, MAX_GRACE};
use crate::core::basics::Name;
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::{Reason, Timetable};
use crate::core::karpenter::pool::NodePool;

/// Repair is left to the nodes that are unhealthy, since no freeze should stop it.
pub struct Openness {
    now: Time,
    skew: TimeDelta,
    open: Vec<(Reason, Timetable)>,
    /// How long after a check of the budgets its mark can take to show.
    longest_decision: TimeDelta,
    /// Until when one from the past can.
    deciding_until: Option<Time>,
}

fn open(pool: &NodePool, reason: Reason, period: Span) -> Timetable {
    match &pool.policy.budgets {
        _ if pool.rules_out(reason).is_some() => Timetable::never(period),
        Ok(budgets) => budgets.frozen(reason, period).complement(),
        Err(_) => Timetable::always(period),
    }
}

impl Openness {
    /// A mark that was made after `seen_until` may not have been seen yet.
    pub fn of(
        history: &History,
        pool: &Pool,
        grace: Grace,
        skew: TimeDelta,
        seen_until: Time,
        ahead: Span,
    ) -> Self {
        let now = history.now();
        let watched_since = history.watches().unbroken_since(now, now).unwrap_or(now);
        let past = Span::covering(now - MAX_GRACE - skew * 2, now);
        // A node that had drifted when the budgets were checked is marked even if it no longer has.
        let most_drifted = |since: Time| history.drifted().most(since, now);
        let for_drift = grace.length(
            Reason::Drifted,
            most_drifted(now - grace.length(Reason::Drifted, most_drifted(past.start))),
        );
        let had_no_drift = watched_since <= now - for_drift && most_drifted(now - for_drift) == 0;
        // The API server's clock dates a write, and only a probe shows how far that is from ours.
        let watches = history.watches();
        let margin = if watches.show_currency() { watches.clock_offset().abs() + LAG } else { skew };
        let unknown_before = known_since(pool, watched_since, margin);
        let ends = Reason::EXCEPT_REPAIR
            .into_iter()
            .filter(|reason| *reason != Reason::Drifted || !had_no_drift)
            .filter_map(|reason| {
                let versions = pool.versions.ends_since(past.start).filter_map(|(stored, replaced_at)| {
                    let last = open(&stored.spec, reason, past)
                        .spans()
                        .take_while(|span| span.start - skew <= replaced_at)
                        .last()?;
                    Some((last.end + skew).min(replaced_at))
                });
                let last_room = versions.chain(unknown_before).max()?.min(now);
                Some(
                    last_room
                        + if reason == Reason::Drifted { for_drift } else { grace.length(reason, 0) }
                        + LAG,
                )
            });
        let tables = pool.stored().into_iter().cartesian_product(Reason::EXCEPT_REPAIR);
        Self {
            now,
            skew,
            open: tables.map(|(stored, reason)| (reason, open(&stored.spec, reason, ahead))).collect(),
            longest_decision: for_drift + LAG,
            deciding_until: ends.max().filter(|end| *end > seen_until).map(|end| end + (now - seen_until)),
        }
    }

    /// The first opening, and a decision that may still be under way.
    pub fn threats(&self, pool: &Name) -> Vec<Threat> {
        let starts = self
            .open
            .iter()
            .filter_map(|(reason, table)| Some((table.spans().next()?.start.max(self.now), *reason)));
        let (starts, reasons): (Vec<_>, Vec<_>) =
            starts.min_set_by_key(|(start, _)| *start).into_iter().unzip();
        let opening = starts.first().map(|start| (Ground::Open(reasons), *start));
        let deciding = self
            .deciding_until
            .filter(|_| starts.first() != Some(&self.now))
            .map(|until| (Ground::Deciding(until), self.now));
        let all = deciding.into_iter().chain(opening);
        all.map(|(ground, from)| Threat { ground, nodepool: pool.clone(), nodeclaim: None, from }).collect()
    }

    /// The times at which a mark can be made.
    pub fn busy(&self) -> Vec<Span> {
        let any = self.open.iter().map(|(_, table)| table.clone()).reduce(|all, one| all.union(&one));
        let widened = |span: Span| Span {
            start: span.start - self.skew,
            end: span.end + self.skew + self.longest_decision,
        };
        let deciding = self.deciding_until.map(|end| Span { start: self.now, end });
        any.iter().flat_map(Timetable::spans).map(widened).chain(deciding).collect()
    }
}

/// Before this, the pool may have had any budgets. `None` if all its versions are known.
fn known_since(pool: &Pool, watched_since: Time, margin: TimeDelta) -> Option<Time> {
    let created_at = pool.stored()?.meta.created_at;
    // Each field manager's time is that of its last write.
    let written_at = pool.revision.managers.iter().filter_map(|manager| manager.at).max();
    let is_whole = pool.created_at >= Some(watched_since) || written_at.is_some() && written_at <= created_at;
    let seen_since = watched_since.max(pool.known_since);
    (!is_whole).then(|| written_at.map_or(seen_since, |at| seen_since.min(at + margin)))
}
