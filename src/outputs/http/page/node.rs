//! One node: why it went, or why it stays.

use maud::{Markup, html};

use super::frame::{self, Frame};
use crate::core::audit::Name;
use crate::core::audit::diagnoses::why::Answer;
use crate::core::audit::terminations::{Basis, Termination};
use crate::core::budget::describe;
use crate::core::time::stamp;
use crate::core::words::list_some;

fn names(frame: &Frame, node: Option<&Name>, pool: &Name) -> Markup {
    html! { p.quiet { "NodePool " (frame.pool_link(pool)) " · " @match node { Some(node) => { "Node " span.name { (node) } }, None => "no Node" } } }
}

pub fn why(frame: &Frame, answer: &Answer) -> Markup {
    html! {
        @if let Some(staying) = &answer.staying {
            h1 { (staying.nodeclaim) " is still there" }
            (names(frame, staying.node.as_ref(), &staying.nodepool))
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
    let evidence = &one.evidence;
    html! {
        h1 { (one.nodeclaim) @if one.deleted_at.is_some() { " went: " } @else { " was marked: " } (one.cause) " " (frame::verdict(one.verdict)) }
        (names(frame, one.node.as_ref(), &one.nodepool))
        p.panel.lead { (one.explanation) }
        .cards {
            article.panel {
                h3 { "Timeline" }
                table { tbody {
                    @for step in &evidence.timeline {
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
                @match evidence.budgets.as_array() {
                    Some(budgets) if budgets.is_empty() => p { "None." },
                    Some(budgets) => ol.budgets start="0" { @for budget in budgets { li { code { (describe::as_written(budget)) } } } },
                    None => p.unknown { "unknown" },
                }
                @if let Some(window) = &evidence.window { .diagnosis { p { b { "Declared window" } (window) } } }
                @if let Some(size) = evidence.pool_size {
                    .diagnosis { p { b { "Pool size" } (size) } }
                    .diagnosis { p { b { "Using the budget" } @if evidence.using_count == 0 { "No other node, as far as is certain." } (list_some(evidence.using.iter(), evidence.using_count)) } }
                }
            }
        }
    }
}
