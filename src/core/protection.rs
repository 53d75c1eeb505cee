//! Karpenter's rules for the pods that hold a node, and whether each hold can ever clear.

use std::sync::Arc;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::budget::duration;
use super::observation::{Pdb, PodState, PodTraits, Role};
use super::release::{self, Rules};
use super::time::{Time, rough, stamp};
use super::words::{count, list};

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

impl ProtectionKind {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::DoNotDisrupt => "the annotation `karpenter.sh/do-not-disrupt`",
            Self::MultiplePdbs => "more than one PodDisruptionBudget",
            Self::PodDisruptionBudget => "a PodDisruptionBudget that allows no disruption",
        }
    }
}

/// When a hold ends if nobody acts, the soonest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Clears {
    Soon,
    At(Time),
    WhenFinished,
    WhenReady,
    Never,
}

impl Clears {
    /// `None` if it has no end that can be counted on.
    pub fn time(self, now: Time) -> Option<Time> {
        match self {
            Self::Soon => Some(now),
            Self::At(time) => Some(time),
            Self::WhenFinished | Self::WhenReady | Self::Never => None,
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
    /// The pod itself is not Ready.
    is_unready: bool,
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

/// Why the pod's `do-not-disrupt` does not protect it, although it was clearly meant to.
pub fn ignored_annotation(traits: &PodTraits, rules: &Rules) -> Option<String> {
    let value = traits
        .do_not_disrupt
        .as_ref()
        .filter(|value| *value != "false" && annotation(traits, rules).is_none())?;
    let accepted = match rules.has_timed_do_not_disrupt {
        true => "\"true\" or a duration such as \"4h\"".into(),
        false => format!(
            "\"true\"; a duration needs Karpenter {}",
            release::first(|rules| rules.has_timed_do_not_disrupt)
        ),
    };
    Some(format!(
        "Karpenter ignores `karpenter.sh/do-not-disrupt: {value:?}`. The value must be exactly {accepted}."
    ))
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
        let is_unready = state.ready != Some(true);
        if let Some(clears) = annotation_clears(traits, state, rules, now) {
            let kind = ProtectionKind::DoNotDisrupt;
            return Some(Self { kind, pdbs: Vec::new(), since: state.started_at, clears, is_unready });
        }
        let blocks = |pdb: &&Arc<Pdb>| {
            pdb.disruptions_allowed == 0 && !(pdb.always_evicts_unready && state.ready == Some(false))
        };
        let blocking = pdbs.iter().find(blocks);
        let (kind, since, clears) = match blocking {
            _ if !is_drained(traits) => return None,
            // In every release the API server refuses to evict such a pod.
            _ if pdbs.len() > 1 && (rules.sees_multiple_pdbs || blocking.is_none()) => {
                (ProtectionKind::MultiplePdbs, None, Clears::Never)
            }
            Some(pdb) => {
                let since = pdb.blocking_since.or(state.ready_changed_at.filter(|_| is_unready));
                let clears = match since {
                    _ if never_allows(pdb) || pdbs.len() > 1 => Clears::Never,
                    Some(since) if now - since > LONGEST_START => Clears::WhenReady,
                    _ => Clears::Soon,
                };
                return Some(Self {
                    kind: ProtectionKind::PodDisruptionBudget,
                    pdbs: vec![pdb.clone()],
                    since,
                    clears,
                    is_unready,
                });
            }
            None => return None,
        };
        Some(Self { kind, pdbs: pdbs.into(), since, clears, is_unready })
    }

    /// Whether and how it ends, in whole sentences.
    pub fn explain(&self, now: Time) -> String {
        let since = self.since.map(|since| format!(" for {}", rough(now - since))).unwrap_or_default();
        match (self.kind, &self.pdbs[..], self.clears) {
            (ProtectionKind::PodDisruptionBudget, [pdb], clears) => {
                let setting = pdb
                    .setting
                    .as_ref()
                    .map(|(field, value)| format!(" ({field}: {value})"))
                    .unwrap_or_default();
                let (ready, pods) = (pdb.current_healthy, count(pdb.expected_pods, "pod"));
                let outlook = match clears {
                    Clears::Never if !never_allows(pdb) => {
                        "Another PodDisruptionBudget selects the pod too, so the pod can never be evicted.".into()
                    }
                    Clears::Never if pdb.expected_pods == 0 => {
                        "It will never allow one, because it expects 0 pods. That happens when the pods have no owner that can be scaled."
                            .into()
                    }
                    Clears::Never => {
                        format!("It will never allow one: it covers {pods}, and permits no eviction even when all are Ready.")
                    }
                    Clears::WhenReady if self.is_unready => format!(
                        "Only {ready} of {pods} are Ready, and this one is not. Fix the pod, or set `unhealthyPodEvictionPolicy: AlwaysAllow`."
                    ),
                    Clears::WhenReady => format!(
                        "Only {ready} of {pods} are Ready, and it will allow none until more are."
                    ),
                    _ => format!("It will allow one when more pods are Ready. So far {ready} of {pods} are."),
                };
                format!(
                    "The PodDisruptionBudget {}{setting} has allowed no disruption{since}. {outlook}",
                    pdb.name
                )
            }
            (ProtectionKind::MultiplePdbs, pdbs, _) => format!(
                "The PodDisruptionBudgets {} all select this pod. Kubernetes never evicts such a pod, whatever they allow.",
                list(pdbs.iter().map(|pdb| &pdb.name))
            ),
            (_, _, Clears::At(end)) => {
                format!("Its do-not-disrupt annotation runs out at {} (in {}).", stamp(end), rough(end - now))
            }
            (_, _, Clears::Soon) => {
                "The duration in its do-not-disrupt annotation starts to count only when the pod starts."
                    .into()
            }
            (_, _, Clears::WhenFinished) => {
                format!(
                    "It has had the do-not-disrupt annotation{since}, which protects it until it finishes."
                )
            }
            _ => format!(
                "It has had the do-not-disrupt annotation{since}, which protects it until the annotation or the pod is removed."
            ),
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
fn never_allows(pdb: &Pdb) -> bool {
    let setting = pdb.setting.as_ref().map(|(field, value)| (*field, &**value));
    matches!(setting, Some(("maxUnavailable", "0" | "0%") | ("minAvailable", "100%")))
        || pdb.desired_healthy >= pdb.expected_pods
}
