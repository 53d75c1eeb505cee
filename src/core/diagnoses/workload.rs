//! The answer to `why pod/NAME` and `why deployment/NAME`: which terminations disrupted it, and what can next.

use std::collections::BTreeMap;
use std::fmt;

use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::blockers::Blockers;
use super::holds::HoldingPod;
use crate::core::budget::Reason;
use crate::core::coverage::Coverage;
use crate::core::history::{Claim, History, Pod};
use crate::core::observation::Name;
use crate::core::protection::{Clears, Protection, ignored_annotation};
use crate::core::terminations::{Cause, HitPod, Termination};
use crate::core::time::{Time, rough, stamp};

pub const TERMINATIONS_SHOWN: usize = 10;
const PODS_SHOWN: usize = 50;

/// The kinds that can be asked about, each with the other names that kubectl takes for it.
const KINDS: [(&str, &[&str]); 6] = [
    ("Pod", &["po"]),
    ("Deployment", &["deploy"]),
    ("StatefulSet", &["sts"]),
    ("Job", &[]),
    ("ReplicaSet", &["rs"]),
    ("Rollout", &[]),
];

/// A pod or a workload.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Subject {
    pub kind: Name,
    pub name: Name,
    /// `None` for any.
    pub namespace: Option<Name>,
}

impl Subject {
    /// `kind` is as kubectl takes or prints it, such as `deploy` or `deployment.apps`.
    pub fn new(kind: &str, name: &str, namespace: Option<&str>) -> Option<Self> {
        let typed = kind.split('.').next()?.to_lowercase();
        let is_meant = |(kind, short): &&(&str, &[&str])| {
            short.contains(&&*typed) || kind.eq_ignore_ascii_case(typed.strip_suffix('s').unwrap_or(&typed))
        };
        Some(Self {
            kind: KINDS.iter().find(is_meant)?.0.into(),
            name: name.into(),
            namespace: namespace.map(Into::into),
        })
    }

    pub fn is_pod(&self) -> bool {
        self.kind == "Pod"
    }

    fn matches(&self, namespace: &str, pod: &str, workload: Option<&str>) -> bool {
        self.namespace.as_ref().is_none_or(|own| own == namespace)
            && match self.is_pod() {
                true => self.name == pod,
                false => {
                    workload.and_then(|workload| workload.split_once('/')) == Some((&self.kind, &self.name))
                }
            }
    }

    pub fn hit_by<'a>(&self, termination: &'a Termination) -> impl Iterator<Item = &'a HitPod> {
        termination
            .pods
            .iter()
            .flatten()
            .filter(|pod| self.matches(&pod.namespace, &pod.name, Some(&pod.workload)))
    }

    /// The workload of a pod that was disrupted, which may have other pods now.
    pub fn workload_in(&self, terminations: &[Termination]) -> Option<Self> {
        let pod = self.hit_by(terminations.first()?).next()?;
        let (kind, name) = pod.workload.split_once('/')?;
        Some(Self { kind: kind.into(), name: name.into(), namespace: Some(pod.namespace.clone()) })
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in {namespace}"))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct WorkloadAnswer {
    pub at: Time,
    pub subject: Subject,
    /// The latest that hit it, the latest first.
    pub terminations: Vec<Termination>,
    /// That of the list of terminations. Only an exporter gives it.
    #[serde(default)]
    pub coverage: Option<Coverage>,
    /// Those that can be hit soonest; for a pod that is gone, those of its workload. `None` if pods are not watched.
    pub pods: Option<Vec<RunningPod>>,
    pub pod_count: usize,
    /// What would protect it.
    pub advice: Vec<String>,
    /// The pods were read from the cluster, because the exporter sees none.
    #[serde(skip)]
    pub past_lacks_pods: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RunningPod {
    pub pod: String,
    pub node: Name,
    /// `None` on a node that is not Karpenter's.
    pub nodepool: Option<Name>,
    /// The earliest time at which Karpenter may take its node; `None` if there is none.
    pub next: Option<Time>,
    pub outlook: String,
    pub protection: Option<HoldingPod>,
}

impl WorkloadAnswer {
    /// The heading of the terminations.
    pub fn past(&self) -> &'static str {
        match (self.terminations.len(), &self.pods) {
            (0, None) => {
                "No node termination is known to have disrupted it, but pods are not being watched. To watch them, run `serve --workloads`."
            }
            (0, Some(_)) if self.past_lacks_pods => {
                "Earlier node terminations may have disrupted it, but the exporter sees no pods. To record which pods a termination hits, run `serve --workloads`."
            }
            (0, Some(_)) => {
                "No node termination is known to have disrupted it. The exporter knows only of those that happened while it was watching pods."
            }
            _ if self.terminations.iter().any(|one| one.leaving) => {
                "These node terminations disrupted it, or are still under way on its node:"
            }
            (1..TERMINATIONS_SHOWN, _) => "These node terminations disrupted it:",
            _ => "The latest node terminations that disrupted it:",
        }
    }

    /// The heading of the running pods.
    pub fn present(&self) -> String {
        match &self.pods {
            None => "What can disrupt it next is unknown while pods are not being watched.".into(),
            Some(_) if self.pod_count == 0 => "None of its workload's pods is on a node now.".into(),
            Some(pods) if pods.len() < self.pod_count => {
                format!("The {} of its {} pods that can be disrupted soonest:", pods.len(), self.pod_count)
            }
            Some(_) => "What can happen next:".into(),
        }
    }

    /// `None` if pods are watched, and nothing is known of the subject.
    pub fn of(history: &History, subject: Subject, terminations: Vec<Termination>) -> Option<Self> {
        let running = |subject: &Subject| {
            let all = history.pods()?.all();
            Some(
                all.filter(|(_, pod)| {
                    subject.matches(&pod.traits.namespace, &pod.name, pod.traits.workload.as_deref())
                })
                .collect_vec(),
            )
        };
        let mut found = running(&subject);
        if found.as_ref().is_some_and(Vec::is_empty) {
            found = running(&subject.workload_in(&terminations)?);
        }
        let claims = history.claims().filter(|claim| claim.gone_at.is_none());
        let claims: HashMap<&Name, &Claim> =
            claims.filter_map(|claim| Some((claim.object.node_name.as_ref()?, claim))).collect();
        let placed =
            found.iter().flatten().map(|(node, pod)| (*node, *pod, claims.get(node).copied())).collect_vec();
        let mut outlooks = Outlooks { history, blockers: Blockers::new(history), openings: BTreeMap::new() };
        let pods = placed.iter().map(|(node, pod, claim)| outlooks.of(node, pod, *claim));
        let pods = pods
            .k_smallest_by_key(PODS_SHOWN, |one| (one.next.is_none(), one.next, one.pod.clone()))
            .collect();
        Some(Self {
            at: history.now(),
            advice: advice(history, &placed, &terminations),
            pod_count: placed.len(),
            pods: found.is_some().then_some(pods),
            subject,
            terminations,
            coverage: None,
            past_lacks_pods: false,
        })
    }
}

struct Outlooks<'a> {
    history: &'a History,
    blockers: Blockers<'a>,
    /// By pool, reason and the time from which it was sought.
    openings: BTreeMap<(Name, Reason, Time), Option<Time>>,
}

impl Outlooks<'_> {
    fn of(&mut self, node: &Name, pod: &Pod, claim: Option<&Claim>) -> RunningPod {
        let protection = claim.and_then(|claim| self.blockers.protection(claim, pod));
        let (next, outlook) = match claim {
            None => (None, "Karpenter does not manage its node.".into()),
            Some(claim) if claim.deletion.is_some() && protection.is_some() => (
                Some(self.history.now()),
                "Its node is being deleted, and this pod blocks the drain. To let the drain finish, lift the protection or delete the pod yourself.".into(),
            ),
            Some(claim) if claim.deletion.is_some() => {
                (Some(self.history.now()), "Its node is being deleted.".into())
            }
            Some(claim) if claim.is_marked() => {
                (Some(self.history.now()), "Its node is marked for disruption.".into())
            }
            Some(claim) => self.ahead(claim, protection.as_ref()),
        };
        RunningPod {
            pod: pod.full_name(),
            node: node.clone(),
            nodepool: claim.map(|claim| claim.object.meta.pool.clone()),
            next,
            outlook,
            protection: claim
                .zip(protection)
                .map(|(claim, protection)| HoldingPod::of(claim, pod, &protection, self.history.now())),
        }
    }

    /// Goes by this pod's protection alone, since other pods that block the node may leave at any time.
    fn ahead(&mut self, claim: &Claim, protection: Option<&Protection>) -> (Option<Time>, String) {
        let (history, now) = (self.history, self.history.now());
        let unprotected = protection.map_or(Some(now), |one| {
            if one.clears == Clears::WhenReady { Some(now) } else { one.clears.time(now) }
        });
        let is_pinned = history.node_of(claim).is_some_and(|node| node.object.do_not_disrupt);
        let wait =
            history.pool(&claim.object.meta.pool).and_then(|pool| pool.stored()?.spec.consolidate_after());
        let timer_end = wait.and_then(|wait| claim.object.last_pod_event?.checked_add_signed(wait));
        let mut opens = |reason, from: Option<Time>| {
            self.opening(&claim.object.meta.pool, reason, from.filter(|_| !is_pinned)?)
        };
        let drift =
            opens(Reason::Drifted, if claim.object.grace_period.is_some() { Some(now) } else { unprotected });
        let consolidation =
            opens(Reason::Underutilized, unprotected.map(|from| timer_end.map_or(from, |end| from.max(end))));
        let expiry = history.expires_at(claim);
        let when = |at: Time| {
            if at <= now { "now".into() } else { format!("from {} (in {})", stamp(at), rough(at - now)) }
        };
        let is_in_time = |at: &Time| expiry.is_none_or(|expiry| *at <= expiry.max(now));
        let would_be_allowed = drift.or(consolidation).is_some();
        let (drift, consolidation) = (drift.filter(is_in_time), consolidation.filter(is_in_time));
        let sentences = [
            drift.map(|at| match claim.object.drifted {
                Some(_) => format!("Its node has drifted, and may be replaced {}.", when(at)),
                None => format!("If its node drifts, it may be replaced {}.", when(at)),
            }),
            consolidation.map(|at| format!("Consolidation may remove the node {}.", when(at))),
            drift.or(consolidation).is_none().then(|| {
                let until = if would_be_allowed { "before it expires" } else { "as things are" };
                format!("Neither drift nor consolidation can remove its node {until}.")
            }),
            expiry.map(|at| format!("The node expires at {}, and Karpenter starts to drain it then, whatever the budgets allow.", stamp(at))),
        ];
        (
            [drift, consolidation, expiry].into_iter().flatten().min(),
            sentences.into_iter().flatten().join(" "),
        )
    }

    /// Budgets that cannot be understood may allow it at any time.
    fn opening(&mut self, pool: &Name, reason: Reason, from: Time) -> Option<Time> {
        let spec =
            &self.history.pool(pool)?.stored().filter(|stored| stored.spec.rules_out(reason).is_none())?.spec;
        *self.openings.entry((pool.clone(), reason, from)).or_insert_with(|| match &spec.policy.budgets {
            Ok(budgets) if budgets.limit_at(reason, from).is_frozen() => budgets.next_opening(reason, from),
            _ => Some(from),
        })
    }
}

fn advice(
    history: &History,
    placed: &[(&Name, &Pod, Option<&Claim>)],
    terminations: &[Termination],
) -> Vec<String> {
    let managed = placed.iter().filter_map(|(_, pod, claim)| Some((*pod, (*claim)?))).collect_vec();
    let went_for = |cause| terminations.iter().any(|one| one.cause == cause);
    let is_too_late = !managed.is_empty() && managed.iter().all(|(_, claim)| claim.deletion.is_some());
    if is_too_late || managed.is_empty() && terminations.is_empty() {
        return Vec::new();
    }
    let ignored =
        managed.iter().find_map(|(pod, claim)| ignored_annotation(&pod.traits, history.pod_rules(claim)));
    let lacks_pdb = managed.first().is_none_or(|(pod, _)| {
        history.pods().is_some_and(|pods| pods.pdbs_selecting(&pod.traits).is_empty())
    });
    let lacks_annotation = managed.first().is_none_or(|(pod, _)| pod.traits.do_not_disrupt.is_none());
    let is_spot = managed.iter().any(|(_, claim)| claim.object.capacity_type.as_deref() == Some("spot"));
    let has_deadline = managed.iter().any(|(_, claim)| claim.object.grace_period.is_some());
    let general = [
        (
            lacks_pdb,
            "A PodDisruptionBudget with `maxUnavailable: 1`, on a workload with two or more replicas, keeps the others running while one is moved.",
        ),
        (
            lacks_annotation,
            "The annotation `karpenter.sh/do-not-disrupt: \"true\"` on the pod blocks drift and consolidation of its node until the pod ends. It suits a job. On a pod that never ends, it keeps the node from being replaced when it drifts.",
        ),
        (
            has_deadline,
            "Its node has a terminationGracePeriod, so Karpenter replaces the node for drift whatever protects the pod, and deletes the pod when that period ends.",
        ),
        (
            went_for(Cause::Expired),
            "Expiry ignores budgets. With `expireAfter: Never` on the pool, only drift replaces old nodes.",
        ),
        (
            is_spot || went_for(Cause::Interrupted),
            "Nothing protects against an interruption. A nodeSelector of `karpenter.sh/capacity-type: on-demand` avoids spot interruptions.",
        ),
        (
            true,
            "To choose the hours in which it can be moved, give its NodePool a disruption window with `karpenter-audit plan`.",
        ),
    ];
    ignored
        .into_iter()
        .chain(general.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.into()))
        .collect()
}
