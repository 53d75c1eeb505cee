//! What keeps a node from being consolidated.

use super::facts::PoolFacts;
use super::hold::{Hold, Said, Stops, Why};
use super::{budgets, events};
use crate::core::audit::history::Claim;
use crate::core::karpenter::budget::Reason;
use crate::core::karpenter::protection::Clears;

fn hold(why: Why, clears: Clears) -> Hold {
    Hold::new(why, Stops::Consolidation, clears)
}

pub fn holds(facts: &PoolFacts, claim: &Claim) -> Option<Vec<Hold>> {
    let (_, spec) = facts.pool()?;
    if let Some(why) = spec.rules_out(Reason::Empty) {
        return Some(vec![hold(Why::ConsolidationOff(why), Clears::Never)]);
    }
    let mut holds = Vec::from_iter(timer(facts, claim));
    holds.extend_from_slice(budgets::holds(facts, Stops::Consolidation));
    match (events::unconsolidatable(facts.history, claim), spec.rules_out(Reason::Underutilized)) {
        (Some((said @ Said::BufferPods, quote)), _) | (Some((said, quote)), None) => {
            holds.push(hold(Why::Said(said, quote), Clears::Unknown))
        }
        (_, Some(why)) => holds.push(hold(Why::OnlyWhenEmpty(why), Clears::Unknown)),
        // Neither of these leaves an Event.
        (None, None) if holds.is_empty() => {
            let timeouts = facts.karpenter().and_then(|signs| signs.search_timeouts);
            if let Some(timeouts) = timeouts.filter(|all| all.times >= 2 && all.is_going_on(facts.now)) {
                holds.push(Hold {
                    since: Some(timeouts.since),
                    ..hold(Why::SearchTimesOut(timeouts), Clears::Unknown)
                });
            }
            if spec.disruption()["consolidationPolicy"] == "Balanced" {
                holds.push(hold(Why::Balanced, Clears::Unknown));
            }
        }
        (None, None) => {}
    }
    Some(holds)
}

fn timer(facts: &PoolFacts, claim: &Claim) -> Option<Hold> {
    let object = Some(&claim.object).filter(|object| !object.consolidatable)?;
    let (after, last) = (facts.pool()?.1.consolidate_after()?, object.last_pod_event?);
    let until = last.checked_add_signed(after).filter(|until| *until > facts.now)?;
    let resets = facts.memory.node(claim).timer_resets.filter(|resets| resets.defeats(after));
    let clears = resets.map_or(Clears::At(until), |_| Clears::Never);
    Some(Hold { since: resets.map(|resets| resets.since), ..hold(Why::Timer(after, last, resets), clears) })
}
