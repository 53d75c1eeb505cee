//! One node: why it went, or why it stays.

use maud::{Markup, html};

use super::frame::{self, Frame};
use crate::core::budget::describe;
use crate::core::diagnoses::why::Answer;
use crate::core::observation::Name;
use crate::core::terminations::{Basis, Instance, Termination};
use crate::core::time::stamp;
use crate::core::words::list_some;

fn names(frame: &Frame, node: Option<&Name>, pool: &Name, instance: Option<&Instance>) -> Markup {
    html! {
        p.quiet {
            "NodePool " (frame.pool_link(pool)) " · " @match node { Some(node) => { "Node " span.name { (node) } }, None => "no Node" }
            @if let Some(instance) = instance.and_then(|instance| instance.describe(node)) { " · Instance " span.name { (instance) } }
        }
    }
}

pub fn why(frame: &Frame, answer: &Answer) -> Markup {
    html! {
        @if let Some(staying) = &answer.staying {
            h1 { (staying.nodeclaim) " is still there" }
            (names(frame, staying.node.as_ref(), &staying.nodepool, staying.instance.as_ref()))
            article.panel {
                p.lead { (staying.summary) }
                @for hold in &staying.holds {
                    .diagnosis {
                        p {
                            b { "Holding " (hold.holds) } (hold.explanation)
                            @if let Some(until) = hold.until { " That ends " (frame.relative(until)) ", at " (stamp(until)) "." }
                        }
                        (frame::commands(&hold.commands))
                    }
                }
                .diagnosis { p { b { "Expiry" } (staying.expiry(answer.at)) } }
            }
        }
        @if let Some(termination) = &answer.termination { (went(frame, termination)) }
    }
}

pub fn went(frame: &Frame, one: &Termination) -> Markup {
    let (timeline, grounds) = (&one.evidence.timeline, &one.evidence.grounds);
    html! {
        h1 { (one.nodeclaim) @if one.deleted_at.is_some() { " went: " } @else { " was marked: " } (one.cause) " " (frame::verdict(one)) }
        (names(frame, one.node.as_ref(), &one.nodepool, one.instance.as_ref()))
        p.panel.lead { (one.explanation) @if let Some(correction) = one.correction() { " " (correction) } }
        .cards {
            article.panel {
                h3 { "Timeline" }
                table { tbody {
                    @for step in timeline {
                        tr {
                            td { time datetime=(stamp(step.at)) { (step.at.format("%-d %b %H:%M:%S UTC")) } }
                            td.wide { (step.what) }
                            td { span.badge.info[step.basis == Basis::Inferred] { (step.basis) } }
                        }
                    }
                } }
            }
            article.panel {
                h3 { "The budgets then" }
                @match grounds.budgets.as_array() {
                    Some(budgets) if budgets.is_empty() => p { "None." },
                    Some(budgets) => ol.budgets start="0" { @for budget in budgets { li { code { (describe::as_written(budget)) } } } },
                    None => p.unknown { "unknown" },
                }
                @if let Some(window) = &grounds.window { .diagnosis { p { b { "Declared window" } (window) } } }
                @if let Some(freeze) = &grounds.freeze { .diagnosis { p { b { "Declared freeze" } (freeze) } } }
                @if let Some(size) = grounds.pool_size {
                    .diagnosis { p { b { "Pool size" } (size) } }
                    .diagnosis { p { b { "Using the budget" } @if grounds.consumer_count == 0 { "No other node, as far as is certain." } (list_some(grounds.consumers.iter(), grounds.consumer_count)) } }
                }
            }
        }
    }
}
