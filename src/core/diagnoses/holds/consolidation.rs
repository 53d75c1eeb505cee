//! What keeps a node from being consolidated.

use itertools::Itertools;

use super::{Hold, Holds, hold, quoting};
use crate::core::budget::{Reason, duration};
use crate::core::history::EventKind;
use crate::core::time::rough;

const WHAT: &str = "consolidation";

impl Holds<'_> {
    pub(super) fn consolidation(&self) -> Vec<Hold> {
        if let Some(why) = self.spec.rules_out(Reason::Empty) {
            return vec![hold("consolidation_off", WHAT, format!("Consolidation is off, because {why}."))];
        }
        let when_empty = self.spec.rules_out(Reason::Underutilized).map(|why| {
            hold(
                "only_when_empty",
                WHAT,
                format!("It can be consolidated only once it is empty, because {why}."),
            )
        });
        let unprofitable = self
            .latest(|kind| if let EventKind::Unconsolidatable(message) = kind { Some(message) } else { None })
            .map(|(event, message)| {
                let (kind, lead) = match message.contains("cheaper") {
                    true => ("no_cheaper_node", "No cheaper node could replace it"),
                    false => ("unconsolidatable", "Karpenter found no way to consolidate it"),
                };
                quoting(kind, WHAT, lead, event, message, self.now)
            });
        let reasons = [Reason::Empty, Reason::Underutilized]
            .into_iter()
            .filter(|reason| self.spec.rules_out(*reason).is_none())
            .collect_vec();
        self.timer()
            .into_iter()
            .chain(self.budgets(&reasons, WHAT))
            .chain(when_empty.or(unprofitable))
            .collect()
    }

    fn timer(&self) -> Option<Hold> {
        let object = Some(&self.claim.object).filter(|object| !object.consolidatable)?;
        let (after, last) = (self.spec.consolidate_after()?, object.last_pod_event?);
        let until = last.checked_add_signed(after).filter(|until| *until > self.now)?;
        let (length, ago) = (duration::format(after), rough(self.now - last));
        let text = format!(
            "Karpenter waits {length} (consolidateAfter) after a pod is added to the node or removed from it, which last happened {ago} ago."
        );
        Some(match self.claim.timer_resets.filter(|(since, resets)| *resets >= 3 && last - *since > after) {
            Some((since, resets)) => {
                let text = format!(
                    "{text} That timer has been reset {resets} times in {}, about every {}, so it will not run out while pods keep coming and going like this.",
                    rough(last - since),
                    rough((last - since) / resets as i32),
                );
                Hold { since: Some(since), ..hold("consolidate_after", WHAT, text) }
            }
            None => Hold { until: Some(until), ..hold("consolidate_after", WHAT, text) },
        })
    }
}
