//! The reasons for which Karpenter disrupts a node voluntarily.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

/// Spelt as in a budget and on Karpenter's gauge.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[strum(ascii_case_insensitive)]
pub enum Reason {
    Empty,
    Drifted,
    Underutilized,
    /// Node repair, which only the newest releases subject to budgets.
    Unhealthy,
}

impl Reason {
    /// Groups the reasons for which `aspect` is the same, in the order of each group's first.
    pub fn grouped_by<T: PartialEq>(reasons: &[Self], aspect: impl Fn(Self) -> T) -> Vec<(Vec<Self>, T)> {
        let mut groups: Vec<(Vec<Self>, T)> = Vec::new();
        for &reason in reasons {
            let own = aspect(reason);
            match groups.iter_mut().find(|(_, shared)| *shared == own) {
                Some((sharing, _)) => sharing.push(reason),
                None => groups.push((vec![reason], own)),
            }
        }
        groups
    }

    pub const ALL: [Self; 4] = [Self::Empty, Self::Drifted, Self::Underutilized, Self::Unhealthy];
    /// Those that every v1 release has, and that a pool's general window covers.
    pub const EXCEPT_REPAIR: [Self; 3] = [Self::Empty, Self::Drifted, Self::Underutilized];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// One value for each reason.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PerReason<T>([T; Reason::ALL.len()]);

impl<T> PerReason<T> {
    pub fn from_fn(value: impl FnMut(Reason) -> T) -> Self {
        Self(Reason::ALL.map(value))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Reason, &T)> {
        Reason::ALL.into_iter().zip(&self.0)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }
}

impl<T> Index<Reason> for PerReason<T> {
    type Output = T;

    fn index(&self, reason: Reason) -> &T {
        &self.0[reason as usize]
    }
}

impl<T> IndexMut<Reason> for PerReason<T> {
    fn index_mut(&mut self, reason: Reason) -> &mut T {
        &mut self.0[reason as usize]
    }
}
