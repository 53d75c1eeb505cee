//! The budgets that leave no room for a node.

use std::sync::Arc;

use itertools::Itertools;

use super::facts::PoolFacts;
use super::hold::{Hold, NoRoom, Stops, Why};
use crate::core::answers::room::Room;
use crate::core::karpenter::budget::Reason;
use crate::core::karpenter::protection::Clears;

pub fn holds<'a>(facts: &'a PoolFacts, stops: Stops) -> &'a [Hold] {
    let (known, reasons) = match stops {
        Stops::Repair => (&facts.budgets[0], &[Reason::Unhealthy][..]),
        Stops::Drift => (&facts.budgets[1], &[Reason::Drifted][..]),
        _ => (&facts.budgets[2], &[Reason::Empty, Reason::Underutilized][..]),
    };
    known.get_or_init(|| for_reasons(facts, reasons, stops).unwrap_or_default())
}

/// Reasons that are held in the same way share a hold.
fn for_reasons(facts: &PoolFacts, reasons: &[Reason], stops: Stops) -> Option<Vec<Hold>> {
    let ((pool, spec), now) = (facts.pool()?, facts.now);
    let budgets = match &spec.policy.budgets {
        Ok(budgets) => budgets,
        Err(why) => {
            return Some(vec![Hold::new(Why::BudgetUnknown(why.to_string()), stops, Clears::Unknown)]);
        }
    };
    facts.whole_pool()?;
    let possible =
        reasons.iter().filter(|reason| stops != Stops::Consolidation || spec.rules_out(**reason).is_none());
    let full = possible.filter_map(|&reason| {
        let room = Room::at(now, pool, reason).filter(|room| room.is_full())?;
        let binding = budgets.binding_at(reason, now, pool.counts.size().now())?;
        let opens = || budgets.next_opening(reason, now).map_or(Clears::Never, Clears::At);
        Some((
            (binding.index, if binding.limit.is_frozen() { opens() } else { Clears::Soon }),
            (reason, room),
        ))
    });
    let alike = full.into_group_map().into_iter().sorted_by_key(|(key, _)| *key);
    let holds = alike.map(|((index, clears), all)| {
        let no_room = NoRoom {
            budget: budgets.all()[index].clone(),
            room: all[0].1,
            consumers: pool.consumption.named_consumers(all[0].0),
            reasons: all.iter().map(|(reason, _)| *reason).collect(),
            may_not_apply: stops == Stops::Repair && !facts.history.release(facts.name).has_budgeted_repair(),
        };
        Hold::new(Why::NoRoom(Arc::new(no_room)), stops, clears)
    });
    Some(holds.collect())
}
