//! One pod or workload: what hit it, and what can next.

use maud::{Markup, html};

use super::frame::{self, Frame, prose};
use super::{node, terminations};
use crate::outputs::words::termination;
use crate::outputs::words::workload::ToldWorkload;

pub fn page(frame: &Frame, answer: &ToldWorkload) -> Markup {
    html! {
        h1 { span.word { (answer.subject.kind) "/" wbr; (answer.subject.name) } @if let Some(namespace) = &answer.subject.namespace { " in " span.word { (namespace) } } }
        article.panel {
            p.lead { (prose(answer.past())) }
            @for one in &answer.terminations {
                .diagnosis {
                    p { (frame.time_and_distance(one.time())) ", " (frame.node_link(&one.nodeclaim)) " " (termination::verb(one)) ": " (one.cause) " " (frame::verdict(one)) }
                    p.quiet { (prose(&termination::stored(&one.explanation, one, frame.reader()))) }
                    (node::hit_pods(frame, answer.subject.hit_by(one)))
                }
            }
            @if let Some(coverage) = answer.shown_coverage() { (terminations::coverage(frame, coverage)) }
        }
        article.panel {
            p.lead { (answer.present()) }
            @for pod in answer.pods.iter().flatten() {
                .diagnosis {
                    p {
                        span.name { (pod.pod) } " on "
                        @match &pod.nodepool { Some(pool) => { (frame.node_link(&pod.node)) " in " (frame.pool_link(pool)) }, None => span.name { (pod.node) } }
                    }
                    p { (prose(&pod.outlook)) @if let Some(protection) = &pod.protection { " " (prose(&protection.explanation)) } }
                }
            }
        }
        @if !answer.advice.is_empty() {
            article.panel { p.lead { "What would protect it:" } @for advice in &answer.advice { .diagnosis { p { (prose(advice)) } } } }
        }
    }
}
