//! What a plan costs, and what it cannot do.

use std::fmt;

use chrono::{Datelike, TimeDelta};
use chrono_tz::Tz;
use itertools::Itertools;

use super::{MAX_BUDGETS, Request};
use crate::core::budget::timetable::days_of;
use crate::core::budget::window::offsets;
use crate::core::budget::{Budgets, Limit, Reason, Span, Timetable, Window, describe, duration};
use crate::core::provider::Provider;
use crate::core::release::first_with_budgeted_repair;
use crate::core::words::{either, list};

/// Karpenter replaces a few nodes at a time, and each takes minutes to launch and drain.
const SHORTEST_USEFUL: TimeDelta = TimeDelta::minutes(30);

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

pub(super) fn warnings(request: &Request, budgets: &Budgets, open: &Timetable) -> Vec<String> {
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

    let others = request.others();
    let replaced = request.from.is_none().then(|| match others.is_empty() {
        true => "The patch replaces every budget of the pool.".into(),
        false => format!(
            "The patch replaces every budget of the pool, and gives {} the default 10% at any hour. Use --from to keep what the pool has.",
            list(&others)
        ),
    });
    [short, expiry(request, open), replaced, repair(request, budgets, open)].into_iter().flatten().collect()
}

fn expiry(request: &Request, open: &Timetable) -> Option<String> {
    let after =
        request.from.map_or(Some(Provider::of("").default_expire_after), |pool| pool.expire_after())?;
    let is_default = request.from.is_none_or(|pool| pool.written_expire_after().is_none());
    let advice = match request.from.and_then(|pool| Some((pool.life_limit()?, pool.longest_expire_after()?)))
    {
        Some((limit, longest)) if open.clone().complement().spans().any(|shut| shut.length() >= longest) => {
            format!(
                "{limit} This window stays shut for longer than that, so nodes will expire outside it whatever you set."
            )
        }
        Some((limit, _)) => limit,
        None => "Set it to Never if only the window may replace nodes.".into(),
    };
    (request.is_v1() && request.reasons.contains(&Reason::Drifted) && !open.is_always()).then(|| {
        format!(
            "Expiry ignores budgets: a node that reaches its expireAfter ({}{}) goes at once, also outside the window. {advice}",
            duration::format(after),
            if is_default { " by default" } else { "" },
        )
    })
}

/// Repair gets no say in the request unless it is named, so whatever happens to it is told.
fn repair(request: &Request, budgets: &Budgets, open: &Timetable) -> Option<String> {
    if request.reasons.contains(&Reason::Unhealthy) {
        return (!open.is_always())
            .then(|| "With Unhealthy among the reasons, a broken node waits for the window.".into());
    }
    let limits =
        |budgets: &Budgets| budgets.levels(Reason::Unhealthy, None, open.period()).into_keys().collect_vec();
    let before = match request.from.and_then(|pool| pool.policy.budgets.as_ref().ok()) {
        Some(before) => limits(before),
        None => vec![Limit::percent(10)],
    };
    let (now, since) = (limits(budgets), first_with_budgeted_repair());
    let told = |limits: &[Limit]| either(limits.iter().map(|limit| limit.at_a_time()));
    let is_as_asked = request.others().is_empty() && !before.iter().any(|limit| limit.is_frozen());
    (request.is_v1() && now != before && !is_as_asked).then(|| {
        format!(
            "From Karpenter {since}, node repair obeys budgets. Its allowance under these is {}; it was {}. \
             To set its limit yourself, add a budget with `reasons: [Unhealthy]`, which earlier releases refuse.",
            told(&now),
            told(&before),
        )
    })
}
