//! What disruption will hurt, as things are now.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::TimeDelta;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::herds::Herd;
use super::profile::Profile;
use super::remedy::{Remedy, Step};
use crate::core::answers::memory::Memory;
use crate::core::answers::room::Room;
use crate::core::audit::history::{Claim, History};
use crate::core::basics::Name;
use crate::core::basics::spans::Span;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::Reason;
use crate::core::karpenter::pods::{Owner, Role};
use crate::core::karpenter::protection::{Clears, IgnoredAnnotation, Protection};
use crate::core::review::lint::{Finding, Rule, Severity};

/// Something that is due within this time is an error.
const SOON: TimeDelta = TimeDelta::hours(24);
/// Far enough for a monthly window.
const DAYS_AHEAD: i64 = 35;

/// The most harmful first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RiskKind {
    OneNodeOutage,
    UnpacedEviction,
    ExpiryHerd,
    NeverEvicted,
    ProtectionEnds,
    BlocksForever,
    IgnoredAnnotation,
    #[serde(untagged)]
    #[strum(to_string = "{0}")]
    Lint(Rule),
}

pub type RiskCounts = BTreeMap<(RiskKind, Severity), usize>;

#[derive(Debug)]
pub enum Danger {
    OneNode {
        nodeclaim: Name,
        pods: usize,
    },
    Unpaced {
        nodes: usize,
    },
    /// For a workload, all its Ready pods are on the herd's nodes.
    Herd(Herd),
    /// With the node if all its Ready pods are on one.
    NeverEvicted(Option<Name>),
    /// With the node's expiry, and its terminationGracePeriod.
    ProtectionEnds {
        nodeclaim: Name,
        protection: Protection,
        expires_at: Option<Time>,
        grace_period: TimeDelta,
    },
    BlocksForever {
        nodeclaims: Vec<Name>,
        protection: Protection,
    },
    Ignored(IgnoredAnnotation),
    Lint(Arc<Finding>),
}

#[derive(Debug)]
pub struct Risk {
    pub danger: Danger,
    pub severity: Severity,
    pub nodepools: Vec<Name>,
    /// `None` for one of a pool.
    pub owner: Option<Owner>,
    /// How soon it can happen; `None` if only an interruption or a person can bring it about, or it is no event.
    pub from: Option<Time>,
    pub remedy: Remedy,
}

impl Risk {
    pub fn kind(&self) -> RiskKind {
        match &self.danger {
            Danger::OneNode { .. } => RiskKind::OneNodeOutage,
            Danger::Unpaced { .. } => RiskKind::UnpacedEviction,
            Danger::Herd(_) => RiskKind::ExpiryHerd,
            Danger::NeverEvicted(_) => RiskKind::NeverEvicted,
            Danger::ProtectionEnds { .. } => RiskKind::ProtectionEnds,
            Danger::BlocksForever { .. } => RiskKind::BlocksForever,
            Danger::Ignored(_) => RiskKind::IgnoredAnnotation,
            Danger::Lint(finding) => RiskKind::Lint(finding.rule),
        }
    }

    /// Whether replacing its nodes for drift takes the workload down.
    pub fn is_outage_on_drift(&self) -> bool {
        matches!(self.danger, Danger::OneNode { .. } | Danger::Unpaced { .. } | Danger::NeverEvicted(Some(_)))
    }

    /// The worst comes first.
    pub fn rank(severity: Severity, kind: RiskKind, from: Option<Time>) -> impl Ord {
        (Reverse(severity), kind, from.unwrap_or(Time::MAX_UTC))
    }
}

#[derive(Default)]
struct PoolOutlook {
    /// How many nodes its budgets let go at once, and from when.
    chances: Vec<(u32, Time)>,
    herds: Vec<Herd>,
    /// Whether a drift would replace nodes of the first herd in time, which have not drifted already.
    can_stagger: bool,
}

pub struct RiskFinder<'a> {
    history: &'a History,
    now: Time,
    pools: BTreeMap<&'a Name, PoolOutlook>,
}

impl<'a> RiskFinder<'a> {
    /// For the two reasons for which Karpenter takes a node that has pods.
    pub fn new(history: &'a History, memory: &Memory) -> Self {
        Self::for_reasons(history, memory, &[Reason::Drifted, Reason::Underutilized])
    }

    pub fn for_reasons(history: &'a History, memory: &Memory, reasons: &[Reason]) -> Self {
        let (now, by_pool) =
            (history.now(), history.claims().into_group_map_by(|claim| &claim.object.meta.pool));
        let pools = by_pool.into_iter().filter_map(|(name, claims)| {
            let pool = history.pool(name)?;
            let (spec, size) = (&pool.stored()?.spec, pool.counts.size().now());
            let budgets = spec.policy.budgets.as_ref().ok()?;
            // Each amount of room, with when the budgets first give it.
            let openings = |reason| {
                let levels = budgets.levels(reason, Some(size), Span::days(now, DAYS_AHEAD)).into_iter();
                levels.filter_map(move |(limit, table)| {
                    Some((Room::of(limit, size, 0).left(), table.spans().next()?.start))
                })
            };
            let chances = spec.possible_reasons(reasons).into_iter().flat_map(openings);
            let chances = chances.map(|(room, start)| (room, start.max(now)));
            let herds = Herd::all(history, name, &claims, memory.pools.get(name).map(|pool| &pool.pace));
            let can_stagger = herds.first().is_some_and(|herd| {
                openings(Reason::Drifted).any(|(room, start)| room > 0 && start < herd.first)
                    && claims.iter().any(|claim| herd.has(history, claim) && claim.object.drifted.is_none())
            });
            Some((name, PoolOutlook { chances: chances.collect(), herds, can_stagger }))
        });
        Self { history, now, pools: pools.collect() }
    }

    /// The worst first. `findings` are those of `lint`, by pool.
    pub fn all<'f>(
        &self,
        findings: impl Iterator<Item = (&'f Name, &'f Finding)>,
        profiles: &[Profile],
    ) -> Vec<Risk> {
        let of_pool = |pool: &Name, danger, severity, from, step| Risk {
            danger,
            severity,
            nodepools: vec![pool.clone()],
            owner: None,
            from,
            remedy: Remedy { steps: vec![step], ..Remedy::default() },
        };
        let mistakes = findings.map(|(pool, finding)| {
            let finding = Arc::new(finding.clone());
            of_pool(
                pool,
                Danger::Lint(finding.clone()),
                finding.severity,
                None,
                Step::MendBudgets(pool.clone(), finding),
            )
        });
        let herds = self.pools.iter().filter_map(|(pool, outlook)| {
            let herd = outlook.herds.first()?;
            let step = if outlook.can_stagger {
                Step::Stagger((*pool).clone(), self.now)
            } else {
                Step::ReplaceBefore(herd.first)
            };
            Some(of_pool(pool, Danger::Herd(herd.clone()), self.by_time(herd.first), Some(herd.first), step))
        });
        let all = mistakes.chain(herds).chain(profiles.iter().flat_map(|profile| self.of(profile)));
        all.sorted_by_cached_key(|risk| Risk::rank(risk.severity, risk.kind(), risk.from)).collect()
    }

    /// Without those that its owner has accepted.
    pub fn of(&self, profile: &Profile) -> Vec<Risk> {
        let accepted =
            profile.traits.accepted_risks.as_deref().unwrap_or_default().to_lowercase().replace('-', "_");
        let is_accepted =
            |risk: &Risk| accepted.split([',', ' ', '\n']).any(|kind| kind == risk.kind().to_string());
        let all = [
            self.outage(profile),
            self.never_evicted(profile),
            self.protection_ends(profile),
            self.blocks(profile),
            self.ignored(profile),
        ];
        all.into_iter().flatten().filter(|risk| accepted.is_empty() || !is_accepted(risk)).collect()
    }

    fn by_time(&self, at: Time) -> Severity {
        if at - self.now <= SOON { Severity::Error } else { Severity::Warning }
    }

    /// When the budgets first let this many nodes of the pool go at once.
    fn chance(&self, pool: &Name, nodes: usize) -> Option<Time> {
        let chances = self.pools.get(pool)?.chances.iter();
        chances.filter(|(allowed, _)| *allowed as usize >= nodes).map(|(_, from)| *from).min()
    }

    /// From when Karpenter may take this node, and whether it is already due to.
    fn removal(&self, claim: &Claim) -> (Option<Time>, Severity) {
        if claim.deletion.is_some() || claim.is_marked() {
            return (Some(self.now), Severity::Error);
        }
        let chance = if self.is_pinned(claim) { None } else { self.chance(&claim.object.meta.pool, 1) };
        let expiry = self.history.expires_at(claim).map(|at| at.max(self.now));
        let due = claim.object.drifted.as_ref().and(chance).into_iter().chain(expiry).min();
        let from = chance.into_iter().chain(expiry).min();
        (
            from,
            due.map_or(if from.is_some() { Severity::Warning } else { Severity::Note }, |at| {
                self.by_time(at)
            }),
        )
    }

    fn is_pinned(&self, claim: &Claim) -> bool {
        self.history.node_of(claim).is_some_and(|node| node.object.do_not_disrupt)
    }

    fn risk(
        profile: &Profile,
        claims: &[&Claim],
        danger: Danger,
        (from, severity): (Option<Time>, Severity),
        steps: Vec<Step>,
    ) -> Risk {
        let nodepools =
            claims.iter().map(|claim| &claim.object.meta.pool).sorted().dedup().cloned().collect();
        Risk {
            danger,
            severity,
            nodepools,
            owner: Some(profile.owner.clone()),
            from,
            remedy: profile.remedy(steps),
        }
    }

    /// All the Ready pods of a service can be evicted together.
    fn outage(&self, profile: &Profile) -> Option<Risk> {
        if !profile.is_service() || profile.traits.tolerates_disruption || profile.is_paced() {
            return None;
        }
        // A protection that runs out only puts the outage off.
        let protected_until = profile
            .protected()
            .try_fold(self.now, |latest, (_, one)| Some(one.clears.time(self.now)?.max(latest)))?;
        let put_off = |(from, severity): (Option<Time>, Severity)| {
            (from.map(|from| from.max(protected_until)), severity.min(self.by_time(protected_until)))
        };
        let claims = profile.serving().map(|one| one.claim).collect::<Option<Vec<_>>>()?;
        let (pods, claims) = (claims.len(), claims.into_iter().unique_by(|claim| claim.uid()).collect_vec());
        let (&first, mut steps) = (claims.first()?, profile.stay_up());
        if claims.len() == 1 {
            steps.extend(profile.window(first));
            let danger = Danger::OneNode { nodeclaim: first.object.meta.name.clone(), pods };
            return Some(Self::risk(profile, &claims, danger, put_off(self.removal(first)), steps));
        }
        let by_pool = claims.iter().counts_by(|claim| &claim.object.meta.pool);
        let chances =
            by_pool.iter().map(|(pool, nodes)| self.chance(pool, *nodes)).collect::<Option<Vec<_>>>();
        if let Some(from) = chances.into_iter().flatten().max()
            && !claims.iter().any(|claim| self.is_pinned(claim))
        {
            let is_due = claims.iter().all(|claim| claim.object.drifted.is_some());
            let severity = if is_due { self.by_time(from) } else { Severity::Warning };
            return Some(Self::risk(
                profile,
                &claims,
                Danger::Unpaced { nodes: claims.len() },
                put_off((Some(from), severity)),
                steps,
            ));
        }
        let herds = &self.pools.get(&first.object.meta.pool).filter(|_| by_pool.len() == 1)?.herds;
        let herd = herds.iter().find(|herd| claims.iter().all(|claim| herd.has(self.history, claim)))?;
        Some(Self::risk(
            profile,
            &claims,
            Danger::Herd(herd.clone()),
            put_off((Some(herd.first), self.by_time(herd.first))),
            steps,
        ))
    }

    fn never_evicted(&self, profile: &Profile) -> Option<Risk> {
        // A DaemonSet's pods are meant to stay until the node's end.
        if !profile.traits.tolerates_disruption || profile.traits.role != Role::Movable {
            return None;
        }
        let claims = profile.claims().unique_by(|claim| claim.uid()).collect_vec();
        let first = *claims.iter().min_by_key(|claim| &claim.object.meta.name)?;
        let is_alone = profile.is_service()
            && profile.serving().all(|one| one.claim.is_some_and(|own| own.uid() == first.uid()));
        let removals = claims.iter().map(|claim| self.removal(claim));
        let (from, severity) =
            removals.min_by_key(|(from, severity)| (Reverse(*severity), from.unwrap_or(Time::MAX_UTC)))?;
        let severity = if is_alone { severity } else { severity.min(Severity::Warning) };
        let danger = Danger::NeverEvicted(is_alone.then(|| first.object.meta.name.clone()));
        Some(Self::risk(profile, &claims, danger, (from, severity), profile.be_evicted(first)))
    }

    /// With a terminationGracePeriod, a protection only delays the end of a node that expires or drifts.
    fn protection_ends(&self, profile: &Profile) -> Option<Risk> {
        let doomed = profile.protected().filter_map(|(claim, protection)| {
            let grace_period = claim.object.grace_period?;
            let expires_at = self.history.expires_at(claim).filter(|_| claim.deletion.is_none());
            let drifts_at = claim.object.drifted.as_ref().and_then(|_| self.removal(claim).0);
            let ends = [expires_at, drifts_at]
                .into_iter()
                .flatten()
                .filter_map(|at| at.checked_add_signed(grace_period));
            let end = claim.drain_deadline().or(ends.min());
            let outlasts = match protection.clears {
                Clears::At(own) => end.is_some_and(|end| end < own),
                clears => clears >= Clears::WhenFinished,
            };
            outlasts.then_some((end, claim, protection, expires_at, grace_period))
        });
        let (end, claim, protection, expires_at, grace_period) =
            doomed.min_by_key(|(end, claim, ..)| (end.unwrap_or(Time::MAX_UTC), &claim.object.meta.name))?;
        // A job may well finish first.
        let (severity, steps) = match (end.map(|end| self.by_time(end)), protection.clears) {
            (severity, Clears::Never) => {
                (severity.unwrap_or(Severity::Note), profile.let_go(protection.kind, Clears::Never))
            }
            (Some(Severity::Error), _) => (Severity::Warning, vec![Step::MakeResumable]),
            _ => (Severity::Note, vec![Step::MakeResumable]),
        };
        let danger = Danger::ProtectionEnds {
            nodeclaim: claim.object.meta.name.clone(),
            protection,
            expires_at,
            grace_period,
        };
        Some(Self::risk(profile, &[claim], danger, (end, severity), steps))
    }

    fn blocks(&self, profile: &Profile) -> Option<Risk> {
        let held = profile.protected().filter(|(claim, protection)| {
            protection.clears == Clears::Never && claim.object.grace_period.is_none()
        });
        let (claims, protections): (Vec<_>, Vec<_>) = held
            .sorted_by_key(|(claim, _)| &claim.object.meta.name)
            .unique_by(|(claim, _)| claim.uid())
            .unzip();
        let protection = protections.into_iter().next()?;
        let is_in_the_way =
            claims.iter().any(|claim| claim.object.drifted.is_some() || claim.deletion.is_some());
        let severity = if is_in_the_way { Severity::Error } else { Severity::Warning };
        let (steps, nodeclaims) = (
            profile.let_go(protection.kind, Clears::Never),
            claims.iter().map(|claim| claim.object.meta.name.clone()),
        );
        let danger = Danger::BlocksForever { nodeclaims: nodeclaims.collect(), protection };
        Some(Self::risk(profile, &claims, danger, (Some(self.now), severity), steps))
    }

    fn ignored(&self, profile: &Profile) -> Option<Risk> {
        let claim = profile
            .claims()
            .min_by_key(|claim| claim.uid())
            .filter(|_| profile.traits.role == Role::Movable)?;
        let annotation = IgnoredAnnotation::of(profile.traits, self.history.pod_rules(claim))?;
        let steps = if profile.is_service() { profile.stay_up() } else { vec![Step::Protect] };
        // A service that stays up without it loses nothing.
        let severity = if steps.is_empty() { Severity::Note } else { Severity::Warning };
        Some(Self::risk(profile, &[claim], Danger::Ignored(annotation), (None, severity), steps))
    }
}
