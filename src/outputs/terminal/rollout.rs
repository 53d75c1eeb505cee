//! The text of `rollout`.

use super::{BOLD, Screen, risks};
use crate::core::basics::time::stamp;
use crate::core::karpenter::protection::ClearsKind;
use crate::outputs::words::Reader;
use crate::outputs::words::rollout::{ToldBlocker, ToldRollout, clears, replace_time};

/// JSON has them all.
const BLOCKERS_SHOWN: usize = 30;
const BLOCKERS_TOLD: usize = 5;

/// A line for each cluster, and then those that have drifted nodes in full.
pub fn of_fleet(clusters: &[(String, Result<ToldRollout, String>)]) -> String {
    let (mut out, mut details) = (Screen::stdout(), String::new());
    for (name, answer) in clusters {
        let headline =
            answer.as_ref().map_or("It could not be read.".into(), |one| one.headline(Reader::at(one.at)));
        out.paragraph(&format!("{name}: "), &headline);
        if let Some(one) = answer.as_ref().ok().filter(|one| one.under_way().next().is_some()) {
            let mut title = Screen::stdout();
            title.heading(&format!("== Cluster {name} =="));
            details += &(title.into_text() + &render(one));
        }
    }
    out.into_text() + &details
}

pub fn render(rollout: &ToldRollout) -> String {
    let mut out = Screen::stdout();
    out.styled(
        BOLD,
        "",
        &format!("As of {}: {}", stamp(rollout.at), rollout.headline(Reader::at(rollout.at))),
    );
    for (pool, impact) in rollout.if_drifted.iter().filter_map(|pool| Some((pool, rollout.impact(pool)?))) {
        out.paragraph(
            "",
            &format!("This supposes that every node of {pool} has drifted now. {}", impact.summary),
        );
    }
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
        let rows =
            rollout.blockers.iter().take(BLOCKERS_SHOWN).map(|ToldBlocker { blocker: one, .. }| {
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
    for one in
        rollout.blockers.iter().filter(|one| one.blocker.clears != ClearsKind::Soon).take(BLOCKERS_TOLD)
    {
        out.heading(&format!("For the owner of {}:", one.blocker.name));
        out.paragraph("  ", &one.summary);
        out.commands(one.fix.iter().flat_map(|fix| fix.lines()));
    }
    if !rollout.at_risk.is_empty() {
        out.heading("The rollout puts these at risk:");
        risks::list(&mut out, &rollout.at_risk, rollout.at_risk.len() <= BLOCKERS_TOLD);
    }
    if let Some(caveat) = rollout.caveat() {
        out.blank();
        out.paragraph("", caveat);
    }
    out.into_text()
}
