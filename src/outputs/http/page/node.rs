//! One node: why it went, or why it stays.

use maud::{Markup, html};

use super::frame::{self, Frame, prose};
use crate::core::audit::terminations::{Basis, HitPod, Instance, Termination};
use crate::core::auditor::Snapshot;
use crate::core::auditor::attention::{Mending, rule_behind};
use crate::core::basics::Name;
use crate::core::basics::text::list_some;
use crate::core::karpenter::budget::describe;
use crate::outputs::words::holds::ToldHold;
use crate::outputs::words::node::ToldNode;
use crate::outputs::words::runbooks::Runbook;
use crate::outputs::words::{concerns, termination};

fn names(frame: &Frame, node: Option<&Name>, pool: &Name, instance: Option<&Instance>) -> Markup {
    html! {
        p.quiet {
            "NodePool " (frame.pool_link(pool)) " · " @match node { Some(node) => { "Node " span.name { (node) } }, None => "no Node" }
            @if let Some(instance) = instance.and_then(|instance| instance.describe(node)) { " · Instance " span.name { (instance) } }
        }
    }
}

pub fn why(frame: &Frame, snapshot: &Snapshot, answer: &ToldNode) -> Markup {
    html! {
        @if let Some((stage, node)) = answer.stage() {
            h1 { span.word { (node.nodeclaim) } " " (stage) }
            (names(frame, node.node.as_ref(), &node.nodepool, node.instance.as_ref()))
            article.panel {
                p.lead { (prose(&node.summary)) }
                (holds(frame, &node.holds))
                @if let Some(staying) = answer.only_staying() {
                    @for note in staying.occupancy().iter().chain(&staying.notes) { .diagnosis { p { b { "Pods" } (prose(note)) } } }
                    .diagnosis { p { b { "Expiry" } (prose(&staying.expiry)) } }
                }
                @if answer.leaving.is_some() { p.links { (frame.runbook_link(Runbook::DrainStuck)) } }
            }
        }
        @if let Some(termination) = &answer.termination { (went(frame, snapshot, termination, answer.aftermath.as_deref())) }
    }
}

fn holds(frame: &Frame, holds: &[ToldHold]) -> Markup {
    html! {
        @for hold in holds {
            .diagnosis {
                p {
                    b { (hold.heading()) "." } (prose(&hold.explanation))
                    @if let Some(until) = hold.until { " This ends at " (frame.time_and_distance(until)) "." }
                }
                @if !hold.pod_details.is_empty() {
                    ul { @for one in &hold.pod_details {
                        li { span.name { (one.pod) } " of " (frame.workload_link(&one.namespace, &one.workload)) br; (prose(&one.explanation)) }
                    } }
                }
                (frame::commands(&hold.commands))
            }
        }
    }
}

pub fn hit_pods<'a>(frame: &Frame, one: &Termination, pods: impl IntoIterator<Item = &'a HitPod>) -> Markup {
    html! {
        ul { @for pod in pods {
            li {
                span.name { (pod.namespace) "/" (pod.name) } " of " (frame.workload_link(&pod.namespace, &pod.workload))
                @if let Some(fate) = termination::fate(one, pod, frame.reader()) { br; (fate) }
                @if let Some(how) = termination::how_forced(pod) { " " span.badge.warning { "forced" } " " (prose(&how)) }
            }
        } }
    }
}

pub fn went(frame: &Frame, snapshot: &Snapshot, one: &Termination, aftermath: Option<&str>) -> Markup {
    let stored = |text| prose(&termination::stored(text, one, frame.reader()));
    let mending = snapshot.pool(&one.nodepool).and_then(|pool| Mending::of(pool, one.verdict, one.time()));
    let (timeline, grounds) = (&one.evidence.timeline, &one.evidence.grounds);
    html! {
        h1 { span.word { (one.nodeclaim) } " " (termination::verb(one)) ": " (one.cause) " " (frame::verdict(one)) }
        (names(frame, one.node.as_ref(), &one.nodepool, one.instance.as_ref()))
        p.panel.lead { (stored(&one.explanation)) @for more in termination::remarks(one).chain(aftermath.map(Into::into)) { " " (prose(&more)) } }
        @if let Some(mending) = mending { p.panel { @if mending.mended_at().is_some() { span.badge.good { "mended" } " " } (prose(&concerns::mending(mending, frame.reader()))) } }
        (next_steps(frame, snapshot, one))
        .cards {
            article.panel {
                h3 { "Timeline" }
                table.timeline { tbody {
                    @for step in timeline {
                        tr {
                            td { (frame.time(step.at)) }
                            td.wide { (stored(&step.what)) }
                            td { span.badge.info[step.basis == Basis::Inferred] { (step.basis) } }
                        }
                    }
                } }
            }
            @if let Some(pods) = &one.pods {
                article.panel { h3 { "Pods on the node" } .diagnosis { p { (termination::pods_heading(one)) } (hit_pods(frame, one, pods.iter())) } }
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
    let runbook = Runbook::for_verdict(one.verdict).or(one.suspected.and(Some(Runbook::ViolationSuspected)));
    let rule = snapshot.pool(&one.nodepool).and_then(|pool| rule_behind(pool, one.verdict));
    html! {
        @if let Some(runbook) = runbook { p.links { @if let Some(rule) = rule { (frame.fix_link(&one.nodepool, rule)) } (frame.runbook_link(runbook)) } }
    }
}
