//! The text of `rollout`.

use super::{BOLD, Screen};
use crate::core::basics::time::stamp;
use crate::outputs::words::Reader;
use crate::outputs::words::rollout::{ToldRollout, clears, replace_time};

/// JSON has them all.
const BLOCKERS_SHOWN: usize = 30;

pub fn render(rollout: &ToldRollout) -> String {
    let mut out = Screen::stdout();
    out.styled(
        BOLD,
        "",
        &format!("As of {}: {}", stamp(rollout.at), rollout.headline(Reader::at(rollout.at))),
    );
    for pool in rollout.under_way() {
        out.heading(&format!("{}: {}", pool.forecast.name, pool.counts()));
        out.paragraph("  ", &pool.summary);
        if let Some(time) = pool.forecast.replace_time {
            out.paragraph("  ", &replace_time(time));
        }
        if !pool.suggestions.is_empty() {
            out.paragraph("  ", pool.suggestions_heading());
        }
        pool.suggestions.iter().for_each(|one| out.paragraph("  - ", &one.summary));
    }
    if !rollout.blockers.is_empty() {
        out.heading("Blockers");
        let rows = rollout.blockers.iter().take(BLOCKERS_SHOWN).map(|one| {
            let namespace = one.namespace.as_deref().unwrap_or("-");
            [&one.nodes.to_string(), namespace, &one.name, one.kind.into(), clears(one.clears)]
                .map(String::from)
                .into()
        });
        let header = ["NODES", "NAMESPACE", "NAME", "KIND", "CLEARS"].map(String::from).into();
        out.table("  ", &Vec::from_iter([header].into_iter().chain(rows)));
        if let more @ 1.. = rollout.blockers.len().saturating_sub(BLOCKERS_SHOWN) {
            out.paragraph("  ", &format!("`--output json` lists these and {more} more."));
        }
    }
    if let Some(caveat) = rollout.caveat() {
        out.blank();
        out.paragraph("", caveat);
    }
    out.into_text()
}
