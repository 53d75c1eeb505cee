//! The table that `replay` prints.

use std::fmt::Write;
use std::sync::Arc;

use itertools::Itertools;

use super::{columns, paragraph, verdict};
use crate::core::gauge::{Mismatch, MismatchKind};
use crate::core::judge::Verdict;
use crate::core::terminations::Termination;
use crate::core::time::stamp;
use crate::core::words::count;

pub fn render(terminations: &[Arc<Termination>], mismatches: &[Mismatch]) -> String {
    let mut out = String::new();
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
        table(&mut out, &["TIME", "NODEPOOL", "NODECLAIM", "CAUSE", "VERDICT"], rows);
    }
    for one in
        terminations.iter().filter(|one| !matches!(one.verdict, Verdict::Exempt | Verdict::WithinBudget))
    {
        paragraph(&mut out, "", &format!("{}: {}", one.nodeclaim, verdict(one)));
        paragraph(&mut out, "  ", &one.explanation);
        out.push('\n');
    }

    // A gauge that was absent or stale for a while, and caught up, is routine.
    let shown =
        mismatches.iter().filter(|one| one.to.is_none() || one.kind == MismatchKind::Wrong).collect_vec();
    if !shown.is_empty() {
        let rows = shown.iter().map(|one| {
            vec![
                one.nodepool.to_string(),
                one.reason.to_string(),
                one.kind.to_string(),
                stamp(one.from),
                one.to.map_or("the end".into(), stamp),
            ]
        });
        table(&mut out, &["NODEPOOL", "REASON", "GAUGE", "FROM", "UNTIL"], rows);
    }

    let violations = terminations.iter().filter(|one| one.verdict.is_violation()).count();
    let mut summary =
        format!("{}, {}.", count(terminations.len(), "termination"), count(violations, "violation"));
    if let suspected @ 1.. = terminations.iter().filter(|one| one.suspected.is_some()).count() {
        summary += &format!(" {} looked unlawful, but could not be proven.", count(suspected, "disruption"));
    }
    if let forced @ 1.. = terminations.iter().map(|one| one.forced_pods()).sum() {
        summary += &format!(" They removed {} by force.", count(forced, "protected pod"));
    }
    if mismatches.iter().any(|one| one.kind == MismatchKind::Wrong) {
        summary += " Karpenter wrote a wrong value to its gauge.";
    } else if !shown.is_empty() {
        summary +=
            " A stale or absent gauge is harmless: Karpenter writes it only while a reason has candidates.";
    }
    paragraph(&mut out, "", &summary);
    out
}

fn table(out: &mut String, header: &[&str], rows: impl Iterator<Item = Vec<String>>) {
    let rows = [header.iter().map(ToString::to_string).collect()].into_iter().chain(rows).collect_vec();
    _ = writeln!(out, "{}\n", columns(&rows).join("\n"));
}
