//! The facts that decide a mark's verdict, gathered once every watch has had time to catch up.
//!
//! Each doubt goes to Karpenter: the largest allowance and pool size of the whole span count, and
//! only the nodes that certainly used the budget.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use chrono::TimeDelta;

use super::Context;
use super::mark::Mark;
use super::record::{Consumer, Usage};
use crate::core::audit::cluster::census::Standing;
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
    using_count: usize,
    using: Vec<Consumer>,
}

impl Facts {
    /// How many other nodes certainly used the budget, and the first of them.
    pub fn using(&self, reason: Reason) -> (usize, Vec<Consumer>) {
        let leeway = &self.reasons[reason];
        let late =
            self.unconfirmed.iter().filter(|(confirmed, _)| confirmed.get()).map(|(_, consumer)| consumer);
        (
            leeway.using_count + late.clone().count(),
            leeway.using.iter().chain(late).take(NAMED).cloned().collect(),
        )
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
        reasons[reason] = leeway(context, pool, reason, since, by_any_clock)?;
    }

    let mut unconfirmed = Vec::new();
    for other in pool
        .busy
        .iter()
        .filter(|uid| **uid != claim.object.meta.uid)
        .filter_map(|uid| cluster.claims.get(uid))
    {
        let earlier = earlier_mark(context, other, mark);
        let marked = earlier.is_some_and(|earlier| earlier.confirmed.get());
        let state = match other.deletion {
            _ if marked => Usage::Marked,
            Some(_) => Usage::Deleting,
            None => Usage::NotReady,
        };
        let mut counted = false;
        for reason in Reason::ALL {
            let leeway = &mut reasons[reason];
            if marked || other.impaired_since.is_some_and(|since| since <= leeway.from) {
                counted = true;
                leeway.using_count += 1;
                if leeway.using.len() < NAMED {
                    leeway.using.push(Consumer { node: other.label().clone(), state });
                }
            }
        }
        if let Some(earlier) = earlier.filter(|_| !counted && !context.release.states_reason) {
            unconfirmed.push((
                earlier.confirmed.clone(),
                Consumer { node: other.label().clone(), state: Usage::Marked },
            ));
        }
    }
    Ok(Facts { at: mark.at, spec, size: size_since(context, pool, mark.at), reasons, unconfirmed })
}

/// Whether this new mark could end in an accusation. Later news can only clear it.
pub fn is_suspect(context: &Context, claim: &Claim, mark: &Mark) -> bool {
    let Some(pool) = pool_of(context, claim).filter(|_| mark.witnessed) else { return false };
    let Some(spec) = pool.spec_at(mark.at) else { return true };
    let Ok(budgets) = &spec.budgets else { return false };
    let others = pool.busy.len() - usize::from(pool.busy.contains(&claim.object.meta.uid));
    Reason::ALL.into_iter().any(|reason| {
        !budgets.limit_at(reason, mark.at).of(pool.census.current.size).admits(others)
            || spec.windows[reason].as_ref().is_some_and(|window| !window.is_open(mark.at))
    })
}

fn pool_of<'a>(context: &Context<'a>, claim: &Claim) -> Option<&'a Pool> {
    context.cluster.pools.get(claim.share.as_ref().map_or(&claim.object.meta.pool, |(name, _)| name))
}

fn drift_grace(context: &Context, at: Time) -> TimeDelta {
    let base = context.settings.drift_grace;
    let drifted = context.cluster.census.since(at - LAG).most.drifted;
    (base + SIMULATION * drifted.min(3_600) as i32).min(MAX_GRACE)
}

/// The marked node itself is always part of the total.
fn size_since(context: &Context, pool: &Pool, from: Time) -> u32 {
    let most = pool.census.since(from).most;
    (most.size + if context.release.may_count_terminating { most.terminating } else { 0 }).max(1)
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
        let budgets = spec.budgets.as_ref().map_err(|error| Doubt::Budgets(error.clone()))?;
        leeway
            .allowances
            .extend(budgets.levels(reason, Some(size), period).keys().map(|limit| limit.of(size)));
        leeway.window_shut &=
            spec.windows[reason].as_ref().is_some_and(|window| window.timetable(period).is_never());
    }
    if leeway.allowances.is_empty() { Err(Doubt::NoPool) } else { Ok(leeway) }
}

/// The other claim's mark, if it came first and certainly still used the budget at `mark`. These
/// get no grace: one loop makes every decision, and it knows its own marks.
fn earlier_mark<'a>(context: &Context, other: &'a Claim, mark: &Mark) -> Option<&'a Mark> {
    let earlier = other.case.as_ref()?.mark.as_ref().filter(|earlier| earlier.stands)?;
    let node = context.cluster.node_of(other)?;
    let order = mark.taint.added.order;
    let first = if mark.ordered && earlier.ordered {
        earlier.taint.added.order < order
    } else {
        earlier.at < mark.at - LAG
    };
    let still_using = other.share.as_ref().is_some_and(|(_, share)| {
        matches!(share.standing, Standing::Tainted | Standing::Marked | Standing::Impaired)
    });
    // An instance terminates only after its Node began deleting, which this watch puts in order.
    let left_afterwards = mark.ordered
        && node.leaving.is_some_and(|leaving| leaving.order > order)
        && other.released_at.is_none_or(|released| released > mark.at - LAG);
    let unbroken = node.taint.is_some_and(|taint| taint.removed_at.is_none())
        || other.deletion.is_some_and(|deletion| deletion.seen_at < mark.at - LAG);
    (first && unbroken && (still_using || left_afterwards)).then_some(earlier)
}
