//! The text of `why` for a pod or a workload.

use super::{BOLD, Screen, verdict};
use crate::core::diagnoses::workload::WorkloadAnswer;
use crate::core::time::stamp;

pub fn render(answer: &WorkloadAnswer) -> String {
    let mut out = Screen::stdout();
    out.styled(BOLD, "", &format!("{}, as of {}", answer.subject, stamp(answer.at)));
    out.heading(answer.past());
    for one in &answer.terminations {
        let title = format!(
            "{} {} {}: {}, {}",
            stamp(one.time()),
            one.nodeclaim,
            one.verb(),
            one.cause,
            verdict(one)
        );
        out.paragraph("- ", &title);
        answer.subject.hit_by(one).for_each(|pod| out.paragraph("  ", &pod.describe()));
        out.paragraph("  ", &one.explanation);
    }
    // That the nodes were observed says nothing of the pods on them.
    if let Some(coverage) = &answer.coverage
        && !answer.past_lacks_pods
    {
        out.paragraph("", &coverage.describe());
    }
    out.heading(&answer.present());
    for pod in answer.pods.iter().flatten() {
        let pool = pod.nodepool.as_ref().map(|pool| format!(" (NodePool {pool})")).unwrap_or_default();
        out.paragraph("- ", &format!("{} on {}{pool}", pod.pod, pod.node));
        out.paragraph("  ", &pod.outlook);
        pod.protection.iter().for_each(|protection| out.paragraph("  ", &protection.explanation));
    }
    if !answer.advice.is_empty() {
        out.heading("What would protect it:");
        answer.advice.iter().for_each(|advice| out.paragraph("- ", advice));
    }
    out.into_text()
}
