//! The pod or the workload that a question is about.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::core::audit::terminations::{HitPod, Termination};
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::pods::cron_job_of;

/// The kinds that can be asked about, each with the other names that kubectl takes for it.
const KINDS: [(&str, &[&str]); 9] = [
    ("Pod", &["po"]),
    ("Deployment", &["deploy"]),
    ("StatefulSet", &["sts"]),
    ("Job", &[]),
    ("ReplicaSet", &["rs"]),
    ("Rollout", &[]),
    ("CronJob", &["cj"]),
    ("DaemonSet", &["ds"]),
    ("Namespace", &["ns"]),
];

/// A pod, a workload or a whole namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
        let kind = KINDS.iter().find(is_meant)?.0;
        let namespace = if kind == "Namespace" { Some(name) } else { namespace };
        Some(Self { kind: kind.into(), name: name.into(), namespace: namespace.map(Into::into) })
    }

    pub fn is_pod(&self) -> bool {
        self.kind == "Pod"
    }

    pub fn is_namespace(&self) -> bool {
        self.kind == "Namespace"
    }

    pub fn is_cron_job(&self) -> bool {
        self.kind == "CronJob"
    }

    /// How many of the terminations that hit it are given.
    pub fn terminations_shown(&self) -> usize {
        if self.is_namespace() { 50 } else { 10 }
    }

    /// A drain can take a pod long after the mark, which is the time of the termination.
    pub fn was_hit_since(&self, termination: &Termination, since: Time) -> bool {
        let left_since =
            |pod: &HitPod| pod.left_at.or(termination.gone_at).map_or(termination.leaving, |at| at >= since);
        termination.time() >= since || self.hit_by(termination).any(left_since)
    }

    pub fn matches(&self, namespace: &str, pod: &str, workload: Option<&str>) -> bool {
        self.namespace.as_ref().is_none_or(|own| own == namespace)
            && match &*self.kind {
                "Namespace" => true,
                "Pod" => self.name == pod,
                "CronJob" => workload.and_then(cron_job_of) == Some(&self.name),
                kind => workload.and_then(|workload| workload.split_once('/')) == Some((kind, &self.name)),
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
        self.namespace
            .iter()
            .filter(|_| !self.is_namespace())
            .try_for_each(|namespace| write!(f, " in {namespace}"))
    }
}
