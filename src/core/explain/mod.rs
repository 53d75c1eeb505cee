//! What a pool's budgets allow: now, in the coming week, and later in the year.

mod later;
mod week;

use std::collections::BTreeMap;

use chrono::TimeDelta;
use itertools::Itertools;
use serde::Serialize;

pub use self::later::Later;
pub use self::week::{CELLS_PER_DAY, Cell, Day, State, Week};
use super::budget::{Allowed, Budget, Limit, Reason};
use super::lint::{Finding, Rule, Severity};
use super::pool::{Extent, NodePool};
use super::release::Release;
use super::time::{Time, hours};

/// A percentage of no nodes is 0, but an empty pool is not a frozen one, so it is told as written.
fn telling(size: Option<u32>) -> Option<u32> {
    size.filter(|size| *size > 0)
}

/// One reason's allowance at one moment. Its JSON is part of the contract.
#[derive(Clone, Debug, Serialize)]
pub struct Allowance {
    /// `nodes`, `unlimited` or `unknown`.
    pub limit: &'static str,
    pub allowed: Option<u32>,
    pub next_change: Option<Time>,
    /// The indices of the active budgets that set it.
    pub budgets: Vec<usize>,
    /// False if the pool's other settings rule this reason out.
    pub occurs: bool,
    #[serde(skip)]
    pub now: Option<Limit>,
    #[serde(skip)]
    pub then: Option<Limit>,
}

impl Allowance {
    pub fn of(pool: &NodePool, reason: Reason, size: Option<u32>, at: Time) -> Self {
        let budgets = pool.policy.budgets.as_ref().ok();
        let limit_at = |time| budgets.map(|budgets| budgets.limit_at(reason, time).sized(telling(size)));
        let (now, next_change) =
            (limit_at(at), budgets.and_then(|budgets| budgets.next_change(reason, size, at)));
        let allowed = now.and_then(|now| now.sized(size).simplified().allowed());
        let binding =
            |budget: &&Budget| now.is_some_and(|now| now.is_set_by(budget.limit.sized(telling(size))));
        Self {
            limit: match allowed {
                Some(Allowed::Nodes(_)) => "nodes",
                Some(Allowed::Unbounded) => "unlimited",
                None => "unknown",
            },
            allowed: allowed.and_then(Allowed::nodes),
            next_change,
            budgets: budgets
                .into_iter()
                .flat_map(|budgets| budgets.active_at(reason, at))
                .filter(binding)
                .map(|budget| budget.index)
                .collect(),
            occurs: pool.rules_out(reason).is_none(),
            now,
            then: next_change.and_then(limit_at),
        }
    }

    /// Repair is left out only where it is known to ignore budgets.
    pub fn all_of(pool: &NodePool, release: Release, size: Option<u32>, at: Time) -> BTreeMap<Reason, Self> {
        let reasons = Reason::ALL
            .into_iter()
            .filter(|reason| *reason != Reason::Unhealthy || may_budget_repair(pool, release));
        reasons.map(|reason| (reason, Self::of(pool, reason, size, at))).collect()
    }
}

pub fn may_budget_repair(pool: &NodePool, release: Release) -> bool {
    release.may_budget_repair() && !pool.is_v1beta1()
}

/// The reasons whose timetables are drawn. Repair is among them unless its release is in doubt.
pub fn drawn_reasons(pool: &NodePool, release: Release) -> &'static [Reason] {
    if release.has_version() && may_budget_repair(pool, release) {
        &Reason::ALL
    } else {
        release.reasons(&pool.policy)
    }
}

/// The first thing to tell about a pool, and whether it is likely to come as a surprise.
pub fn headlines(
    pool: &NodePool,
    weeks: &[Week],
    findings: &[Finding],
    size: Option<u32>,
    at: Time,
) -> Vec<(bool, String)> {
    let first_of =
        |rule| findings.iter().find(|finding| finding.rule == rule && finding.severity == Severity::Error);
    let errors = [
        Rule::UnrenderedTemplate,
        Rule::RejectedByApi,
        Rule::UnknownField,
        Rule::InvalidSchedule,
        Rule::ScheduleNeverFires,
        Rule::WindowNotEnforced,
    ];
    let sentence =
        |finding: &Finding| format!("{}. {}", super::words::capitalized(&finding.title), finding.effect);
    let error = errors.into_iter().find_map(first_of).map(sentence);
    let unjudged = pool
        .policy
        .budgets
        .as_ref()
        .err()
        .map(|why| format!("It is not known what this NodePool's budgets allow, because {why}."));

    let unlimited = weeks.iter().filter(|week| !week.unlimited.is_zero()).map(|week| {
        let why = if week.unlimited == TimeDelta::weeks(1) {
            "No budget applies."
        } else {
            "A budget limits disruption only while its schedule is active."
        };
        format!(
            "For {}, disruption has no limit for {} of 168 hours in the coming week. {why}",
            week.name,
            hours(week.unlimited)
        )
    });
    let overruling = [Rule::DoNotDisrupt, Rule::StaticPoolAtLimit];
    let overruling = findings.iter().filter(|finding| overruling.contains(&finding.rule)).map(sentence);
    let partial = (pool.extent != Extent::Whole && !pool.states_budgets())
        .then(|| "This is only a part of a NodePool, and it has no budgets. Karpenter's default is shown, but budgets may be set elsewhere.".into());
    let surprises = unlimited.chain(error).chain(unjudged).chain(overruling).chain(partial);
    let surprises = surprises.map(|text| (true, text)).collect_vec();
    if !surprises.is_empty() {
        return surprises;
    }
    let calm = |week: &Week| {
        let named = &week.name;
        let limit = pool.policy.budgets.as_ref().ok()?.limit_at(week.reasons[0], at).sized(telling(size));
        Some(match week.states()[..] {
            _ if week.frozen == TimeDelta::weeks(1) => {
                format!("For {named}, disruption is frozen for the whole coming week.")
            }
            _ if !week.frozen.is_zero() => {
                format!(
                    "For {named}, disruption is frozen for {} of 168 hours in the coming week.",
                    hours(week.frozen)
                )
            }
            [State::Limited(_)] => {
                format!("For {named}, disruption is limited to {limit} at a time, at all hours.")
            }
            _ => format!("For {named}, disruption is always limited, but never frozen, in the coming week."),
        })
    };
    weeks.iter().sorted_by_key(|week| -week.frozen).filter_map(calm).map(|text| (false, text)).collect()
}
