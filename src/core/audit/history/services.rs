//! How many pods of each Deployment and StatefulSet are serving, and when that falls to none.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use foldhash::HashMap;

use super::pod::{Exit, Pod, dated};
use crate::core::basics::Name;
use crate::core::basics::shared::Shared;
use crate::core::basics::time::Time;
use crate::core::karpenter::pods::{Fate, Owner};

const LOSSES_KEPT: usize = 20;
const LOSS_KEPT_FOR: TimeDelta = TimeDelta::hours(1);

/// A pod has stopped serving.
#[derive(Clone, Debug)]
pub struct Loss {
    pub node: Name,
    pub at: Time,
    /// `None` if it only stopped being Ready.
    pub fate: Option<Fate>,
    /// By the API server's clock: when it was evicted, or by when a deleted one had to have stopped.
    pub stated_at: Time,
}

impl Loss {
    /// `None` if it cannot be dated.
    pub(super) fn of(node: &Name, pod: &Pod, now: Time) -> Option<Self> {
        let (at, fate, stated_at) = match pod.exit.as_deref() {
            Some(&Exit { fate: Fate::Deleted, at, .. }) => (at?, Some(Fate::Deleted), pod.state.deleted_at),
            Some(exit) => (exit.at?, Some(exit.fate), exit.stated_at),
            None => (dated(pod.state.ready_changed_at, true, now)?, None, None),
        };
        Some(Self { node: node.clone(), at, fate, stated_at: stated_at.unwrap_or(at) })
    }
}

#[derive(Clone, Debug)]
pub enum Turn {
    /// With the latest pods that it has lost and not replaced, the last at the end.
    Down(Box<[Loss]>),
    /// Since when; `None` if that was not seen.
    Up(Option<Time>),
    /// It has no pod at all.
    Gone,
}

#[derive(Clone, Debug, Default)]
pub struct Service {
    /// Those that are Ready, not being deleted, and on a node that still exists.
    pub serving: u32,
    /// All that are on a node and have not finished.
    placed: u32,
    /// The others, each with the number of the latest list that had it.
    unplaced: BTreeMap<Box<str>, u32>,
    losses: Vec<Loss>,
}

impl Service {
    pub fn unplaced(&self) -> usize {
        self.unplaced.len()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Services(HashMap<Owner, Shared<Service>>);

impl Services {
    pub fn get(&self, owner: &Owner) -> Option<&Service> {
        self.0.get(owner).map(|service| &**service)
    }

    pub fn add_pod(&mut self, owner: &Owner) {
        self.0.entry(owner.clone()).or_default().placed += 1;
    }

    pub fn remove_pod(&mut self, owner: &Owner) -> Option<Turn> {
        self.0.get_mut(owner)?.placed -= 1;
        self.forget_if_empty(owner)
    }

    /// `list` is `None` once the pod has got a node or has gone.
    pub fn set_unplaced(&mut self, owner: &Owner, pod: &str, list: Option<u32>) -> Option<Turn> {
        match list {
            Some(list) => _ = self.0.entry(owner.clone()).or_default().unplaced.insert(pod.into(), list),
            None => _ = self.0.get_mut(owner)?.unplaced.remove(pod)?,
        }
        self.forget_if_empty(owner)
    }

    pub fn gain(&mut self, owner: &Owner, at: Option<Time>) -> Option<Turn> {
        let service = &mut **self.0.get_mut(owner)?;
        service.serving += 1;
        service.losses.drain(..service.losses.len().min(1));
        (service.serving == 1).then_some(Turn::Up(at))
    }

    /// Without a `loss`, it was not seen as it happened.
    pub fn lose(&mut self, owner: &Owner, loss: Option<Loss>) -> Option<Turn> {
        let service = &mut **self.0.get_mut(owner)?;
        service.serving -= 1;
        service.losses.push(loss?);
        service.losses.drain(..service.losses.len().saturating_sub(LOSSES_KEPT));
        (service.serving == 0).then(|| Turn::Down(std::mem::take(&mut service.losses).into()))
    }

    pub fn end_list(&mut self, list: u32) {
        self.0.retain(|_, service| {
            service.unplaced.retain(|_, own| *own == list);
            service.placed > 0 || !service.unplaced.is_empty()
        });
    }

    pub fn forget_old(&mut self, now: Time) {
        for service in self.0.values_mut().filter(|service| service.losses.capacity() > 0) {
            service.losses.retain(|loss| now - loss.at < LOSS_KEPT_FOR);
            service.losses.shrink_to_fit();
        }
    }

    fn forget_if_empty(&mut self, owner: &Owner) -> Option<Turn> {
        self.0.get(owner).filter(|service| service.placed == 0 && service.unplaced.is_empty())?;
        self.0.remove(owner).and(Some(Turn::Gone))
    }
}
