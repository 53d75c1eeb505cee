//! One pod or workload: what hit it, and what can next.

use maud::{Markup, html};

use super::frame::{self, Frame, prose};
use super::{node, terminations};
use crate::core::diagnoses::workload::WorkloadAnswer;

pub fn page(frame: &Frame, answer: &WorkloadAnswer) -> Markup {
    html! {
        h1 { (answer.subject) }
        article.panel {
            p.lead { (prose(answer.past())) }
            @for one in &answer.terminations {
                .diagnosis {
                    p { (frame.relative(one.time())) ", " (frame.node_link(&one.nodeclaim)) " " (one.verb()) ": " (one.cause) " " (frame::verdict(one)) }
                    p.quiet { (one.explanation) }
                    (node::hit_pods(frame, answer.subject.hit_by(one)))
                }
            }
            @if let Some(coverage) = &answer.coverage { (terminations::coverage(coverage)) }
        }
        article.panel {
            p.lead { (answer.present()) }
            @for pod in answer.pods.iter().flatten() {
                .diagnosis {
                    p {
                        span.name { (pod.pod) } " on "
                        @match &pod.nodepool { Some(pool) => { (frame.node_link(&pod.node)) " in " (frame.pool_link(pool)) }, None => span.name { (pod.node) } }
                    }
                    p { (pod.outlook) @if let Some(protection) = &pod.protection { " " (protection.explanation) } }
                }
            }
        }
        @if !answer.advice.is_empty() {
            article.panel { p.lead { "What would protect it:" } @for advice in &answer.advice { .diagnosis { p { (prose(advice)) } } } }
        }
    }
}
