//! The coming week as a grid of days and half hours, on some zone's wall clock.

use std::collections::BTreeMap;

use chrono::{NaiveDate, NaiveTime, TimeDelta, TimeZone};
use chrono_tz::Tz;
use itertools::Itertools;

use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::{Limit, Reason, Timetable, Window, describe};
use crate::core::karpenter::pool::NodePool;

pub const CELLS_PER_DAY: usize = 48;
const CELL: TimeDelta = TimeDelta::minutes(30);

/// A percentage of no nodes is 0, but an empty pool is not a frozen one, so it is told as written.
pub fn telling(size: Option<u32>) -> Option<u32> {
    size.filter(|size| *size > 0)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Frozen,
    PartlyFrozen,
    Limited(Limit),
    Unlimited,
    /// The clocks go forward over it.
    Skipped,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Frozen => "frozen",
            Self::PartlyFrozen => "partly_frozen",
            Self::Limited(_) => "limited",
            Self::Unlimited => "unlimited",
            Self::Skipped => "skipped",
        }
    }

    /// The state of a stretch of time that has all of these, so that neither a freeze nor an opening is hidden.
    fn of_all(states: impl Iterator<Item = Self>) -> Self {
        let states = states.filter(|state| *state != Self::Skipped).sorted().dedup().collect_vec();
        match states[..] {
            [] => Self::Skipped,
            [only] => only,
            [Self::Frozen | Self::PartlyFrozen, ..] => Self::PartlyFrozen,
            [.., Self::Unlimited] => Self::Unlimited,
            [lowest, ..] => lowest,
        }
    }

    fn of(limit: Limit) -> Self {
        match limit {
            Limit::NONE => Self::Unlimited,
            _ if limit.is_frozen() => Self::Frozen,
            _ => Self::Limited(limit),
        }
    }

    /// For a legend.
    pub fn meaning(self) -> Option<String> {
        match self {
            Self::Frozen => Some("frozen".into()),
            Self::PartlyFrozen => Some("partly frozen".into()),
            Self::Limited(limit) => Some(limit.at_a_time()),
            Self::Unlimited => Some("no limit".into()),
            Self::Skipped => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    pub state: State,
    pub in_window: bool,
    pub is_now: bool,
}

#[derive(Debug)]
pub struct Day {
    pub date: NaiveDate,
    pub cells: Vec<Cell>,
}

impl Day {
    /// With one cell for every so many half hours.
    pub fn coarser(&self, half_hours: usize) -> Self {
        let joined = |cells: &[Cell]| Cell {
            state: State::of_all(cells.iter().map(|cell| cell.state)),
            in_window: cells.iter().any(|cell| cell.in_window),
            is_now: cells.iter().any(|cell| cell.is_now),
        };
        Self { date: self.date, cells: self.cells.chunks(half_hours).map(joined).collect() }
    }

    /// Each run of cells that are alike in `aspect`, as its first cell, its length and that aspect.
    pub fn runs<T: PartialEq>(&self, aspect: impl Fn(&Cell) -> T) -> impl Iterator<Item = (usize, usize, T)> {
        let runs = self.cells.iter().map(aspect).dedup_with_count();
        runs.scan(0, |next, (length, aspect)| Some((std::mem::replace(next, *next + length), length, aspect)))
    }
}

/// One timetable, and the reasons that share it.
#[derive(Debug)]
pub struct Week {
    pub reasons: Vec<Reason>,
    /// `every reason`, or their names.
    pub name: String,
    pub window: Option<Window>,
    pub days: Vec<Day>,
    /// Of the 168 hours from now.
    pub unlimited: TimeDelta,
    pub frozen: TimeDelta,
}

impl Week {
    /// None for a pool that cannot be judged, and none for reasons that cannot occur.
    pub fn all_of(pool: &NodePool, governed: &[Reason], size: Option<u32>, now: Time, zone: Tz) -> Vec<Self> {
        let Ok(budgets) = &pool.policy.budgets else { return Vec::new() };
        let size = telling(size);
        // Today began up to a day ago, and the 168 hours end within the eighth day.
        let period = Span::days(now - TimeDelta::days(2), 10);
        let timetable = |reason| (budgets.levels(reason, size, period), &pool.policy.windows[reason]);
        let mut weeks = Vec::new();
        for (reasons, shared) in Reason::grouped_by(&pool.possible_reasons(governed), timetable) {
            let (levels, window) = &shared;
            let open = pool.policy.open_in_window(reasons[0], period);
            let total = |wanted: fn(Limit) -> bool| {
                levels
                    .iter()
                    .filter(|(limit, _)| wanted(**limit))
                    .map(|(_, table)| table.length_within(Span::days(now, 7)))
                    .sum()
            };
            let dates = now.with_timezone(&zone).date_naive().iter_days().take(7);
            weeks.push(Self {
                name: describe::reasons(&reasons, governed),
                reasons,
                window: (*window).clone(),
                days: dates
                    .map(|date| Day { date, cells: cells(date, zone, now, levels, open.as_ref()) })
                    .collect(),
                unlimited: total(|limit| limit == Limit::NONE),
                frozen: total(Limit::is_frozen),
            });
        }
        weeks
    }

    /// Whether every half hour is like every other.
    pub fn is_uniform(&self) -> bool {
        self.days
            .iter()
            .flat_map(|day| &day.cells)
            .filter(|cell| cell.state != State::Skipped)
            .map(|cell| (cell.state, cell.in_window))
            .all_equal()
    }

    /// Those that the grid shows, the strictest first.
    pub fn states(&self) -> Vec<State> {
        self.days.iter().flat_map(|day| &day.cells).map(|cell| cell.state).sorted().dedup().collect()
    }
}

fn cells(
    date: NaiveDate,
    zone: Tz,
    now: Time,
    levels: &BTreeMap<Limit, Timetable>,
    window: Option<&Timetable>,
) -> Vec<Cell> {
    let cell = |index: i32| {
        // When the clocks go back, one cell stands for two half hours.
        let local = zone.from_local_datetime(&(date.and_time(NaiveTime::MIN) + CELL * index));
        let spans = [local.earliest(), local.latest()]
            .map(|start| start.map(|start| Span { start: start.to_utc(), end: start.to_utc() + CELL }));
        let touches =
            |table: &Timetable| spans.iter().flatten().any(|span| !table.length_within(*span).is_zero());
        let limits = levels.iter().filter(|(_, table)| touches(table)).map(|(limit, _)| *limit);
        Cell {
            state: State::of_all(limits.map(State::of)),
            in_window: window.is_some_and(touches),
            is_now: spans.iter().flatten().any(|span| (span.start..span.end).contains(&now)),
        }
    };
    (0..CELLS_PER_DAY as i32).map(cell).collect()
}
