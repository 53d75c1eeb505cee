//! The text of `risks`.

use super::{BOLD, Screen};
use crate::core::basics::text::{count, list_some};
use crate::core::basics::time::stamp;
use crate::outputs::words::risks::{Group, ToldRisk, ToldRisks, groups};

/// Up to this many are each told in full. Of more, only the worst of each group is.
const TOLD_IN_FULL: usize = 12;
const PLACES_NAMED: usize = 8;

/// `is_narrowed` says that the reader has asked for one namespace, and so for all of its fixes.
pub fn render(all: &ToldRisks, is_narrowed: bool) -> String {
    let mut out = Screen::stdout();
    out.styled(BOLD, "", &format!("As of {}: {}", stamp(all.at), all.headline()));
    let is_whole = is_narrowed || all.risks.len() <= TOLD_IN_FULL;
    list(&mut out, &all.risks, is_whole);
    let hint = (!is_whole)
        .then_some("For every fix in one namespace, give `-n NAMESPACE`. `--output json` has them all.");
    for text in hint.into_iter().chain(all.caveat()) {
        out.blank();
        out.paragraph("", text);
    }
    out.into_text()
}

pub(super) fn list(out: &mut Screen, risks: &[ToldRisk], is_whole: bool) {
    for group in groups(risks) {
        let first = group.first();
        out.heading(&format!(
            "{}: {} ({}, {})",
            first.severity,
            group.title(),
            first.kind,
            count(group.0.len(), "risk")
        ));
        if is_whole || group.0.len() == 1 {
            group.0.iter().for_each(|risk| in_full(out, "- ", risk));
        } else {
            places(out, &group);
            in_full(out, "  Worst: ", first);
        }
    }
}

fn places(out: &mut Screen, group: &Group) {
    let places = group.by_place();
    for alike in places.iter().take(PLACES_NAMED) {
        out.paragraph(
            &format!("  {}: ", alike[0].place()),
            &list_some(alike.iter().take(3).map(|risk| risk.name()), alike.len()),
        );
    }
    if let more @ 1.. = places.len().saturating_sub(PLACES_NAMED) {
        out.paragraph("  ", &format!("And in {}.", count(more, "more namespace")));
    }
}

fn in_full(out: &mut Screen, label: &str, risk: &ToldRisk) {
    let cluster = risk.cluster.as_ref().map(|cluster| format!("In {cluster}: ")).unwrap_or_default();
    out.paragraph(label, &format!("{cluster}{}", risk.summary));
    if !risk.advice.is_empty() {
        out.paragraph("  Fix: ", &risk.advice);
    }
    out.commands(risk.commands());
}
