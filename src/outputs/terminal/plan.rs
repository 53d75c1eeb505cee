//! The patch that `plan` prints, as YAML with its comments.

use super::Screen;
use crate::core::basics::text::shell_word;
use crate::core::review::plan::Plan;
use crate::outputs::json;

/// The details of what the plan loses and loosens go to standard error, so they are not repeated here.
pub fn render(plan: &Plan) -> String {
    let mut out = Screen::stdout();
    let name = plan.target.as_ref().map_or("NAME".into(), |(_, name)| shell_word(name));
    out.verbatim(&format!("# kubectl patch nodepool {name} --type merge --patch-file FILE"));
    out.comment("", "Argo CD and Flux can undo such a patch. If one of them manages the NodePool, make this change in Git instead.");
    if plan.has_window {
        let until = plan.horizon.end.format("%-d %B %Y");
        out.comment(
            "",
            &format!("These budgets allow no disruption outside the window. That was checked up to {until}."),
        );
    }
    if !plan.loosened.is_empty() {
        out.comment("", "They allow some disruption that the NodePool's earlier budgets did not.");
    }

    if let Some((api_version, _)) = &plan.target {
        out.verbatim(&format!("apiVersion: {api_version}"));
        out.verbatim("kind: NodePool");
    }
    if plan.target.is_some() || !plan.annotations.is_empty() {
        out.verbatim("metadata:");
    }
    plan.target.iter().for_each(|(_, name)| out.verbatim(&format!("  name: {}", json::compact(name))));
    if !plan.annotations.is_empty() {
        out.verbatim("  annotations:");
    }
    for (key, value) in &plan.annotations {
        out.verbatim(&format!("    {key}: {}", json::compact(value)));
    }
    ["spec:", "  disruption:", "    budgets:"].into_iter().for_each(|line| out.verbatim(line));
    out.budgets("      ", &plan.budgets);
    out.into_text()
}
