//! The text of `why` for a pod or a workload.

use super::{BOLD, Screen, risks, verdict};
use crate::core::basics::time::stamp;
use crate::outputs::words::workload::ToldWorkload;
use crate::outputs::words::{Reader, coverage, outages, termination};

pub fn render(answer: &ToldWorkload) -> String {
    let mut out = Screen::stdout();
    out.styled(BOLD, "", &format!("{}, as of {}", answer.subject, stamp(answer.at)));
    let reader = Reader::at(answer.at);
    if let Some(heading) = answer.downtime() {
        out.heading(heading);
        answer.outages.iter().for_each(|one| out.paragraph("- ", &outages::summary(one, reader)));
    }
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
        answer
            .subject
            .hit_by(one)
            .for_each(|pod| out.paragraph("  ", &termination::hit_pod(one, pod, reader)));
        if !answer.subject.is_namespace() {
            out.paragraph("  ", &one.explanation);
        }
    }
    answer.patterns.iter().for_each(|pattern| out.paragraph("", pattern));
    if let Some(observed) = answer.shown_coverage() {
        out.paragraph("", &coverage::describe(observed, reader));
    }
    if answer.subject.is_namespace() && answer.pods.is_some() {
        out.heading(if answer.risks.is_empty() {
            "No risk to its workloads was found."
        } else {
            "What can hurt it next:"
        });
        risks::list(&mut out, &answer.risks, true);
        return out.into_text();
    }
    out.heading(&answer.present());
    for pod in answer.pods.iter().flatten() {
        let pool = pod.nodepool.as_ref().map(|pool| format!(" (NodePool {pool})")).unwrap_or_default();
        out.paragraph("- ", &format!("{} on {}{pool}", pod.pod, pod.node));
        out.paragraph("  ", &pod.outlook);
        pod.protection.iter().for_each(|protection| out.paragraph("  ", &protection.explanation));
    }
    if !answer.risks.is_empty() {
        out.heading("What is at risk:");
        answer.risks.iter().for_each(|risk| out.paragraph("- ", &risk.summary));
    }
    if !answer.advice.is_empty() {
        out.heading("What would help:");
        answer.advice.iter().for_each(|advice| out.paragraph("- ", advice));
        out.commands(answer.fix.iter().flat_map(|fix| fix.lines()));
    }
    out.into_text()
}
