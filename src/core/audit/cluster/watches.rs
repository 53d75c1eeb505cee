//! Whether each watch is current, and since when it has missed nothing.

use crate::core::audit::Kind;
use crate::core::time::Time;

#[derive(Debug, Default)]
pub struct Watch {
    pub synced_at: Option<Time>,
    /// Rises with every gap. An object with an older round was missing from the latest list.
    pub round: u32,
    pub error: Option<String>,
}

#[derive(Debug, Default)]
pub struct Watches([Watch; 4]);

impl Watches {
    pub fn get(&self, kind: Kind) -> &Watch {
        &self.0[kind as usize]
    }

    pub fn is_synced(&self, kind: Kind) -> bool {
        self.get(kind).synced_at.is_some()
    }

    pub fn unbroken_since(&self, kind: Kind, time: Time) -> bool {
        self.get(kind).synced_at.is_some_and(|synced| synced <= time)
    }

    pub fn synced(&mut self, kind: Kind, now: Time) {
        let watch = &mut self.0[kind as usize];
        watch.synced_at.get_or_insert(now);
        watch.error = None;
    }

    /// Ends its unbroken time without a new list. Returns whether it was synced.
    pub fn suspend(&mut self, kind: Kind) -> bool {
        self.0[kind as usize].synced_at.take().is_some()
    }

    pub fn broke(&mut self, kind: Kind, error: Option<String>) {
        let watch = &mut self.0[kind as usize];
        *watch = Watch { synced_at: None, round: watch.round.wrapping_add(1), error };
    }
}
