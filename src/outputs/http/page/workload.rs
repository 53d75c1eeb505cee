//! One pod or workload: what hit it, and what can next.

use maud::{Markup, html};

use super::frame::{self, Frame};
use super::{node, terminations};
use crate::core::diagnoses::workload::WorkloadAnswer;

pub fn page(frame: &Frame, answer: &WorkloadAnswer) -> Markup {
    html! {
        h1 { span.word { (answer.subject.kind) "/" wbr; (answer.subject.name) } @if let Some(namespace) = &answer.subject.namespace { " in " span.word { (namespace) } } }
        article.panel {
            p.lead { (frame.prose(answer.past())) }
            @for one in &answer.terminations {
                .diagnosis {
                    p { (frame.time_and_distance(one.time())) ", " (frame.node_link(&one.nodeclaim)) " " (one.verb()) ": " (one.cause) " " (frame::verdict(one)) }
                    p.quiet { (frame.prose(&one.explanation)) }
                    (node::hit_pods(frame, answer.subject.hit_by(one)))
                }
            }
            @if let Some(coverage) = &answer.coverage { (terminations::coverage(frame, coverage)) }
        }
        article.panel {
            p.lead { (answer.present()) }
            @for pod in answer.pods.iter().flatten() {
                .diagnosis {
                    p {
                        span.name { (pod.pod) } " on "
                        @match &pod.nodepool { Some(pool) => { (frame.node_link(&pod.node)) " in " (frame.pool_link(pool)) }, None => span.name { (pod.node) } }
                    }
                    p { (frame.prose(&pod.outlook)) @if let Some(protection) = &pod.protection { " " (frame.prose(&protection.explanation)) } }
                }
            }
        }
        @if !answer.advice.is_empty() {
            article.panel { p.lead { "What would protect it:" } @for advice in &answer.advice { .diagnosis { p { (frame.prose(advice)) } } } }
        }
    }
}
