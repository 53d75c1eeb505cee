//! The change that suits one workload or pool.

use std::sync::Arc;

use serde_json::Value;

use super::profile::Profile;
use crate::core::audit::history::Claim;
use crate::core::audit::terminations::{Cause, HitPod, Termination};
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::pods::{Fate, Owner, Role};
use crate::core::karpenter::protection::{Clears, ProtectionKind, never_allows};
use crate::core::review::lint::Finding;

#[derive(Clone, Debug, Default)]
pub struct Remedy {
    pub owner: Owner,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Replicate,
    /// With its selector, if one is known that matches no other workload.
    AddPdb(Option<Name>),
    /// To let one pod go at a time.
    PacePdb(Name),
    DeletePdbs(Vec<Name>),
    Protect,
    Unprotect,
    /// The taints of its pool.
    TolerateOnly(Value),
    OnDemand,
    MakeResumable,
    MendPods,
    AwaitEnd,
    /// A drift would not get there by itself.
    ReplaceBefore(Time),
    /// The next three are about this pool.
    AddWindow(Name),
    Stagger(Name, Time),
    MendBudgets(Name, Arc<Finding>),
}

impl Remedy {
    pub fn add(&mut self, steps: impl IntoIterator<Item = Step>) {
        for step in steps {
            if self.steps.iter().all(|known| std::mem::discriminant(known) != std::mem::discriminant(&step)) {
                self.steps.push(step);
            }
        }
    }
}

impl Profile<'_> {
    pub fn remedy(&self, steps: Vec<Step>) -> Remedy {
        Remedy { owner: self.owner.clone(), steps }
    }

    /// What would keep a service up while its nodes are drained, without blocking them.
    pub(super) fn stay_up(&self) -> Vec<Step> {
        if !self.is_service() {
            return Vec::new();
        }
        let is_single = self.replicas() == 1;
        let pdb = match &self.pdbs[..] {
            [] => Some(Step::AddPdb(self.has_own_selector.then(|| self.traits.selector.clone()))),
            [pdb] => {
                let is_one = pdb.setting.as_ref().is_some_and(|(_, value)| value == "1");
                let is_right = if is_single { is_one } else { self.is_paced() && !never_allows(pdb) };
                (!is_right).then(|| Step::PacePdb(pdb.name.clone()))
            }
            [_, others @ ..] => Some(Step::DeletePdbs(others.iter().map(|pdb| pdb.name.clone()).collect())),
        };
        let first = self.pdbs.first().filter(|pdb| self.pdbs.len() > 1 && never_allows(pdb));
        let steps =
            [is_single.then_some(Step::Replicate), pdb, first.map(|pdb| Step::PacePdb(pdb.name.clone()))];
        steps.into_iter().flatten().collect()
    }

    /// For a service that cannot run twice, if its pool is open at all hours.
    pub(super) fn window(&self, claim: &Claim) -> Option<Step> {
        let spec = &self.history.pool(&claim.object.meta.pool)?.stored()?.spec;
        let is_always_open =
            spec.policy.budgets.as_ref().ok()?.all().iter().all(|budget| budget.active.scheduled().is_none());
        (self.replicas() == 1 && is_always_open).then(|| Step::AddWindow(spec.name.as_str().into()))
    }

    /// What would let go of the nodes that its pods hold in this way.
    pub fn let_go(&self, kind: ProtectionKind, clears: Clears) -> Vec<Step> {
        let pdbs = || self.pdbs.iter().map(|pdb| pdb.name.clone()).collect();
        match (kind, clears) {
            (_, Clears::WhenReady) => vec![Step::MendPods],
            (_, Clears::Soon | Clears::At(_) | Clears::WhenFinished | Clears::Unknown) => {
                vec![Step::AwaitEnd]
            }
            (ProtectionKind::DoNotDisrupt, _) => [vec![Step::Unprotect], self.stay_up()].concat(),
            _ if self.is_service() => self.stay_up(),
            _ => vec![Step::DeletePdbs(pdbs())],
        }
    }

    pub(super) fn be_evicted(&self, claim: &Claim) -> Vec<Step> {
        let pool = self.history.pool(&claim.object.meta.pool).and_then(|pool| pool.stored());
        let taints = pool.map(|stored| stored.spec.document["spec"]["template"]["spec"]["taints"].clone());
        [vec![Step::TolerateOnly(taints.unwrap_or_default())], self.stay_up()].concat()
    }

    /// What would have helped against what has happened to it. `hits` are its pods that terminations took.
    pub fn lessons<'a>(
        &self,
        hits: impl Iterator<Item = (&'a Termination, &'a HitPod)>,
        had_outage: bool,
    ) -> Vec<Step> {
        let is_job = !self.is_service() && self.traits.role == Role::Movable;
        let is_on_spot = self.claims().any(|claim| claim.is_spot());
        let mut steps = if had_outage { self.stay_up() } else { Vec::new() };
        let mut was_interrupted = false;
        for (termination, pod) in hits.filter(|(_, pod)| pod.is_disrupted()) {
            if termination.cause == Cause::Interrupted {
                was_interrupted = true;
                let was_hurt = is_job || had_outage || pod.fate == Some(Fate::DiedWithNode);
                steps.extend((was_hurt && is_on_spot).then_some(Step::OnDemand));
            } else if is_job && pod.forced {
                steps.push(Step::MakeResumable);
            }
        }
        // The annotation only keeps a pod that is interrupted from being warned.
        let is_exposed = is_job && self.traits.do_not_disrupt.is_none() && self.claims().next().is_some();
        steps.extend((is_exposed && !was_interrupted).then_some(Step::Protect));
        steps
    }
}
