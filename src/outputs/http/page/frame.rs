//! What surrounds every page, and the small pieces that they all use.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::core::diagnoses::workload::Subject;
use crate::core::judge::Verdict;
use crate::core::release;
use crate::core::terminations::Termination;
use crate::core::time::{Time, rough, stamp};
use crate::core::words::url_segment;

const STYLE: &str = include_str!("style.css");

pub struct Frame<'a> {
    /// The way from this page to the status page.
    pub root: &'a str,
    pub now: Option<Time>,
    pub recorded: bool,
}

impl Frame<'_> {
    pub fn around(&self, title: &str, content: Markup) -> Markup {
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    link rel="icon" href="data:,";
                    title { (title) " · karpenter-audit" }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    header {
                        a.brand href=(self.root) { "karpenter-audit" }
                        nav { a href={ (self.root) "terminations" } { "Terminations" } a href={ (self.root) "rollout" } { "Rollout" } a href={ (self.root) "runbooks" } { "Runbooks" } a href={ (self.root) "metrics" } { "Metrics" } }
                        form action={ (self.root) "why" } {
                            input type="search" name="node" required placeholder="Node, or pod/NAME" aria-label="Node, NodeClaim, pod/NAME or deployment/NAME";
                            button { "Why?" }
                        }
                    }
                    main { (content) }
                    footer {
                        @if let Some(now) = self.now {
                            @if self.recorded { "A recording, stopped at " } @else { "As of " }
                            (now.format("%a %-d %b %Y %H:%M:%S UTC")) " · "
                        }
                        "karpenter-audit " (env!("CARGO_PKG_VERSION")) ", which knows Karpenter up to " (release::NEWEST) " · " a href={ (self.root) "api/v1/status" } { "JSON API" }
                    }
                }
            }
        }
    }

    pub fn pool_link(&self, name: &str) -> Markup {
        html! { @if name.is_empty() { span.quiet { "none" } } @else { a href={ (self.root) "nodepools/" (url_segment(name)) } { (name) } } }
    }

    pub fn node_link(&self, name: &str) -> Markup {
        html! { a.name href={ (self.root) "why?node=" (url_segment(name)) } { (name) } }
    }

    /// `workload` is such as `Deployment/cart`. Only some kinds can be asked about.
    pub fn workload_link(&self, namespace: &str, workload: &str) -> Markup {
        let is_known =
            workload.split_once('/').and_then(|(kind, name)| Subject::new(kind, name, None)).is_some();
        html! {
            @if is_known { a.name href={ (self.root) "why?node=" (url_segment(workload)) "&namespace=" (url_segment(namespace)) } { (workload) } }
            @else { span.name { (workload) } }
        }
    }

    pub fn terminations_url(&self, pool: &str, verdict: Option<Verdict>) -> String {
        let verdict = verdict.map(|verdict| format!("&verdict={verdict}")).unwrap_or_default();
        format!("{}terminations?nodepool={}{verdict}", self.root, url_segment(pool))
    }

    /// `5m ago` or `in 2h`, with the exact time on hover.
    pub fn relative(&self, time: Time) -> Markup {
        let now = self.now.unwrap_or(time);
        let text = if time > now {
            format!("in {}", rough(time - now))
        } else {
            format!("{} ago", rough(now - time))
        };
        html! { time datetime=(stamp(time)) title=(stamp(time)) { (text) } }
    }
}

/// What is not known says so: it never looks like 0.
pub fn known(value: Option<impl maud::Render>) -> Markup {
    html! { @match value { Some(value) => (value), None => span.unknown { "unknown" } } }
}

pub fn verdict(termination: &Termination) -> Markup {
    let verdict = termination.verdict;
    let tone = match verdict {
        _ if verdict.is_violation() => "critical",
        Verdict::Unlimited => "warning",
        Verdict::WithinBudget => "good",
        _ => "",
    };
    html! {
        span.badge.(tone) { (verdict) }
        @if let Some(violation) = termination.suspected { " " span.badge.warning { "suspected " (violation) } }
    }
}

/// Our own sentences put what is to be copied in backticks.
pub fn prose(text: &str) -> Markup {
    html! { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

pub fn commands(commands: &[String]) -> Markup {
    html! { @if !commands.is_empty() { p.quiet { "To unblock it, once you know why they are unhealthy:" } pre { (commands.join("\n")) } } }
}
