//! The pods on each node, those that have just left it, and the PodDisruptionBudgets.
//!
//! No verdict rests on these. A list of them takes effect item by item, so that it needs no second copy,
//! and nobody reads them until it is whole.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::limits::LONGEST_LAG;
use crate::core::observation::{Kind, Name, Pdb, PodObject, PodState, PodTraits, Role};
use crate::core::time::Time;

#[derive(Debug)]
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
    /// It has been seen since the latest list began.
    is_listed: bool,
}

impl Pod {
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.traits.namespace, self.name)
    }

    pub fn workload(&self) -> Name {
        self.traits.workload.clone().unwrap_or_else(|| format!("Pod/{}", self.name).into())
    }
}

/// How things stood just before a pod was taken away.
#[derive(Debug)]
pub struct PodRemoval {
    pub seen_at: Time,
    /// When it had to be gone by, on the cluster's clock.
    pub due_at: Time,
    pub state_before: PodState,
    /// Those that selected it.
    pub pdbs: Vec<Arc<Pdb>>,
}

#[derive(Debug, Default)]
pub struct Pods {
    /// The unfinished ones, by the name of their node. A list makes all of these grow in step, which
    /// without the boxes would leave a third of their memory unused.
    #[expect(clippy::vec_box)]
    by_node: HashMap<Name, Vec<Box<Pod>>>,
    /// With the time at which each finished or went.
    departed: HashMap<Name, Vec<(Time, Pod)>>,
    traits: HashSet<Arc<PodTraits>>,
    /// By namespace and name, with whether each has been seen since the latest list began.
    pdbs: HashMap<Name, BTreeMap<Name, (Arc<Pdb>, bool)>>,
}

impl Pods {
    pub fn on(&self, node: &str) -> impl Iterator<Item = &Pod> + Clone + use<'_> {
        self.by_node.get(node).into_iter().flatten().map(Box::as_ref)
    }

    pub fn departed_from(&self, node: &str) -> &[(Time, Pod)] {
        self.departed.get(node).map_or(&[], Vec::as_slice)
    }

    /// Each with the name of its node.
    pub fn all(&self) -> impl Iterator<Item = (&Name, &Pod)> {
        self.by_node.iter().flat_map(|(node, pods)| pods.iter().map(move |pod| (node, &**pod)))
    }

    pub fn pdbs_selecting(&self, traits: &PodTraits) -> Vec<Arc<Pdb>> {
        let Some(pdbs) = self.pdbs.get(&traits.namespace) else { return Vec::new() };
        let labels = Vec::from_iter(traits.labels.iter());
        pdbs.values().filter(|(pdb, _)| pdb.selects(&labels)).map(|(pdb, _)| pdb.clone()).collect()
    }

    /// `live` is false for an item of a list.
    pub(super) fn apply_pod(&mut self, object: PodObject, gone: bool, live: bool, now: Time) {
        let PodObject { name, node, traits, state, .. } = object;
        let is_over = gone || state.is_finished;
        let known = self.by_node.get_mut(&node).and_then(|pods| {
            let is_same = |pod: &Pod| pod.traits.namespace == traits.namespace && *pod.name == *name;
            Some(pods.swap_remove(pods.iter().position(|pod| is_same(pod))?))
        });
        if node.is_empty() || known.is_none() && is_over {
            return;
        }
        let traits = self.share(traits);
        let mut pod = Pod {
            name: name.as_str().into(),
            traits,
            state,
            first_seen_at: now,
            annotated_at: None,
            removal: None,
            is_listed: true,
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
        match is_over {
            true if pod.traits.role == Role::Movable => {
                self.departed.entry(node).or_default().push((now, pod))
            }
            true => {}
            false => self.by_node.entry(node).or_default().push(Box::new(pod)),
        }
    }

    fn share(&mut self, traits: PodTraits) -> Arc<PodTraits> {
        self.traits.get(&traits).cloned().unwrap_or_else(|| {
            let shared = Arc::new(traits);
            self.traits.insert(shared.clone());
            shared
        })
    }

    pub(super) fn apply_pdb(&mut self, pdb: Pdb, gone: bool) {
        let all = self.pdbs.entry(pdb.namespace.clone()).or_default();
        _ = if gone { all.remove(&pdb.name) } else { all.insert(pdb.name.clone(), (Arc::new(pdb), true)) };
    }

    pub(super) fn begin_list(&mut self, kind: Kind) {
        match kind {
            Kind::Pod => self.by_node.values_mut().flatten().for_each(|pod| pod.is_listed = false),
            _ => self
                .pdbs
                .values_mut()
                .flat_map(BTreeMap::values_mut)
                .for_each(|(_, is_listed)| *is_listed = false),
        }
    }

    /// What the list lacked went while we could not see.
    pub(super) fn end_list(&mut self, kind: Kind) {
        match kind {
            Kind::Pod => self.by_node.values_mut().for_each(|pods| pods.retain(|pod| pod.is_listed)),
            _ => self.pdbs.values_mut().for_each(|all| all.retain(|_, (_, is_listed)| *is_listed)),
        }
    }

    /// A pod's departure can be seen before the mark that caused it, so each is kept for a while.
    /// `going_since` gives the time from which they are all needed, for a node that is going.
    pub(super) fn forget_old(&mut self, now: Time, going_since: impl Fn(&str) -> Option<Time>) {
        self.departed.retain(|node, pods| {
            let from = going_since(node).unwrap_or(now) - LONGEST_LAG;
            pods.retain(|(at, _)| *at >= from);
            !pods.is_empty()
        });
        self.by_node.retain(|_, pods| !pods.is_empty());
        self.pdbs.retain(|_, all| !all.is_empty());
        self.traits.retain(|traits| Arc::strong_count(traits) > 1);
    }
}
