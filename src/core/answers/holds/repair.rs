//! What keeps an unhealthy node from being repaired.

use super::budgets;
use super::facts::PoolFacts;
use super::hold::{Hold, Said, Stops, Why};
use crate::core::answers::trends::repair::{Stage, Unhealthy};
use crate::core::audit::history::{Claim, Topic};
use crate::core::karpenter::protection::Clears;

fn hold(why: Why, clears: Clears) -> Hold {
    Hold::new(why, Stops::Repair, clears)
}

pub fn holds(facts: &PoolFacts, claim: &Claim) -> Option<Vec<Hold>> {
    let history = facts.history;
    let own = Unhealthy::of(history, history.node_of(claim)?, facts.name)?;
    let repair = facts.repair()?.clone();
    if repair.enabled == Some(false) {
        return Some(vec![hold(Why::RepairOff(repair), Clears::Never)]);
    }
    let mut holds =
        Vec::from_iter((own.stage == Stage::Vetoed).then(|| hold(Why::DoNotRepair, Clears::Never)));
    // A node that is not initialized needs no budget.
    if own.initialized && history.release(facts.name).may_budget_repair() {
        holds.extend_from_slice(budgets::holds(facts, Stops::Repair));
    }
    let said = history
        .latest_remark(claim, Topic::RepairBlocked)
        .filter(|quote| !quote.message.contains("do-not-repair"));
    holds.extend(said.map(|quote| hold(Why::Said(Said::RepairSkipped, quote), Clears::Unknown)));

    if repair.blocked {
        holds.insert(0, hold(Why::RepairBlocked(repair), Clears::Unknown));
    } else if own.due > facts.now || holds.is_empty() {
        let relapses = facts.memory.node(claim).relapses;
        let relapses = relapses.filter(|all| own.due > facts.now && all.defeats(own.toleration));
        let clears = relapses.map_or(Clears::At(own.due), |_| Clears::Never);
        let since = relapses.map(|all| all.since);
        holds.insert(0, Hold { since, ..hold(Why::Toleration(repair, own.condition, relapses), clears) });
    } else if own.stage == Stage::Waiting && repair.unhealthy > repair.limit {
        holds.push(hold(Why::RepairCrowded(repair), Clears::Unknown));
    }
    Some(holds)
}
