//! The pod or the workload that a question is about.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::core::audit::terminations::{HitPod, Termination};
use crate::core::basics::Name;

/// The kinds that can be asked about, each with the other names that kubectl takes for it.
const KINDS: [(&str, &[&str]); 6] = [
    ("Pod", &["po"]),
    ("Deployment", &["deploy"]),
    ("StatefulSet", &["sts"]),
    ("Job", &[]),
    ("ReplicaSet", &["rs"]),
    ("Rollout", &[]),
];

/// A pod or a workload.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Subject {
    pub kind: Name,
    pub name: Name,
    /// `None` for any.
    pub namespace: Option<Name>,
}

impl Subject {
    /// `kind` is as kubectl takes or prints it, such as `deploy` or `deployment.apps`.
    pub fn new(kind: &str, name: &str, namespace: Option<&str>) -> Option<Self> {
        let typed = kind.split('.').next()?.to_lowercase();
        let is_meant = |(kind, short): &&(&str, &[&str])| {
            short.contains(&&*typed) || kind.eq_ignore_ascii_case(typed.strip_suffix('s').unwrap_or(&typed))
        };
        Some(Self {
            kind: KINDS.iter().find(is_meant)?.0.into(),
            name: name.into(),
            namespace: namespace.map(Into::into),
        })
    }

    pub fn is_pod(&self) -> bool {
        self.kind == "Pod"
    }

    pub fn matches(&self, namespace: &str, pod: &str, workload: Option<&str>) -> bool {
        self.namespace.as_ref().is_none_or(|own| own == namespace)
            && match self.is_pod() {
                true => self.name == pod,
                false => {
                    workload.and_then(|workload| workload.split_once('/')) == Some((&self.kind, &self.name))
                }
            }
    }

    pub fn hit_by<'a>(&self, termination: &'a Termination) -> impl Iterator<Item = &'a HitPod> {
        termination
            .hit_pods()
            .iter()
            .filter(|pod| self.matches(&pod.namespace, &pod.name, Some(&pod.workload)))
    }

    /// The workload of a pod that was disrupted, which may have other pods now.
    pub fn workload_in(&self, terminations: &[Termination]) -> Option<Self> {
        let pod = self.hit_by(terminations.first()?).next()?;
        let (kind, name) = pod.workload.split_once('/')?;
        Some(Self { kind: kind.into(), name: name.into(), namespace: Some(pod.namespace.clone()) })
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in {namespace}"))
    }
}
