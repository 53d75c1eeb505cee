//! Lists of terminations.

use maud::{Markup, html};
use strum::VariantArray;

use super::frame::{self, Frame};
use crate::core::coverage::Coverage;
use crate::core::judge::Verdict;
use crate::core::terminations::Cause;
use crate::core::words::{count, url_segment};
use crate::outputs::http::history::Listed;
use crate::outputs::http::query::Query;

pub fn recent(frame: &Frame, recent: &Listed, pool: &str) -> Markup {
    html! {
        (table(frame, recent))
        @if recent.page.next.is_some() { p { a href=(frame.terminations_url(pool, None)) { "All terminations →" } } }
    }
}

pub fn page(frame: &Frame, query: &Query, listed: &Listed) -> Markup {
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
            input type="text" name="since" value=(query.since) size="12" placeholder="Since: 24h" aria-label="Since: a date, a time, or a length such as 24h";
            input type="text" name="until" value=(query.until) size="12" placeholder="Until: now" aria-label="Until: a date, a time, or a length such as 24h";
            button { "Filter" }
        }
        (table(frame, listed))
        @if let Some(next) = &listed.page.next { p { a href=(query.at_cursor(next)) { "Older →" } } }
    }
}

pub fn coverage(coverage: &Coverage) -> Markup {
    let is_whole = coverage.gaps.is_empty() && !coverage.is_unobserved();
    html! { p.coverage.quiet[is_whole].incomplete[!is_whole] { (coverage.describe()) } }
}

fn table(frame: &Frame, listed: &Listed) -> Markup {
    let terminations = &listed.page.items;
    html! {
        (coverage(&listed.coverage))
        @if terminations.is_empty() { @if !listed.coverage.is_unobserved() { p.quiet { "None has been seen in the time that was observed." } } } @else {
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
