//! What surrounds every page, and the small pieces that they all use.

use chrono_tz::Tz;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::zone;
use crate::core::answers::subject::Subject;
use crate::core::audit::judge::Verdict;
use crate::core::audit::terminations::Termination;
use crate::core::basics::text::url_segment;
use crate::core::basics::time::{Time, stamp};
use crate::core::karpenter::release;
use crate::core::review::lint::Rule;
use crate::outputs::http::query::Query;
use crate::outputs::words::Reader;
use crate::outputs::words::runbooks::Runbook;

const STYLE: &str = include_str!("style.css");

pub struct Frame<'a> {
    /// The way from this page to the status page.
    pub root: &'a str,
    pub now: Option<Time>,
    pub recorded: bool,
    /// The reader's choice. Without one, times are in UTC and each timetable is in its pool's own zone.
    pub zone: Option<Tz>,
    /// As it was typed, for the forms.
    pub query: &'a Query,
    pub refused_zone: Option<&'a str>,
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
                        nav { a href={ (self.root) "risks" } { "Risks" } a href={ (self.root) "outages" } { "Outages" } a href={ (self.root) "terminations" } { "Terminations" } a href={ (self.root) "rollout" } { "Rollout" } a href={ (self.root) "runbooks" } { "Runbooks" } }
                        form.search action={ (self.root) "why" } autocomplete="off" {
                            input type="search" name="node" value=(self.query.node) required placeholder="Node, pod, namespace" aria-label="Part of the name of a node, NodePool, pod, workload or namespace, or an instance ID";
                            button { "Why?" }
                        }
                        form.zone autocomplete="off" {
                            (self.hidden_except(&[]))
                            input name="zone" list="zones" value=[self.refused_zone.or(self.zone.map(Tz::name))] placeholder="Time zone: UTC" aria-label="Time zone";
                            (zone::suggestions())
                            button { "Set zone" }
                        }
                    }
                    main {
                        @if let Some(typed) = self.refused_zone { (problem(&format!("{typed:?} is not a time zone. Give a name such as Europe/Berlin, or a city such as Tokyo"))) }
                        (content)
                    }
                    footer {
                        a href={ (self.root) "metrics" } { "Metrics" } " · "
                        @if let Some(now) = self.now {
                            @if self.recorded { "A recording, stopped at " } @else { "As of " }
                            (self.time(now)) " · "
                        }
                        "karpenter-audit " (env!("CARGO_PKG_VERSION")) ", which knows Karpenter up to " (release::NEWEST) " · " a href={ (self.root) "api/v1/status" } { "JSON API" }
                    }
                }
            }
        }
    }

    pub fn reader(&self) -> Reader {
        Reader { now: self.now.unwrap_or_default(), zone: Some(self.zone.unwrap_or(Tz::UTC)) }
    }

    pub fn time(&self, time: Time) -> Markup {
        html! { time datetime=(stamp(time)) { (self.reader().time(time)) } }
    }

    /// The same, followed by `(5m ago)` or `(in 2h)`.
    pub fn time_and_distance(&self, time: Time) -> Markup {
        let reader = self.reader();
        html! {
            (self.time(time)) " "
            span.distance { @if time > reader.now { "(in " (reader.away(time)) ")" } @else { "(" (reader.away(time)) " ago)" } }
        }
    }

    /// Carries those parameters through a form for which it has no field.
    pub fn hidden_except(&self, fields: &[&str]) -> Markup {
        html! { @for (name, value) in self.query.parameters() { @if !fields.contains(&&*name) { input type="hidden" name=(name) value=(value); } } }
    }

    pub fn pool_link(&self, name: &str) -> Markup {
        html! { @if name.is_empty() { span.quiet { "none" } } @else { a href={ (self.root) "nodepools/" (url_segment(name)) } { (name) } } }
    }

    pub fn node_link(&self, name: &str) -> Markup {
        html! { a.name href={ (self.root) "why?node=" (url_segment(name)) } { (name) } }
    }

    pub fn namespace_link(&self, name: &str) -> Markup {
        html! { a.name href={ (self.root) "namespaces/" (url_segment(name)) } { (name) } }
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

    pub fn runbook_link(&self, runbook: Runbook) -> Markup {
        html! { a href={ (self.root) "runbooks#karpenteraudit" (runbook.to_string().to_lowercase()) } { "Runbook" } }
    }

    pub fn fix_link(&self, pool: &str, rule: Rule) -> Markup {
        html! { a href={ (self.root) "nodepools/" (url_segment(pool)) "#fix-" (rule) } { "See the fix" } }
    }
}

/// Our own sentences put what is to be copied in backticks.
pub fn prose(text: &str) -> Markup {
    html! { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

/// What is wrong with a value in a form.
pub fn problem(text: &str) -> Markup {
    html! { p.problem role="alert" { (text) "." } }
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

pub fn commands(commands: &[String]) -> Markup {
    html! { @if !commands.is_empty() { p.quiet { "Once you know why they are unhealthy, run:" } pre { (commands.join("\n")) } } }
}
