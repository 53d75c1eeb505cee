//! The pods on each node, those that have just left it, and the PodDisruptionBudgets.
//!
//! No verdict rests on these. A list of them takes effect item by item, so that it needs no second copy,
//! and nobody reads them until it is whole.

use std::sync::{Arc, OnceLock};

use chrono::TimeDelta;
use foldhash::{HashMap, HashSet};

use super::limits::LONGEST_LAG;
use super::pdbs::Pdbs;
use super::pod::{Exit, Pod, PodRemoval, dated};
use super::series::Series;
use super::services::{Loss, Service, Services, Turn};
use crate::core::audit::observation::Kind;
use crate::core::basics::Name;
use crate::core::basics::shared::Shared;
use crate::core::basics::time::Time;
use crate::core::karpenter::pods::{Fate, Owner, Pdb, PodDisruption, PodObject, PodTraits, Role};

/// A node that is without a protected pod for less than this has had no real chance to be disrupted.
const SHORTEST_BREAK: TimeDelta = TimeDelta::seconds(10);

#[derive(Clone, Debug, Default)]
struct OnNode {
    /// The unfinished ones. A list makes all of these grow in step, which without the boxes would leave a third
    /// of their memory unused.
    #[expect(clippy::vec_box)]
    pods: Vec<Box<Pod>>,
    /// With the time at which each finished or went.
    departed: Vec<(Time, Box<Pod>)>,
    /// The ends of the pods with `do-not-disrupt`, for as long as there has always been another.
    relay: Option<Series>,
    /// A termination's record has how its pods left, so they need not be kept once they have gone.
    is_recorded: bool,
}

/// What has happened since it was last taken.
#[derive(Clone, Debug, Default)]
pub struct PodNews {
    pub turns: Vec<(Owner, Turn)>,
    /// The nodes that a pod has begun to leave.
    pub left: Vec<Name>,
}

#[derive(Clone, Debug, Default)]
pub struct Pods {
    by_node: HashMap<Name, Shared<OnNode>>,
    traits: Shared<HashSet<Arc<PodTraits>>>,
    /// By namespace.
    pdbs: HashMap<Name, Shared<Pdbs>>,
    /// Those that select each of the traits, by its address. Only the readers of a copy fill it.
    selections: OnceLock<HashMap<usize, Vec<Arc<Pdb>>>>,
    services: Shared<Services>,
    pub(super) news: PodNews,
    /// How many lists of each kind have begun.
    pod_list: u32,
    pdb_list: u32,
}

impl Pods {
    pub fn on(&self, node: &str) -> impl Iterator<Item = &Pod> + Clone + use<'_> {
        self.by_node.get(node).into_iter().flat_map(|node| &node.pods).map(Box::as_ref)
    }

    pub fn departed_from(&self, node: &str) -> &[(Time, Box<Pod>)] {
        self.by_node.get(node).map_or(&[], |node| &node.departed)
    }

    /// Set if pods with `do-not-disrupt` keep taking over from each other.
    pub fn relay_on(&self, node: &str) -> Option<Series> {
        let relay = self.by_node.get(node)?.relay.filter(|relay| relay.times >= 3)?;
        self.on(node).any(|pod| pod.asks_for_protection() && pod.first_seen_at > relay.since).then_some(relay)
    }

    /// Each with the name of its node.
    pub fn all(&self) -> impl Iterator<Item = (&Name, &Pod)> {
        self.by_node.iter().flat_map(|(name, node)| node.pods.iter().map(move |pod| (name, &**pod)))
    }

    /// For a walk over many pods. The first call selects for all of them, so the audit itself must not use it.
    pub fn pdbs_of(&self, pod: &Pod) -> &[Arc<Pdb>] {
        let select = |traits: &Arc<PodTraits>| (Arc::as_ptr(traits).addr(), self.pdbs_selecting(traits));
        let all = self.selections.get_or_init(|| self.traits.iter().map(select).collect());
        all.get(&Arc::as_ptr(&pod.traits).addr()).map_or(&[], Vec::as_slice)
    }

    pub fn service(&self, owner: &Owner) -> Option<&Service> {
        self.services.get(owner)
    }

    pub fn pdbs_selecting(&self, traits: &PodTraits) -> Vec<Arc<Pdb>> {
        self.pdbs.get(&traits.namespace).map(|pdbs| pdbs.selecting(&traits.labels)).unwrap_or_default()
    }

    /// `live` is false for an item of a list.
    pub(super) fn apply_pod(&mut self, object: PodObject, gone: bool, live: bool, now: Time) {
        let PodObject { name, node, traits, state, stopping_since, .. } = object;
        let is_over = gone || state.is_finished;
        let known = self.by_node.get_mut(&node).map(|node| &mut node.pods).and_then(|pods| {
            let is_same = |pod: &Pod| pod.traits.namespace == traits.namespace && *pod.name == *name;
            Some(pods.swap_remove(pods.iter().position(|pod| is_same(pod))?))
        });
        let waits = (node.is_empty() && !is_over && state.is_active()).then_some(self.pod_list);
        if node.is_empty() || known.is_none() && is_over {
            return self.set_unplaced(&traits, &name, waits);
        }
        let was_protected = known.as_ref().is_some_and(|known| known.asks_for_protection());
        let before = known.as_ref().and_then(|known| Some((known.traits.service()?, known.is_serving())));
        let mut pod = Pod {
            name: known.as_ref().map_or_else(|| name.as_str().into(), |known| known.name.clone()),
            traits: self.share(traits),
            state,
            first_seen_at: now,
            annotated_at: None,
            was_taken: false,
            removal: None,
            exit: None,
            list: self.pod_list,
        };
        // A list may show a new pod under the name of one that was being deleted.
        if let Some(known) = known.filter(|known| known.state.is_active() || !state.is_active()) {
            self.carry_on(*known, &mut pod, gone, live, now);
            // The Node watch can be ahead, and show the node's end before an eviction that came first.
            let is_evicted = !state.is_active() && state.disruption == Some(PodDisruption::Evicted);
            pod.exit
                .take_if(|exit| is_evicted && exit.fate == Fate::DiedWithNode && stopping_since <= exit.at);
        }
        let is_leaving = pod.exit.is_none() && (gone || !state.is_active());
        if is_leaving {
            let (fate, at) = (Fate::of(&state), dated(stopping_since, live, now));
            pod.exit = Some(Box::new(Exit { fate, at, stated_at: stopping_since, ready_left: None }));
            self.news.left.push(node.clone());
        }
        self.recount(before, &node, &mut pod, is_over, live, now);
        self.set_unplaced(&pod.traits, &name, None);
        let on_node = self.by_node.entry(node).or_default();
        on_node.is_recorded &= !is_leaving;
        let is_protected = !is_over && pod.asks_for_protection();
        if was_protected && !is_protected {
            on_node.relay = Some(Series::after(on_node.relay, pod.state.started_at.unwrap_or(now), now));
        } else if is_protected && !was_protected && !on_node.pods.iter().any(|pod| pod.asks_for_protection())
        {
            on_node.relay.take_if(|relay| now - relay.last >= SHORTEST_BREAK);
        }
        if !is_over {
            on_node.pods.push(Box::new(pod));
        } else if pod.traits.role == Role::Movable && (!on_node.is_recorded || pod.removal.is_some()) {
            on_node.departed.push((now, Box::new(pod)));
        }
    }

    fn carry_on(&self, known: Pod, pod: &mut Pod, gone: bool, live: bool, now: Time) {
        let state = pod.state;
        let is_taken = gone || state.deleted_at.is_some() || state.is_finished && state.disruption.is_some();
        (pod.was_taken, pod.removal, pod.exit) = (known.was_taken, known.removal, known.exit);
        if live && is_taken && known.state.is_active() && !std::mem::replace(&mut pod.was_taken, true) {
            let pdbs = self.pdbs_selecting(&pod.traits);
            let is_guarded = pdbs.len() > 1 || pdbs.iter().any(|pdb| pdb.disruptions_allowed == 0);
            pod.removal = (is_guarded || pod.traits.do_not_disrupt.is_some()).then(|| {
                Box::new(PodRemoval {
                    seen_at: now,
                    due_at: state.deleted_at.unwrap_or(now),
                    state_before: known.state,
                    pdbs,
                })
            });
        }
        let is_annotated_anew = known.traits.do_not_disrupt != pod.traits.do_not_disrupt;
        pod.annotated_at = is_annotated_anew.then_some(now).or(known.annotated_at);
        pod.first_seen_at = known.first_seen_at;
    }

    /// `before` is the service that the pod was counted for, and whether it was serving.
    fn recount(
        &mut self,
        before: Option<(Owner, bool)>,
        node: &Name,
        pod: &mut Pod,
        is_over: bool,
        live: bool,
        now: Time,
    ) {
        let after = pod.traits.service().filter(|_| !is_over).map(|owner| (owner, pod.is_serving()));
        let mut turns = Vec::new();
        if before != after {
            // The new counts first, so that a service is never without a pod in between.
            if let Some((owner, is_serving)) = after {
                self.services.add_pod(&owner);
                let since = dated(pod.state.ready_changed_at, live, now);
                turns.push((is_serving.then(|| self.services.gain(&owner, since)).flatten(), owner));
            }
            if let Some((owner, was_serving)) = before {
                let loss = Loss::of(node, pod, now).filter(|_| live);
                turns.push((was_serving.then(|| self.services.lose(&owner, loss)).flatten(), owner.clone()));
                if let Some(exit) = pod.exit.as_mut().filter(|_| live && was_serving) {
                    exit.ready_left = self.services.get(&owner).map(|service| service.serving);
                }
                turns.push((self.services.remove_pod(&owner), owner));
            }
        }
        self.news.turns.extend(turns.into_iter().filter_map(|(turn, owner)| Some((owner, turn?))));
    }

    fn set_unplaced(&mut self, traits: &PodTraits, name: &str, list: Option<u32>) {
        let Some(owner) = traits.service() else { return };
        if list.is_some() || self.services.get(&owner).is_some_and(|service| service.unplaced() > 0) {
            self.news.turns.extend(self.services.set_unplaced(&owner, name, list).map(|turn| (owner, turn)));
        }
    }

    /// A pod stays Ready for about a minute after its Node has gone. `is_back` undoes that for a Node that was
    /// only registered again.
    pub(super) fn end_node(&mut self, node: &Name, is_back: bool, live: bool, now: Time) {
        let Some(mut pods) = self.by_node.get_mut(node).map(|node| std::mem::take(&mut node.pods)) else {
            return;
        };
        for pod in pods.iter_mut().filter(|pod| pod.state.is_active() && pod.exit.is_some() == is_back) {
            let before = pod.traits.service().map(|owner| (owner, pod.is_serving()));
            pod.exit = (!is_back).then(|| {
                Box::new(Exit {
                    fate: Fate::DiedWithNode,
                    at: live.then_some(now),
                    stated_at: None,
                    ready_left: None,
                })
            });
            self.recount(before, node, pod, false, live, now);
        }
        let on_node = self.by_node.entry(node.clone()).or_default();
        (on_node.pods, on_node.is_recorded) = (pods, false);
    }

    pub(super) fn note_recorded(&mut self, node: &str) {
        if let Some(node) = self.by_node.get_mut(node).filter(|node| !node.is_recorded) {
            node.is_recorded = true;
        }
    }

    fn share(&mut self, traits: PodTraits) -> Arc<PodTraits> {
        self.traits.get(&traits).cloned().unwrap_or_else(|| {
            let shared = Arc::new(traits);
            self.traits.insert(shared.clone());
            self.selections.take();
            shared
        })
    }

    pub(super) fn apply_pdb(&mut self, pdb: Pdb, gone: bool) {
        self.selections.take();
        let all = self.pdbs.entry(pdb.namespace.clone()).or_default();
        if gone { all.remove(&pdb.name) } else { all.insert(pdb, self.pdb_list) }
    }

    pub(super) fn begin_list(&mut self, kind: Kind) {
        *if kind == Kind::Pod { &mut self.pod_list } else { &mut self.pdb_list } += 1;
    }

    /// What the list lacked went while we could not see.
    pub(super) fn end_list(&mut self, kind: Kind) {
        self.selections.take();
        match kind {
            Kind::Pod => {
                let missing = self.by_node.values_mut().flat_map(|node| {
                    Vec::from_iter(node.pods.extract_if(.., |pod| pod.list != self.pod_list))
                });
                for (pod, owner) in missing.filter_map(|pod| pod.traits.service().map(|owner| (pod, owner))) {
                    if pod.is_serving() {
                        self.services.lose(&owner, None);
                    }
                    self.services.remove_pod(&owner);
                }
                self.services.end_list(self.pod_list);
            }
            _ => self.pdbs.values_mut().for_each(|pdbs| pdbs.keep_those_of(self.pdb_list)),
        }
    }

    /// A pod's departure can be seen before the mark that caused it, so each is kept for a while.
    /// `going_since` gives the time from which they are all needed, for a node that is going.
    pub(super) fn forget_old(&mut self, now: Time, going_since: impl Fn(&str) -> Option<Time>) {
        self.by_node.retain(|name, node| {
            let from = going_since(name).unwrap_or(now) - LONGEST_LAG;
            // A node that is not changed stays shared with the copies that are being read.
            if node.departed.first().is_some_and(|(at, _)| *at < from) {
                node.departed.retain(|(at, _)| *at >= from);
            }
            !node.pods.is_empty() || !node.departed.is_empty()
        });
        self.pdbs.retain(|_, all| !all.is_empty());
        self.services.forget_old(now);
        self.traits.retain(|traits| Arc::strong_count(traits) > 1);
    }
}
