//! The answer to `why`: the termination of a node that went, or the state of one that stays.

use serde::{Deserialize, Serialize};

use super::holds::{Hold, Holds};
use crate::core::history::{Claim, History};
use crate::core::observation::Name;
use crate::core::terminations::{Instance, Termination, Terminations};
use crate::core::time::{Time, rough, stamp};

/// What `why` says. The node either went, or is going, or it stays.
#[derive(Debug, Serialize, Deserialize)]
pub struct Answer {
    pub at: Time,
    pub termination: Option<Termination>,
    pub staying: Option<Staying>,
}

impl Answer {
    /// A Node's name may be used again, so what exists now comes before what went.
    pub fn of(at: Time, staying: Option<Staying>, latest: Option<Termination>) -> Option<Self> {
        let termination = latest
            .filter(|latest| staying.as_ref().is_none_or(|staying| staying.nodeclaim == latest.nodeclaim));
        (staying.is_some() || termination.is_some()).then_some(Self { at, termination, staying })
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
    /// When it goes whatever holds it; `None` if never.
    pub expires_at: Option<Time>,
}

impl Staying {
    pub fn expiry(&self, now: Time) -> String {
        match self.expires_at {
            Some(at) if at > now => {
                format!("It expires at {} (in {}), whatever holds it.", stamp(at), rough(at - now))
            }
            Some(at) => format!("It was due to expire at {}, whatever holds it.", stamp(at)),
            None => "It never expires.".into(),
        }
    }

    /// For a NodeClaim that exists and is not yet listed as going, by its own name or its Node's.
    pub fn of(history: &History, terminations: &Terminations, name: &str) -> Option<Self> {
        let named = |claim: &&Claim| {
            &*claim.object.meta.name == name || claim.object.node_name.as_deref() == Some(name)
        };
        let claims = history.claims().filter(named);
        let claim = claims
            .filter(|claim| claim.gone_at.is_none())
            .max_by_key(|claim| claim.object.meta.created_at)?;
        if terminations.listed(claim.uid()).is_some_and(|listed| listed.counted || claim.is_marked()) {
            return None;
        }
        let (object, now) = (&claim.object, history.now());
        let pool = history.pool(&object.meta.pool).and_then(|pool| Some((pool, &*pool.stored()?.spec)));
        let (summary, holds) = match pool {
            _ if !history.watches().are_synced() => {
                ("Unknown: the exporter cannot see the cluster just now.".into(), Vec::new())
            }
            _ if claim.deletion.is_some() => {
                ("Its deletion has just begun; the cause will be known within seconds.".into(), Vec::new())
            }
            _ if claim.reason_condition.is_some() => {
                ("Karpenter has just marked it; the verdict will be known within seconds.".into(), Vec::new())
            }
            _ if let Some(reboot) = object.reboot.as_ref().filter(|reboot| reboot.is_under_way) => {
                let since =
                    reboot.since.map(|since| format!(" for {}", rough(now - since))).unwrap_or_default();
                let text = format!(
                    "Karpenter has been repairing it by a reboot{since} ({}). It uses every budget meanwhile, and is deleted only if the reboot fails.",
                    reboot.message
                );
                (text, Vec::new())
            }
            None => ("It has no NodePool, so Karpenter never disrupts it voluntarily.".into(), Vec::new()),
            Some((pool, spec)) => {
                let summary = match &object.drifted {
                    _ if !object.initialized => {
                        "It is not initialized yet, so neither drift nor consolidation takes it.".into()
                    }
                    Some(drift) => {
                        let age = drift
                            .since
                            .map(|since| format!(" {} ago", rough(now - since)))
                            .unwrap_or_default();
                        format!("It drifted{age} ({}) and waits to be replaced.", drift.detail)
                    }
                    None => "It has not drifted, so only consolidation would take it.".into(),
                };
                let holds = Holds { history, claim, pool, spec, now }.all();
                let is_unhealthy = holds.iter().any(|hold| hold.holds == "repair");
                (
                    if is_unhealthy && object.initialized && object.drifted.is_none() {
                        "It is unhealthy, and has not drifted.".into()
                    } else {
                        summary
                    },
                    holds,
                )
            }
        };
        Some(Self {
            nodeclaim: object.meta.name.clone(),
            node: object.node_name.clone(),
            nodepool: object.meta.pool.clone(),
            instance: Instance::of(object),
            summary,
            drifted_since: object.drifted.as_ref().and_then(|drift| drift.since),
            holds,
            expires_at: history.expires_at(claim),
        })
    }
}
