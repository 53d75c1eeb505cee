//! What keeps a node from going.

use chrono::TimeDelta;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::repair::{Repair, Stage, Unhealthy};
use crate::core::budget::{Reason, duration};
use crate::core::history::{Claim, Event, EventKind, History, Pool};
use crate::core::observation::Kind;
use crate::core::pool::NodePool;
use crate::core::release::first_with_budgeted_repair;
use crate::core::time::{Time, rough};
use crate::core::words::{count, list, list_some};

/// A node is nominated for seconds, and Karpenter would repeat the Event after two minutes.
const NOMINATION: TimeDelta = TimeDelta::minutes(2);

#[derive(Debug, Serialize, Deserialize)]
pub struct Hold {
    pub kind: String,
    /// What it stands in the way of: `drift`, `consolidation`, `repair` or `disruption`.
    pub holds: String,
    pub explanation: String,
    pub until: Option<Time>,
    /// For one known only from an Event, when that was sent.
    pub event_at: Option<Time>,
    pub commands: Vec<String>,
}

fn hold(kind: &str, holds: &str, explanation: String) -> Hold {
    Hold {
        kind: kind.into(),
        holds: holds.into(),
        explanation,
        until: None,
        event_at: None,
        commands: Vec::new(),
    }
}

pub(super) struct Holds<'a> {
    pub history: &'a History,
    pub claim: &'a Claim,
    pub pool: &'a Pool,
    pub spec: &'a NodePool,
    pub now: Time,
}

impl Holds<'_> {
    pub fn all(&self) -> Vec<Hold> {
        let mut holds = self.repair().unwrap_or_default();
        if !self.claim.object.initialized {
            return holds;
        }
        let drifted = self.claim.object.drifted.is_some();
        let on_drift = if drifted { self.budgets(&[Reason::Drifted], "drift") } else { Vec::new() };
        let (blocker, on_consolidation) = (self.blocker(), self.consolidation());
        let explained =
            blocker.is_some() || if drifted { !on_drift.is_empty() } else { !on_consolidation.is_empty() };
        let unknown = (!explained).then(|| self.unknown());
        holds.extend(on_drift.into_iter().chain(blocker).chain(unknown).chain(on_consolidation));
        holds
    }

    fn repair(&self) -> Option<Vec<Hold>> {
        const WHAT: &str = "repair";
        let history = Some(self.history).filter(|history| history.sees_whole(self.pool))?;
        let name = &self.claim.object.meta.pool;
        let own = Unhealthy::of(history, history.node_of(self.claim)?, name)?;
        let repair = Repair::of(history, name, self.pool, self.spec);
        let text = format!("It is unhealthy ({}). {}", own.condition, repair.summary()?);
        if repair.enabled == Some(false) {
            return Some(vec![hold("repair_off", WHAT, text)]);
        }
        let vetoed = (own.stage == Stage::Vetoed).then(|| {
            hold("do_not_repair", WHAT, "The Node has the annotation karpenter.sh/do-not-repair.".into())
        });
        let said = self
            .latest(|kind| if let EventKind::RepairBlocked(message) = kind { Some(message) } else { None });
        let said = said.filter(|(_, message)| !message.contains("do-not-repair"));
        let said = said.map(|(event, message)| {
            self.quoting("blocked", WHAT, "Karpenter passed it over", event, message)
        });
        let state = if repair.blocked {
            let named = list_some(repair.first.iter().map(|one| &one.node), repair.unhealthy);
            Hold {
                commands: repair.commands.clone(),
                ..hold("repair_blocked", WHAT, format!("{text} Unhealthy: {named}."))
            }
        } else {
            Hold {
                until: Some(own.due).filter(|due| *due > self.now),
                ..hold("repair_toleration", WHAT, text)
            }
        };
        let others = vetoed.into_iter().chain(self.repair_budget(own.initialized)).chain(said).collect_vec();
        // Once its toleration is over, that is no longer what holds it.
        let is_over = !repair.blocked && state.until.is_none() && !others.is_empty();
        let mut holds = (!is_over).then_some(state).into_iter().chain(others).collect_vec();
        if let Some(first) = holds.first_mut().filter(|_| is_over) {
            first.explanation.insert_str(0, &format!("It is unhealthy ({}). ", own.condition));
        }
        Some(holds)
    }

    /// A node that is not initialized needs no budget.
    fn repair_budget(&self, initialized: bool) -> Vec<Hold> {
        let release = self.history.release(&self.claim.object.meta.pool);
        let applies = initialized && release.may_budget_repair();
        let mut holds = if applies { self.budgets(&[Reason::Unhealthy], "repair") } else { Vec::new() };
        for hold in holds.iter_mut().filter(|_| !release.has_budgeted_repair()) {
            let since = first_with_budgeted_repair();
            hold.explanation += &format!(
                " That holds repair only from Karpenter {since}, and this one's release is unknown."
            );
        }
        holds
    }

    /// Reasons that are held in the same way share a hold.
    fn budgets(&self, reasons: &[Reason], what: &str) -> Vec<Hold> {
        let budgets = match &self.spec.policy.budgets {
            Ok(budgets) => budgets,
            Err(why) => {
                return vec![hold(
                    "budget_unknown",
                    what,
                    format!("What the budgets allow is unknown: {why}."),
                )];
            }
        };
        let (size, consuming) =
            (self.pool.counts.size().now(), |reason| self.pool.counts.consuming_for(reason));
        let remaining =
            |reason| budgets.limit_at(reason, self.now).of(size).remaining(size, consuming(reason));
        let held = reasons
            .iter()
            .filter(|reason| self.history.sees_whole(self.pool) && remaining(**reason) == 0)
            .filter_map(|reason| {
                let binding = budgets.binding_at(*reason, self.now, size)?;
                let until =
                    binding.limit.is_frozen().then(|| budgets.next_opening(*reason, self.now)).flatten();
                Some(((binding.index, until), *reason))
            });
        let one = |((index, until), reasons): ((usize, Option<Time>), Vec<Reason>)| {
            let (budget, named) = (&budgets.all()[index], list(&reasons));
            if budget.limit.is_frozen() {
                let end = if until.is_none() { ", and no schedule ends that" } else { "" };
                return Hold {
                    until,
                    ..hold("frozen", what, format!("The pool is frozen for {named} by {budget}{end}."))
                };
            }
            let allowed = count(budget.limit.of(size).gauge(), "node");
            let consumers =
                list_some(self.pool.consumption.named_consumers(reasons[0]), consuming(reasons[0]) as usize);
            hold(
                "budget_used_up",
                what,
                format!(
                    "The budget for {named} is used up: {budget} allows {allowed} at a time, and is held by {consumers}."
                ),
            )
        };
        held.into_group_map().into_iter().sorted().map(one).collect()
    }

    fn consolidation(&self) -> Vec<Hold> {
        const WHAT: &str = "consolidation";
        if let Some(why) = self.spec.rules_out(Reason::Empty) {
            return vec![hold("consolidation_off", WHAT, format!("Consolidation is off: {why}."))];
        }
        let object = &self.claim.object;
        let waiting = self
            .spec
            .consolidate_after()
            .zip(object.last_pod_event)
            .filter(|_| !object.consolidatable)
            .and_then(|(after, since)| {
                let text = format!(
                    "consolidateAfter is {}, and a pod last came or went {} ago.",
                    duration::format(after),
                    rough(self.now - since)
                );
                Some(Hold {
                    until: Some(since.checked_add_signed(after).filter(|until| *until > self.now)?),
                    ..hold("consolidate_after", WHAT, text)
                })
            });
        let when_empty = self
            .spec
            .rules_out(Reason::Underutilized)
            .map(|why| hold("only_when_empty", WHAT, format!("It goes only once it is empty: {why}.")));
        let unprofitable = self
            .latest(|kind| if let EventKind::Unconsolidatable(message) = kind { Some(message) } else { None })
            .map(|(event, message)| {
                let (kind, lead) = match message.contains("cheaper") {
                    true => ("no_cheaper_node", "There is no cheaper node"),
                    false => ("unconsolidatable", "Karpenter found no way to consolidate it"),
                };
                self.quoting(kind, WHAT, lead, event, message)
            });
        let reasons = [Reason::Empty, Reason::Underutilized]
            .into_iter()
            .filter(|reason| self.spec.rules_out(*reason).is_none())
            .collect_vec();
        waiting.into_iter().chain(self.budgets(&reasons, WHAT)).chain(when_empty.or(unprofitable)).collect()
    }

    /// Pods are not watched, so all but the Node's own annotation is known only from Events.
    fn blocker(&self) -> Option<Hold> {
        if self.history.node_of(self.claim).is_some_and(|node| node.object.do_not_disrupt) {
            return Some(hold(
                "do_not_disrupt",
                "disruption",
                "The Node has the annotation karpenter.sh/do-not-disrupt.".into(),
            ));
        }
        let (event, message) =
            self.latest(|kind| if let EventKind::Blocked(message) = kind { Some(message) } else { None })?;
        let lower = message.to_lowercase();
        // With a terminationGracePeriod, drift goes ahead whatever the pods say.
        let by_pods = if self.claim.object.grace_period.is_some() { "consolidation" } else { "disruption" };
        let (kind, what, lead) = match () {
            () if lower.contains("disruption is blocked") => return None,
            () if lower.contains("nominated") && self.now - event.at > NOMINATION => return None,
            () if lower.contains("pdb") => {
                ("pod_disruption_budget", by_pods, "A PodDisruptionBudget protects a pod on it")
            }
            () if lower.contains("do-not-disrupt") => {
                ("do_not_disrupt", by_pods, "A pod on it has do-not-disrupt")
            }
            () if lower.contains("would schedule") => {
                ("pods_would_not_schedule", "disruption", "Its pods would not fit elsewhere")
            }
            () => ("blocked", "disruption", "Karpenter passed it over"),
        };
        let found = self.quoting(kind, what, lead, event, message);
        (what == "disruption" || self.claim.object.drifted.is_none()).then_some(found)
    }

    fn unknown(&self) -> Hold {
        let events = match self.history.watches().is_synced(Kind::Event) {
            true => "There is no Event about it, but Karpenter drops many.",
            false => "The exporter cannot read Events.",
        };
        let text = format!(
            "The budgets have room, and the blocker is unknown, if there is one: a PodDisruptionBudget or a pod's do-not-disrupt shows only in Events. {events}"
        );
        hold("unknown", "disruption", text)
    }

    fn latest(&self, message: impl Fn(&EventKind) -> Option<&Box<str>>) -> Option<(&Event, &str)> {
        let events =
            self.history.events_about(self.claim).filter_map(|event| Some((event, &**message(&event.kind)?)));
        events.max_by_key(|(event, _)| event.at)
    }

    fn quoting(&self, kind: &str, what: &str, lead: &str, event: &Event, message: &str) -> Hold {
        let text = format!(
            "{lead}, by Karpenter's last Event on that, {} ago: {message}",
            rough(self.now - event.at)
        );
        Hold { event_at: Some(event.at), ..hold(kind, what, text) }
    }
}
