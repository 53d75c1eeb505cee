//! Joins two answers of `why`: that of an exporter, which knows the past but sees no pods, and that of a
//! fresh read of the cluster, which sees pods but knows no past.

use std::cmp::Reverse;

use super::holds::Hold;
use super::why::Answer;
use super::workload::TERMINATIONS_SHOWN;
use crate::core::protection::ProtectionKind;
use crate::core::terminations::Termination;

/// `is_current` says whether the exporter sees the nodes as they are now.
pub fn node(mut exporters: Answer, fresh: Answer, is_current: bool) -> Answer {
    let is_alike = is_current && stages(&exporters) == stages(&fresh);
    let termination = match (exporters.termination.take(), fresh.termination.clone()) {
        (Some(recorded), Some(seen)) if recorded.id() == seen.id() => Some(with_pods_of(recorded, seen)),
        (recorded, seen) => recorded.or(seen),
    };
    if !is_alike {
        return Answer { termination, ..fresh };
    }
    if let (Some(staying), Some(fresh)) = (&mut exporters.staying, fresh.staying) {
        staying.holds = holds(std::mem::take(&mut staying.holds), fresh.holds);
        (staying.occupants, staying.notes) = (fresh.occupants, fresh.notes);
    }
    if let (Some(leaving), Some(fresh)) = (&mut exporters.leaving, fresh.leaving) {
        leaving.holds = fresh.holds;
    }
    Answer { termination, ..exporters }
}

/// The exporter's record has the cause and the verdict. Only the pods that are still there can be added.
pub fn with_pods_of(mut recorded: Termination, seen: Termination) -> Termination {
    if recorded.pods.is_none() && seen.pods.as_ref().is_some_and(|pods| !pods.is_empty()) {
        (recorded.pods, recorded.pods_partial) = (seen.pods, true);
    }
    recorded
}

/// Those that hit a workload, each once and the latest first.
pub fn hits(mut recorded: Vec<Termination>, under_way: Vec<Termination>) -> Vec<Termination> {
    for one in under_way {
        if !recorded.iter().any(|known| known.id() == one.id()) {
            recorded.push(one);
        }
    }
    recorded.sort_by_key(|one| Reverse(one.time()));
    recorded.truncate(TERMINATIONS_SHOWN);
    recorded
}

/// The node may have moved on between the two answers.
fn stages(answer: &Answer) -> [bool; 3] {
    [answer.only_staying().is_some(), answer.marked.is_some(), answer.leaving.is_some()]
}

fn holds(mut exporters: Vec<Hold>, fresh: Vec<Hold>) -> Vec<Hold> {
    exporters.retain(|hold| hold.kind != "unknown" && !is_about_a_pod(hold));
    let is_explained = exporters.iter().any(|hold| hold.holds == "drift" || hold.holds == "disruption");
    let is_news = |hold: &Hold| match hold.kind.as_str() {
        "unknown" => !is_explained,
        // The exporter may not be allowed to read Events either.
        kind if hold.event_at.is_some() => !exporters.iter().any(|known| known.kind == kind),
        _ => !hold.pods.is_empty(),
    };
    let news: Vec<Hold> = fresh.into_iter().filter(is_news).collect();
    // Those on consolidation stay last.
    let place = exporters.iter().position(|hold| hold.holds == "consolidation").unwrap_or(exporters.len());
    exporters.splice(place..place, news);
    exporters
}

/// Without pods, the exporter can only quote an Event, which may be out of date.
fn is_about_a_pod(hold: &Hold) -> bool {
    let kinds: [&str; 2] = [ProtectionKind::DoNotDisrupt.into(), ProtectionKind::PodDisruptionBudget.into()];
    hold.event_at.is_some() && kinds.contains(&hold.kind.as_str())
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::core::time::Time;

    /// Each is `KIND`, then `:pod` or `:event` for what it rests on.
    fn parse(text: &str) -> Vec<Hold> {
        let hold = |word: &str| {
            let (kind, basis) = word.split_once(':').unwrap_or((word, ""));
            Hold {
                kind: kind.into(),
                holds: if kind == "consolidate_after" { "consolidation" } else { "disruption" }.into(),
                event_at: (basis == "event").then_some(Time::UNIX_EPOCH),
                pods: Vec::from_iter((basis == "pod").then(|| "shop/cart-1".into())),
                ..Hold::default()
            }
        };
        text.split(' ').map(hold).collect()
    }

    #[test]
    fn pods_replace_the_exporters_guesses_and_its_knowledge_stays() {
        for (exporters, fresh, joined) in [
            ("unknown consolidate_after", "do_not_disrupt:pod", "do_not_disrupt:pod consolidate_after"),
            ("pod_disruption_budget:event", "multiple_pdbs:pod", "multiple_pdbs:pod"),
            ("pod_disruption_budget:event", "unknown", "unknown"),
            ("replacement_failing", "unknown", "replacement_failing"),
            ("do_not_disrupt", "do_not_disrupt do_not_disrupt:pod", "do_not_disrupt do_not_disrupt:pod"),
            ("unknown", "blocked:event", "blocked:event"),
            ("blocked:event", "blocked:event", "blocked:event"),
        ] {
            let gist = |holds: Vec<Hold>| holds.into_iter().map(|one| (one.kind, one.pods)).collect_vec();
            assert_eq!(
                gist(holds(parse(exporters), parse(fresh))),
                gist(parse(joined)),
                "{exporters} and {fresh}"
            );
        }
    }
}
