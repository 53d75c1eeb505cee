//! What a person should look at first.

use chrono::TimeDelta;
use itertools::Itertools;
use serde::Serialize;

use super::{PoolView, Snapshot};
use crate::core::gauge::MismatchKind;
use crate::core::judge::Verdict;
use crate::core::lint::{Rule, Severity};
use crate::core::observation::Name;
use crate::core::release::NEWEST;
use crate::core::time::{Time, rough};
use crate::core::words::{capitalized, list, list_some};

/// After this a violation or a suspicion is history.
const RECENT: TimeDelta = TimeDelta::hours(24);
/// As in the alert.
const STUCK_DRAIN: TimeDelta = TimeDelta::hours(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Urgency {
    Critical,
    Warning,
    Info,
}

#[derive(Debug, Serialize)]
pub struct Concern {
    pub severity: Urgency,
    pub kind: &'static str,
    pub nodepool: Option<Name>,
    /// For a violation.
    pub verdict: Option<Verdict>,
    pub summary: String,
}

/// The most urgent first.
pub fn concerns(snapshot: &Snapshot) -> Vec<Concern> {
    let sources = snapshot.sources.iter().filter_map(|source| {
        let severity = if source.source == "events" { Urgency::Info } else { Urgency::Warning };
        let summary = format!("The source {} is down: {}", source.source, source.error.as_ref()?);
        Some(Concern { severity, kind: "source_down", nodepool: None, verdict: None, summary })
    });
    let pools = snapshot.pools.iter().flat_map(|pool| of_pool(pool, snapshot.at));
    let newer = snapshot.karpenter.as_ref().filter(|karpenter| karpenter.newer_than_known).map(|_| {
        let summary = format!(
            "This Karpenter is newer than {NEWEST}, the newest that karpenter-audit knows, so over_budget is only ever suspected. Upgrade karpenter-audit."
        );
        Concern { severity: Urgency::Info, kind: "newer_karpenter", nodepool: None, verdict: None, summary }
    });
    sources.chain(newer).chain(pools).sorted_by_key(|concern| concern.severity).collect()
}

fn of_pool(pool: &PoolView, now: Time) -> Vec<Concern> {
    let concern = |severity, kind, summary| Concern {
        severity,
        kind,
        nodepool: Some(pool.name.clone()),
        verdict: None,
        summary,
    };
    let mut found = Vec::new();
    for (verdict, at) in pool.totals.last_violations.iter().filter(|(_, at)| now - **at < RECENT) {
        let what = match verdict {
            Verdict::DuringFreeze => "during a freeze",
            Verdict::OverBudget => "over budget",
            _ if pool.spec.as_ref().is_some_and(|spec| !spec.policy.freezes.is_empty()) => {
                "at a time that the pool's annotations rule out"
            }
            _ => "outside the declared window",
        };
        let summary = format!("A node was disrupted {what} {} ago.", rough(now - *at));
        found.push(Concern { verdict: Some(*verdict), ..concern(Urgency::Critical, "violation", summary) });
    }
    if let Some(at) = pool.totals.last_suspicion.filter(|at| now - *at < RECENT) {
        let summary =
            format!("A disruption {} ago looked like a violation, but could not be proven.", rough(now - at));
        found.push(concern(Urgency::Warning, "suspicion", summary));
    }
    if let Some(Err(why)) = pool.spec.as_ref().map(|spec| &spec.policy.budgets) {
        found.push(concern(Urgency::Warning, "not_judged", format!("The pool is not judged: {why}.")));
    }
    let findings = pool.findings.iter().filter(|finding| finding.severity > Severity::Note);
    // Where real nodes are about to expire, that says it better.
    let expiring = pool.expiring.as_ref().is_some_and(|expiring| expiring.nodes > 0);
    let findings = findings.filter(|finding| !(expiring && finding.rule == Rule::ExpiryIgnoresBudgets));
    found.extend(
        findings
            .map(|finding| concern(Urgency::Warning, "lint", format!("{}.", capitalized(&finding.title)))),
    );

    // A booting node is unhealthy too, so it is no cause for alarm before the toleration is over.
    if let Some(repair) = pool.repair.as_ref().filter(|repair| repair.blocked) {
        let urgency = if repair.due() <= Some(now) { Urgency::Warning } else { Urgency::Info };
        found.extend(repair.summary().map(|summary| concern(urgency, "repair_blocked", summary)));
    }
    if let Some(summary) = pool.repair.as_ref().and_then(|repair| repair.held_summary(now)) {
        found.push(concern(Urgency::Warning, "repair_held", summary));
    }
    let stalls = pool.held.iter().flat_map(|held| &held.stalls);
    found.extend(stalls.map(|stall| concern(Urgency::Warning, "stalled", stall.summary.clone())));
    found.extend(
        pool.replacement_loop.iter().map(|one| concern(Urgency::Warning, "loop", one.summary.clone())),
    );
    if let Some(held) = &pool.held {
        let stuck = held
            .leaving()
            .filter(|node| node.deleted_at.is_some_and(|since| now - since > STUCK_DRAIN))
            .collect_vec();
        if let Some(since) = stuck.first().and_then(|oldest| oldest.deleted_at) {
            let named = list_some(stuck.iter().take(3).map(|node| &node.nodeclaim), stuck.len());
            let summary = format!("The deletion of {named} is stuck, the oldest for {}.", rough(now - since));
            found.push(concern(Urgency::Warning, "stuck_drain", summary));
        }
    }
    let gauge = |kind| {
        pool.reasons
            .iter()
            .filter(|(_, view)| view.mismatch == Some(Some(kind)))
            .map(|(reason, _)| reason)
            .collect_vec()
    };
    if let reasons @ [_, ..] = &gauge(MismatchKind::Wrong)[..] {
        found.push(concern(
            Urgency::Warning,
            "gauge_wrong",
            format!("Karpenter wrote a wrong value to its gauge for {}.", list(reasons)),
        ));
    }
    if let Some(expiring) = &pool.expiring {
        let soon = expiring.first.first().is_some_and(|first| first.at - now < RECENT);
        found.extend(
            expiring.summary(now).map(|summary| {
                concern(if soon { Urgency::Warning } else { Urgency::Info }, "expiry", summary)
            }),
        );
    }

    let used_up = pool
        .reasons
        .values()
        .any(|view| view.remaining == Some(0) && view.expected.is_some_and(|allowed| allowed.admits(0)));
    if let Some(consuming @ 1..) = pool.consuming.filter(|_| used_up) {
        found.push(concern(
            Urgency::Info,
            "budget_used_up",
            format!(
                "The budget is used up by {}.",
                list_some(pool.consumers.iter().take(3), consuming as usize)
            ),
        ));
    }
    found.extend(
        pool.drift
            .as_ref()
            .and_then(|drift| drift.summary(now))
            .map(|summary| concern(Urgency::Info, "drift", summary)),
    );
    found.extend(pool.churn.summary().map(|summary| concern(Urgency::Info, "churn", summary)));
    if let reasons @ [_, ..] = &gauge(MismatchKind::Stale)[..] {
        found.push(concern(
            Urgency::Info,
            "gauge_stale",
            format!("Karpenter's gauge is stale for {}, which is harmless.", list(reasons)),
        ));
    }
    found
}
