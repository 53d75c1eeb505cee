//! What the author of a plan may not expect of it, in words.

use itertools::Itertools;

use crate::core::basics::duration;
use crate::core::basics::text::{list, shell_word};
use crate::core::basics::time::long;
use crate::core::karpenter::budget::shift::how_often;
use crate::core::karpenter::budget::{DatedFreeze, Timetable, describe};
use crate::core::karpenter::drain::PASSES_PROTECTION;
use crate::core::karpenter::gitops::Reconciler;
use crate::core::karpenter::release::first_with_budgeted_repair;
use crate::core::review::plan::{Loss, LossCause, MAX_BUDGETS, SHORTEST_USEFUL, Warning};

pub fn warning(warning: &Warning) -> String {
    let replaces = "The patch replaces all of the NodePool's budgets";
    match warning {
        Warning::Void(reason, why) => format!(
            "The window does nothing for {reason}, which never happens in this NodePool because {why}."
        ),
        Warning::Kept { budget, reasons, shut, zone } => format!(
            "The NodePool already had a budget of 0, which is kept as {budget}. It blocks {} inside the window {}. Give --replace to remove it.",
            list(reasons),
            how_often(shut, *zone)
        ),
        Warning::Ended(freeze, left) => {
            let mut left = left.iter().map(|budget| {
                format!(" The NodePool's own {budget} is kept, and will be active again every year.")
            });
            format!("The freeze {freeze} is over, so the plan removes it.{}", left.join(""))
        }
        Warning::Recurring(freeze, extra) => recurring(freeze, extra),
        Warning::ShortOpening(shortest) => format!(
            "A window of {} may be too short to replace a node. Launching and draining a node takes minutes, and a replacement that has not begun waits for the next window. Allow at least {}.",
            duration::format(*shortest),
            duration::format(SHORTEST_USEFUL),
        ),
        Warning::Expiry { after, is_default, limit } => format!(
            "Budgets do not apply to expiration. Karpenter deletes a node when it reaches its expireAfter ({}{}), even while a budget of 0 is active. {}",
            duration::format(*after),
            if *is_default { " by default" } else { "" },
            match limit {
                Some((limit, true)) => format!(
                    "{limit} Drift stays frozen for longer than that, so nodes will expire during the freeze, whatever expireAfter is."
                ),
                Some((limit, false)) => limit.to_string(),
                None =>
                    "Set expireAfter to Never if nodes may be replaced only when the budgets allow it.".into(),
            }
        ),
        Warning::Drain(drain) => format!("{drain} {PASSES_PROTECTION}"),
        Warning::ReplacesUnseenBudgets => format!(
            "{replaces}, but the file given to --from is only a part of the NodePool and has no budgets. To keep its freezes, give --from the whole NodePool."
        ),
        Warning::ReplacesAllBudgets(others) if others.is_empty() => {
            format!("{replaces}, including any freezes. Use --from or --nodepool to keep them.")
        }
        Warning::ReplacesAllBudgets(others) => format!(
            "{replaces}, including any freezes. It gives {} the default budget of 10% at all hours. Use --from or --nodepool to keep the existing budgets.",
            list(others)
        ),
        Warning::RepairWaits => {
            "Unhealthy is among the reasons, so an unhealthy node is not repaired until the window opens."
                .into()
        }
        Warning::RepairUnbounded => format!(
            "From Karpenter {}, node repair obeys budgets. The plan gives it 100%, because a lower budget without `reasons` would limit the other reasons too. To limit only node repair, add a budget with `reasons: [Unhealthy]`. Earlier releases refuse that reason.",
            first_with_budgeted_repair()
        ),
    }
}

fn recurring(freeze: &DatedFreeze, extra: &Timetable) -> String {
    let first = extra.spans().next().unwrap_or(extra.period()).start;
    let (lead, from) =
        (format!("A cron schedule has no year, so the budget for {freeze}"), long(first, freeze.zone));
    if freeze.is_yearly {
        format!(
            "Schedules are in UTC, and the freeze {freeze} falls on different UTC times in some years. Its budgets are therefore also active outside it {}.",
            how_often(extra, freeze.zone)
        )
    } else if freeze.stretches().first().is_some_and(|stretch| first < stretch.start) {
        format!(
            "{lead} is also active in an earlier year, from {from}. Apply it only after that period has passed."
        )
    } else {
        format!(
            "{lead} will be active again from {from}. Once the freeze is over, `lint` warns about it until it is taken out."
        )
    }
}

pub fn loss(loss: &Loss) -> String {
    let mut causes = loss.causes.iter().map(|cause| match cause {
        LossCause::ClocksChange => "schedules are in UTC, so in a month when the clocks change the budgets can allow only the hours that are inside the window both before and after the change".into(),
        LossCause::BeyondCron => "a cron schedule cannot require both a weekday and a date, or name the last day of February".into(),
        LossCause::TooManyBudgets => format!("allowing the whole window would take more than {MAX_BUDGETS} budgets"),
    });
    let [start, end] = [loss.first.start, loss.first.end].map(|time| time.with_timezone(&loss.zone));
    format!(
        "Karpenter cannot use the whole window. In {} (UTC), the budgets block up to {} of it at a time, first on {} to {}. That is because {}. Over five years, they block {} of the window's {}.",
        describe::months(loss.months.iter().copied()),
        duration::format(loss.longest),
        start.format("%a %-d %b %Y from %H:%M"),
        end.format("%H:%M %Z"),
        causes.join(", and because "),
        duration::format(loss.lost),
        duration::format(loss.of),
    )
}

/// Says, after a sentence about the reason Unhealthy, which releases it is true for.
pub fn about_repair(sentence: &str) -> String {
    let since = first_with_budgeted_repair();
    format!("{sentence} Unhealthy is node repair, which obeys budgets only from Karpenter {since}.")
}

pub fn undone_by(reconciler: &Reconciler) -> String {
    let (tool, pause) = match reconciler {
        Reconciler::ArgoCd(Some(name)) => {
            ("Argo CD", format!("turn off the automated sync of the Application {name:?}"))
        }
        Reconciler::ArgoCd(None) => ("Argo CD", "turn off the automated sync of its Application".into()),
        Reconciler::Flux(kind, Some((namespace, name))) => {
            ("Flux", format!("run `flux suspend {kind} -n {} {}`", shell_word(namespace), shell_word(name)))
        }
        Reconciler::Flux(kind, None) => ("Flux", format!("suspend its {kind}")),
    };
    format!(
        "{tool} manages this NodePool, and will undo the patch when it next syncs. Make the change in Git with --from and --write, or first {pause}."
    )
}
