//! A pool's drifted and leaving nodes, each with what stands in its own way.

use chrono::TimeDelta;
use itertools::Itertools;

use super::blockers::{Blocker, Blockers, by_deadline};
use super::leaving::Phase;
use super::stalls::{Stall, StallKind, Stalls, is_overdue};
use crate::core::history::{Claim, ConsumerState, History, Pool};
use crate::core::observation::Name;
use crate::core::pool::NodePool;
use crate::core::protection::Clears;
use crate::core::time::Time;

/// Karpenter repeats an Event every 15 minutes for as long as it is true.
const EVENT_HOLDS_FOR: TimeDelta = TimeDelta::minutes(30);
/// A deletion that has taken longer than this has no end that can be counted on.
const LONGEST_DELETION: TimeDelta = TimeDelta::hours(1);

#[derive(Debug, Default)]
pub struct Held {
    /// Those that are leaving, the oldest first, and then the drifted ones in Karpenter's order.
    pub nodes: Vec<HeldNode>,
    pub stalls: Vec<Stall>,
    /// How many nodes use the budget only because they are NotReady.
    pub not_ready: u32,
}

#[derive(Debug)]
pub struct HeldNode {
    pub nodeclaim: Name,
    pub is_drifted: bool,
    pub drifted_since: Option<Time>,
    /// When its mark or its deletion began.
    pub going_since: Option<Time>,
    pub deleted_at: Option<Time>,
    pub uses_budget: bool,
    pub expires_at: Option<Time>,
    pub grace_period: Option<TimeDelta>,
    pub deadline: Option<Time>,
    pub obstacles: Vec<Obstacle>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Obstacle {
    /// That of the hold which `why` gives.
    pub kind: &'static str,
    /// A namespace, and a workload in it.
    pub owner: Option<(Name, Name)>,
    pub clears: Clears,
    pub stops_mark: bool,
    pub stops_drain: bool,
}

impl HeldNode {
    /// Those that hold it now, and not just in a drain that is still to come.
    pub fn holding(&self) -> impl Iterator<Item = &Obstacle> {
        self.obstacles
            .iter()
            .filter(|one| if self.going_since.is_some() { one.stops_drain } else { one.stops_mark })
    }

    /// Whether something holds it that will not pass within minutes.
    pub fn is_blocked(&self) -> bool {
        self.holding().any(|one| one.clears != Clears::Soon)
    }
}

impl Held {
    pub fn of<'a>(
        history: &'a History,
        name: &str,
        pool: &Pool,
        spec: &NodePool,
        stalls: &Stalls,
        blockers: &mut Blockers<'a>,
    ) -> Self {
        let (members, now) = (history.members(name), history.now());
        let of_pool = stalls.of_pool(name, pool, spec);
        let using =
            pool.consumption.now().filter(|one| one.impaired_since.is_some()).map(|one| (&one.claim, one));
        let using: foldhash::HashMap<_, _> = using.collect();
        let uids =
            members.leaving.iter().map(|(_, uid)| uid).chain(members.drifted.iter().map(|(_, uid)| uid));
        let mut failing = None;
        let nodes = uids.filter_map(|uid| history.claim(uid)).map(|claim| {
            let own = stalls.of_claim(claim).filter(|_| claim.deletion.is_none());
            let stalled = of_pool.iter().chain(&own).map(|stall| Obstacle {
                kind: stall.kind.into(),
                owner: None,
                clears: if is_overdue(stall, now) { Clears::Never } else { Clears::Soon },
                stops_mark: true,
                // Its present mark will be taken back like the others.
                stops_drain: stall.kind == StallKind::ReplacementFailing && claim.deletion.is_none(),
            });
            let obstacles = stalled.chain(obstacles(history, claim, blockers)).sorted().dedup().collect();
            failing = failing.take().or(own.filter(|own| own.kind == StallKind::ReplacementFailing));
            let (object, deleted_at) = (&claim.object, claim.deletion.map(|deletion| deletion.at));
            let marked_at = claim.standing_mark().filter(|_| claim.is_marked()).map(|mark| mark.decided_at());
            HeldNode {
                nodeclaim: object.meta.name.clone(),
                is_drifted: object.drifted.is_some(),
                drifted_since: object.drifted.as_ref().and_then(|drift| drift.since),
                going_since: marked_at.or(deleted_at),
                deleted_at,
                uses_budget: using.contains_key(claim.uid()) || deleted_at.is_none() && marked_at.is_some(),
                expires_at: history.expires_at(claim),
                grace_period: object.grace_period,
                deadline: claim.drain_deadline(),
                obstacles,
            }
        });
        let nodes = nodes.collect();
        let not_ready = using
            .values()
            .filter(|one| one.impaired_state() == ConsumerState::NotReady && one.mark.is_none());
        Self {
            nodes,
            not_ready: not_ready.count() as u32,
            stalls: of_pool.into_iter().chain(failing).chain(stalls.overdue(name)).collect(),
        }
    }

    pub fn leaving(&self) -> impl Iterator<Item = &HeldNode> {
        self.nodes.iter().take_while(|node| node.deleted_at.is_some())
    }
}

fn obstacles<'a>(history: &'a History, claim: &'a Claim, blockers: &mut Blockers<'a>) -> Vec<Obstacle> {
    let now = history.now();
    let is_current = |blocker: &Blocker| !matches!(blocker, Blocker::Event { event, .. } if now - event.at > EVENT_HOLDS_FOR);
    let phase = claim.deletion.map(|deletion| (Phase::of(history, claim), deletion.at));
    let is_drained = phase.is_some_and(|(phase, _)| phase != Phase::Draining);
    let found =
        blockers.of(claim).into_iter().filter(|blocker| !is_drained && is_current(blocker)).map(|blocker| {
            Obstacle {
                kind: blocker.kind(),
                owner: blocker.owner(),
                clears: by_deadline(claim, blocker.clears()),
                stops_mark: !blocker.is_a_pod() || claim.object.grace_period.is_none(),
                stops_drain: blocker.is_a_pod(),
            }
        });
    let mut found = found.collect_vec();
    found.extend(phase.filter(|_| found.is_empty()).map(|(phase, since)| Obstacle {
        kind: phase.into(),
        owner: None,
        clears: if now - since > LONGEST_DELETION { Clears::Never } else { Clears::Soon },
        stops_mark: false,
        stops_drain: true,
    }));
    found
}
