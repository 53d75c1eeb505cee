//! One pool: as a card on the status page, and as a page of its own.

use maud::{Markup, html};

use super::frame::{self, Frame, known, prose};
use super::{overview, rollout, terminations, week};
use crate::core::audit::attention::{Concern, Urgency};
use crate::core::audit::{PoolView, ReasonView};
use crate::core::budget::{Allowed, Draft, describe};
use crate::core::diagnoses::repair::Stage;
use crate::core::gauge::MismatchKind;
use crate::core::lint::{Finding, Severity};
use crate::core::rollout::NamedNode;
use crate::core::words::{capitalized, count};
use crate::outputs::http::history::Listed;

/// Karpenter 1.0 subtracts from this as from any other allowance.
const NEARLY_UNLIMITED: i64 = i32::MAX as i64 - 1_000_000;

fn own<'a>(view: &PoolView, concerns: &'a [Concern]) -> impl Iterator<Item = &'a Concern> {
    concerns.iter().filter(|concern| concern.nodepool.as_ref() == Some(&view.name))
}

pub fn card(frame: &Frame, view: &PoolView, concerns: &[Concern]) -> Markup {
    let worst =
        own(view, concerns).map(|concern| concern.severity).min().filter(|worst| *worst < Urgency::Info);
    html! {
        article.panel {
            h3 { (frame.pool_link(&view.name)) (size(view)) @if let Some(worst) = worst { span.badge.(worst) { (worst) } } }
            (allowances(frame, view))
            (weeks(frame, view))
            (diagnoses(frame, view))
            @for finding in view.findings.iter().filter(|finding| finding.severity > Severity::Note) {
                details.diagnosis { summary { (finding_title(finding)) } (finding_body(finding)) }
            }
        }
    }
}

pub fn page(frame: &Frame, view: &PoolView, concerns: &[Concern], recent: &Listed) -> Markup {
    let spec = view.spec.as_deref();
    html! {
        h1 { (view.name) " " (size(view)) }
        (overview::concern_list(frame, own(view, concerns).filter(|concern| concern.severity < Urgency::Info)))
        .cards {
            article.panel { h3 { "Now and this week" } (allowances(frame, view)) (weeks(frame, view)) (diagnoses(frame, view)) }
            article.panel {
                h3 { "Budgets" }
                @let written = spec.and_then(|spec| spec.disruption()["budgets"].as_array());
                @if spec.is_none() { p { (known(None::<u8>)) } } @else if written.is_none_or(Vec::is_empty) { p { "None, so nothing is limited." } }
                ol.budgets start="0" {
                    @for (index, budget) in written.into_iter().flatten().enumerate() {
                        li {
                            code { (describe::as_written(budget)) }
                            @if let Some(Ok(budgets)) = spec.map(|spec| &spec.policy.budgets) { br; span.quiet { (capitalized(&describe::activity(&budgets.all()[index]))) } }
                        }
                    }
                }
                @for finding in view.findings.iter() { .diagnosis { p { (finding_title(finding)) } (finding_body(finding)) } }
            }
        }
        h2 { "Recent terminations" }
        (terminations::recent(frame, recent, &view.name))
    }
}

fn size(view: &PoolView) -> Markup {
    html! { small { @match view.size { Some(size) => (count(size, "node")), None => { "size " (known(None::<u8>)) } } } }
}

fn allowances(frame: &Frame, view: &PoolView) -> Markup {
    let Some(spec) = &view.spec else {
        return html! { p.quiet { "This NodePool is deleted, or cannot be read just now." } };
    };
    html! {
        table.allowances {
            thead { tr { th { "Reason" } th { "Allowed" } th { "Left" } th { "Karpenter says" } th { "Changes" } } }
            tbody {
                @for (&reason, seen) in &view.reasons {
                    tr.quiet[spec.rules_out(reason).is_some()] title=[spec.rules_out(reason)] {
                        th { (reason) }
                        td { (known(seen.expected.map(allowed))) }
                        td { (known(seen.remaining)) }
                        td { (reported(seen)) }
                        td { @match seen.next_change { Some(at) => (frame.relative(at)), None => span.quiet { @if spec.policy.budgets.is_ok() { "never" } @else { (known(None::<u8>)) } } } }
                    }
                }
            }
        }
    }
}

fn allowed(allowed: Allowed) -> Markup {
    html! { @match allowed.nodes() { None => b.unlimited { "unlimited" }, Some(0) => b.frozen { "0" }, Some(nodes) => b { (nodes) } } }
}

fn reported(seen: &ReasonView) -> Markup {
    html! {
        @match (seen.reported, seen.mismatch.flatten()) {
            (None, Some(MismatchKind::Absent)) => span.unknown title="Karpenter writes a reason only while it has candidates" { "absent" },
            (value, kind) => {
                (known(value.map(|value| if value > NEARLY_UNLIMITED { "unlimited".into() } else { value.to_string() })))
                @if let Some(kind) = kind { " " span.badge.warning[kind == MismatchKind::Wrong] { (kind) } }
            }
        }
    }
}

fn weeks(frame: &Frame, view: &PoolView) -> Markup {
    html! {
        @if let Some((spec, now)) = view.spec.as_ref().zip(frame.now) {
            @if let Err(why) = &spec.policy.budgets { p.diagnosis { b { "Not judged" } (capitalized(&why.to_string())) "." } }
            @for one in view.weeks(now) { (week::picture(&one, spec.zone())) }
        }
    }
}

fn diagnoses(frame: &Frame, view: &PoolView) -> Markup {
    let now = frame.now.unwrap_or_default();
    let more = |named: usize, total: usize| html! { @if total > named { li.quiet { "and " (total - named) " more" } } };
    html! {
        @if let Some((repair, summary)) = view.repair.as_ref().and_then(|repair| Some((repair, repair.summary()?))) {
            .diagnosis {
                p { b { "Health" } (summary) @if let Some(held) = repair.held_summary(now) { " " (held) } }
                ul {
                    @for one in &repair.first { li { (frame.node_link(one.nodeclaim.as_ref().unwrap_or(&one.node))) " " span.quiet { (one.condition) ", " @if one.stage == Stage::Waiting { "due " (frame.relative(one.due)) } @else { (one.stage) } br; span.name { (one.node) } } } }
                    (more(repair.first.len(), repair.unhealthy))
                }
                (frame::commands(&repair.commands))
            }
        }
        @if !view.consumers.is_empty() {
            details.diagnosis {
                summary { b { "In use" } "The budget is being used by " (count(view.consuming.unwrap_or_default(), "node")) "." }
                ul {
                    @for one in &view.consumers { li { (frame.node_link(&one.node)) " " span.quiet { (one.state) } } }
                    (more(view.consumers.len(), view.consuming.unwrap_or_default() as usize))
                }
            }
        }
        @if let Some(summary) = view.drift.as_ref().and_then(|drift| drift.summary(now)) { .diagnosis { p { b { "Drift" } (summary) " " a href={ (frame.root) "rollout" } { "When will it end?" } } } }
        @if let Some(held) = &view.held {
            @for stall in &held.stalls { .diagnosis { p { b { "Stalled" } (stall.summary) } } }
            (rollout::nodes(frame, &NamedNode::all(view), held.nodes.len()))
        }
        @if let Some(found) = &view.replacement_loop { .diagnosis { p { b { "Loop" } (found.summary) } } }
        @if let Some((expiring, summary)) = view.expiring.as_ref().and_then(|expiring| Some((expiring, expiring.summary(now)?))) {
            details.diagnosis {
                summary { b { "Expiry" } (summary) }
                ul {
                    @for one in &expiring.first { li { (frame.node_link(&one.node)) " " span.quiet { (frame.relative(one.at)) } } }
                    (more(expiring.first.len(), expiring.nodes))
                }
            }
        }
        @if let Some(summary) = view.churn.summary() { .diagnosis { p { b { "Churn" } (prose(&summary)) } } }
    }
}

fn finding_title(finding: &Finding) -> Markup {
    html! { b { "Lint " (finding.severity) } (prose(&capitalized(&finding.title))) ". " span.badge { (finding.rule) } }
}

fn finding_body(finding: &Finding) -> Markup {
    html! {
        p { (prose(&finding.effect)) " " (prose(&finding.whole_advice())) }
        @if let Some(fix) = &finding.fix { pre { "budgets:\n  " (Draft::yaml(fix).join("\n  ")) } }
    }
}
