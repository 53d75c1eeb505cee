//! The part of a window that its budgets give up.

use std::fmt;

use chrono::{Datelike, TimeDelta};
use chrono_tz::Tz;
use itertools::Itertools;

use super::MAX_BUDGETS;
use crate::core::budget::timetable::days_of;
use crate::core::budget::window::offsets;
use crate::core::budget::{Span, Timetable, Window, describe, duration};

/// The time that is inside the window, but that the budgets keep frozen.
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
                "schedules are in UTC, so in a month when the clocks change the budgets can allow only the hours that are inside the window both before and after the change".into()
            }),
            (!simplified && months.iter().any(|month| !changing.contains(month)))
                .then(|| "a cron schedule cannot require both a weekday and a date, or name the last day of February".into()),
            simplified.then(|| format!("allowing the whole window would take more than {MAX_BUDGETS} budgets")),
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
            "Karpenter cannot use the whole window. In {} (UTC), the budgets block up to {} of it at a time, first on {} to {}. \
             That is because {}. Over five years, they block {} of the window's {}.",
            describe::months(self.months.iter().copied()),
            duration::format(self.longest),
            start.format("%a %-d %b %Y from %H:%M"),
            end.format("%H:%M %Z"),
            self.causes.join(", and because "),
            duration::format(self.lost),
            duration::format(self.of),
        )
    }
}
