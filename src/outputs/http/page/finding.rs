//! A lint finding, with its fix and where that goes.

use std::fmt::Write;

use maud::{Markup, html};
use serde_json::json;

use super::frame::Frame;
use crate::core::budget::Draft;
use crate::core::lint::Finding;
use crate::core::words::{capitalized, shell_word};

pub fn title(frame: &Frame, finding: &Finding) -> Markup {
    html! { b { "Lint " (finding.severity) } (frame.prose(&capitalized(&finding.title))) ". " span.badge { (finding.rule) } }
}

pub fn body(frame: &Frame, pool: &str, finding: &Finding) -> Markup {
    html! {
        p { (frame.prose(&finding.effect)) " " (frame.prose(&finding.whole_advice())) }
        @if let Some(budgets) = &finding.fix {
            p {
                "The fix replaces the whole list of budgets in the NodePool " span.name { (pool) } ". Make the change where the pool is defined, such as its manifest or Helm values in Git. "
                code { "karpenter-audit lint --fix" } " can edit that file for you."
            }
            pre { (patch(finding, budgets)) }
            p { "To apply it at once, save it as " code { "fix.yaml" } " and run this. Argo CD and Flux will undo the patch unless Git has the same change." }
            pre { "kubectl patch nodepool " (shell_word(pool)) " --type merge --patch-file fix.yaml" }
        }
    }
}

fn patch(finding: &Finding, budgets: &[Draft]) -> String {
    let mut patch = String::new();
    if !finding.annotations.is_empty() {
        patch += "metadata:\n  annotations:\n";
        finding
            .annotations
            .iter()
            .for_each(|(key, value)| _ = writeln!(patch, "    {}: {}", json!(key), json!(value)));
    }
    patch + "spec:\n  disruption:\n    budgets:\n      " + &Draft::yaml(budgets).join("\n      ")
}
