//! A pool's list of budgets, and what it allows when.

use std::collections::BTreeMap;
use std::fmt;

use chrono::TimeDelta;
use serde_json::Value;

use super::schedule::{LONGEST_WAIT_DAYS, ScheduleError};
use super::{Limit, Reason, Schedule, Timetable};
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;
use crate::core::basics::{duration, text as words};

/// Twenty times what Karpenter's CRD allows.
const MAX_READ: usize = 1_000;

/// Why we cannot tell what a pool's budgets allow.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unjudgeable {
    #[error("{place} has the field {field:?}, which this release of karpenter-audit does not know")]
    UnknownField { place: String, field: String },
    #[error("{place} is {value}, which this release of karpenter-audit cannot interpret")]
    UnknownValue { place: String, value: String },
    #[error("there are more than {MAX_READ} budgets")]
    TooMany,
}

impl Unjudgeable {
    pub fn value(place: impl Into<String>, value: &Value) -> Self {
        Self::UnknownValue { place: place.into(), value: value.to_string().chars().take(80).collect() }
    }
}

#[derive(Clone, Debug)]
pub enum Active {
    Always,
    During {
        schedule: Schedule,
        duration: TimeDelta,
    },
    /// Karpenter cannot parse the schedule, and holds the whole pool at 0.
    Invalid(ScheduleError),
}

impl Active {
    /// Karpenter's own test, which `timetable` must agree with.
    pub fn at(&self, now: Time) -> bool {
        self.scheduled().is_none_or(|(schedule, duration)| {
            schedule.next_after(now - duration).is_none_or(|start| start <= now)
        })
    }

    pub fn timetable(&self, period: Span) -> Timetable {
        match self.scheduled() {
            Some((schedule, duration)) => schedule.timetable(duration, period),
            None => Timetable::always(period),
        }
    }

    /// The schedule, unless it leaves the budget active at all times. Karpenter's cron library
    /// answers "never" with year 1, which is in the past, so 30 February is always active.
    pub fn scheduled(&self) -> Option<(&Schedule, TimeDelta)> {
        match self {
            Self::During { schedule, duration }
                if duration.num_days() < LONGEST_WAIT_DAYS && schedule.ever_fires() =>
            {
                Some((schedule, *duration))
            }
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Budget {
    /// Its place in the pool's list.
    pub index: usize,
    pub limit: Limit,
    pub active: Active,
    /// The fields as written. Reasons that we do not know stay in the list and match nothing.
    pub nodes: String,
    pub reasons: Option<Vec<String>>,
    pub schedule: Option<String>,
    pub duration: Option<String>,
    /// Karpenter fails on this budget whenever it is active, and then allows nothing for any reason.
    fails: bool,
}

impl Budget {
    pub const FIELDS: [&str; 4] = ["nodes", "reasons", "schedule", "duration"];

    fn read(index: usize, value: &Value) -> Result<Self, Unjudgeable> {
        let fields =
            value.as_object().ok_or_else(|| Unjudgeable::value(format!("budgets[{index}]"), value))?;
        if let Some(field) = fields.keys().find(|key| !Self::FIELDS.contains(&key.as_str())) {
            return Err(Unjudgeable::UnknownField {
                place: format!("budgets[{index}]"),
                field: field.clone(),
            });
        }
        let odd = |field: &str| Unjudgeable::value(format!("budgets[{index}].{field}"), &value[field]);
        let text = |field: &str| match &value[field] {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.clone())),
            // The API server refuses an unquoted number, but what it means is plain.
            Value::Number(number) if field == "nodes" => Ok(Some(number.to_string())),
            _ => Err(odd(field)),
        };

        let nodes = text("nodes")?.unwrap_or_else(|| "10%".into());
        let digits = nodes.strip_suffix('%').unwrap_or(&nodes);
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(odd("nodes"));
        }
        let limit = Limit::parse(&nodes);

        let (schedule, duration) = (text("schedule")?, text("duration")?);
        let length = match &duration {
            Some(text) => duration::parse(text).ok().filter(|length| length.num_seconds() % 60 == 0),
            None => Some(TimeDelta::zero()),
        };
        let length = length.ok_or_else(|| odd("duration"))?;
        let active = match (&schedule, &duration) {
            (None, None) => Active::Always,
            (Some(text), _) if text.trim().starts_with("@every ") => return Err(odd("schedule")),
            (text, _) => match Schedule::parse(text.as_deref().unwrap_or_default()) {
                Ok(schedule) => Active::During { schedule, duration: length },
                Err(error) => Active::Invalid(error),
            },
        };

        let fails = limit.is_none() || matches!(active, Active::Invalid(_));
        Ok(Self {
            index,
            limit: limit.filter(|_| !fails).unwrap_or(Limit::FROZEN),
            active,
            nodes,
            reasons: serde_json::from_value(value["reasons"].clone()).map_err(|_| odd("reasons"))?,
            schedule,
            duration,
            fails,
        })
    }

    /// Only a missing list means every reason; an empty one means none.
    pub fn covers(&self, reason: Reason) -> bool {
        self.fails || self.reasons.as_ref().is_none_or(|names| names.iter().any(|name| name == reason.name()))
    }

    /// A 0 without `reasons` covers repair, although its author may never have heard of that.
    pub fn freezes_everything(&self) -> bool {
        self.limit.is_frozen() && self.reasons.is_none()
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "budgets[{}] (nodes {:?}", self.index, self.nodes)?;
        if let Some(reasons) = self.reasons.as_ref().filter(|reasons| !reasons.is_empty()) {
            write!(f, " for {}", words::list(reasons))?;
        }
        if let Some(schedule) = &self.schedule {
            write!(f, ", schedule {schedule:?}")?;
        }
        if let Some(duration) = &self.duration {
            write!(f, " for {duration}")?;
        }
        if let Active::Invalid(_) = self.active {
            f.write_str(", which Karpenter cannot parse")?;
        }
        f.write_str(")")
    }
}

#[derive(Clone, Debug, Default)]
pub struct Budgets(Vec<Budget>);

impl Budgets {
    pub fn read(value: &Value) -> Result<Self, Unjudgeable> {
        let list = value.as_array().ok_or_else(|| Unjudgeable::value("budgets", value))?;
        if list.len() > MAX_READ {
            return Err(Unjudgeable::TooMany);
        }
        let budgets = list.iter().enumerate().map(|(index, budget)| Budget::read(index, budget));
        budgets.collect::<Result<_, _>>().map(Self)
    }

    /// A stored pool that has none is not limited.
    pub fn stored(value: &Value) -> Result<Self, Unjudgeable> {
        if value.is_null() { Ok(Self::default()) } else { Self::read(value) }
    }

    pub fn all(&self) -> &[Budget] {
        &self.0
    }

    pub fn covering(&self, reason: Reason) -> impl Iterator<Item = &Budget> {
        self.0.iter().filter(move |budget| budget.covers(reason))
    }

    /// Whether any budget has this reason in its list.
    pub fn names(&self, reason: Reason) -> bool {
        self.0.iter().filter_map(|budget| budget.reasons.as_ref()).flatten().any(|name| name == reason.name())
    }

    pub fn has_invalid_schedule(&self) -> bool {
        self.0.iter().any(|budget| matches!(budget.active, Active::Invalid(_)))
    }

    pub fn repeat_weekly(&self) -> bool {
        self.0
            .iter()
            .filter_map(|budget| budget.active.scheduled())
            .all(|(schedule, _)| schedule.repeats_weekly())
    }

    pub fn limit_at(&self, reason: Reason, now: Time) -> Limit {
        self.active_at(reason, now).fold(Limit::NONE, |limit, budget| limit.and(budget.limit))
    }

    pub fn active_at(&self, reason: Reason, now: Time) -> impl Iterator<Item = &Budget> {
        self.covering(reason).filter(move |budget| budget.active.at(now))
    }

    /// The active budget that allows least in a pool of this size.
    pub fn binding_at(&self, reason: Reason, now: Time, size: u32) -> Option<&Budget> {
        self.active_at(reason, now).min_by_key(|budget| budget.limit.of(size))
    }

    /// Splits a period by the limit in force. No part is empty.
    pub fn levels(&self, reason: Reason, size: Option<u32>, period: Span) -> BTreeMap<Limit, Timetable> {
        let mut levels = BTreeMap::from([(Limit::NONE, Timetable::always(period))]);
        for budget in self.covering(reason) {
            let active = budget.active.timetable(period);
            for (limit, table) in std::mem::take(&mut levels) {
                let lowered = limit.and(budget.limit.sized(size));
                let parts = if lowered == limit {
                    vec![(limit, table)]
                } else {
                    vec![(lowered, table.clone().intersection(&active)), (limit, table.without(&active))]
                };
                for (limit, part) in parts.into_iter().filter(|(_, part)| !part.is_never()) {
                    let merged = match levels.remove(&limit) {
                        Some(other) => part.union(&other),
                        None => part,
                    };
                    levels.insert(limit, merged);
                }
            }
        }
        levels
    }

    /// When a budget of 0 is active for this reason.
    pub fn frozen(&self, reason: Reason, period: Span) -> Timetable {
        self.when_any(reason, period, Limit::is_frozen)
    }

    /// When no budget is active for this reason.
    pub fn unlimited(&self, reason: Reason, period: Span) -> Timetable {
        self.when_any(reason, period, |limit| limit != Limit::NONE).complement()
    }

    fn when_any(&self, reason: Reason, period: Span, wanted: impl Fn(Limit) -> bool) -> Timetable {
        self.covering(reason)
            .filter(|budget| wanted(budget.limit))
            .fold(Timetable::never(period), |all, budget| all.union(&budget.active.timetable(period)))
    }

    /// When the schedules next change the allowance, if the pool keeps its size.
    pub fn next_change(&self, reason: Reason, size: Option<u32>, now: Time) -> Option<Time> {
        // A search that finds nothing goes through years, as it would for every empty pool under 10%.
        let limit = |budget: &Budget| budget.limit.sized(size);
        let unscheduled = self.covering(reason).filter(|budget| budget.active.scheduled().is_none());
        let standing = unscheduled.map(limit).fold(Limit::NONE, Limit::and);
        if self.covering(reason).all(|budget| standing.and(limit(budget)) == standing) {
            return None;
        }
        self.horizons(now).find_map(|period| {
            let levels = self.levels(reason, size, period);
            let current = levels.values().find(|table| table.contains(now))?;
            Some(current.spans().next()?.end).filter(|end| *end < period.end)
        })
    }

    /// When a freeze on this reason next ends.
    pub fn next_opening(&self, reason: Reason, now: Time) -> Option<Time> {
        self.horizons(now).find_map(|period| {
            Some(self.frozen(reason, period).spans().next()?.end).filter(|end| *end < period.end)
        })
    }

    /// Ever longer periods to search from `now`; after the last, nothing new can happen.
    fn horizons(&self, now: Time) -> impl Iterator<Item = Span> + use<> {
        let days: &[i64] = if self.repeat_weekly() { &[8] } else { &[8, 370, 2 * LONGEST_WAIT_DAYS] };
        days.iter().map(move |days| Span::days(now, *days))
    }
}
