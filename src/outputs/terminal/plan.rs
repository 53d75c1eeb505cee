//! The patch that `plan` prints, as YAML with its comments.

use std::fmt::Write;

use super::WIDTH;
use crate::core::budget::Draft;
use crate::core::plan::Plan;
use crate::core::words::shell_word;

pub fn render(plan: &Plan, pool: Option<&str>) -> String {
    let name = pool.map(shell_word);
    let mut out = format!(
        "# kubectl patch nodepool {} --type merge --patch-file FILE\n",
        name.as_deref().unwrap_or("NAME")
    );
    let checked =
        format!("Checked to be shut outside the window until {}.", plan.horizon.end.format("%-d %B %Y"));
    let loss = plan.loss.as_ref().map_or("None of the window is lost.".into(), ToString::to_string);
    textwrap::wrap(&format!("{checked} {loss}"), WIDTH - 2)
        .iter()
        .for_each(|line| _ = writeln!(out, "# {line}"));
    out += "metadata:\n  annotations:\n";
    for (key, value) in &plan.annotations {
        _ = writeln!(out, "    {key}: {}", serde_json::json!(value));
    }
    out += "spec:\n  disruption:\n    budgets:\n";
    Draft::yaml(&plan.budgets).iter().for_each(|line| _ = writeln!(out, "      {line}"));
    out
}
