//! The answer to `why` for a pod, a workload or a namespace: what has hurt it, and what can next.

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;

use super::holds::{Cutoff, Hold, holds_of_pods};
use super::impact::{Outage, Pattern, Profile, Remedy, Risk, RiskFinder, Step};
use super::memory::Memory;
use super::subject::Subject;
use crate::core::audit::history::{Claim, History, Pod};
use crate::core::audit::terminations::{Force, Termination};
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::Reason;
use crate::core::karpenter::protection::Clears;

pub const OUTAGES_SHOWN: usize = 200;
const RISKS_SHOWN: usize = 200;
const PODS_SHOWN: usize = 50;

#[derive(Debug)]
pub struct WorkloadAnswer {
    pub at: Time,
    pub subject: Subject,
    /// The latest that hit it, the latest first.
    pub terminations: Vec<Termination>,
    /// Those that can be hit soonest; for a pod that is gone, those of its workload. `None` if pods are not watched.
    pub pods: Option<Vec<RunningPod>>,
    pub pod_count: usize,
    /// The latest first.
    pub outages: Vec<Outage>,
    pub patterns: Vec<Pattern>,
    pub risks: Vec<Risk>,
    /// A namespace has only those of its risks.
    pub remedy: Option<Remedy>,
}

/// What is on record of a subject, the latest first.
#[derive(Default)]
pub struct Past {
    pub terminations: Vec<Termination>,
    pub outages: Vec<Outage>,
}

#[derive(Debug)]
pub enum NoAnswer {
    /// Pods are watched, and nothing is known of it.
    Unknown,
    /// These namespaces each have one of that name.
    Ambiguous(Vec<Name>),
}

#[derive(Debug)]
pub struct RunningPod {
    pub pod: String,
    pub node: Name,
    /// `None` on a node that is not Karpenter's.
    pub nodepool: Option<Name>,
    /// The earliest time at which Karpenter may take its node; `None` if there is none.
    pub next: Option<Time>,
    pub outlook: Outlook,
    pub hold: Option<Hold>,
    pub cutoffs: Vec<Cutoff>,
}

#[derive(Debug)]
pub enum Outlook {
    Unmanaged,
    Leaving,
    Marked,
    /// From when each may remove its node.
    Ahead {
        is_drifted: bool,
        drift: Option<Time>,
        consolidation: Option<Time>,
        expiry: Option<Time>,
    },
}

type Placed<'a> = (&'a Name, &'a Pod, Option<&'a Claim>);

impl WorkloadAnswer {
    pub fn of(
        history: &History,
        memory: &Memory,
        mut subject: Subject,
        Past { terminations, outages }: Past,
    ) -> Result<Self, NoAnswer> {
        let running = |subject: &Subject| {
            let is_its =
                |pod: &Pod| subject.matches(&pod.traits.namespace, &pod.name, pod.traits.workload.as_deref());
            let pods = history.pods()?.all().filter(|(_, pod)| is_its(pod));
            Some(
                pods.map(|(node, pod)| {
                    (node, pod, history.claim_on(node).filter(|claim| claim.gone_at.is_none()))
                })
                .collect_vec(),
            )
        };
        let mut found = running(&subject);
        let asked = subject.clone();
        let hits =
            terminations.iter().flat_map(|one| asked.hit_by(one).map(move |pod| (one, pod))).collect_vec();
        let namespaces = found.iter().flatten().map(|(_, pod, _)| &pod.traits.namespace);
        let namespaces = namespaces
            .chain(hits.iter().map(|(_, pod)| &pod.namespace))
            .chain(outages.iter().map(|one| &one.namespace));
        match namespaces.collect::<BTreeSet<_>>().into_iter().cloned().at_most_one() {
            Err(several) => return Err(NoAnswer::Ambiguous(several.collect())),
            Ok(None) if found.is_some() => return Err(NoAnswer::Unknown),
            Ok(only) => subject.namespace = only.or(subject.namespace),
        }
        if subject.is_pod()
            && found.as_ref().is_some_and(Vec::is_empty)
            && let Some(workload) = subject.workload_in(&terminations)
        {
            found = running(&workload);
        }
        let placed = found.as_deref().unwrap_or_default();
        let owners = BTreeSet::from_iter(placed.iter().map(|(_, pod, _)| pod.workload()));
        let mut profiles =
            if owners.is_empty() { Vec::new() } else { Profile::all(history, subject.namespace.as_deref()) };
        profiles.retain(|profile| owners.contains(&profile.owner.1));
        let mut risks = RiskFinder::new(history, memory).all([].into_iter(), &profiles);
        risks.retain(|risk| risk.owner.is_some());
        risks.truncate(RISKS_SHOWN);
        // All the Jobs of a CronJob have one template.
        let remedy = profiles.last().filter(|_| !subject.is_namespace()).map(|profile| {
            let mut remedy = profile.remedy(Vec::new());
            remedy.add(risks.iter().flat_map(|risk| risk.remedy.steps.clone()));
            remedy.add(profile.lessons(hits.iter().copied(), !outages.is_empty()));
            remedy
        });
        let was_cut_short =
            hits.iter().find(|(_, pod)| pod.forced_by == Some(Force::GracePeriod) && !subject.is_namespace());
        let remedy = remedy.or(was_cut_short.map(|(_, pod)| Remedy {
            owner: (pod.namespace.clone(), pod.workload.clone()),
            steps: vec![Step::MakeResumable],
        }));
        let landed = placed.iter().filter(|(_, pod, claim)| {
            pod.exit.is_none() && claim.is_some_and(|claim| claim.had_drifted_at(pod.state.started_at))
        });
        let is_one_workload =
            !subject.is_namespace() && !subject.is_cron_job() && subject.kind != "DaemonSet";
        let replicas = placed.iter().filter(|(_, pod, _)| pod.exit.is_none()).count();
        let patterns = if is_one_workload {
            Pattern::all(&hits, replicas, landed.count(), history.now())
        } else {
            Vec::new()
        };
        let mut outlooks = Outlooks { history, freezes: HashMap::default() };
        let order = |one: &RunningPod, other: &RunningPod| {
            (one.next.is_none(), one.next, &one.pod).cmp(&(other.next.is_none(), other.next, &other.pod))
        };
        let pods =
            placed.iter().map(|placed| outlooks.of(*placed)).k_smallest_by(PODS_SHOWN, order).collect();
        Ok(Self {
            at: history.now(),
            pod_count: placed.len(),
            pods: found.is_some().then_some(pods),
            remedy: remedy.filter(|remedy| !remedy.steps.is_empty()),
            risks,
            patterns,
            subject,
            terminations,
            outages,
        })
    }
}

/// From a time in a freeze until its end, if it has one.
type Freeze = (Time, Option<Time>);

struct Outlooks<'a> {
    history: &'a History,
    /// Finding the end of a freeze is slow, and most nodes of a pool ask about the same one.
    freezes: HashMap<(Name, Reason), Vec<Freeze>>,
}

impl Outlooks<'_> {
    fn of(&mut self, (node, pod, claim): Placed) -> RunningPod {
        let (history, now) = (self.history, self.history.now());
        let hold = claim.and_then(|claim| holds_of_pods(history, claim, [pod]).pop());
        let outlook = match claim {
            None => Outlook::Unmanaged,
            Some(claim) if claim.deletion.is_some() => Outlook::Leaving,
            Some(claim) if claim.is_marked() => Outlook::Marked,
            Some(claim) => self.ahead(claim, hold.as_ref()),
        };
        RunningPod {
            pod: pod.full_name(),
            node: node.clone(),
            nodepool: claim.map(|claim| claim.object.meta.pool.clone()),
            next: match outlook {
                Outlook::Unmanaged => None,
                Outlook::Leaving | Outlook::Marked => Some(now),
                Outlook::Ahead { drift, consolidation, expiry, .. } => {
                    [drift, consolidation, expiry].into_iter().flatten().min()
                }
            },
            outlook,
            cutoffs: claim
                .filter(|_| hold.is_some())
                .map(|claim| Cutoff::all(history, claim))
                .unwrap_or_default(),
            hold,
        }
    }

    /// Goes by this pod's hold alone, since other pods that block the node may leave at any time.
    fn ahead(&mut self, claim: &Claim, hold: Option<&Hold>) -> Outlook {
        let (history, now, pool) = (self.history, self.history.now(), &claim.object.meta.pool);
        let is_pinned = history.node_of(claim).is_some_and(|node| node.object.do_not_disrupt);
        let free_from = |hold: Option<&Hold>| match hold.map(|hold| hold.clears) {
            _ if is_pinned => None,
            None | Some(Clears::WhenReady) => Some(now),
            Some(clears) => clears.time(now),
        };
        let wait = history.pool(pool).and_then(|pool| pool.stored()?.spec.consolidate_after());
        let timer_end = wait.and_then(|wait| claim.object.last_pod_event?.checked_add_signed(wait));
        let drift = free_from(hold.filter(|hold| hold.stops_drift()));
        let consolidation = free_from(hold).map(|from| from.max(timer_end.unwrap_or(from)));
        Outlook::Ahead {
            is_drifted: claim.object.drifted.is_some(),
            drift: drift.and_then(|from| self.opening(pool, Reason::Drifted, from)),
            consolidation: consolidation.and_then(|from| self.opening(pool, Reason::Underutilized, from)),
            expiry: history.expires_at(claim),
        }
    }

    /// Budgets that cannot be understood may allow it at any time.
    fn opening(&mut self, pool: &Name, reason: Reason, from: Time) -> Option<Time> {
        let spec =
            &self.history.pool(pool)?.stored().filter(|stored| stored.spec.rules_out(reason).is_none())?.spec;
        let known = self.freezes.entry((pool.clone(), reason)).or_default();
        if let Some((_, end)) =
            known.iter().find(|(start, end)| *start <= from && end.is_none_or(|end| from < end))
        {
            return *end;
        }
        match &spec.policy.budgets {
            Ok(budgets) if budgets.limit_at(reason, from).is_frozen() => {
                let end = budgets.next_opening(reason, from);
                known.push((from, end));
                end
            }
            _ => Some(from),
        }
    }
}
