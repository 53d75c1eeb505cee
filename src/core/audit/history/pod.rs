//! One pod as its watch has shown it.

use std::sync::Arc;

use super::limits::LAG;
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::pods::{Fate, Pdb, PodState, PodTraits};

#[derive(Clone, Debug)]
pub struct Pod {
    /// The records of its termination share it.
    pub name: Arc<str>,
    pub traits: Arc<PodTraits>,
    pub state: PodState,
    pub first_seen_at: Time,
    /// When we saw its `do-not-disrupt` change.
    pub annotated_at: Option<Time>,
    /// We saw it being taken away, rather than finish.
    pub was_taken: bool,
    /// Set if something may have protected it then.
    pub removal: Option<Box<PodRemoval>>,
    pub exit: Option<Box<Exit>>,
    /// The number of the latest list that had it.
    pub(super) list: u32,
}

impl Pod {
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.traits.namespace, self.name)
    }

    pub fn workload(&self) -> Name {
        self.traits.workload.clone().unwrap_or_else(|| format!("Pod/{}", self.name).into())
    }

    /// It is Ready, is not being deleted, and its node still exists.
    pub fn is_serving(&self) -> bool {
        self.state.ready == Some(true) && self.exit.is_none()
    }

    pub(super) fn asks_for_protection(&self) -> bool {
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

/// The first sign that a pod was leaving.
#[derive(Clone, Debug)]
pub struct Exit {
    pub fate: Fate,
    pub at: Option<Time>,
    /// The same by the API server's clock, in whole seconds.
    pub stated_at: Option<Time>,
    /// How many pods of its Deployment or StatefulSet were still serving just afterwards.
    pub ready_left: Option<u32>,
}

/// When something happened that is seen now. An object gives only whole seconds, so its own time is
/// taken only if the news is late, or comes in a list.
pub(super) fn dated(stated: Option<Time>, live: bool, now: Time) -> Option<Time> {
    stated.filter(|at| !live || now - *at > LAG).or(live.then_some(now))
}
