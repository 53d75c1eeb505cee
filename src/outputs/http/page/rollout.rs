//! The rollout: when each pool's drifted nodes will be gone, and who blocks them.

use maud::{Markup, html};

use super::frame::{self, Frame};
use crate::core::rollout::{NamedNode, Rollout};

pub fn page(frame: &Frame, rollout: &Result<Rollout, String>) -> Markup {
    html! {
        h1 { "Rollout" }
        form.filters autocomplete="off" {
            label { "Deadline" input name="deadline" value=(frame.query.deadline) placeholder="14d, or a date"; }
            label { "Time to replace a node" input name="replace_time" value=(frame.query.replace_time) placeholder="5m"; }
            button { "Forecast" }
        }
        @match rollout { Ok(rollout) => (forecast(frame, rollout)), Err(problem) => (frame::problem(problem)) }
    }
}

fn forecast(frame: &Frame, rollout: &Rollout) -> Markup {
    html! {
        p.lead { (frame.prose(&rollout.headline())) }
        @if let Some(caveat) = rollout.caveat() { p.quiet { (frame.prose(caveat)) } }
        @if !rollout.blockers.is_empty() {
            h2 { "Blockers" }
            .panel { table.blockers {
                thead { tr { th { "Nodes" } th { "Namespace" } th { "Name" } th { "Kind" } th { "Clears" } } }
                tbody { @for one in &rollout.blockers {
                    tr {
                        td data-label="Nodes" { (one.nodes) }
                        td data-label="Namespace" { (one.namespace.as_deref().unwrap_or_default()) }
                        td { @match &one.namespace { Some(namespace) => (frame.workload_link(namespace, &one.name)), None => @for pool in &one.nodepools { (frame.pool_link(pool)) } } }
                        td data-label="Kind" { (one.kind) }
                        td data-label="Clears" { (frame.prose(one.clears_in_words())) }
                    }
                } }
            } }
        }
        @if rollout.under_way().next().is_some() { h2 { "NodePools" } }
        .cards.flowing { @for pool in rollout.under_way() {
            article.panel {
                h3 { (frame.pool_link(&pool.name)) small { (pool.counts()) } @if pool.meets_deadline == Some(false) { span.badge.warning { "will miss" } } }
                p { (frame.prose(&pool.summary)) }
                @if let Some(time) = pool.replace_time { p.quiet { (frame.prose(&time.describe())) } }
                @if !pool.suggestions.is_empty() {
                    .diagnosis { p { (pool.suggestions_heading()) } ul { @for one in &pool.suggestions { li { (frame.prose(&one.summary)) } } } }
                }
                (nodes(frame, &pool.nodes, pool.drifted.unwrap_or_default()))
            }
        } }
    }
}

/// `named` are the first of at least `total`.
pub fn nodes(frame: &Frame, named: &[NamedNode], total: usize) -> Markup {
    html! {
        @if !named.is_empty() {
            details.diagnosis open[named.len() <= 3] {
                summary { "The drifted and leaving nodes" }
                ul {
                    @for one in named {
                        li {
                            (frame.node_link(&one.nodeclaim)) " "
                            span.quiet {
                                @match (one.deleted_at, one.drifted_since) {
                                    (Some(since), _) => { "deleted at " (frame.time_and_distance(since)) },
                                    (None, Some(since)) if one.state == "waiting" => { "drifted at " (frame.time_and_distance(since)) },
                                    _ => (one.state),
                                }
                                @if !one.held_by.is_empty() { ", held by " (one.held_by.join(", ")) }
                            }
                        }
                    }
                    @if total > named.len() { li.quiet { "and " (total - named.len()) " more" } }
                }
            }
        }
    }
}
