//! A node that Karpenter has marked for disruption, and has not begun to delete.

use chrono::TimeDelta;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::holds::Hold;
use super::stalls::Stalls;
use crate::core::history::{Claim, History};
use crate::core::observation::Name;
use crate::core::terminations::Instance;
use crate::core::time::{Time, rough};
use crate::core::words::NAMED;

/// Nothing links a replacement to its node, except that Karpenter creates it right after the mark.
const LAUNCHED_WITHIN: TimeDelta = TimeDelta::seconds(10);

#[derive(Debug, Serialize, Deserialize)]
pub struct Marked {
    pub nodeclaim: Name,
    pub node: Option<Name>,
    pub nodepool: Name,
    pub instance: Option<Instance>,
    pub summary: String,
    pub since: Time,
    pub holds: Vec<Hold>,
}

impl Marked {
    pub fn of(history: &History, stalls: &Stalls, claim: &Claim) -> Option<Self> {
        let since =
            claim.standing_mark().filter(|_| claim.is_marked() && claim.deletion.is_none())?.decided_at();
        let replacements = launched_around(history, since).filter_map(|other| stalls.of_claim(other));
        let replacements = replacements.take(NAMED).map(Hold::from).map(|hold| Hold {
            explanation: format!(
                "{} It was created along with the mark, so it is probably a replacement.",
                hold.explanation
            ),
            ..hold
        });
        let object = &claim.object;
        Some(Self {
            nodeclaim: object.meta.name.clone(),
            node: object.node_name.clone(),
            nodepool: object.meta.pool.clone(),
            instance: Instance::of(object),
            summary: format!(
                "Karpenter marked it {} ago, and deletes it once any replacements are initialized. If they fail or take too long, it removes the mark and keeps the node.",
                rough(history.now() - since)
            ),
            since,
            holds: stalls.of_claim(claim).map(Hold::from).into_iter().chain(replacements).collect(),
        })
    }
}

/// Those that are still starting. A replacement can be in any pool.
fn launched_around(history: &History, at: Time) -> impl Iterator<Item = &Claim> {
    let starting = history.pools().keys().flat_map(|pool| &history.members(pool).starting);
    starting
        .filter(|(created_at, _)| {
            created_at.is_some_and(|created_at| (created_at - at).abs() <= LAUNCHED_WITHIN)
        })
        .sorted()
        .filter_map(|(_, uid)| history.claim(uid))
}
