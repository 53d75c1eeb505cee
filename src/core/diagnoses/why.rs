//! The answer to `why`: the termination of a node that went, or the state of one that is still there.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::headline;
use super::holds::{Hold, Holds};
use super::leaving::Leaving;
use super::marked::Marked;
use super::stalls::{StallKind, Stalls};
use crate::core::history::{Claim, History, Pod};
use crate::core::observation::{Name, Role};
use crate::core::protection::ignored_annotation;
use crate::core::terminations::{Instance, Termination, Terminations};
use crate::core::time::{Time, rough, stamp};
use crate::core::words::{NAMED, count, list_some};

/// What `why` says of a node that was deleted, is being deleted, or is still running.
#[derive(Debug, Serialize, Deserialize)]
pub struct Answer {
    pub at: Time,
    pub termination: Option<Termination>,
    pub staying: Option<Staying>,
    #[serde(default)]
    pub leaving: Option<Leaving>,
    #[serde(default)]
    pub marked: Option<Marked>,
}

impl Answer {
    /// About the NodeClaim that exists now, by its own name or its Node's. `latest` is the latest
    /// termination under that name, which may be of an earlier node.
    pub fn of(
        history: &History,
        terminations: &Terminations,
        stalls: &Stalls,
        name: &str,
        latest: Option<Termination>,
    ) -> Option<Self> {
        let named = |claim: &&Claim| {
            // One that is gone has no record yet while its verdict is pending.
            (claim.gone_at.is_none() || terminations.listed(claim.uid()).is_none())
                && (claim.object.meta.name == name || claim.object.node_name.as_deref() == Some(name))
        };
        let claim = history.claims().filter(named).max_by_key(|claim| claim.object.meta.created_at);
        let is_listed = |claim: &&Claim| {
            terminations.listed(claim.uid()).is_some_and(|listed| listed.counted || claim.is_marked())
        };
        let staying =
            claim.filter(|claim| !is_listed(claim)).map(|claim| Staying::of(history, stalls, claim));
        let current = claim.filter(|claim| claim.gone_at.is_none() && history.watches().are_synced());
        let leaving = current.and_then(|claim| Leaving::of(history, claim));
        let marked = current.and_then(|claim| Marked::of(history, stalls, claim));
        let mut termination =
            latest.filter(|latest| claim.is_none_or(|claim| claim.object.meta.name == latest.nodeclaim));
        // Earlier releases did not record this.
        termination.iter_mut().for_each(|one| one.leaving |= leaving.is_some() && one.deleted_at.is_some());
        (staying.is_some() || leaving.is_some() || marked.is_some() || termination.is_some())
            .then_some(Self { at: history.now(), termination, staying, leaving, marked })
    }

    /// For the seconds until a mark or a deletion is counted, the node is staying as well.
    pub fn only_staying(&self) -> Option<&Staying> {
        self.staying.as_ref().filter(|_| self.leaving.is_none() && self.marked.is_none())
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Staying {
    pub nodeclaim: Name,
    pub node: Option<Name>,
    pub nodepool: Name,
    #[serde(default)]
    pub instance: Option<Instance>,
    pub summary: String,
    pub drifted_since: Option<Time>,
    pub holds: Vec<Hold>,
    /// When its `expireAfter` runs out; `None` if never.
    pub expires_at: Option<Time>,
    /// The pods that keep it from being empty; `None` if pods are not watched.
    #[serde(default)]
    pub occupants: Option<Vec<String>>,
    /// About pods whose `do-not-disrupt` Karpenter ignores.
    #[serde(default)]
    pub notes: Vec<String>,
}

impl Staying {
    pub fn expiry(&self, now: Time) -> String {
        match self.expires_at {
            Some(at) if at > now => {
                format!(
                    "It expires at {} (in {}). Karpenter starts to delete it then, whatever the budgets allow.",
                    stamp(at),
                    rough(at - now)
                )
            }
            Some(at) => format!("It was due to expire at {}, whatever the budgets allow.", stamp(at)),
            None => "It never expires.".into(),
        }
    }

    pub fn occupancy(&self) -> Option<String> {
        Some(match self.occupants.as_ref()? {
            none if none.is_empty() => "It is empty: no pod on it would have to move.".into(),
            pods => format!(
                "It is not empty, since it runs {} that would have to move: {}.",
                count(pods.len(), "pod"),
                list_some(pods.iter().take(NAMED), pods.len())
            ),
        })
    }

    fn of(history: &History, stalls: &Stalls, claim: &Claim) -> Self {
        let (object, now) = (&claim.object, history.now());
        let pool = history.pool(&object.meta.pool).and_then(|pool| Some((pool, &*pool.stored()?.spec)));
        let (summary, holds) = match pool {
            _ if !history.watches().are_synced() => (
                "Its state is unknown, because the exporter cannot read the cluster right now.".into(),
                Vec::new(),
            ),
            _ if claim.gone_at.is_some() => (
                "It has just been deleted. Its cause and verdict will be known once the exporter has confirmed that it saw everything.".into(),
                Vec::new(),
            ),
            _ if claim.deletion.is_some() => {
                ("Its deletion has just begun. The cause will be known within seconds.".into(), Vec::new())
            }
            _ if claim.reason_condition.is_some() => (
                "Karpenter has just marked it for disruption. The verdict will be known within seconds."
                    .into(),
                Vec::new(),
            ),
            _ if let Some(reboot) = object.reboot.as_ref().filter(|reboot| reboot.is_under_way) => {
                let since =
                    reboot.since.map(|since| format!(" for {}", rough(now - since))).unwrap_or_default();
                let text = format!(
                    "Karpenter has been rebooting it{since} to repair it ({}). Meanwhile it counts against the budget for every reason. It is deleted only if the reboot fails.",
                    reboot.message
                );
                (text, Vec::new())
            }
            None => (headline::without_pool(history, claim), Vec::new()),
            Some((pool, spec)) => {
                let mut stalled = stalls.of_pool(&object.meta.pool, pool, spec);
                // A pool's limits keep no node from being consolidated.
                stalled.retain(|stall| {
                    object.initialized && (object.drifted.is_some() || stall.kind != StallKind::AtLimit)
                });
                stalled.extend(stalls.of_claim(claim));
                let holds = Holds { history, claim, pool, spec, now }.all(stalled);
                (headline::of(history, claim, &holds), holds)
            }
        };
        let pods = history.pods_of(claim);
        let active = || {
            pods.clone()
                .into_iter()
                .flatten()
                .filter(|pod| pod.state.is_active())
                .sorted_by_key(|pod| pod.full_name())
        };
        let notes = active().filter_map(|pod| {
            Some(format!(
                "{}: {}",
                pod.full_name(),
                ignored_annotation(&pod.traits, history.pod_rules(claim))?
            ))
        });
        Self {
            occupants: pods.is_some().then(|| {
                active().filter(|pod| pod.traits.role == Role::Movable).map(Pod::full_name).collect()
            }),
            notes: notes.collect(),
            nodeclaim: object.meta.name.clone(),
            node: object.node_name.clone(),
            nodepool: object.meta.pool.clone(),
            instance: Instance::of(object),
            summary,
            drifted_since: object.drifted.as_ref().and_then(|drift| drift.since),
            holds,
            expires_at: history.expires_at(claim),
        }
    }
}
