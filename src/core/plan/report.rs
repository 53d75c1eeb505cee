//! What a plan costs, and what it cannot do.

use std::fmt;

use chrono::{Datelike, TimeDelta};
use chrono_tz::Tz;
use itertools::Itertools;

use super::{MAX_BUDGETS, Request, others};
use crate::core::budget::timetable::days_of;
use crate::core::budget::window::offsets;
use crate::core::budget::{Reason, Span, Timetable, Window, describe, duration};
use crate::core::words::list;

/// Karpenter replaces a few nodes at a time, and each takes minutes to launch and drain.
const SHORTEST_USEFUL: TimeDelta = TimeDelta::minutes(30);
const DEFAULT_EXPIRY: TimeDelta = TimeDelta::hours(720);

/// The time that is inside the window and frozen all the same.
#[derive(Debug)]
pub struct Loss {
    /// Over the whole horizon.
    pub lost: TimeDelta,
    pub of: TimeDelta,
    /// The UTC months, from 1, that lose anything.
    pub months: Vec<u32>,
    pub longest: TimeDelta,
    pub first: Span,
    zone: Tz,
    causes: Vec<String>,
}

impl Loss {
    pub(super) fn of(window: &Window, wanted: Timetable, open: &Timetable, simplified: bool) -> Option<Self> {
        let Window::During(openings) = window else { return None };
        let (of, lost) = (wanted.length(), wanted.without(open));
        let months_of = |minutes| days_of(minutes).map(|(date, _)| date.month()).dedup();
        let months = lost.spans().flat_map(|span| months_of(span.minutes())).unique().sorted().collect_vec();
        let pieces = openings.iter().map(|opening| opening.zone).unique().flat_map(|zone| {
            offsets(zone, lost.period())
                .into_iter()
                .flat_map(move |(minutes, offset)| months_of(minutes).map(move |month| (zone, month, offset)))
        });
        let changing = pieces
            .unique()
            .duplicates_by(|(zone, month, _)| (*zone, *month))
            .map(|(_, month, _)| month)
            .collect_vec();
        let causes = [
            months.iter().any(|month| changing.contains(month)).then(|| {
                "cron is UTC only, so a month in which the clocks change keeps just the hours that are right both before and after".into()
            }),
            (!simplified && months.iter().any(|month| !changing.contains(month)))
                .then(|| "cron cannot name a weekday and a date together, or the last day of February".into()),
            simplified.then(|| format!("all of it would take more than {MAX_BUDGETS} budgets")),
        ];
        Some(Self {
            first: lost.spans().next()?,
            longest: lost.spans().map(Span::length).max()?,
            months,
            lost: lost.length(),
            of,
            zone: window.zone(),
            causes: causes.into_iter().flatten().collect(),
        })
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [start, end] = [self.first.start, self.first.end].map(|time| time.with_timezone(&self.zone));
        write!(
            f,
            "Lost: up to {} of the window at a time stays frozen in {} (UTC), first on {} to {}; {} of its {} over five years. That is because {}.",
            duration::format(self.longest),
            describe::months(self.months.iter().copied()),
            start.format("%a %-d %b %Y from %H:%M"),
            end.format("%H:%M %Z"),
            duration::format(self.lost),
            duration::format(self.of),
            self.causes.join(", and "),
        )
    }
}

pub(super) fn warnings(request: &Request, open: &Timetable) -> Vec<String> {
    let period = open.period();
    let whole = open.spans().filter(|span| span.start > period.start && span.end < period.end);
    let short = whole.map(Span::length).min().filter(|shortest| *shortest < SHORTEST_USEFUL).map(|shortest| {
        format!(
            "An opening of {} may be too short to replace a node: launching and draining one takes minutes, \
             and what has not begun waits for the next opening. Allow at least {}.",
            duration::format(shortest),
            duration::format(SHORTEST_USEFUL),
        )
    });

    let expiry =
        request.from.map_or(Some(DEFAULT_EXPIRY), |pool| pool.expire_after().filter(|_| !pool.is_v1beta1()));
    let expiry = expiry.filter(|_| request.reasons.contains(&Reason::Drifted) && !open.is_always()).map(|after| {
        format!(
            "Expiry ignores budgets: a node that reaches its expireAfter ({}{}) goes at once, also outside the window. \
             Set it to Never if only the window may replace nodes.",
            duration::format(after),
            if request.from.is_none() { " by default" } else { "" },
        )
    });

    let others = others(request.reasons);
    let replaced = request.from.is_none().then(|| match others.is_empty() {
        true => "The patch replaces every budget of the pool.".into(),
        false => format!(
            "The patch replaces every budget of the pool, and gives {} the default 10% at any hour. Use --from to keep what the pool has.",
            list(&others)
        ),
    });
    [short, expiry, replaced].into_iter().flatten().collect()
}
