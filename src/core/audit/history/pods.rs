//! The pods on each node, those that have just left it, and the PodDisruptionBudgets.
//!
//! No verdict rests on these. A list of them takes effect item by item, so that it needs no second copy,
//! and nobody reads them until it is whole.

use std::sync::{Arc, OnceLock};

use chrono::TimeDelta;
use foldhash::{HashMap, HashSet};

use super::limits::LONGEST_LAG;
use super::pdbs::Pdbs;
use super::series::Series;
use crate::core::audit::observation::Kind;
use crate::core::basics::Name;
use crate::core::basics::shared::Shared;
use crate::core::basics::time::Time;
use crate::core::karpenter::pods::{Pdb, PodObject, PodState, PodTraits, Role};

/// A node that is without a protected pod for less than this has had no real chance to be disrupted.
const SHORTEST_BREAK: TimeDelta = TimeDelta::seconds(10);

#[derive(Clone, Debug)]
pub struct Pod {
    /// Few are short enough to fit in a [`Name`], which would then only be larger.
    pub name: Box<str>,
    pub traits: Arc<PodTraits>,
    pub state: PodState,
    pub first_seen_at: Time,
    /// When we saw its `do-not-disrupt` change.
    pub annotated_at: Option<Time>,
    /// Set if we saw it being taken away, rather than finish.
    pub removal: Option<Box<PodRemoval>>,
    /// The number of the latest list that had it.
    list: u32,
}

impl Pod {
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.traits.namespace, self.name)
    }

    pub fn workload(&self) -> Name {
        self.traits.workload.clone().unwrap_or_else(|| format!("Pod/{}", self.name).into())
    }

    fn asks_for_protection(&self) -> bool {
        self.state.is_active() && self.traits.do_not_disrupt.as_ref().is_some_and(|value| value != "false")
    }
}

/// How things stood just before a pod was taken away.
#[derive(Clone, Debug)]
pub struct PodRemoval {
    pub seen_at: Time,
    /// When it had to be gone by, on the cluster's clock.
    pub due_at: Time,
    pub state_before: PodState,
    /// Those that selected it.
    pub pdbs: Vec<Arc<Pdb>>,
}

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
}

#[derive(Clone, Debug, Default)]
pub struct Pods {
    by_node: HashMap<Name, Shared<OnNode>>,
    traits: Shared<HashSet<Arc<PodTraits>>>,
    /// By namespace.
    pdbs: HashMap<Name, Shared<Pdbs>>,
    /// Those that select each of the traits, by its address. Only the readers of a copy fill it.
    selections: OnceLock<HashMap<usize, Vec<Arc<Pdb>>>>,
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

    pub fn pdbs_selecting(&self, traits: &PodTraits) -> Vec<Arc<Pdb>> {
        self.pdbs.get(&traits.namespace).map(|pdbs| pdbs.selecting(&traits.labels)).unwrap_or_default()
    }

    /// `live` is false for an item of a list.
    pub(super) fn apply_pod(&mut self, object: PodObject, gone: bool, live: bool, now: Time) {
        let PodObject { name, node, traits, state, .. } = object;
        let is_over = gone || state.is_finished;
        let known = self.by_node.get_mut(&node).map(|node| &mut node.pods).and_then(|pods| {
            let is_same = |pod: &Pod| pod.traits.namespace == traits.namespace && *pod.name == *name;
            Some(pods.swap_remove(pods.iter().position(|pod| is_same(pod))?))
        });
        if node.is_empty() || known.is_none() && is_over {
            return;
        }
        let traits = self.share(traits);
        let was_protected = known.as_ref().is_some_and(|known| known.asks_for_protection());
        let mut pod = Pod {
            name: name.as_str().into(),
            traits,
            state,
            first_seen_at: now,
            annotated_at: None,
            removal: None,
            list: self.pod_list,
        };
        // A list may show a new pod under the name of one that was being deleted.
        if let Some(known) = known.filter(|known| known.state.is_active() || !state.is_active()) {
            let is_taken =
                gone || state.deleted_at.is_some() || state.is_finished && state.disruption.is_some();
            let removal = (live && is_taken && known.state.is_active()).then(|| PodRemoval {
                seen_at: now,
                due_at: state.deleted_at.unwrap_or(now),
                state_before: known.state,
                pdbs: self.pdbs_selecting(&pod.traits),
            });
            let is_annotated_anew = known.traits.do_not_disrupt != pod.traits.do_not_disrupt;
            pod.annotated_at = is_annotated_anew.then_some(now).or(known.annotated_at);
            pod.removal = known.removal.or(removal.map(Box::new));
            pod.first_seen_at = known.first_seen_at;
        }
        let on_node = self.by_node.entry(node).or_default();
        let is_protected = !is_over && pod.asks_for_protection();
        if was_protected && !is_protected {
            on_node.relay = Some(Series::after(on_node.relay, pod.state.started_at.unwrap_or(now), now));
        } else if is_protected && !was_protected && !on_node.pods.iter().any(|pod| pod.asks_for_protection())
        {
            on_node.relay.take_if(|relay| now - relay.last >= SHORTEST_BREAK);
        }
        if !is_over {
            on_node.pods.push(Box::new(pod));
        } else if pod.traits.role == Role::Movable {
            on_node.departed.push((now, Box::new(pod)));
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
                self.by_node.values_mut().for_each(|node| node.pods.retain(|pod| pod.list == self.pod_list))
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
        self.traits.retain(|traits| Arc::strong_count(traits) > 1);
    }
}
