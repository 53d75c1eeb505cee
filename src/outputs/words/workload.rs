//! The answer to `why` for a pod or a workload, in words.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::holds::ToldPod;
use super::reader::Reader;
use super::risks::ToldRisk;
use super::{outages, pods, remedies};
use crate::core::answers::impact::Outage;
use crate::core::answers::subject::Subject;
use crate::core::answers::workload::{NoAnswer, Outlook, RunningPod, WorkloadAnswer};
use crate::core::audit::terminations::Termination;
use crate::core::basics::Name;
use crate::core::basics::text::{NAMED, list_some};
use crate::core::basics::time::Time;
use crate::core::evidence::coverage::Coverage;

#[derive(Debug, Serialize, Deserialize)]
pub struct ToldWorkload {
    pub at: Time,
    pub subject: Subject,
    pub terminations: Vec<Termination>,
    /// When both nodes and pods were watched. `None` for a cluster that was read once.
    pub coverage: Option<Coverage>,
    pub pods: Option<Vec<ToldRunningPod>>,
    pub pod_count: usize,
    pub outages: Vec<Outage>,
    /// What those terminations add up to.
    pub patterns: Vec<String>,
    pub risks: Vec<ToldRisk>,
    pub advice: Vec<String>,
    /// The commands that apply that advice, if it can be written out.
    pub fix: Option<String>,
    /// The pods were read from the cluster, because the exporter sees none.
    #[serde(skip)]
    pub past_lacks_pods: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ToldRunningPod {
    pub pod: String,
    pub node: Name,
    pub nodepool: Option<Name>,
    pub next: Option<Time>,
    pub outlook: String,
    pub protection: Option<ToldPod>,
}

impl ToldWorkload {
    pub fn of(answer: WorkloadAnswer, coverage: Option<Coverage>, reader: Reader) -> Self {
        let running = |one: RunningPod| {
            let mut protection = one.hold.as_ref().and_then(|hold| ToldPod::of(hold, reader));
            if let Some(protection) = &mut protection {
                protection.explanation += &pods::cutoffs(&one.cutoffs, reader);
            }
            ToldRunningPod {
                outlook: outlook(&one, reader),
                pod: one.pod,
                node: one.node,
                nodepool: one.nodepool,
                next: one.next,
                protection,
            }
        };
        Self {
            at: answer.at,
            subject: answer.subject,
            terminations: answer.terminations,
            coverage,
            pods: answer.pods.map(|pods| pods.into_iter().map(running).collect()),
            pod_count: answer.pod_count,
            outages: answer.outages,
            patterns: answer.patterns.iter().map(|one| outages::pattern(one, reader)).collect(),
            risks: answer.risks.iter().map(|risk| ToldRisk::of(risk, reader)).collect(),
            advice: answer.remedy.as_ref().map(remedies::advice).unwrap_or_default(),
            fix: answer.remedy.as_ref().map(remedies::commands).filter(|commands| !commands.is_empty()),
            past_lacks_pods: false,
        }
    }

    /// The heading of the outages. `None` for what cannot have one, and where the next heading says that pods were not watched.
    pub fn downtime(&self) -> Option<&'static str> {
        let can_be_down =
            ["Namespace", "Deployment", "StatefulSet", "Rollout"].contains(&&*self.subject.kind);
        Some(match self.shown_coverage() {
            _ if !self.outages.is_empty() => "The removal of a node caused these outages:",
            Some(coverage) if can_be_down && coverage.gaps.is_empty() => {
                "No removal of a node caused an outage."
            }
            Some(coverage) if can_be_down && !coverage.is_unobserved() => {
                "No outage was seen, but pods were not watched all the time."
            }
            _ => return None,
        })
    }

    /// The heading of the terminations.
    pub fn past(&self) -> &'static str {
        let is_disrupted = |one: &Termination| self.subject.hit_by(one).any(|pod| pod.is_disrupted());
        match (self.terminations.len(), &self.pods) {
            _ if self.subject.kind == "DaemonSet" => {
                "A DaemonSet's pod ends with each node that is removed, and moves nowhere, so no termination lists it."
            }
            (1.., _) if !self.terminations.iter().any(is_disrupted) => {
                "It was not disrupted. It finished by itself before these nodes were removed:"
            }
            (0, None) => {
                "No node termination is known to have disrupted it, but pods are not being watched. To watch them, run `serve --workloads`."
            }
            (0, Some(_)) if self.past_lacks_pods => {
                "Earlier node terminations may have disrupted it, but the exporter sees no pods. To record which pods a termination hits, run `serve --workloads`."
            }
            (0, Some(_)) => {
                "No node termination is known to have disrupted it. The exporter knows only of those that happened while it was watching pods."
            }
            _ if self.terminations.iter().any(|one| one.leaving) => {
                "These node terminations disrupted it, or are still under way on its node:"
            }
            (shown, _) if shown < self.subject.terminations_shown() => {
                "These node terminations disrupted it:"
            }
            _ => "The latest node terminations that disrupted it:",
        }
    }

    /// The heading already says so if pods were never watched.
    pub fn shown_coverage(&self) -> Option<&Coverage> {
        self.coverage.as_ref().filter(|coverage| coverage.since < coverage.until)
    }

    /// The heading of the running pods.
    pub fn present(&self) -> String {
        match &self.pods {
            None => "What can disrupt it next is unknown while pods are not being watched.".into(),
            Some(_) if self.pod_count == 0 => "None of its workload's pods is on a node now.".into(),
            Some(pods) if pods.len() < self.pod_count => {
                format!("The {} of its {} pods that can be disrupted soonest:", pods.len(), self.pod_count)
            }
            Some(_) => "What can happen next:".into(),
        }
    }
}

fn outlook(pod: &RunningPod, reader: Reader) -> String {
    let (is_drifted, drift, consolidation, expiry) = match pod.outlook {
        Outlook::Unmanaged => return "Karpenter does not manage its node.".into(),
        Outlook::Leaving if pod.hold.is_some() => return "Its node is being deleted, and this pod blocks the drain. To let the drain finish, lift the protection or delete the pod yourself.".into(),
        Outlook::Leaving => return "Its node is being deleted.".into(),
        Outlook::Marked => return "Its node is marked for disruption.".into(),
        Outlook::Ahead { is_drifted, drift, consolidation, expiry } => (is_drifted, drift, consolidation, expiry),
    };
    let when = |at: Time| if at <= reader.now { "now".into() } else { format!("from {}", reader.when(at)) };
    let until = if drift.or(consolidation).is_some() { "before it expires" } else { "as things are" };
    let [drift, consolidation] = [drift, consolidation]
        .map(|at| at.filter(|at| expiry.is_none_or(|expiry| *at <= expiry.max(reader.now))));
    let lead = if is_drifted { "Its node has drifted, and" } else { "If its node drifts, it" };
    let sentences = [
        drift.map(|at| format!("{lead} may be replaced {}.", when(at))),
        consolidation.map(|at| format!("Consolidation may remove the node {}.", when(at))),
        drift
            .or(consolidation)
            .is_none()
            .then(|| format!("Neither drift nor consolidation can remove its node {until}.")),
        expiry.map(|at| {
            format!(
                "The node expires at {}, and Karpenter starts to drain it then, whatever the budgets allow.",
                reader.time(at)
            )
        }),
    ];
    sentences.into_iter().flatten().join(" ")
}

pub fn no_answer(subject: &Subject, why: &NoAnswer) -> String {
    match why {
        NoAnswer::Unknown => {
            format!("no {subject} is known. It has no pod on a node, and no recorded termination affected it")
        }
        NoAnswer::Ambiguous(namespaces) => {
            format!(
                "there is a {subject} in each of {}. Give the namespace",
                list_some(namespaces.iter().take(NAMED), namespaces.len())
            )
        }
    }
}
