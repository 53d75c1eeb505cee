//! The sentences that open the answer about a node that is still there, the most pressing first.

use itertools::Itertools;

use super::holds::Hold;
use super::repair::{Stage, Unhealthy};
use crate::core::history::{Claim, History};
use crate::core::terminations::drift_cause;
use crate::core::time::{rough, stamp};

/// For a node of a NodePool. `holds` are all that hold it.
pub fn of(history: &History, claim: &Claim, holds: &[Hold]) -> String {
    let health = health(history, claim, holds);
    let outlook = match &claim.object.drifted {
        _ if !claim.object.initialized => {
            Some("It is not initialized yet, so neither drift nor consolidation applies to it.".into())
        }
        Some(_) => Some(drift(history, claim, holds)),
        None if health.is_some() => None,
        None => {
            let expiry = if history.expires_at(claim).is_some() { " before it expires" } else { "" };
            Some(format!("It has not drifted, so only consolidation would remove it{expiry}."))
        }
    };
    health.into_iter().chain(outlook).join(" ")
}

pub fn without_pool(history: &History, claim: &Claim) -> String {
    let outlook = "It has no NodePool, so Karpenter never disrupts it voluntarily.".into();
    health(history, claim, &[]).into_iter().chain([outlook]).join(" ")
}

/// `None` for a node that is healthy, or is only booting.
fn health(history: &History, claim: &Claim, holds: &[Hold]) -> Option<String> {
    let node = history.node_of(claim)?;
    let Some(own) = Unhealthy::of(history, node, &claim.object.meta.pool) else {
        let is_not_ready = claim.object.initialized && node.not_ready_since.is_some();
        return is_not_ready.then(|| "It is NotReady, and no known repair policy covers that.".into());
    };
    let has = |kind| holds.iter().any(|hold| hold.kind == kind);
    let repair = match () {
        () if has("repair_off") => "Karpenter's node repair is off",
        () if has("do_not_repair") => "an annotation forbids its repair",
        () if has("repair_blocked") => "node repair is blocked in its NodePool",
        () => "Karpenter has not repaired it yet",
    };
    (own.stage != Stage::Booting).then(|| format!("It is unhealthy ({}), and {repair}.", own.condition))
}

fn drift(history: &History, claim: &Claim, holds: &[Hold]) -> String {
    let (now, cause) = (history.now(), drift_cause(history, claim).unwrap_or_default());
    let since = claim.object.drifted.as_ref().and_then(|drift| drift.since);
    let age = since.map(|since| format!(" {} ago", rough(now - since))).unwrap_or_default();
    let expires_first = history.expires_at(claim).filter(|at| {
        holds.iter().any(|hold| matches!(&*hold.holds, "drift" | "disruption") && hold.outlasts(*at))
    });
    match expires_first {
        Some(at) => format!(
            "It is due to expire at {}, before Karpenter may replace it for drift, and expiry ignores budgets. It drifted{age} ({cause}).",
            stamp(at)
        ),
        None => format!("It drifted{age} ({cause}) and is waiting to be replaced."),
    }
}
