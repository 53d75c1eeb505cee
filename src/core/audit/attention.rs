//! What a person should look at first.

use chrono::TimeDelta;
use itertools::Itertools;
use serde::Serialize;

use super::{Mending, PoolView, Snapshot};
use crate::core::coverage::{Coverage, gap_length};
use crate::core::gauge::MismatchKind;
use crate::core::history::MAX_CLOCK_OFFSET;
use crate::core::judge::Verdict;
use crate::core::lint::{Rule, Severity};
use crate::core::observation::Name;
use crate::core::past_week::Tally;
use crate::core::release::NEWEST;
use crate::core::time::{Time, rough};
use crate::core::words::{capitalized, count, list, list_some};

/// After this long, a violation or a suspicion no longer needs attention.
pub const RECENT: TimeDelta = TimeDelta::hours(24);
/// The same as in the alert KarpenterAuditDrainStuck.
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
    /// For a violation whose cause has been mended.
    pub mended_at: Option<Time>,
    pub summary: String,
    /// For a lint finding, or a violation that a finding explains.
    #[serde(skip)]
    pub rule: Option<Rule>,
}

impl Concern {
    /// One that is about no pool.
    pub fn general(severity: Urgency, kind: &'static str, summary: String) -> Self {
        Self { severity, kind, nodepool: None, verdict: None, mended_at: None, summary, rule: None }
    }

    /// The alert whose runbook says what to do, without the `KarpenterAudit` that begins every name.
    pub fn alert(&self) -> Option<&'static str> {
        Some(match (self.kind, self.verdict, self.rule) {
            (_, Some(verdict), _) => alert_on(verdict)?,
            (_, _, Some(Rule::InvalidSchedule)) => "PoolClosedByInvalidSchedule",
            (_, _, Some(Rule::WindowNotEnforced)) => "WindowNotEnforced",
            (_, _, Some(Rule::InvalidAnnotation)) => "InvalidAnnotation",
            (_, _, Some(Rule::OpenOutsideWindow | Rule::ReasonUnbounded)) => "DisruptedWithoutLimit",
            ("expiry", ..) | (_, _, Some(Rule::ExpiryIgnoresBudgets)) => "ExpiryDuringFreeze",
            ("test_alert", ..) => "Test",
            ("suspicion", ..) => "ViolationSuspected",
            ("source_down" | "gap", ..) => "Blind",
            ("clocks", ..) => "NotCurrent",
            ("ledger_down", ..) => "LedgerDown",
            ("not_judged", ..) => "PoolNotJudged",
            ("repair_blocked", ..) => "RepairBlocked",
            ("repair_held", ..) => "RepairHeldByBudget",
            ("stalled", ..) => "KarpenterStalled",
            ("loop", ..) => "ReplacementLoop",
            ("stuck_drain", ..) => "DrainStuck",
            ("gauge_wrong", ..) => "GaugeWrong",
            ("gauge_stale", ..) => "GaugeStale",
            ("budget_used_up", ..) => "BudgetHeldByStuckNodes",
            ("drift", ..) => "DriftStalled",
            ("churn", ..) => "Churn",
            _ => return None,
        })
    }

    /// `coverage` is that of the last day, in which `unverifiable` terminations could not be judged.
    pub fn of_gaps(coverage: &Coverage, unverifiable: usize) -> Option<Self> {
        let last = coverage.gaps.iter().next_back().filter(|_| !coverage.is_unobserved())?;
        let mut summary = format!(
            "For {} of the last day the exporter could not judge disruptions. The latest such gap ended {} ago.",
            gap_length(coverage.gaps.length()),
            rough(coverage.until - last.end)
        );
        if unverifiable > 0 {
            summary +=
                &format!(" It could give no verdict on {} of that day.", count(unverifiable, "termination"));
        }
        Some(Self::general(if unverifiable > 0 { Urgency::Warning } else { Urgency::Info }, "gap", summary))
    }
}

/// The alert that a termination with this verdict raises, named as in [`Concern::alert`].
pub fn alert_on(verdict: Verdict) -> Option<&'static str> {
    match verdict {
        Verdict::DuringFreeze => Some("DisruptedDuringFreeze"),
        Verdict::OverBudget => Some("DisruptedOverBudget"),
        Verdict::OutOfWindow => Some("DisruptedOutsideWindow"),
        Verdict::Unlimited => Some("DisruptedWithoutLimit"),
        Verdict::Exempt | Verdict::Unverifiable | Verdict::WithinBudget => None,
    }
}

/// The lint rule that the pool breaks now, and whose fix would prevent this verdict.
pub fn rule_behind(pool: &PoolView, verdict: Verdict) -> Option<Rule> {
    pool.findings.iter().map(|finding| finding.rule).find(|rule| match verdict {
        Verdict::OutOfWindow => *rule == Rule::WindowNotEnforced,
        Verdict::Unlimited => matches!(rule, Rule::OpenOutsideWindow | Rule::ReasonUnbounded),
        _ => false,
    })
}

/// The most urgent first. `last_day` is what the ledger has of that time; only the counts need it.
pub fn concerns(snapshot: &Snapshot, last_day: &[Tally]) -> Vec<Concern> {
    let sources = snapshot.sources.iter().filter_map(|source| {
        let severity = if source.source == "events" { Urgency::Info } else { Urgency::Warning };
        let summary = format!("The source {} is down: {}", source.source, source.error.as_ref()?);
        Some(Concern::general(severity, "source_down", summary))
    });
    let pools = snapshot.pools.iter().flat_map(|pool| of_pool(pool, last_day, snapshot.at));
    let newer = snapshot.karpenter.as_ref().filter(|karpenter| karpenter.newer_than_known).map(|_| {
        let summary = format!(
            "This Karpenter is newer than {NEWEST}, the newest that karpenter-audit knows, so a disruption that looks over budget is only reported as suspected. Upgrade karpenter-audit."
        );
        Concern::general(Urgency::Info, "newer_karpenter", summary)
    });
    let clocks = snapshot.clocks_disagree.then(|| {
        let summary = format!(
            "The exporter's clock and the API server's are over {} apart, so no time counts as observed, and no violation can be proven. Correct the clock that is wrong.",
            rough(MAX_CLOCK_OFFSET)
        );
        Concern::general(Urgency::Warning, "clocks", summary)
    });
    sources.chain(clocks).chain(newer).chain(pools).sorted_by_key(|concern| concern.severity).collect()
}

fn of_pool(pool: &PoolView, last_day: &[Tally], now: Time) -> Vec<Concern> {
    let concern = |severity, kind, summary| Concern {
        nodepool: Some(pool.name.clone()),
        ..Concern::general(severity, kind, summary)
    };
    let counted = |wanted: &dyn Fn(&Tally) -> bool| -> u32 {
        last_day.iter().filter(|one| one.nodepool == pool.name && wanted(one)).map(|one| one.nodes).sum()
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
        let mending = Mending::of(pool, *verdict, *at, now);
        let ago = rough(now - *at);
        let mut summary = match counted(&|one| one.verdict == *verdict) {
            0 => format!("At least one node was disrupted {what}, the latest {ago} ago."),
            1 => format!("A node was disrupted {what} {ago} ago."),
            nodes => format!("{nodes} nodes were disrupted {what} in the last day, the latest {ago} ago."),
        };
        summary.extend(mending.iter().map(|mending| format!(" {}", mending.sentence)));
        let mended_at = mending.and_then(|mending| mending.mended_at);
        found.push(Concern {
            verdict: Some(*verdict),
            mended_at,
            rule: rule_behind(pool, *verdict),
            ..concern(Urgency::Critical, "violation", summary)
        });
    }
    if let Some(until) =
        pool.spec.as_ref().and_then(|spec| spec.test_alert_until()).filter(|until| *until > now)
    {
        let summary = format!(
            "An annotation asks for a test alert, for another {}. Nothing is wrong.",
            rough(until - now)
        );
        found.push(concern(Urgency::Warning, "test_alert", summary));
    }
    if let Some(at) = pool.totals.last_suspicion.filter(|at| now - *at < RECENT) {
        let ago = rough(now - at);
        let summary = match counted(&|one| one.suspected) {
            0 | 1 => format!("A disruption {ago} ago looked like a violation, but that could not be proven."),
            nodes => format!(
                "{nodes} disruptions in the last day looked like violations, but that could not be proven. The latest was {ago} ago."
            ),
        };
        found.push(concern(Urgency::Warning, "suspicion", summary));
    }
    if let Some(Err(why)) = pool.spec.as_ref().map(|spec| &spec.policy.budgets) {
        found.push(concern(
            Urgency::Warning,
            "not_judged",
            format!("Disruptions in this pool cannot be judged: {why}."),
        ));
    }
    let findings = pool.findings.iter().filter(|finding| finding.severity > Severity::Note);
    // Where real nodes are about to expire, that says it better.
    let expiring = pool.expiring.as_ref().is_some_and(|expiring| expiring.nodes > 0);
    let findings = findings.filter(|finding| !(expiring && finding.rule == Rule::ExpiryIgnoresBudgets));
    found.extend(findings.map(|finding| Concern {
        rule: Some(finding.rule),
        ..concern(Urgency::Warning, "lint", format!("{}.", capitalized(&finding.title)))
    }));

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
            let summary = match stuck.len() {
                1 => format!("The deletion of {named} has been stuck for {}.", rough(now - since)),
                _ => {
                    format!("The deletions of {named} are stuck. The first began {} ago.", rough(now - since))
                }
            };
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
            format!("Karpenter's gauge of allowed disruptions for {} differs from what the budgets allow, although Karpenter has just updated it.", list(reasons)),
        ));
    }
    if let Some(expiring) = &pool.expiring {
        let soon = expiring.first.first().is_some_and(|first| first.at - now < RECENT);
        let rule =
            pool.findings.iter().map(|finding| finding.rule).find(|rule| *rule == Rule::ExpiryIgnoresBudgets);
        let urgency = if soon { Urgency::Warning } else { Urgency::Info };
        found.extend(
            expiring.summary(now).map(|summary| Concern { rule, ..concern(urgency, "expiry", summary) }),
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
            format!("Karpenter's gauge of allowed disruptions still shows an old value for {}. That is harmless: Karpenter updates it only while it has a node to disrupt, and does not act on it.", list(reasons)),
        ));
    }
    found
}
