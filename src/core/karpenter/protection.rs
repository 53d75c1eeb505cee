//! Karpenter's rules for the pods that hold a node, and whether each hold can ever clear.

use std::sync::Arc;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::pods::{Pdb, PodState, PodTraits, Role};
use super::release::Rules;
use crate::core::basics::time::Time;
use crate::core::basics::{Name, duration};

/// A pod that takes longer than this to become Ready is not just starting.
const LONGEST_START: TimeDelta = TimeDelta::minutes(15);

/// In the order in which they apply.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ProtectionKind {
    DoNotDisrupt,
    MultiplePdbs,
    PodDisruptionBudget,
}

/// When a hold ends if nobody acts, the soonest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::EnumDiscriminants)]
#[strum_discriminants(
    name(ClearsKind),
    derive(PartialOrd, Ord, Serialize, Deserialize),
    serde(rename_all = "snake_case")
)]
pub enum Clears {
    Soon,
    At(Time),
    WhenFinished,
    WhenReady,
    /// It may well end by itself, but nothing shows when.
    Unknown,
    Never,
}

impl Clears {
    /// `None` if it has no end that can be counted on.
    pub fn time(self, now: Time) -> Option<Time> {
        match self {
            Self::Soon => Some(now),
            Self::At(time) => Some(time),
            Self::WhenFinished | Self::WhenReady | Self::Unknown | Self::Never => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Protection {
    pub kind: ProtectionKind,
    /// Those that select the pod, unless its annotation is what protects it.
    pub pdbs: Vec<Arc<Pdb>>,
    pub since: Option<Time>,
    pub clears: Clears,
    /// Karpenter marks no node with such a pod, but the API server lets some of them be evicted.
    pub stops_eviction: bool,
}

/// Whether Karpenter evicts such a pod, and waits for it, when it drains a node.
pub fn is_drained(traits: &PodTraits) -> bool {
    traits.role != Role::Static && !traits.tolerates_disruption
}

/// The pod's `do-not-disrupt`, if Karpenter understands it: with its duration, or `None` for "true".
fn annotation(traits: &PodTraits, rules: &Rules) -> Option<Option<TimeDelta>> {
    match traits.do_not_disrupt.as_deref()? {
        "true" => Some(None),
        _ if !rules.has_timed_do_not_disrupt => None,
        other => duration::parse_any(other).filter(|length| !length.is_zero()).map(Some),
    }
}

/// An annotation that does not protect its pod, although it was clearly meant to.
#[derive(Debug)]
pub enum IgnoredAnnotation {
    /// That of `do-not-disrupt`.
    Value {
        value: Name,
        may_be_duration: bool,
    },
    Foreign(&'static (&'static str, &'static str)),
}

impl IgnoredAnnotation {
    pub fn of(traits: &PodTraits, rules: &Rules) -> Option<Self> {
        let Some(value) = traits.do_not_disrupt.clone() else {
            return traits.foreign_annotation.map(Self::Foreign);
        };
        (value != "false" && annotation(traits, rules).is_none())
            .then_some(Self::Value { value, may_be_duration: rules.has_timed_do_not_disrupt })
    }
}

impl Protection {
    /// `pdbs` are those that select the pod.
    pub fn of(
        traits: &PodTraits,
        state: &PodState,
        pdbs: &[Arc<Pdb>],
        rules: &Rules,
        now: Time,
    ) -> Option<Self> {
        if !state.is_active() {
            return None;
        }
        let is_drained = is_drained(traits);
        if let Some(clears) = annotation_clears(traits, state, rules, now) {
            let (kind, since) = (ProtectionKind::DoNotDisrupt, state.started_at);
            return Some(Self { kind, pdbs: Vec::new(), since, clears, stops_eviction: is_drained });
        }
        let blocks = |pdb: &&Arc<Pdb>| {
            pdb.disruptions_allowed == 0 && !(pdb.always_evicts_unready && state.ready == Some(false))
        };
        match pdbs.iter().find(blocks) {
            _ if !is_drained => None,
            // In every release the API server refuses to evict such a pod.
            blocking if pdbs.len() > 1 && (rules.sees_multiple_pdbs || blocking.is_none()) => Some(Self {
                kind: ProtectionKind::MultiplePdbs,
                pdbs: pdbs.into(),
                since: None,
                clears: Clears::Never,
                stops_eviction: !state.is_pending,
            }),
            blocking => {
                let (pdb, is_unready) = (blocking?, state.ready != Some(true));
                let since = pdb.blocking_since.or(state.ready_changed_at.filter(|_| is_unready));
                let clears = match since {
                    _ if never_allows(pdb) || pdbs.len() > 1 => Clears::Never,
                    Some(since) if now - since > LONGEST_START => Clears::WhenReady,
                    _ => Clears::Soon,
                };
                let has_enough = pdb.current_healthy >= pdb.desired_healthy && pdb.desired_healthy > 0;
                let is_let_go = is_unready && pdbs.len() == 1 && (has_enough || pdb.always_evicts_unready);
                Some(Self {
                    kind: ProtectionKind::PodDisruptionBudget,
                    pdbs: vec![pdb.clone()],
                    since,
                    clears,
                    stops_eviction: !state.is_pending && !is_let_go,
                })
            }
        }
    }
}

/// `None` unless `do-not-disrupt` protects the pod now.
fn annotation_clears(traits: &PodTraits, state: &PodState, rules: &Rules, now: Time) -> Option<Clears> {
    match (annotation(traits, rules)?, state.started_at) {
        (Some(length), Some(start)) => (now - start < length).then(|| Clears::At(start + length)),
        (Some(_), None) => Some(Clears::Soon),
        (None, _)
            if traits.workload.as_ref().is_none_or(|name| name.starts_with("Job/"))
                && traits.role == Role::Movable =>
        {
            Some(Clears::WhenFinished)
        }
        (None, _) => Some(Clears::Never),
    }
}

/// Even with every pod Ready.
pub fn never_allows(pdb: &Pdb) -> bool {
    let setting = pdb.setting.as_ref().map(|(field, value)| (*field, &**value));
    matches!(setting, Some(("maxUnavailable", "0" | "0%") | ("minAvailable", "100%")))
        || pdb.desired_healthy >= pdb.expected_pods
}
