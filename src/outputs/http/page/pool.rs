//! One pool: as a card on the status page, and as a page of its own.

use chrono_tz::Tz;
use maud::{Markup, html};

use super::frame::{self, Frame, known};
use super::{allowances, finding, hours, overview, past_week, rollout, terminations, week};
use crate::core::audit::PoolView;
use crate::core::audit::attention::{Concern, Urgency};
use crate::core::budget::describe;
use crate::core::coverage::Coverage;
use crate::core::diagnoses::repair::Stage;
use crate::core::lint::Severity;
use crate::core::past_week::PastWeek;
use crate::core::rollout::NamedNode;
use crate::core::words::{capitalized, count, url_segment};
use crate::outputs::http::history::Listed;

fn own<'a>(view: &PoolView, concerns: &'a [Concern]) -> impl Iterator<Item = &'a Concern> {
    concerns.iter().filter(|concern| concern.nodepool.as_ref() == Some(&view.name))
}

pub fn card(frame: &Frame, view: &PoolView, concerns: &[Concern]) -> Markup {
    let worst =
        own(view, concerns).map(|concern| concern.severity).min().filter(|worst| *worst < Urgency::Info);
    html! {
        article.panel {
            h3 { (frame.pool_link(&view.name)) (size(view)) @if let Some(worst) = worst { span.badge.(worst) { (worst) } } }
            (allowances::table(frame, view))
            (weeks(frame, view))
            p.hours { a href={ (frame.root) "nodepools/" (url_segment(&view.name)) "#past" } { "See what went in the past week" } }
            (diagnoses(frame, view))
            @for finding in view.findings.iter().filter(|finding| finding.severity > Severity::Note) {
                details.diagnosis { summary { (finding::title(frame, finding)) } (finding::body(frame, &view.name, finding)) }
            }
        }
    }
}

pub fn page(
    frame: &Frame,
    view: &PoolView,
    concerns: &[Concern],
    past: Option<&(Vec<PastWeek>, Coverage)>,
    recent: Option<&Listed>,
) -> Markup {
    let spec = view.spec.as_deref();
    html! {
        h1 { span.word { (view.name) } " " (size(view)) }
        (overview::concern_list(frame, own(view, concerns).filter(|concern| concern.severity < Urgency::Info)))
        .cards.flowing {
            article.panel { h3 { "Now and the coming week" } (allowances::table(frame, view)) (weeks(frame, view)) (diagnoses(frame, view)) }
            @if let Some((weeks, coverage)) = past { (past_week::panel(frame, &view.name, weeks, coverage, zone(frame, view))) }
            article.panel {
                h3 { "Budgets" }
                @let written = spec.and_then(|spec| spec.disruption()["budgets"].as_array());
                @if spec.is_none() { p { (known(None::<u8>)) } } @else if written.is_none_or(Vec::is_empty) { p { "The pool has no budgets, so nothing is limited." } }
                ol.budgets start="0" {
                    @for (index, budget) in written.into_iter().flatten().enumerate() {
                        li {
                            code { (describe::as_written(budget)) }
                            @if let Some(Ok(budgets)) = spec.map(|spec| &spec.policy.budgets) { br; span.quiet { (capitalized(&describe::activity(&budgets.all()[index]))) } }
                        }
                    }
                }
                @if view.findings.iter().filter(|finding| finding.fix.is_some()).count() > 1 {
                    p.incomplete { "Each fix below replaces all of the budgets. Apply one, and reload this page before you copy the next." }
                }
                @for finding in view.findings.iter() { .diagnosis id={ "fix-" (finding.rule) } { p { (finding::title(frame, finding)) } (finding::body(frame, &view.name, finding)) } }
            }
        }
        h2 { "Recent terminations" }
        (terminations::recent(frame, recent, &view.name))
    }
}

fn size(view: &PoolView) -> Markup {
    html! { small { @match view.size { Some(size) => (count(size, "node")), None => { "size " (known(None::<u8>)) } } } }
}

fn zone(frame: &Frame, view: &PoolView) -> Tz {
    frame.zone.or(view.spec.as_ref().map(|spec| spec.zone())).unwrap_or(Tz::UTC)
}

fn weeks(frame: &Frame, view: &PoolView) -> Markup {
    html! {
        @if let Some((spec, now)) = view.spec.as_ref().zip(frame.now) {
            @if let Err(why) = &spec.policy.budgets { p.diagnosis { b { "Not judged" } (capitalized(&why.to_string())) "." } }
            @let zone = zone(frame, view);
            @for one in view.weeks(now, zone) { (week::picture(&one, zone, hours::sentences(frame, spec, one.reasons[0], now, zone))) }
        }
    }
}

fn diagnoses(frame: &Frame, view: &PoolView) -> Markup {
    let now = frame.now.unwrap_or_default();
    let more = |named: usize, total: usize| html! { @if total > named { li.quiet { "and " (total - named) " more" } } };
    html! {
        @if let Some((repair, summary)) = view.repair.as_ref().and_then(|repair| Some((repair, repair.summary()?))) {
            .diagnosis {
                p { b { "Health" } (frame.prose(&summary)) @if let Some(held) = repair.held_summary(now) { " " (frame.prose(&held)) } }
                ul {
                    @for one in &repair.first { li { (frame.node_link(one.nodeclaim.as_ref().unwrap_or(&one.node))) " " span.quiet { (one.condition) ", " @if one.stage == Stage::Waiting { "due for repair at " (frame.time_and_distance(one.due)) } @else { (one.stage) } br; span.name { (one.node) } } } }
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
        @if let Some(summary) = view.drift.as_ref().and_then(|drift| drift.summary(now)) { .diagnosis { p { b { "Drift" } (frame.prose(&summary)) " " a href={ (frame.root) "rollout" } { "When will it end?" } } } }
        @if let Some(held) = &view.held {
            @for stall in &held.stalls { .diagnosis { p { b { "Stalled" } (frame.prose(&stall.summary)) } } }
            (rollout::nodes(frame, &NamedNode::all(view), held.nodes.len()))
        }
        @if let Some(found) = &view.replacement_loop { .diagnosis { p { b { "Loop" } (frame.prose(&found.summary)) } } }
        @if let Some((expiring, summary)) = view.expiring.as_ref().and_then(|expiring| Some((expiring, expiring.summary(now)?))) {
            details.diagnosis {
                summary { b { "Expiry" } (frame.prose(&summary)) }
                ul {
                    @for one in &expiring.first { li { (frame.node_link(&one.node)) " " span.quiet { (frame.time_and_distance(one.at)) } } }
                    (more(expiring.first.len(), expiring.nodes))
                }
            }
        }
        @if let Some(summary) = view.churn.summary() { .diagnosis { p { b { "Churn" } (frame.prose(&summary)) } } }
    }
}
