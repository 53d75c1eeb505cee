//! The part of a window that its budgets give up.

use chrono::{Datelike, TimeDelta};
use chrono_tz::Tz;
use itertools::Itertools;

use crate::core::basics::spans::Span;
use crate::core::karpenter::budget::timetable::days_of;
use crate::core::karpenter::budget::window::offsets;
use crate::core::karpenter::budget::{Timetable, Window};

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
    pub zone: Tz,
    pub causes: Vec<LossCause>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LossCause {
    ClocksChange,
    BeyondCron,
    TooManyBudgets,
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
            months.iter().any(|month| changing.contains(month)).then_some(LossCause::ClocksChange),
            (!simplified && months.iter().any(|month| !changing.contains(month)))
                .then_some(LossCause::BeyondCron),
            simplified.then_some(LossCause::TooManyBudgets),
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
