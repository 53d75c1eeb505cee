//! The text of `why`.

use anstyle::AnsiColor;

use super::{BOLD, Screen};
use crate::core::budget::describe;
use crate::core::diagnoses::holds::Hold;
use crate::core::diagnoses::leaving::Leaving;
use crate::core::diagnoses::marked::Marked;
use crate::core::diagnoses::why::{Answer, Staying};
use crate::core::observation::Name;
use crate::core::terminations::{Instance, Termination};
use crate::core::time::{Time, rough, stamp};
use crate::core::words::list_some;

pub fn render(answer: &Answer) -> String {
    let mut out = Screen::stdout();
    if let Some(staying) = answer.only_staying() {
        stays(&mut out, staying, answer.at);
    }
    if let Some(leaving) = &answer.leaving {
        leaves(&mut out, leaving, answer.at);
    }
    if let Some(marked) = &answer.marked {
        waits(&mut out, marked, answer.at);
    }
    if let Some(termination) = &answer.termination {
        let is_under_way = termination.leaving || answer.marked.is_some() && answer.staying.is_none();
        let is_named_above = !out.is_empty() && is_under_way;
        if !out.is_empty() {
            out.blank();
            if !is_under_way {
                out.paragraph("", "Earlier:");
            }
        }
        went(&mut out, termination, is_named_above);
    }
    out.into_text()
}

fn names(out: &mut Screen, node: Option<&Name>, pool: &Name, instance: Option<&Instance>) {
    let instance = instance.and_then(|instance| instance.describe(node));
    let mut fields = vec![("Node", node.map_or("none", |node| node)), ("NodePool", pool.as_str())];
    fields.extend(instance.as_deref().map(|instance| ("Instance", instance)));
    out.fields("  ", &fields);
    out.blank();
}

fn went(out: &mut Screen, one: &Termination, is_named_above: bool) {
    let style = if one.verdict.is_violation() { AnsiColor::Red.on_default().bold() } else { BOLD };
    let verb = one.verb();
    out.styled(style, "", &format!("{} {verb}: {}, {}", one.nodeclaim, one.cause, super::verdict(one)));
    if !is_named_above {
        names(out, one.node.as_ref(), &one.nodepool, one.instance.as_ref());
    }
    out.paragraph("", &one.explanation);
    one.correction().iter().for_each(|correction| out.paragraph("", correction));
    out.blank();
    for step in &one.evidence.timeline {
        out.paragraph(&format!("  {}  {:8}  ", stamp(step.at), step.basis.to_string()), &step.what);
    }
    if let Some(pods) = &one.pods {
        out.blank();
        out.paragraph("", one.pods_heading());
        pods.iter().for_each(|pod| out.paragraph("  ", &pod.describe()));
    }
    if let Some(budgets) = one.evidence.grounds.budgets.as_array() {
        out.blank();
        out.paragraph(
            "",
            if budgets.is_empty() {
                "The NodePool had no budgets at that time."
            } else {
                "The NodePool's budgets at that time:"
            },
        );
        for (index, budget) in budgets.iter().enumerate() {
            out.paragraph(&format!("  [{index}] "), &describe::as_written(budget));
        }
    }
    let grounds = &one.evidence.grounds;
    if grounds.consumer_count > 0 {
        let others = list_some(grounds.consumers.iter(), grounds.consumer_count);
        out.paragraph("", &format!("Other nodes that counted against the budgets: {others}."));
    }
}

fn stays(out: &mut Screen, staying: &Staying, now: Time) {
    out.styled(BOLD, "", &format!("{} is still there, as of {}", staying.nodeclaim, stamp(now)));
    names(out, staying.node.as_ref(), &staying.nodepool, staying.instance.as_ref());
    out.paragraph("", &staying.summary);
    holds(out, &staying.holds, now);
    for note in staying.occupancy().iter().chain(&staying.notes).chain([&staying.expiry(now)]) {
        out.blank();
        out.paragraph("", note);
    }
}

fn waits(out: &mut Screen, marked: &Marked, now: Time) {
    out.styled(BOLD, "", &format!("{} is marked, but still there as of {}", marked.nodeclaim, stamp(now)));
    names(out, marked.node.as_ref(), &marked.nodepool, marked.instance.as_ref());
    out.paragraph("", &marked.summary);
    holds(out, &marked.holds, now);
}

fn leaves(out: &mut Screen, leaving: &Leaving, now: Time) {
    out.styled(BOLD, "", &format!("{} is leaving, but still there as of {}", leaving.nodeclaim, stamp(now)));
    names(out, leaving.node.as_ref(), &leaving.nodepool, leaving.instance.as_ref());
    out.paragraph("", &leaving.summary);
    holds(out, &leaving.holds, now);
}

fn holds(out: &mut Screen, holds: &[Hold], now: Time) {
    for hold in holds {
        out.blank();
        let until = hold
            .until
            .map(|until| format!(" until {} (in {})", stamp(until), rough(until - now)))
            .unwrap_or_default();
        out.styled(BOLD, "", &format!("{}{until}", hold.heading()));
        out.paragraph("  ", &hold.explanation);
        for pod in &hold.pod_details {
            out.paragraph("  - ", &format!("{} ({})", pod.pod, pod.workload));
            out.paragraph("    ", &pod.explanation);
        }
        if !hold.commands.is_empty() {
            out.paragraph(
                "  ",
                "Find out first why the nodes are unhealthy. Then, to unblock node repair, run:",
            );
        }
        hold.commands.iter().for_each(|command| out.verbatim(&format!("    {command}")));
    }
}
