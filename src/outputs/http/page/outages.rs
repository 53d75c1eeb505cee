//! Lists of outages.

use maud::{Markup, html};

use super::frame::{Frame, prose};
use crate::core::answers::impact::Outage;
use crate::core::evidence::coverage::Coverage;
use crate::outputs::http::query::Paged;
use crate::outputs::words::coverage::of_outages;
use crate::outputs::words::outages::summary;

pub fn page(frame: &Frame, page: &Paged<Outage>, coverage: &Coverage) -> Markup {
    let is_whole = coverage.gaps.is_empty() && !coverage.is_unobserved();
    html! {
        h1 { "Outages" }
        p.lead { "These are the times at which the removal of a node left a Deployment or a StatefulSet with no Ready pod. The latest come first." }
        p.coverage.quiet[is_whole].incomplete[!is_whole] { (prose(&of_outages(coverage, frame.reader()))) }
        @if !page.items.is_empty() { article.panel { (list(frame, &page.items)) } } @else if !coverage.is_unobserved() { p { "No outage was seen." } }
        @if let Some(next) = &page.next { p { a href=(frame.query.at_cursor(next)) { "Older →" } } }
    }
}

pub fn list(frame: &Frame, outages: &[Outage]) -> Markup {
    html! {
        @for one in outages {
            .diagnosis {
                p { @if one.to.is_none() { span.badge.critical { "down" } " " } (summary(one, frame.reader())) }
                p.links {
                    (frame.workload_link(&one.namespace, &one.workload)) (frame.namespace_link(&one.namespace))
                    @for claim in one.nodeclaims.iter().rev().take(3) { (frame.node_link(claim)) }
                }
            }
        }
    }
}
