//! One node: why it went, or why it stays.

use maud::{Markup, html};

use super::frame::{self, Frame};
use crate::core::audit::{Mending, Snapshot, attention};
use crate::core::budget::describe;
use crate::core::diagnoses::holds::Hold;
use crate::core::diagnoses::why::Answer;
use crate::core::observation::Name;
use crate::core::terminations::{Basis, HitPod, Instance, Termination};
use crate::core::words::list_some;

fn names(frame: &Frame, node: Option<&Name>, pool: &Name, instance: Option<&Instance>) -> Markup {
    html! {
        p.quiet {
            "NodePool " (frame.pool_link(pool)) " · " @match node { Some(node) => { "Node " span.name { (node) } }, None => "no Node" }
            @if let Some(instance) = instance.and_then(|instance| instance.describe(node)) { " · Instance " span.name { (instance) } }
        }
    }
}

pub fn why(frame: &Frame, snapshot: &Snapshot, answer: &Answer) -> Markup {
    html! {
        @if let Some(staying) = answer.only_staying() {
            h1 { span.word { (staying.nodeclaim) } " is still there" }
            (names(frame, staying.node.as_ref(), &staying.nodepool, staying.instance.as_ref()))
            article.panel {
                p.lead { (frame.prose(&staying.summary)) }
                (holds(frame, &staying.holds))
                @for note in staying.occupancy().iter().chain(&staying.notes) { .diagnosis { p { b { "Pods" } (frame.prose(note)) } } }
                .diagnosis { p { b { "Expiry" } (frame.prose(&staying.expiry(answer.at))) } }
            }
        }
        @if let Some(marked) = &answer.marked {
            h1 { span.word { (marked.nodeclaim) } " is marked, but still there" }
            (names(frame, marked.node.as_ref(), &marked.nodepool, marked.instance.as_ref()))
            article.panel { p.lead { (frame.prose(&marked.summary)) } (holds(frame, &marked.holds)) }
        }
        @if let Some(leaving) = &answer.leaving {
            h1 { span.word { (leaving.nodeclaim) } " is leaving, but still there" }
            (names(frame, leaving.node.as_ref(), &leaving.nodepool, leaving.instance.as_ref()))
            article.panel { p.lead { (frame.prose(&leaving.summary)) } (holds(frame, &leaving.holds)) p.links { (frame.runbook_link("DrainStuck")) } }
        }
        @if let Some(termination) = &answer.termination { (went(frame, snapshot, termination)) }
    }
}

fn holds(frame: &Frame, holds: &[Hold]) -> Markup {
    html! {
        @for hold in holds {
            .diagnosis {
                p {
                    b { (hold.heading()) "." } (frame.prose(&hold.explanation))
                    @if let Some(until) = hold.until { " This ends at " (frame.time_and_distance(until)) "." }
                }
                @if !hold.pod_details.is_empty() {
                    ul { @for one in &hold.pod_details {
                        @let namespace = one.pod.split('/').next().unwrap_or_default();
                        li { span.name { (one.pod) } " of " (frame.workload_link(namespace, &one.workload)) br; (frame.prose(&one.explanation)) }
                    } }
                }
                (frame::commands(&hold.commands))
            }
        }
    }
}

pub fn hit_pods<'a>(frame: &Frame, pods: impl IntoIterator<Item = &'a HitPod>) -> Markup {
    html! {
        ul { @for pod in pods {
            li {
                span.name { (pod.namespace) "/" (pod.name) } " of " (frame.workload_link(&pod.namespace, &pod.workload))
                @if let Some(how) = pod.how_forced() { " " span.badge.warning { "forced" } " " (frame.prose(&how)) }
            }
        } }
    }
}

pub fn went(frame: &Frame, snapshot: &Snapshot, one: &Termination) -> Markup {
    let mending =
        snapshot.pool(&one.nodepool).and_then(|pool| Mending::of(pool, one.verdict, one.time(), snapshot.at));
    let (timeline, grounds) = (&one.evidence.timeline, &one.evidence.grounds);
    html! {
        h1 { span.word { (one.nodeclaim) } " " (one.verb()) ": " (one.cause) " " (frame::verdict(one)) }
        (names(frame, one.node.as_ref(), &one.nodepool, one.instance.as_ref()))
        p.panel.lead { (frame.prose(&one.explanation)) @if let Some(correction) = one.correction() { " " (frame.prose(&correction)) } }
        @if let Some(mending) = mending { p.panel { @if mending.mended_at.is_some() { span.badge.good { "mended" } " " } (frame.prose(&mending.sentence)) } }
        (next_steps(frame, snapshot, one))
        .cards {
            article.panel {
                h3 { "Timeline" }
                table.timeline { tbody {
                    @for step in timeline {
                        tr {
                            td { (frame.time(step.at)) }
                            td.wide { (frame.prose(&step.what)) }
                            td { span.badge.info[step.basis == Basis::Inferred] { (step.basis) } }
                        }
                    }
                } }
            }
            @if let Some(pods) = &one.pods {
                article.panel { h3 { "Pods on the node" } .diagnosis { p { (one.pods_heading()) } (hit_pods(frame, pods)) } }
            }
            article.panel {
                h3 { "The budgets at that time" }
                @match grounds.budgets.as_array() {
                    Some(budgets) if budgets.is_empty() => p { "The pool had no budgets." },
                    Some(budgets) => ol.budgets start="0" { @for budget in budgets { li { code { (describe::as_written(budget)) } } } },
                    None => p.unknown { "unknown" },
                }
                @if let Some(window) = &grounds.window { .diagnosis { p { b { "Declared window" } (window) } } }
                @if let Some(freeze) = &grounds.freeze { .diagnosis { p { b { "Declared freeze" } (freeze) } } }
                @if let Some(size) = grounds.pool_size {
                    .diagnosis { p { b { "Pool size" } (size) } }
                    .diagnosis { p { b { "Using the budget" } @if grounds.consumer_count == 0 { "No other node is known to have been using it." } (list_some(grounds.consumers.iter(), grounds.consumer_count)) } }
                }
            }
        }
    }
}

fn next_steps(frame: &Frame, snapshot: &Snapshot, one: &Termination) -> Markup {
    let alert = attention::alert_on(one.verdict).or(one.suspected.map(|_| "ViolationSuspected"));
    let rule = snapshot.pool(&one.nodepool).and_then(|pool| attention::rule_behind(pool, one.verdict));
    html! {
        @if let Some(alert) = alert { p.links { @if let Some(rule) = rule { (frame.fix_link(&one.nodepool, rule)) } (frame.runbook_link(alert)) } }
    }
}
