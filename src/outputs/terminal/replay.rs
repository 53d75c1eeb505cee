//! The table that `replay` prints.

use std::sync::Arc;

use itertools::Itertools;

use super::{Screen, verdict};
use crate::core::answers::impact::Outage;
use crate::core::audit::gauge::{Mismatch, MismatchKind};
use crate::core::audit::judge::Verdict;
use crate::core::audit::terminations::Termination;
use crate::core::basics::text::count;
use crate::core::basics::time::stamp;
use crate::outputs::words::{self, Reader};

pub fn render(terminations: &[Arc<Termination>], outages: &[Outage], mismatches: &[Mismatch]) -> String {
    let mut out = Screen::stdout();
    if !terminations.is_empty() {
        let rows = terminations.iter().map(|one| {
            vec![
                stamp(one.time()),
                one.nodepool.to_string(),
                one.nodeclaim.to_string(),
                one.cause.to_string(),
                verdict(one),
            ]
        });
        let rows = with_header(&["TIME", "NODEPOOL", "NODECLAIM", "CAUSE", "VERDICT"], rows);
        if !out.columns("", &rows) {
            terminations.iter().for_each(|one| in_two_lines(&mut out, one));
        }
        out.blank();
    }
    for one in
        terminations.iter().filter(|one| !matches!(one.verdict, Verdict::Exempt | Verdict::WithinBudget))
    {
        out.paragraph("", &format!("{}: {}", one.nodeclaim, verdict(one)));
        out.paragraph("  ", &one.explanation);
        out.blank();
    }
    for one in outages {
        out.paragraph("", &words::outages::summary(one, Reader::at(one.from)));
        out.blank();
    }
    wrong_gauges(&mut out, mismatches);
    out.paragraph("", &summary(terminations));
    if let Some(lagging) = lagging_gauges(mismatches) {
        out.blank();
        out.paragraph("", &lagging);
    }
    out.into_text()
}

/// For a window that is too narrow for the table.
fn in_two_lines(out: &mut Screen, one: &Termination) {
    out.paragraph("", &format!("{}  {}", stamp(one.time()), one.nodeclaim));
    out.paragraph("  ", &format!("{}, {} (NodePool {})", one.cause, verdict(one), one.nodepool));
}

fn summary(terminations: &[Arc<Termination>]) -> String {
    let violations = terminations.iter().filter(|one| one.verdict.is_violation()).count();
    let mut summary =
        format!("{}, {}.", count(terminations.len(), "termination"), count(violations, "violation"));
    if let suspected @ 1.. = terminations.iter().filter(|one| one.suspected.is_some()).count() {
        summary += &format!(
            " {} looked like a violation, but that could not be proven.",
            count(suspected, "disruption")
        );
    }
    if let forced @ 1.. = terminations.iter().map(|one| one.forced_pods()).sum() {
        summary += &format!(" The terminations removed {} by force.", count(forced, "protected pod"));
    }
    summary
}

fn wrong_gauges(out: &mut Screen, mismatches: &[Mismatch]) {
    let wrong = mismatches.iter().filter(|one| one.kind == MismatchKind::Wrong).collect_vec();
    if wrong.is_empty() {
        return;
    }
    out.paragraph("", "Karpenter wrote a wrong value to its gauge of allowed disruptions:");
    let rows = wrong.iter().map(|one| {
        let until = one.to.map_or("the end".into(), stamp);
        vec![one.nodepool.to_string(), one.reason.to_string(), stamp(one.from), until]
    });
    out.table("", &with_header(&["NODEPOOL", "REASON", "FROM", "UNTIL"], rows));
    out.blank();
}

/// A gauge that was absent or stale for a while, and caught up, is routine and is left out.
fn lagging_gauges(mismatches: &[Mismatch]) -> Option<String> {
    let in_pools = |(kind, state): (MismatchKind, &str)| {
        let open = mismatches.iter().filter(|one| one.kind == kind && one.to.is_none());
        let pools = open.unique_by(|one| &one.nodepool).count();
        (pools > 0).then(|| format!("{state} in {}", count(pools, "NodePool")))
    };
    let states = [(MismatchKind::Absent, "absent"), (MismatchKind::Stale, "stale (out of date)")];
    let states = states.into_iter().filter_map(in_pools).join(" and ");
    (!states.is_empty()).then(|| {
        format!(
            "At the end, Karpenter's gauge of allowed disruptions was {states} for at least one disruption reason. That is expected, because \
             Karpenter writes the gauge only while it has nodes to disrupt for that reason. `--output json` has the details."
        )
    })
}

fn with_header(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Vec<Vec<String>> {
    [header.iter().map(ToString::to_string).collect()].into_iter().chain(rows).collect()
}
