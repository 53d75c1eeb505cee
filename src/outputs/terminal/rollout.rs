//! The text of `rollout`.

use std::fmt::Write;

use super::{BOLD, columns, heading, paragraph, styled_paragraph};
use crate::core::rollout::Rollout;
use crate::core::time::stamp;

/// JSON has them all.
const BLOCKERS_SHOWN: usize = 30;

pub fn render(rollout: &Rollout) -> String {
    let mut out = String::new();
    styled_paragraph(&mut out, BOLD, "", &format!("As of {}: {}", stamp(rollout.at), rollout.headline()));
    for pool in rollout.under_way() {
        heading(&mut out, &format!("{}: {}", pool.name, pool.counts()));
        paragraph(&mut out, "  ", &pool.summary);
        pool.replace_time.iter().for_each(|time| paragraph(&mut out, "  ", &time.describe()));
        if !pool.suggestions.is_empty() {
            paragraph(&mut out, "  ", pool.suggestions_heading());
        }
        pool.suggestions.iter().for_each(|one| paragraph(&mut out, "  - ", &one.summary));
    }
    if !rollout.blockers.is_empty() {
        heading(&mut out, "Blockers");
        let rows = rollout.blockers.iter().take(BLOCKERS_SHOWN).map(|one| {
            let namespace = one.namespace.as_deref().unwrap_or("-");
            [&one.nodes.to_string(), namespace, &one.name, &one.kind, one.clears_in_words()]
                .map(String::from)
                .into()
        });
        let header = ["NODES", "NAMESPACE", "NAME", "KIND", "CLEARS"].map(String::from).into();
        columns(&Vec::from_iter([header].into_iter().chain(rows)))
            .iter()
            .for_each(|line| _ = writeln!(out, "  {line}"));
        if let more @ 1.. = rollout.blockers.len().saturating_sub(BLOCKERS_SHOWN) {
            _ = writeln!(out, "  and {more} more, which --output json lists");
        }
    }
    if let Some(caveat) = rollout.caveat() {
        out.push('\n');
        paragraph(&mut out, "", caveat);
    }
    out
}
