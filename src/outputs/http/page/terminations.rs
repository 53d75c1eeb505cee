//! Lists of terminations.

use maud::{Markup, html};
use strum::VariantArray;

use super::frame::{self, Frame};
use crate::core::judge::Verdict;
use crate::core::terminations::{Cause, Termination};
use crate::core::words::{count, url_segment};
use crate::outputs::http::query::{Paged, Query};

pub fn recent(frame: &Frame, recent: &Paged<Termination>, pool: &str) -> Markup {
    html! {
        (table(frame, &recent.items))
        @if recent.next.is_some() { p { a href=(frame.terminations_url(pool, None)) { "All terminations →" } } }
    }
}

pub fn page(frame: &Frame, query: &Query, page: &Paged<Termination>) -> Markup {
    fn choice<T: VariantArray + ToString>(name: &str, chosen: &str) -> Markup {
        html! {
            select name=(name) aria-label=(name) {
                option value="" { "any " (name) }
                @for value in T::VARIANTS.iter().map(ToString::to_string) { option selected[value == chosen] { (value) } }
            }
        }
    }
    html! {
        h1 { "Terminations" }
        form.filters {
            input type="search" name="nodepool" value=(query.nodepool) placeholder="NodePool" aria-label="NodePool";
            (choice::<Cause>("cause", &query.cause))
            (choice::<Verdict>("verdict", &query.verdict))
            label { input type="checkbox" name="suspected" value="true" checked[query.suspected == "true"]; " suspected" }
            button { "Filter" }
        }
        (table(frame, &page.items))
        @if let Some(next) = &page.next { p { a href=(query.at_cursor(next)) { "Older →" } } }
    }
}

fn table(frame: &Frame, terminations: &[Termination]) -> Markup {
    html! {
        @if terminations.is_empty() { p.quiet { "None has been seen." } } @else {
            .panel { table.terminations {
                thead { tr { th { "When" } th { "NodeClaim" } th { "NodePool" } th { "Cause" } th { "Verdict" } } }
                tbody {
                    @for one in terminations {
                        tr {
                            td { (frame.relative(one.time())) }
                            td { a.name href={ (frame.root) "terminations/" (url_segment(&one.uid)) } { (one.nodeclaim) } }
                            td { (frame.pool_link(&one.nodepool)) }
                            td { (one.cause) @if one.deleted_at.is_none() { span.quiet { " (marked)" } } @if one.leaving { span.quiet { " (leaving)" } } }
                            td { (frame::verdict(one)) @if let forced @ 1.. = one.forced_pods() { " " span.badge.warning { (count(forced, "pod")) " forced" } } }
                        }
                    }
                }
            } }
        }
    }
}
