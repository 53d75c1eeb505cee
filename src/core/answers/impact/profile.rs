//! One workload as it runs now: where its pods are, and what protects them.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use crate::core::audit::history::{Claim, History, Pdbs, Pod};
use crate::core::basics::Name;
use crate::core::karpenter::pods::{Label, Owner, Pdb, PodTraits, Role, Term};
use crate::core::karpenter::protection::{Protection, never_allows};

#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub pod: &'a Pod,
    /// `None` on a node that is not Karpenter's.
    pub claim: Option<&'a Claim>,
}

pub struct Profile<'a> {
    pub owner: Owner,
    pub(super) history: &'a History,
    /// Never empty. None of them is leaving.
    pub(super) pods: Vec<Placed<'a>>,
    /// Those of its newest pod, which stands for its template.
    pub(super) traits: &'a PodTraits,
    pub(super) pdbs: Vec<Arc<Pdb>>,
    /// The `selector` of its traits matches no other workload.
    pub(super) has_own_selector: bool,
}

impl<'a> Profile<'a> {
    /// Those of one namespace or of all, by name. There are none unless pods are watched.
    pub fn all(history: &'a History, namespace: Option<&str>) -> Vec<Self> {
        let Some(watched) = history.pods() else { return Vec::new() };
        let mut by_owner = HashMap::<Owner, Vec<Placed>>::default();
        for (node, pods) in &watched.all().chunk_by(|(node, _)| *node) {
            let claim = history.claim_on(node).filter(|claim| claim.gone_at.is_none());
            for (_, pod) in pods {
                if pod.exit.is_none()
                    && pod.traits.role != Role::Static
                    && namespace.is_none_or(|own| pod.traits.namespace == own)
                {
                    by_owner
                        .entry((pod.traits.namespace.clone(), pod.workload()))
                        .or_default()
                        .push(Placed { pod, claim });
                }
            }
        }
        let all = by_owner.into_iter().filter_map(|(owner, pods)| {
            let traits =
                &*pods.iter().max_by_key(|one| (one.pod.state.started_at, &one.pod.name))?.pod.traits;
            let (pdbs, has_own_selector) = (watched.pdbs_selecting(traits), !traits.selector.is_empty());
            Some(Self { owner, history, pods, traits, pdbs, has_own_selector })
        });
        let mut all = all.sorted_by(|one, other| one.owner.cmp(&other.owner)).collect_vec();
        all.chunk_by_mut(|one, next| one.owner.0 == next.owner.0).for_each(check_selectors);
        all
    }

    pub(super) fn is_service(&self) -> bool {
        self.traits.service().is_some()
    }

    pub(super) fn serving(&self) -> impl Iterator<Item = Placed<'a>> + Clone {
        self.pods.iter().copied().filter(|one| one.pod.is_serving())
    }

    /// With those that wait for a node.
    pub(super) fn replicas(&self) -> usize {
        let service = self.history.pods().and_then(|pods| pods.service(&self.owner));
        self.pods.len() + service.map_or(0, |service| service.unplaced())
    }

    /// Whether a PodDisruptionBudget keeps at least one of its pods Ready.
    pub(super) fn is_paced(&self) -> bool {
        self.pdbs.len() > 1 || self.pdbs.iter().any(|pdb| pdb.at_once() < self.serving().count() as i64)
    }

    /// The pods on Karpenter's nodes that are protected for longer than other pods take to start.
    pub(super) fn protected(&self) -> impl Iterator<Item = (&'a Claim, Protection)> {
        let is_strict = self.pdbs.len() > 1 || self.pdbs.iter().any(|pdb| never_allows(pdb));
        let candidates =
            self.pods.iter().filter(move |one| is_strict || one.pod.traits.do_not_disrupt.is_some());
        candidates.filter_map(|Placed { pod, claim }| {
            let (history, claim) = (self.history, (*claim)?);
            let pdbs = history.pods()?.pdbs_of(pod);
            Some((
                claim,
                Protection::of(&pod.traits, &pod.state, pdbs, history.pod_rules(claim), history.now())?,
            ))
        })
    }

    /// Whether some of its pods are, and whether all that are Ready are.
    pub fn is_on_drifted_nodes(&self) -> [bool; 2] {
        let has_drifted = |one: Placed| one.claim.is_some_and(|claim| claim.object.drifted.is_some());
        [self.pods.iter().copied().any(has_drifted), self.serving().all(has_drifted)]
    }

    pub(super) fn claims(&self) -> impl Iterator<Item = &'a Claim> + Clone {
        self.pods.iter().filter_map(|one| one.claim)
    }
}

/// A PodDisruptionBudget that also selected a neighbour's pods could block their nodes for ever.
fn check_selectors(neighbours: &mut [Profile]) {
    let mut proposed = Pdbs::default();
    for (index, one) in neighbours
        .iter()
        .enumerate()
        .filter(|(_, one)| one.has_own_selector && one.pdbs.is_empty() && one.is_service())
    {
        let labels = one.traits.selector.split(',').filter_map(|label| label.split_once('='));
        let terms =
            labels.map(|(key, value)| Term { any_of: [Label::new(key, value)].into(), is_wanted: true });
        proposed.insert(
            Pdb { name: Name::from(index.to_string()), selector: Some(terms.collect()), ..Pdb::default() },
            0,
        );
    }
    for own in 0..neighbours.len() {
        // The index gives only the first few, so each that is found is taken out.
        while let Some((other, name)) =
            proposed.selecting(&neighbours[own].traits.labels).iter().find_map(|pdb| {
                Some((pdb.name.parse::<usize>().ok().filter(|other| *other != own)?, pdb.name.clone()))
            })
        {
            neighbours[other].has_own_selector = false;
            proposed.remove(&name);
        }
    }
}
