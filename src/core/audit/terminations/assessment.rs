//! The facts that decide a mark's verdict, gathered once every watch has had time to catch up.
//!
//! Each doubt goes to Karpenter: the largest allowance and pool size of the whole span count, and
//! only the nodes that certainly used the budget.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use chrono::TimeDelta;
use itertools::Itertools;

use super::Context;
use super::mark::Mark;
use super::record::{Consumer, Usage};
use crate::core::audit::cluster::claim::Claim;
use crate::core::audit::cluster::pool::Pool;
use crate::core::audit::{Kind, LAG, MAX_GRACE, MEMORY, NAMED, SKEW};
use crate::core::budget::{Allowed, PerReason, Reason, Span, Unjudgeable};
use crate::core::pool::NodePool;
use crate::core::time::Time;

/// Karpenter checks these budgets again just before it marks.
const CONSOLIDATION_GRACE: TimeDelta = TimeDelta::seconds(60);
/// It checks drift once, and may then simulate every drifted node in the cluster.
const SIMULATION: TimeDelta = TimeDelta::seconds(2);

#[derive(Clone, Debug, thiserror::Error)]
pub enum Doubt {
    #[error("the exporter did not see the decision being made")]
    Unwitnessed,
    #[error("the exporter could not see its NodePool then")]
    NoPool,
    #[error("its pool cannot be judged: {0}")]
    Budgets(Unjudgeable),
}

pub type Assessment = Result<Facts, Doubt>;

#[derive(Debug)]
pub struct Facts {
    pub at: Time,
    pub spec: Arc<NodePool>,
    pub size: u32,
    pub reasons: PerReason<Leeway>,
    /// Nodes with an earlier taint that Karpenter has yet to own up to.
    unconfirmed: Vec<(Rc<Cell<bool>>, Consumer)>,
}

/// What one reason was allowed between the start of its grace and just after the mark.
#[derive(Debug, Default)]
pub struct Leeway {
    pub from: Time,
    pub seen_whole: bool,
    /// Every allowance of the span.
    pub allowances: Vec<Allowed>,
    pub window_shut: bool,
    users: Users,
}

/// How many nodes certainly used the budget, and some of them.
#[derive(Clone, Debug, Default)]
pub struct Users {
    pub count: usize,
    pub named: Arc<[Consumer]>,
}

impl Facts {
    pub fn confirmed_late(&self) -> impl Iterator<Item = &Consumer> + Clone {
        self.unconfirmed.iter().filter(|(confirmed, _)| confirmed.get()).map(|(_, consumer)| consumer)
    }

    /// The other nodes that certainly used the budget.
    pub fn users(&self, reason: Reason) -> Users {
        let known = &self.reasons[reason].users;
        let late = self.confirmed_late();
        match late.clone().count() {
            0 => known.clone(),
            more => Users {
                count: known.count + more,
                named: known.named.iter().chain(late).take(NAMED).cloned().collect(),
            },
        }
    }
}

/// `command_start` is the first taint of the consolidation command that this mark may be part of.
pub fn assess(context: &Context, claim: &Claim, mark: &Mark, command_start: Time) -> Assessment {
    if !mark.is_dated(claim) {
        return Err(Doubt::Unwitnessed);
    }
    let cluster = context.cluster;
    let pool =
        pool_of(context, claim).filter(|_| cluster.watches.is_synced(Kind::NodePool)).ok_or(Doubt::NoPool)?;
    let spec = pool.spec_at(mark.at).ok_or(Doubt::NoPool)?.clone();
    let (earliest, latest) = mark.bounds(context, claim);

    let mut reasons = PerReason::<Leeway>::default();
    for reason in Reason::ALL {
        let from = match reason {
            Reason::Drifted => earliest - drift_grace(context, earliest),
            _ => earliest.min(command_start) - CONSOLIDATION_GRACE,
        };
        let since = from.max(pool.born_at.unwrap_or(from).min(mark.at)).max(context.now - MEMORY);
        // By Karpenter's clock, the pool may have been created that much earlier too.
        let by_any_clock =
            Span::covering(from.max(since - (mark.at - earliest).min(MAX_GRACE)), latest + SKEW);
        // A later start only adds nodes, so the same count means the same nodes.
        let count = pool.busy.count(claim.using(), mark.moment(), since);
        let alike = reasons.values().map(|other| &other.users).find(|users| users.count == count).cloned();
        let users = alike.unwrap_or_else(|| {
            let named = pool.busy.users(claim.using(), mark.moment(), since).take(count.min(NAMED));
            Users { count, named: named.sorted_by(|one, other| one.node.cmp(&other.node)).collect() }
        });
        reasons[reason] = Leeway { users, ..leeway(context, pool, reason, since, by_any_clock)? };
    }

    // Before 1.2, Karpenter may own up to an earlier mark only after this one is assessed.
    let unconfirmed =
        pool.busy.unusual().take_while(|_| !context.release.states_reason).filter_map(|other| {
            let confirmed = other.earlier_mark(mark.moment())?.unconfirmed.clone()?;
            let counted = reasons.values().any(|leeway| other.at(mark.moment(), leeway.from).is_some());
            (!counted && other.uid != claim.object.meta.uid)
                .then(|| (confirmed, other.consumer(Usage::Marked)))
        });
    let unconfirmed = unconfirmed.collect();
    Ok(Facts { at: mark.at, spec, size: size_since(context, pool, mark.at), reasons, unconfirmed })
}

/// Whether this new mark could end in an accusation. Later news can only clear it.
pub fn is_suspect(context: &Context, claim: &Claim, mark: &Mark) -> bool {
    let Some(pool) = pool_of(context, claim).filter(|_| mark.witnessed) else { return false };
    let Some(spec) = pool.spec_at(mark.at) else { return true };
    let Ok(budgets) = &spec.policy.budgets else { return false };
    let others = pool.busy.len() - usize::from(claim.using().is_some());
    Reason::ALL.into_iter().any(|reason| {
        !budgets.limit_at(reason, mark.at).of(pool.census.size.now()).admits(others)
            || spec.policy.windows[reason].as_ref().is_some_and(|window| !window.is_open(mark.at))
    })
}

fn pool_of<'a>(context: &Context<'a>, claim: &Claim) -> Option<&'a Pool> {
    context.cluster.pools.get(claim.entry.as_ref().map_or(&claim.object.meta.pool, |entry| &entry.pool))
}

fn drift_grace(context: &Context, at: Time) -> TimeDelta {
    let base = context.settings.drift_grace;
    let drifted = context.cluster.drifted.most_since(at - LAG);
    (base + SIMULATION * drifted.min(3_600) as i32).min(MAX_GRACE)
}

/// The marked node itself is always part of the total.
fn size_since(context: &Context, pool: &Pool, from: Time) -> u32 {
    pool.census.largest_since(from, context.release.may_count_terminating).max(1)
}

fn leeway(context: &Context, pool: &Pool, reason: Reason, from: Time, period: Span) -> Result<Leeway, Doubt> {
    let size = size_since(context, pool, from);
    let mut leeway = Leeway {
        from,
        seen_whole: context.cluster.seen_whole_since(pool, from),
        window_shut: true,
        ..Leeway::default()
    };
    for spec in pool.specs_since(from) {
        let budgets = spec.policy.budgets.as_ref().map_err(|error| Doubt::Budgets(error.clone()))?;
        leeway
            .allowances
            .extend(budgets.levels(reason, Some(size), period).keys().map(|limit| limit.of(size)));
        leeway.window_shut &=
            spec.policy.windows[reason].as_ref().is_some_and(|window| window.timetable(period).is_never());
    }
    if leeway.allowances.is_empty() { Err(Doubt::NoPool) } else { Ok(leeway) }
}
