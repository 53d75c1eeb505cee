//! The audit's own series. `docs/metrics.md` describes each.

use std::fmt;
use std::sync::Arc;

use itertools::{Itertools, iproduct};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use strum::VariantArray;

use super::Families;
use crate::core::audit::{PoolView, ReasonView, Snapshot};
use crate::core::budget::{Allowed, Reason};
use crate::core::gauge::MismatchKind;
use crate::core::judge::Verdict;
use crate::core::terminations::Cause;

#[derive(Debug)]
pub struct AuditMetrics(pub Arc<Snapshot>);

impl Collector for AuditMetrics {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let mut families = Families(encoder);
        self.allowances(&mut families)?;
        self.terminations(&mut families)?;
        self.diagnoses(&mut families)?;
        self.repair(&mut families)?;
        self.holds(&mut families)?;
        self.sources(&mut families)
    }
}

impl AuditMetrics {
    pub(super) fn by_pool<V>(
        &self,
        value: impl Fn(&PoolView) -> Option<V>,
    ) -> impl Iterator<Item = ([(&str, &str); 1], V)> {
        self.0.pools.iter().filter_map(move |pool| Some(([("nodepool", &*pool.name)], value(pool)?)))
    }

    fn by_reason<V>(
        &self,
        value: impl Fn(&ReasonView) -> Option<V>,
    ) -> impl Iterator<Item = ([(&str, &str); 2], V)> {
        let all = self.0.pools.iter().flat_map(|pool| pool.reasons.iter().map(move |one| (pool, one)));
        all.filter_map(move |(pool, (reason, view))| {
            Some(([("nodepool", &*pool.name), ("reason", reason.name())], value(view)?))
        })
    }

    fn allowances(&self, families: &mut Families) -> fmt::Result {
        families.gauge(
            "expected_allowed_disruptions",
            "Nodes that the budgets allow to be disrupted at a time; 2147483647 when unlimited.",
            self.by_reason(|view| view.expected.map(Allowed::gauge)),
        )?;
        families.gauge(
            "remaining_disruptions",
            "How many more nodes could be disrupted now.",
            self.by_reason(|view| view.remaining),
        )?;
        families.gauge(
            "reported_allowed_disruptions",
            "What the leading Karpenter's own gauge says.",
            self.by_reason(|view| view.reported),
        )?;
        families.gauge(
            "allowed_disruptions_mismatch",
            "Whether Karpenter's gauge is absent, stale or wrong.",
            self.by_reason(|view| view.mismatch).flat_map(|([pool, reason], found)| {
                MismatchKind::ALL
                    .map(|kind| ([pool, reason, ("kind", kind.into())], u32::from(found == Some(kind))))
            }),
        )?;
        families.gauge(
            "next_change_timestamp_seconds",
            "When the allowance next changes by schedule.",
            self.by_reason(|view| view.next_change.map(|time| time.timestamp())),
        )?;
        families.gauge(
            "window_open",
            "Whether the declared window is open, and no dated freeze holds.",
            self.by_reason(|view| view.window_open.map(u32::from)),
        )?;
        families.gauge(
            "nodes",
            "Nodes that count towards the pool's percentages.",
            self.by_pool(|pool| pool.size),
        )?;
        families.gauge(
            "consuming_nodes",
            "Nodes that use the budget: marked, rebooting, being deleted or NotReady.",
            self.by_pool(|pool| pool.consuming),
        )?;
        families.gauge(
            "budgets_understood",
            "0 if spec.disruption has a field or value that this release does not know, so that the pool is not judged.",
            self.by_pool(|pool| Some(u32::from(pool.spec.as_ref()?.policy.budgets.is_ok()))),
        )
    }

    fn terminations(&self, families: &mut Families) -> fmt::Result {
        let pools = &self.0.pools;
        families.counter(
            "terminations",
            "NodeClaims deleted, by cause and verdict.",
            pools.iter().flat_map(|pool| {
                iproduct!(Cause::VARIANTS, Verdict::VARIANTS).filter_map(|(&cause, &verdict)| {
                    let count = pool.totals.counts.get(&(cause, verdict)).copied();
                    let labels =
                        [("nodepool", &*pool.name), ("cause", cause.into()), ("verdict", verdict.into())];
                    Some((
                        labels,
                        count.or(cause
                            .usually_gets(verdict, pool.reasons.contains_key(&Reason::Unhealthy))
                            .then_some(0))?,
                    ))
                })
            }),
        )?;
        families.gauge(
            "last_violation_timestamp_seconds",
            "When the latest violation was decided.",
            pools.iter().flat_map(|pool| {
                let latest = pool.totals.last_violations.iter();
                latest.map(|(verdict, at)| {
                    ([("nodepool", &*pool.name), ("verdict", verdict.into())], at.timestamp())
                })
            }),
        )?;
        families.gauge(
            "last_suspicion_timestamp_seconds",
            "When the latest disruption was decided that looked like a violation but could not be proven.",
            self.by_pool(|pool| Some(pool.totals.last_suspicion?.timestamp())),
        )
    }

    fn repair(&self, families: &mut Families) -> fmt::Result {
        families.gauge(
            "unhealthy_nodes",
            "Nodes that match a repair policy, whatever its toleration.",
            self.by_pool(|pool| Some(pool.repair.as_ref()?.unhealthy)),
        )?;
        families.gauge(
            "repair_limit_nodes",
            "Up to how many unhealthy nodes Karpenter repairs.",
            self.by_pool(|pool| Some(pool.repair.as_ref()?.limit)),
        )?;
        families.gauge(
            "repair_blocked",
            "Whether more nodes are unhealthy than Karpenter repairs, even without those that are already going.",
            self.by_pool(|pool| Some(u32::from(pool.repair.as_ref()?.blocked))),
        )?;
        families.gauge(
            "repair_due_timestamp_seconds",
            "When the toleration ends of the first node that waits for repair.",
            self.by_pool(|pool| Some(pool.repair.as_ref()?.due()?.timestamp())),
        )?;
        families.gauge(
            "repair_threshold_nodes",
            "Up to how many unhealthy nodes the operator would have repaired.",
            self.by_pool(|pool| pool.repair.as_ref()?.threshold),
        )?;
        families.gauge(
            "repair_held_by_budget_nodes",
            "Nodes that are due for repair while the budgets have no room for it.",
            self.by_pool(|pool| pool.repair.as_ref()?.held_by_budget),
        )?;
        families.gauge(
            "rebooting_nodes",
            "Nodes that Karpenter is repairing by a reboot.",
            self.by_pool(|pool| Some(pool.repair.as_ref()?.rebooting)),
        )?;
        let enabled = self.0.karpenter.as_ref().and_then(|karpenter| karpenter.repair_enabled);
        families.single("repair_enabled", "Whether Karpenter's node repair is on.", enabled.map(u32::from))
    }

    fn diagnoses(&self, families: &mut Families) -> fmt::Result {
        families.gauge(
            "drifted_nodes",
            "Drifted nodes that are not yet being deleted.",
            self.by_pool(|pool| Some(pool.drift.as_ref()?.nodes)),
        )?;
        families.gauge(
            "oldest_drift_timestamp_seconds",
            "When the longest-waiting of them drifted.",
            self.by_pool(|pool| Some(pool.drift.as_ref()?.oldest?.timestamp())),
        )?;
        families.gauge(
            "oldest_drift_open_seconds",
            "For how long the budgets have allowed drift since then.",
            self.by_pool(|pool| pool.drift.as_ref()?.open_seconds),
        )?;
        families.gauge(
            "next_drift_opening_timestamp_seconds",
            "When a freeze on drift next ends.",
            self.by_pool(|pool| Some(pool.drift.as_ref()?.next_opening?.timestamp())),
        )?;
        families.gauge(
            "last_drift_opening_replaced_nodes",
            "Drifted nodes that went in the current or latest opening.",
            self.by_pool(|pool| pool.drift.as_ref()?.last_opening.as_ref()?.replaced),
        )?;
        families.gauge(
            "expiring_in_freeze_nodes",
            "Nodes due to expire within 7 days while drift is frozen or the declared window is shut.",
            self.by_pool(|pool| Some(pool.expiring.as_ref()?.nodes)),
        )?;
        families.gauge(
            "next_expiry_in_freeze_timestamp_seconds",
            "When the first of them expires.",
            self.by_pool(|pool| Some(pool.expiring.as_ref()?.first.first()?.at.timestamp())),
        )?;
        families.counter(
            "churned_nodes",
            "Nodes consolidated away whose pool launched another within 10 minutes.",
            self.by_pool(|pool| Some(pool.churn.since_start)),
        )?;
        families.gauge(
            "test_alert_until_timestamp_seconds",
            "Until when the pool's annotation asks for a test alert.",
            self.by_pool(|pool| Some(pool.spec.as_ref()?.test_alert_until()?.timestamp())),
        )?;
        families.gauge(
            "lint_findings",
            "Lint findings on the stored pool.",
            self.0.pools.iter().flat_map(|pool| {
                let kinds = pool
                    .findings
                    .iter()
                    .map(|finding| (finding.rule, finding.severity))
                    .sorted()
                    .dedup_with_count();
                kinds.map(|(count, (rule, severity))| {
                    ([("nodepool", &*pool.name), ("rule", rule.into()), ("severity", severity.into())], count)
                })
            }),
        )
    }

    fn sources(&self, families: &mut Families) -> fmt::Result {
        let sources = &self.0.sources;
        families.gauge(
            "source_up",
            "Whether the source is current.",
            sources.iter().map(|one| ([("source", one.source)], u32::from(one.up))),
        )?;
        families.gauge(
            "undecodable_objects",
            "Objects that do not decode; their pools are not judged.",
            sources.iter().filter_map(|one| Some(([("source", one.source)], one.undecodable?))),
        )?;
        let karpenter = self.0.karpenter.as_ref();
        families.single(
            "karpenter_leader",
            "1 if the Karpenter that is scraped leads, 0 if it is a standby.",
            karpenter.map(|karpenter| u32::from(karpenter.leader)),
        )?;
        families.gauge(
            "karpenter_manages",
            "1 if the Karpenter that is scraped manages the pool, 0 if another does.",
            self.by_pool(|pool| pool.is_scraped.map(u32::from)),
        )?;
        families.gauge(
            "karpenter_info",
            "The version of the Karpenter that is scraped.",
            karpenter.and_then(|karpenter| Some(([("version", karpenter.version.as_deref()?)], 1))),
        )
    }
}
