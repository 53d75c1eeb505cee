//! A lint finding, with its fix and where that goes.

use std::fmt::Write;

use maud::{Markup, html};
use serde_json::json;

use super::frame::prose;
use crate::core::basics::text::{capitalized, shell_word};
use crate::core::karpenter::budget::Draft;
use crate::core::review::lint::Finding;

pub fn title(finding: &Finding) -> Markup {
    html! { b { "Lint " (finding.severity) } (prose(&capitalized(&finding.title))) ". " span.badge { (finding.rule) } }
}

pub fn body(pool: &str, finding: &Finding) -> Markup {
    html! {
        p { (prose(&finding.effect)) " " (prose(&finding.whole_advice())) }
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
