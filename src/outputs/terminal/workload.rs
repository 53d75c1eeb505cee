//! The text of `why` for a pod or a workload.

use super::{BOLD, Screen, verdict};
use crate::core::basics::time::stamp;
use crate::outputs::words::workload::ToldWorkload;
use crate::outputs::words::{Reader, coverage, termination};

pub fn render(answer: &ToldWorkload) -> String {
    let mut out = Screen::stdout();
    out.styled(BOLD, "", &format!("{}, as of {}", answer.subject, stamp(answer.at)));
    out.heading(answer.past());
    for one in &answer.terminations {
        let title = format!(
            "{} {} {}: {}, {}",
            stamp(one.time()),
            one.nodeclaim,
            termination::verb(one),
            one.cause,
            verdict(one)
        );
        out.paragraph("- ", &title);
        answer.subject.hit_by(one).for_each(|pod| out.paragraph("  ", &termination::hit_pod(pod)));
        out.paragraph("  ", &one.explanation);
    }
    if let Some(observed) = answer.shown_coverage() {
        out.paragraph("", &coverage::describe(observed, Reader::at(answer.at)));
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
