//! Which holds apply at each stage of a node's life.

use super::facts::PoolFacts;
use super::hold::{Hold, Stops};
use super::{budgets, consolidation, drain, pods, repair, stalls};
use crate::core::audit::history::Claim;

/// All that holds a node of this pool. Those on repair come first, and those on consolidation last.
pub fn holds_of(pool: &PoolFacts, claim: &Claim) -> Vec<Hold> {
    if claim.deletion.is_some() {
        return drain::holds(pool, claim);
    }
    let mut holds = Vec::new();
    if claim.is_marked() {
        holds.extend(stalls::of_node(pool, claim));
        holds.extend(stalls::replacements(pool.history, claim));
        holds.extend(pods::holds(pool.history, claim));
    } else if pool.pool().is_some() {
        holds.extend(repair::holds(pool, claim).unwrap_or_default());
        if !claim.object.initialized {
            holds.extend(stalls::of_node(pool, claim));
            return holds;
        }
        holds.extend_from_slice(stalls::of_pool(pool));
        holds.extend(stalls::of_node(pool, claim));
        match claim.object.drifted {
            Some(_) => holds.extend_from_slice(budgets::holds(pool, Stops::Drift)),
            None => holds.retain(|hold| hold.stops != Stops::Drift),
        }
        holds.extend(pods::holds(pool.history, claim));
        holds.extend(consolidation::holds(pool, claim).unwrap_or_default());
    }
    holds
}
