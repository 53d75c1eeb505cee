//! The answer to `why pod/NAME` and `why deployment/NAME`: which terminations disrupted it, and what can next.

use foldhash::HashMap;
use itertools::Itertools;

use super::holds::{Cutoff, Hold, holds_of_pods};
use super::subject::Subject;
use crate::core::audit::history::{Claim, History, Pod};
use crate::core::audit::terminations::{Cause, Termination};
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::budget::Reason;
use crate::core::karpenter::protection::{Clears, IgnoredAnnotation};

pub const TERMINATIONS_SHOWN: usize = 10;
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
    pub advice: Vec<Advice>,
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

/// What would protect it.
#[derive(Debug)]
pub enum Advice {
    MendAnnotation(IgnoredAnnotation),
    Pdb,
    Annotation,
    MindGracePeriod,
    NeverExpire,
    OnDemand,
    Window,
}

type Placed<'a> = (&'a Name, &'a Pod, Option<&'a Claim>);

impl WorkloadAnswer {
    /// `None` if pods are watched, and nothing is known of the subject.
    pub fn of(history: &History, subject: Subject, terminations: Vec<Termination>) -> Option<Self> {
        let running = |subject: &Subject| {
            let is_its =
                |pod: &Pod| subject.matches(&pod.traits.namespace, &pod.name, pod.traits.workload.as_deref());
            Some(history.pods()?.all().filter(|(_, pod)| is_its(pod)).collect_vec())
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
        let mut outlooks = Outlooks { history, freezes: HashMap::default() };
        let order = |one: &RunningPod, other: &RunningPod| {
            (one.next.is_none(), one.next, &one.pod).cmp(&(other.next.is_none(), other.next, &other.pod))
        };
        let pods =
            placed.iter().map(|placed| outlooks.of(*placed)).k_smallest_by(PODS_SHOWN, order).collect();
        Some(Self {
            at: history.now(),
            advice: advice(history, &placed, &terminations),
            pod_count: placed.len(),
            pods: found.is_some().then_some(pods),
            subject,
            terminations,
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

fn advice(history: &History, placed: &[Placed], terminations: &[Termination]) -> Vec<Advice> {
    let managed = placed.iter().filter_map(|(_, pod, claim)| Some((*pod, (*claim)?))).collect_vec();
    let went_for = |cause| terminations.iter().any(|one| one.cause == cause);
    let is_too_late = !managed.is_empty() && managed.iter().all(|(_, claim)| claim.deletion.is_some());
    if is_too_late || managed.is_empty() && terminations.is_empty() {
        return Vec::new();
    }
    let mut annotated = managed.iter().filter(|(pod, _)| pod.traits.do_not_disrupt.is_some());
    let ignored =
        annotated.find_map(|(pod, claim)| IgnoredAnnotation::of(&pod.traits, history.pod_rules(claim)));
    let lacks_pdb =
        |pod: &Pod| history.pods().is_some_and(|pods| pods.pdbs_selecting(&pod.traits).is_empty());
    let is_spot = managed.iter().any(|(_, claim)| claim.object.capacity_type.as_deref() == Some("spot"));
    let all = [
        ignored.map(Advice::MendAnnotation),
        managed.first().is_none_or(|(pod, _)| lacks_pdb(pod)).then_some(Advice::Pdb),
        managed
            .first()
            .is_none_or(|(pod, _)| pod.traits.do_not_disrupt.is_none())
            .then_some(Advice::Annotation),
        managed
            .iter()
            .any(|(_, claim)| claim.object.grace_period.is_some())
            .then_some(Advice::MindGracePeriod),
        went_for(Cause::Expired).then_some(Advice::NeverExpire),
        (is_spot || went_for(Cause::Interrupted)).then_some(Advice::OnDemand),
        Some(Advice::Window),
    ];
    all.into_iter().flatten().collect()
}
