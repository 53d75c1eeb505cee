//! A lint finding, with its fix and where that goes.

use maud::{Markup, html};

use super::frame::prose;
use crate::core::basics::text::{capitalized, shell_word};
use crate::core::review::lint::Finding;
use crate::outputs::words::remedies::budgets_patch;

pub fn title(finding: &Finding) -> Markup {
    html! { b { "Lint " (finding.severity) } (prose(&capitalized(&finding.title))) ". " span.badge { (finding.rule) } }
}

pub fn body(pool: &str, finding: &Finding) -> Markup {
    html! {
        p { (prose(&finding.effect)) " " (prose(&finding.whole_advice())) }
        @if let Some(patch) = budgets_patch(finding) {
            p {
                "The fix replaces the whole list of budgets in the NodePool " span.name { (pool) } ". Make the change where the pool is defined, such as its manifest or Helm values in Git. "
                code { "karpenter-audit lint --fix" } " can edit that file for you."
            }
            pre { (patch) }
            p { "To apply it at once, save it as " code { "fix.yaml" } " and run this. Argo CD and Flux will undo the patch unless Git has the same change." }
            pre { "kubectl patch nodepool " (shell_word(pool)) " --type merge --patch-file fix.yaml" }
        }
    }
}
