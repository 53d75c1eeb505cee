//! What a pool will do differently on another release of Karpenter.

use chrono::TimeDelta;

use super::lint::{Finding, lint};
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::{Limit, Reason};
use crate::core::karpenter::pool::NodePool;
use crate::core::karpenter::release::{GaugeModel, Release, RepairMode, Rules};

/// The name of each is its `kind` in JSON. Each `bool` says whether the other release is the one that does so.
#[derive(Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Difference {
    /// With what the budgets give repair in the coming week, if they are understood.
    RepairUnderBudgets(bool, Option<RepairWeek>),
    ExpiryIgnoresBudgets(bool),
    CheapPodsAreEmpty(bool),
    TerminatingUsesBudget(bool),
    MultiplePdbsBlockMark(bool),
    TimedDoNotDisrupt(bool),
    GaugeIsGross(bool),
    GaugeInLowerCase(bool),
    /// One that `lint` makes only for the other release.
    Finding(Box<Finding>),
}

#[derive(Debug)]
pub struct RepairWeek {
    pub now: Limit,
    pub frozen: TimeDelta,
    pub unlimited: TimeDelta,
    pub is_off: bool,
}

impl Difference {
    /// The pool's own come first.
    pub fn all(pool: &NodePool, from: Release, to: Release, at: Time) -> Vec<Self> {
        let (old, new) = (from.newest(), to.newest());
        let changed = |holds: fn(&Rules) -> bool| (holds(old) != holds(new)).then_some(holds(new));
        let week = pool.policy.budgets.as_ref().ok().map(|budgets| RepairWeek {
            now: budgets.limit_at(Reason::Unhealthy, at),
            frozen: budgets.frozen(Reason::Unhealthy, Span::days(at, 7)).length(),
            unlimited: budgets.unlimited(Reason::Unhealthy, Span::days(at, 7)).length(),
            is_off: from.repair == Some(RepairMode::Off),
        });
        let known = lint(pool, from, at);
        let is_new = |one: &Finding| {
            !known.iter().any(|other| {
                (other.rule, other.severity, &other.place) == (one.rule, one.severity, &one.place)
            })
        };
        let findings =
            lint(pool, to, at).into_iter().filter(is_new).map(|one| Some(Self::Finding(Box::new(one))));
        let own = [
            changed(|rules| rules.has_budgeted_repair).map(|does| Self::RepairUnderBudgets(does, week)),
            changed(|rules| rules.has_v1_api)
                .filter(|_| pool.expire_after().is_some())
                .map(Self::ExpiryIgnoresBudgets),
        ];
        let general = [
            changed(|rules| rules.overlooks_cheap_pods)
                .filter(|_| pool.rules_out(Reason::Empty).is_none())
                .map(Self::CheapPodsAreEmpty),
            changed(|rules| rules.counts_terminating).map(Self::TerminatingUsesBudget),
            changed(|rules| rules.sees_multiple_pdbs).map(Self::MultiplePdbsBlockMark),
            changed(|rules| rules.has_timed_do_not_disrupt).map(Self::TimedDoNotDisrupt),
            changed(|rules| rules.gauge == Some(GaugeModel::Gross)).map(Self::GaugeIsGross),
            changed(|rules| rules.has_lower_case_reasons).map(Self::GaugeInLowerCase),
        ];
        own.into_iter().chain(findings).chain(general).flatten().collect()
    }
}
