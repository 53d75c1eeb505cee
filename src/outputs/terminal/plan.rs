//! The patch that `plan` prints, as YAML with its comments.

use std::fmt::Write;

use itertools::Itertools;
use serde_json::json;

use super::WIDTH;
use crate::core::budget::Draft;
use crate::core::plan::Plan;
use crate::core::words::{printable, shell_word};

/// `loosens` has a sentence for each way in which the plan allows more than the pool did.
pub fn render(plan: &Plan, loosens: &[String]) -> String {
    let name = plan.target.as_ref().map(|(_, name)| shell_word(name));
    let mut out = format!(
        "# kubectl patch nodepool {} --type merge --patch-file FILE\n",
        name.as_deref().unwrap_or("NAME")
    );
    let checked =
        format!("Checked to be shut outside the window until {}.", plan.horizon.end.format("%-d %B %Y"));
    let lost = if plan.losses.is_empty() {
        "None of the window is lost.".into()
    } else {
        plan.losses.iter().join(" ")
    };
    let checked = plan.has_window.then(|| format!("{checked} {lost}"));
    for remark in checked.into_iter().chain(loosens.iter().map(|sentence| format!("Loosens: {sentence}"))) {
        textwrap::wrap(&printable(&remark), WIDTH - 2).iter().for_each(|line| _ = writeln!(out, "# {line}"));
    }
    if let Some((api_version, name)) = &plan.target {
        _ = writeln!(out, "apiVersion: {api_version}\nkind: NodePool\nmetadata:\n  name: {}", json!(name));
    }
    if !plan.annotations.is_empty() {
        out += if plan.target.is_some() { "  annotations:\n" } else { "metadata:\n  annotations:\n" };
        plan.annotations.iter().for_each(|(key, value)| _ = writeln!(out, "    {key}: {}", json!(value)));
    }
    out += "spec:\n  disruption:\n    budgets:\n";
    Draft::yaml(&plan.budgets).iter().for_each(|line| _ = writeln!(out, "      {line}"));
    out
}
