//! The budgets that leave no room for a node.

use itertools::Itertools;

use super::{Hold, Holds, hold};
use crate::core::budget::Reason;
use crate::core::time::Time;
use crate::core::words::{count, list, list_some};

impl Holds<'_> {
    /// Reasons that are held in the same way share a hold.
    pub(super) fn budgets(&self, reasons: &[Reason], what: &str) -> Vec<Hold> {
        let budgets = match &self.spec.policy.budgets {
            Ok(budgets) => budgets,
            Err(why) => {
                return vec![hold(
                    "budget_unknown",
                    what,
                    format!("What the budgets allow is unknown: {why}."),
                )];
            }
        };
        let (size, consuming) =
            (self.pool.counts.size().now(), |reason| self.pool.counts.consuming_for(reason));
        let remaining =
            |reason| budgets.limit_at(reason, self.now).of(size).remaining(size, consuming(reason));
        let held = reasons
            .iter()
            .filter(|reason| self.history.sees_whole(self.pool) && remaining(**reason) == 0)
            .filter_map(|reason| {
                let binding = budgets.binding_at(*reason, self.now, size)?;
                let until =
                    binding.limit.is_frozen().then(|| budgets.next_opening(*reason, self.now)).flatten();
                Some(((binding.index, until), *reason))
            });
        let one = |((index, until), reasons): ((usize, Option<Time>), Vec<Reason>)| {
            let (budget, named) = (&budgets.all()[index], list(&reasons));
            if budget.limit.is_frozen() {
                let end = if until.is_none() { " No schedule ends this freeze." } else { "" };
                return Hold {
                    until,
                    ..hold(
                        "frozen",
                        what,
                        format!("The NodePool is frozen for {named}: {budget} allows no disruption.{end}"),
                    )
                };
            }
            let allowed = count(budget.limit.of(size).gauge(), "node");
            let consumers =
                list_some(self.pool.consumption.named_consumers(reasons[0]), consuming(reasons[0]) as usize);
            hold(
                "budget_used_up",
                what,
                format!(
                    "The budget for {named} is used up: {budget} allows {allowed} at a time, and is already taken up by {consumers}."
                ),
            )
        };
        held.into_group_map().into_iter().sorted().map(one).collect()
    }
}
