//! What keeps an unhealthy node from being repaired.

use itertools::Itertools;

use super::{Hold, Holds, hold, quoting};
use crate::core::budget::Reason;
use crate::core::diagnoses::repair::{Repair, Stage, Unhealthy};
use crate::core::history::EventKind;
use crate::core::release::first_with_budgeted_repair;
use crate::core::words::list_some;

impl Holds<'_> {
    pub(super) fn repair(&self) -> Option<Vec<Hold>> {
        const WHAT: &str = "repair";
        let history = Some(self.history).filter(|history| history.sees_whole(self.pool))?;
        let name = &self.claim.object.meta.pool;
        let own = Unhealthy::of(history, history.node_of(self.claim)?, name)?;
        let repair = Repair::of(history, name, self.pool, self.spec);
        let summary = repair.summary()?;
        if repair.enabled == Some(false) {
            return Some(vec![hold("repair_off", WHAT, summary)]);
        }
        let vetoed = (own.stage == Stage::Vetoed).then(|| {
            hold("do_not_repair", WHAT, "The Node has the annotation `karpenter.sh/do-not-repair`.".into())
        });
        let said = self
            .latest(|kind| if let EventKind::RepairBlocked(message) = kind { Some(message) } else { None });
        let said = said.filter(|(_, message)| !message.contains("do-not-repair"));
        let said = said.map(|(event, message)| {
            quoting("blocked", WHAT, "Karpenter skipped its repair", event, message, self.now)
        });
        let state = if repair.blocked {
            let named = list_some(repair.first.iter().map(Unhealthy::name), repair.unhealthy);
            Hold {
                commands: repair.commands.clone(),
                ..hold("repair_blocked", WHAT, format!("{summary} The unhealthy nodes are {named}."))
            }
        } else {
            let until = Some(own.due).filter(|due| *due > self.now);
            let wait = match until {
                Some(_) => "is not over yet",
                None => "is over, so the node is due for repair",
            };
            let text = format!("The time for which Karpenter tolerates {} {wait}. {summary}", own.condition);
            Hold { until, ..hold("repair_toleration", WHAT, text) }
        };
        let others = vetoed.into_iter().chain(self.repair_budget(own.initialized)).chain(said).collect_vec();
        // Once its toleration is over, that is no longer what holds it.
        let is_over = !repair.blocked && state.until.is_none() && !others.is_empty();
        let mut holds = (!is_over).then_some(state).into_iter().chain(others).collect_vec();
        if is_over && own.stage == Stage::Waiting && repair.unhealthy > repair.limit {
            let text = format!(
                "Karpenter repairs no node while the number of unhealthy nodes in the NodePool is above {}. It is {} now, because nodes that are being replaced count until they are gone.",
                repair.limit, repair.unhealthy
            );
            holds.push(hold("repair_blocked", WHAT, text));
        }
        Some(holds)
    }

    /// A node that is not initialized needs no budget.
    fn repair_budget(&self, initialized: bool) -> Vec<Hold> {
        let release = self.history.release(&self.claim.object.meta.pool);
        let applies = initialized && release.may_budget_repair();
        let mut holds = if applies { self.budgets(&[Reason::Unhealthy], "repair") } else { Vec::new() };
        for hold in holds.iter_mut().filter(|_| !release.has_budgeted_repair()) {
            let since = first_with_budgeted_repair();
            hold.explanation += &format!(
                " Budgets apply to node repair only from Karpenter {since} on, and this cluster's version is unknown."
            );
        }
        holds
    }
}
