//! A pool's drift, expiry, churn and loops, in words.

use chrono::TimeDelta;

use super::reader::Reader;
use crate::core::answers::trends::churn::{Churn, SOON, Undone};
use crate::core::answers::trends::drift::{Backlog, Opening};
use crate::core::answers::trends::expiry::ExpiringInFreeze;
use crate::core::answers::trends::loops::{Loop, YOUNG};
use crate::core::audit::terminations::Cause;
use crate::core::basics::text::count;
use crate::core::basics::time::rough;

pub fn drift(backlog: &Backlog, reader: Reader) -> String {
    let (verb, first) = if backlog.nodes == 1 { ("has", "It") } else { ("have", "The first") };
    let mut text = format!("{} {verb} not been replaced yet.", count(backlog.nodes, "drifted node"));
    text.extend(backlog.oldest.map(|oldest| format!(" {first} drifted {} ago.", reader.away(oldest))));
    text += &match (backlog.frozen, backlog.next_opening) {
        (Some(true), Some(opens)) => {
            format!(" The budgets allow no drift replacement until {}.", reader.when(opens))
        }
        (Some(true), None) => " The budgets allow no drift replacement, and no schedule changes that.".into(),
        (Some(false), _) => " Drift is not frozen now.".into(),
        (None, _) => String::new(),
    };
    if backlog.expiring_first > 0 {
        let nodes = count(backlog.expiring_first, "drifted node");
        text += &format!(" {nodes} will expire during this freeze instead, because expiry ignores budgets.");
    }
    if let Some(Opening { end, replaced: Some(replaced), .. }) = backlog.last_opening {
        text += &match (end, count(replaced, "node")) {
            (Some(_), nodes) => format!(" Karpenter replaced {nodes} the last time that drift was allowed."),
            (None, nodes) => format!(" Karpenter has replaced {nodes} since the last freeze ended."),
        };
    }
    text
}

pub fn expiry(expiring: &ExpiringInFreeze, reader: Reader) -> String {
    let when = if expiring.first.iter().all(|one| one.frozen) {
        "during a freeze"
    } else {
        "outside the declared window"
    };
    let first = expiring.first.first().map(|first| reader.away(first.at)).unwrap_or_default();
    format!(
        "In the next week, {} will expire {when}, the first in {first}. Expiry ignores budgets.",
        count(expiring.nodes, "node")
    )
}

pub fn churn(churn: &Churn) -> String {
    let advice = match &churn.suggestion {
        Some(better) => format!(
            " Over the last {}, `consolidateAfter: {}` would have saved {} {}, at the cost of {} of idle node time.",
            count(better.consolidations, "consolidation"),
            better.consolidate_after,
            better.launches_saved,
            if better.launches_saved == 1 { "launch" } else { "launches" },
            rough(TimeDelta::seconds(better.idle_seconds)),
        ),
        None if churn.is_beyond_waiting => " A longer `consolidateAfter` would not have prevented most of that: the new nodes were for the evicted pods, or the old ones had been quiet for an hour. Look for scheduling preferences that keep those pods apart, or limit Underutilized with a budget.".into(),
        None => String::new(),
    };
    format!(
        "Consolidation removed {} that Karpenter had to launch again within {}.{advice}",
        count(churn.churned_nodes, "node"),
        rough(SOON)
    )
}

pub fn undone(one: Undone) -> String {
    let advice = if one.could_have_waited {
        ""
    } else {
        ", and a longer `consolidateAfter` would only have put that off"
    };
    format!(
        "This consolidation saved nothing, since Karpenter launched another node {} later. Such churn has happened {} in this NodePool. No pod had come or gone for {}{advice}.",
        rough(one.after),
        count(one.times, "time"),
        rough(one.waited)
    )
}

pub fn replacement_loop(found: &Loop, reader: Reader) -> String {
    let what = &found.what;
    let story = match (found.cause, found.life) {
        (Cause::Drifted, None) => format!(
            "drifted ({what}) within {} of their launch, so replacing them does not end the drift",
            rough(YOUNG)
        ),
        (Cause::Drifted, Some(life)) => format!(
            "drifted ({what}) about {} after their launch, with no change to the NodePool or the image, so replacing them does not end the drift",
            rough(life)
        ),
        _ => format!(
            "were replaced through consolidation by a node of the same type ({what}), which saves nothing"
        ),
    };
    format!(
        "{} nodes in a row {story}. The last was marked for disruption {} ago.",
        found.generations,
        reader.away(found.last_at)
    )
}
