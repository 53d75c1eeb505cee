//! The text of `why` for a pod or a workload.

use super::{BOLD, heading, paragraph, styled_paragraph, verdict};
use crate::core::diagnoses::workload::WorkloadAnswer;
use crate::core::time::stamp;

pub fn render(answer: &WorkloadAnswer) -> String {
    let mut out = String::new();
    styled_paragraph(&mut out, BOLD, "", &format!("{}, as of {}", answer.subject, stamp(answer.at)));
    heading(&mut out, answer.past());
    for one in &answer.terminations {
        let title = format!(
            "{} {} {}: {}, {}",
            stamp(one.time()),
            one.nodeclaim,
            one.verb(),
            one.cause,
            verdict(one)
        );
        paragraph(&mut out, "- ", &title);
        answer.subject.hit_by(one).for_each(|pod| paragraph(&mut out, "  ", &pod.describe()));
        paragraph(&mut out, "  ", &one.explanation);
    }
    answer.coverage.iter().for_each(|coverage| paragraph(&mut out, "", &coverage.describe()));
    heading(&mut out, &answer.present());
    for pod in answer.pods.iter().flatten() {
        let pool = pod.nodepool.as_ref().map(|pool| format!(" (NodePool {pool})")).unwrap_or_default();
        paragraph(&mut out, "- ", &format!("{} on {}{pool}", pod.pod, pod.node));
        paragraph(&mut out, "  ", &pod.outlook);
        pod.protection.iter().for_each(|protection| paragraph(&mut out, "  ", &protection.explanation));
    }
    if !answer.advice.is_empty() {
        heading(&mut out, "What would protect it:");
        answer.advice.iter().for_each(|advice| paragraph(&mut out, "- ", advice));
    }
    out
}
