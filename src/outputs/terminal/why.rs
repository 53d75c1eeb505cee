//! The text of `why`.

use std::fmt::Write;

use anstyle::AnsiColor;

use super::{BOLD, columns, paragraph, styled_paragraph};
use crate::core::budget::describe;
use crate::core::diagnoses::holds::Hold;
use crate::core::diagnoses::leaving::Leaving;
use crate::core::diagnoses::why::{Answer, Staying};
use crate::core::observation::Name;
use crate::core::terminations::{Instance, Termination};
use crate::core::time::{Time, rough, stamp};
use crate::core::words::{list_some, printable};

pub fn render(answer: &Answer) -> String {
    let mut out = String::new();
    if let Some(staying) = answer.only_staying() {
        stays(&mut out, staying, answer.at);
    }
    if let Some(leaving) = &answer.leaving {
        leaves(&mut out, leaving, answer.at);
    }
    if let Some(termination) = &answer.termination {
        if !out.is_empty() {
            out += if termination.leaving { "\n" } else { "\nEarlier:\n" };
        }
        went(&mut out, termination);
    }
    out
}

fn names(out: &mut String, node: Option<&Name>, pool: &Name, instance: Option<&Instance>) {
    let rows = [("  Node", node.map_or("none", |node| node).to_string()), ("  NodePool", pool.to_string())];
    let rows =
        rows.into_iter().chain(instance.and_then(|instance| Some(("  Instance", instance.describe(node)?))));
    _ = writeln!(
        out,
        "{}\n",
        columns(&Vec::from_iter(rows.map(|(label, name)| vec![label.into(), name]))).join("\n")
    );
}

fn went(out: &mut String, one: &Termination) {
    let is_first = out.is_empty() || !one.leaving;
    let style = if one.verdict.is_violation() { AnsiColor::Red.on_default().bold() } else { BOLD };
    let verb = one.verb();
    styled_paragraph(
        out,
        style,
        "",
        &format!("{} {verb}: {}, {}", one.nodeclaim, one.cause, super::verdict(one)),
    );
    if is_first {
        names(out, one.node.as_ref(), &one.nodepool, one.instance.as_ref());
    }
    paragraph(out, "", &one.explanation);
    one.correction().iter().for_each(|correction| paragraph(out, "", correction));
    out.push('\n');
    for step in &one.evidence.timeline {
        paragraph(out, &format!("  {}  {:8}  ", stamp(step.at), step.basis.to_string()), &step.what);
    }
    if let Some(pods) = &one.pods {
        _ = writeln!(out, "\n{}", one.pods_heading());
        pods.iter().for_each(|pod| paragraph(out, "  ", &pod.describe()));
    }
    if let Some(budgets) = one.evidence.grounds.budgets.as_array() {
        _ = writeln!(out, "\nThe budgets then:{}", if budgets.is_empty() { " none" } else { "" });
        for (index, budget) in budgets.iter().enumerate() {
            paragraph(out, &format!("  [{index}] "), &describe::as_written(budget));
        }
    }
    if one.evidence.grounds.consumer_count > 0 {
        paragraph(
            out,
            "Using them: ",
            &list_some(one.evidence.grounds.consumers.iter(), one.evidence.grounds.consumer_count),
        );
    }
}

fn stays(out: &mut String, staying: &Staying, now: Time) {
    styled_paragraph(out, BOLD, "", &format!("{} is still there, as of {}", staying.nodeclaim, stamp(now)));
    names(out, staying.node.as_ref(), &staying.nodepool, staying.instance.as_ref());
    paragraph(out, "", &staying.summary);
    holds(out, &staying.holds, now);
    for note in staying.occupancy().iter().chain(&staying.notes).chain([&staying.expiry(now)]) {
        out.push('\n');
        paragraph(out, "", note);
    }
}

fn leaves(out: &mut String, leaving: &Leaving, now: Time) {
    styled_paragraph(
        out,
        BOLD,
        "",
        &format!("{} is leaving, but still there as of {}", leaving.nodeclaim, stamp(now)),
    );
    names(out, leaving.node.as_ref(), &leaving.nodepool, leaving.instance.as_ref());
    paragraph(out, "", &leaving.summary);
    holds(out, &leaving.holds, now);
}

fn holds(out: &mut String, holds: &[Hold], now: Time) {
    for hold in holds {
        out.push('\n');
        let until = hold
            .until
            .map(|until| format!(", until {} (in {})", stamp(until), rough(until - now)))
            .unwrap_or_default();
        styled_paragraph(out, BOLD, "", &format!("Holding {}{until}", hold.holds));
        paragraph(out, "  ", &hold.explanation);
        for pod in &hold.pod_details {
            paragraph(out, "  - ", &format!("{} ({})", pod.pod, pod.workload));
            paragraph(out, "    ", &pod.explanation);
        }
        if !hold.commands.is_empty() {
            paragraph(out, "  ", "To unblock it, once you know why they are unhealthy:");
        }
        hold.commands.iter().for_each(|command| _ = writeln!(out, "    {}", printable(command)));
    }
}
