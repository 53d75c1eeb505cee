//! The answer to `why` for a pod or a workload, in words.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::holds::ToldPod;
use super::pods;
use super::reader::Reader;
use crate::core::answers::subject::Subject;
use crate::core::answers::workload::{Advice, Outlook, RunningPod, TERMINATIONS_SHOWN, WorkloadAnswer};
use crate::core::audit::terminations::Termination;
use crate::core::basics::Name;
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
    pub advice: Vec<String>,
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
            advice: answer.advice.iter().map(advice).collect(),
            past_lacks_pods: false,
        }
    }

    /// The heading of the terminations.
    pub fn past(&self) -> &'static str {
        match (self.terminations.len(), &self.pods) {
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
            (1..TERMINATIONS_SHOWN, _) => "These node terminations disrupted it:",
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

fn advice(advice: &Advice) -> String {
    let text = match advice {
        Advice::MendAnnotation(annotation) => return pods::ignored(annotation),
        Advice::Pdb => {
            "A PodDisruptionBudget with `maxUnavailable: 1`, on a workload with two or more replicas, keeps the others running while one is moved."
        }
        Advice::Annotation => {
            "The annotation `karpenter.sh/do-not-disrupt: \"true\"` on the pod blocks drift and consolidation of its node until the pod ends. It suits a job. On a pod that never ends, it keeps the node from being replaced when it drifts."
        }
        Advice::MindGracePeriod => {
            "Its node has a terminationGracePeriod, so Karpenter replaces the node for drift whatever protects the pod, and deletes the pod when that period ends."
        }
        Advice::NeverExpire => {
            "Expiry ignores budgets. With `expireAfter: Never` on the pool, only drift replaces old nodes."
        }
        Advice::OnDemand => {
            "Nothing protects against an interruption. A nodeSelector of `karpenter.sh/capacity-type: on-demand` avoids spot interruptions."
        }
        Advice::Window => {
            "To choose the hours in which it can be moved, give its NodePool a disruption window with `karpenter-audit plan`."
        }
    };
    text.into()
}
