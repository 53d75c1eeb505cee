//! The text of `explain`.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use chrono_tz::Tz;
use itertools::Itertools;

use super::{BOLD, heading, paragraph, styled_paragraph, week};
use crate::core::budget::{Limit, Reason, Span, describe, duration};
use crate::core::drain;
use crate::core::explain::{self, Allowance, Later, Week};
use crate::core::history::Consumer;
use crate::core::lint::{self, Severity};
use crate::core::pool::NodePool;
use crate::core::release::{Release, first, first_with_budgeted_repair};
use crate::core::time::{Time, hours, long, near};
use crate::core::words::{capitalized, count, list, list_some, printable};

const LATER_SHOWN: usize = 3;

/// A pool, and what is known of it besides its manifest.
pub struct Subject<'a> {
    pub pool: &'a NodePool,
    pub release: Release,
    /// Its file and line; `None` for one from the cluster.
    pub place: Option<(&'a str, usize)>,
    pub size: Option<u32>,
    /// How many nodes use its budget, and the first of them.
    pub using: Option<(u32, &'a [Consumer])>,
}

pub fn render(subject: &Subject, at: Time, zone: Tz) -> String {
    let Subject { pool, release, size, .. } = *subject;
    let (weeks, findings) = (
        Week::all_of(pool, explain::drawn_reasons(pool, release), size, at, zone),
        lint::lint(pool, release, at),
    );
    let mut out = String::new();

    let facts =
        [size.map(|size| count(size, "node")), subject.place.map(|(file, line)| format!("{file}:{line}"))];
    let facts = facts.iter().flatten().map(|fact| printable(fact)).join(", ");
    let facts = if facts.is_empty() { facts } else { format!(" ({facts})") };
    _ = writeln!(out, "{BOLD}NodePool {}{BOLD:#}{facts}\n", printable(&pool.name));
    for (surprising, headline) in explain::headlines(pool, &weeks, &findings, size, at) {
        let style = if surprising { AnsiColor::Yellow.on_default().bold() } else { Style::new() };
        styled_paragraph(&mut out, style, if surprising { "! " } else { "" }, &headline);
    }

    if let Ok(budgets) = &pool.policy.budgets {
        heading(&mut out, &format!("Now, {}", long(at, zone)));
        now(&mut out, subject, at, zone);

        heading(&mut out, "Budgets (the lowest active one wins)");
        for budget in budgets.all() {
            let reasons = match &budget.reasons {
                None => "every reason".into(),
                Some(names) if names.is_empty() => "no reason".into(),
                Some(names) => list(names),
            };
            let default = if pool.disruption()["budgets"].is_null() { " (the default)" } else { "" };
            paragraph(
                &mut out,
                &format!("  [{}] ", budget.index),
                &format!("{} for {reasons}: {}{default}", budget.nodes, describe::activity(budget)),
            );
        }
        if budgets.all().is_empty() {
            paragraph(&mut out, "  ", "None.");
        }

        for one in &weeks {
            heading(&mut out, &format!("{}, in {zone}", capitalized(&one.name)));
            week::grid(&mut out, one, &one.states());
        }

        later(&mut out, pool, at, zone);
    }

    out.push('\n');
    paragraph(&mut out, "", &unbudgeted(subject, at));
    if let Some(grace_period) = pool.grace_period() {
        let frozen =
            pool.policy.budgets.as_ref().map(|budgets| budgets.frozen(Reason::Drifted, Span::days(at, 366)));
        let drain = frozen.ok().and_then(|frozen| drain::outlasting(grace_period, &frozen, zone));
        let drain = drain.unwrap_or(format!("A drain lasts {} at most.", duration::format(grace_period)));
        paragraph(&mut out, "", &format!("{drain} {}", drain::PASSES_PROTECTION));
    }
    pool.life_limit().iter().for_each(|limit| paragraph(&mut out, "", limit));
    if let problems @ 1.. = findings.iter().filter(|finding| finding.severity > Severity::Note).count() {
        paragraph(
            &mut out,
            "",
            &format!("`karpenter-audit lint` has {} here, with the fix.", count(problems, "finding")),
        );
    }
    out
}

fn later(out: &mut String, pool: &NodePool, at: Time, zone: Tz) {
    let Later { declared, own, for_window } = Later::of(pool, at, zone);
    if !(declared.is_empty() && own.is_empty() && for_window.is_empty()) {
        heading(out, "Freezes later in the year");
    }
    for (freeze, is_over) in declared {
        paragraph(out, "  ", &format!("Declared: {freeze}{}", if is_over { ", which is over" } else { "" }));
    }
    for (index, spans) in own {
        let dates =
            |span: &Span| format!("{} to {}", near(span.start, at, zone), near(span.end, span.start, zone));
        paragraph(
            out,
            &format!("  [{index}] "),
            &list_some(spans.iter().take(LATER_SHOWN).map(dates), spans.len()),
        );
    }
    if !for_window.is_empty() {
        let indices = list(for_window.iter().map(|index| format!("[{index}]")));
        paragraph(
            out,
            "  ",
            &format!("Only to keep to the window as the clocks and the dates change: {indices}"),
        );
    }
}

fn now(out: &mut String, subject: &Subject, at: Time, zone: Tz) {
    let mut allowances = Allowance::all_of(subject.pool, subject.release, subject.size, at);
    allowances.retain(|reason, _| explain::drawn_reasons(subject.pool, subject.release).contains(reason));
    let lines = allowances.iter().map(|(reason, allowance)| {
        let mut text = allowance.now.map(Limit::at_a_time).unwrap_or_default();
        if !allowance.budgets.is_empty() {
            let plural = if allowance.budgets.len() > 1 { "s" } else { "" };
            _ = write!(
                text,
                ", by budget{plural} {}",
                list(allowance.budgets.iter().map(|index| format!("[{index}]")))
            );
        }
        if let Some((change, then)) = allowance.next_change.zip(allowance.then) {
            _ = write!(text, ", until {}; then {}", near(change, at, zone), then.at_a_time());
        }
        (reason.name(), subject.pool.rules_out(*reason).map_or(text, |why| format!("never happens: {why}")))
    });
    let mut lines = lines.collect_vec();
    if lines.iter().map(|(_, text)| text).all_equal() {
        lines = vec![("Every reason", lines.remove(0).1)];
    }
    lines.iter().for_each(|(reason, text)| paragraph(out, &format!("  {reason:15}"), text));
    match subject.using {
        Some((0, _)) => paragraph(out, "  ", "No node is using the budget."),
        Some((total, named)) => {
            paragraph(out, "  ", &format!("Using the budget: {}.", list_some(named, total as usize)))
        }
        None if allowances.values().any(|allowance| allowance.limit == "unknown") => {
            paragraph(out, "  ", "Percentages round up; give --nodes to see them as nodes.");
        }
        None => {}
    }
}

fn unbudgeted(subject: &Subject, at: Time) -> String {
    let Subject { pool, release, size, .. } = *subject;
    let expiry = pool
        .expire_after()
        .map_or("off in this pool".into(), |after| format!("after {}", duration::format(after)));
    if pool.is_v1beta1() {
        let v1 = first(|rules| rules.has_v1_api);
        return format!(
            "No budget limits interruption or repair. Expiry ({expiry}) obeys the budgets only before Karpenter {v1}."
        );
    }
    if !explain::may_budget_repair(pool, release) {
        return format!("No budget limits expiry ({expiry}), interruption or repair.");
    }
    let repair = match (&pool.policy.budgets, Allowance::of(pool, Reason::Unhealthy, size, at).now) {
        (Ok(budgets), Some(now)) if !explain::drawn_reasons(pool, release).contains(&Reason::Unhealthy) => {
            let frozen = budgets.frozen(Reason::Unhealthy, Span::days(at, 7)).length();
            let frozen = if frozen.is_zero() {
                "never frozen".into()
            } else {
                format!("frozen for {} of 168 hours", hours(frozen))
            };
            let since = first_with_budgeted_repair();
            format!(
                "From Karpenter {since}, node repair obeys the budgets as the reason Unhealthy: {} now, and {frozen} this week.",
                now.at_a_time()
            )
        }
        _ => "Unhealthy is node repair, whose budget NotReady nodes do not use.".into(),
    };
    format!("No budget limits expiry ({expiry}) or interruption. {repair}")
}
