//! The freezes that the coming week does not show.

use chrono::TimeDelta;
use chrono_tz::Tz;
use itertools::Itertools;

use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::{Budget, DatedFreeze, Reason};
use crate::core::karpenter::pool::NodePool;
use crate::core::review::plan::{enforcing, horizon};

pub struct Later<'a> {
    /// Each with whether it is over.
    pub declared: Vec<(&'a DatedFreeze, bool)>,
    /// Each budget with its times within a year, the soonest first.
    pub own: Vec<(usize, Vec<Span>)>,
    /// The budgets that `plan` has written to follow a window through the year.
    pub for_window: Vec<usize>,
}

impl<'a> Later<'a> {
    pub fn of(pool: &'a NodePool, at: Time, zone: Tz) -> Self {
        let budgets = pool.policy.budgets.iter();
        let rare = budgets.clone().flat_map(|budgets| budgets.all()).filter(|budget| {
            budget.limit.is_frozen()
                && Reason::ALL.iter().any(|reason| budget.covers(*reason))
                && budget.active.scheduled().is_some_and(|(schedule, _)| !schedule.repeats_weekly())
        });
        let windows = budgets.cartesian_product(pool.policy.windows.values().flatten().dedup().collect_vec());
        let planned = windows
            .flat_map(|(budgets, window)| enforcing::as_planned(budgets, window, horizon(at)))
            .collect_vec();
        let (for_window, own): (Vec<_>, Vec<_>) = rare.partition(|budget| planned.contains(&budget.index));

        let shown_until = at.with_timezone(&zone).date_naive() + TimeDelta::days(7);
        let times = |budget: &Budget| {
            let table = budget.active.timetable(Span::days(at, 2 * 366));
            let within_year = table.spans().take_while(|span| span.start < at + TimeDelta::days(366));
            let later = within_year.filter(|span| span.end.with_timezone(&zone).date_naive() >= shown_until);
            Some((budget.index, later.collect_vec())).filter(|(_, spans)| !spans.is_empty())
        };
        Self {
            declared: pool.policy.freezes.iter().map(|freeze| (freeze, freeze.is_over(at))).collect(),
            own: own.into_iter().filter_map(times).sorted_by_key(|(_, spans)| spans[0].start).collect(),
            for_window: for_window.iter().map(|budget| budget.index).collect(),
        }
    }
}
