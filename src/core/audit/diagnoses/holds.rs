//! Why a node has not gone.

use chrono::TimeDelta;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::repair::Unhealthy;
use crate::core::audit::cluster::claim::Claim;
use crate::core::audit::cluster::notes::{Note, Sign};
use crate::core::audit::terminations::Termination;
use crate::core::audit::{Audit, Kind, Name, PoolView};
use crate::core::budget::{Reason, duration};
use crate::core::pool::NodePool;
use crate::core::time::{Time, rough, stamp};
use crate::core::words::{count, list, list_some};

/// A node is nominated for seconds, and Karpenter would repeat the Event after two minutes.
const NOMINATION: TimeDelta = TimeDelta::minutes(2);

/// What `why` says. The node either went, or is going, or it stays.
#[derive(Debug, Serialize, Deserialize)]
pub struct Answer {
    pub at: Time,
    pub termination: Option<Termination>,
    pub staying: Option<Staying>,
}

impl Answer {
    /// A Node's name may be used again, so what exists now comes before what went.
    pub fn of(at: Time, staying: Option<Staying>, latest: Option<Termination>) -> Option<Self> {
        let termination = latest
            .filter(|latest| staying.as_ref().is_none_or(|staying| staying.nodeclaim == latest.nodeclaim));
        (staying.is_some() || termination.is_some()).then_some(Self { at, termination, staying })
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Staying {
    pub nodeclaim: Name,
    pub node: Option<Name>,
    pub nodepool: Name,
    pub summary: String,
    pub drifted_since: Option<Time>,
    pub holds: Vec<Hold>,
    /// When it goes whatever holds it; `None` if never.
    pub expires_at: Option<Time>,
}

impl Staying {
    pub fn expiry(&self, now: Time) -> String {
        match self.expires_at {
            Some(at) if at > now => {
                format!("It expires at {} (in {}), whatever holds it.", stamp(at), rough(at - now))
            }
            Some(at) => format!("It was due to expire at {}, whatever holds it.", stamp(at)),
            None => "It never expires.".into(),
        }
    }
}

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

impl Audit {
    /// For a NodeClaim that exists and is not yet listed as going, by its own name or its Node's.
    pub fn staying(&mut self, name: &str) -> Option<Staying> {
        let snapshot = self.snapshot();
        let named = |claim: &&Claim| {
            &*claim.object.meta.name == name || claim.object.node_name.as_deref() == Some(name)
        };
        let claims = self.cluster.claims.values().map(Box::as_ref).filter(named);
        let claim = claims
            .filter(|claim| claim.gone_at.is_none())
            .max_by_key(|claim| claim.object.meta.created_at)?;
        if claim
            .case
            .as_ref()
            .is_some_and(|case| case.listed.as_ref().is_some_and(|listed| listed.counted || case.is_marked()))
        {
            return None;
        }
        let (object, now) = (&claim.object, self.now());
        let pool = snapshot.pool(&object.meta.pool).and_then(|view| Some((view, view.spec.as_deref()?)));
        let (summary, holds) = match pool {
            _ if !self.is_current() => {
                ("Unknown: the exporter cannot see the cluster just now.".into(), Vec::new())
            }
            _ if claim.deletion.is_some() => {
                ("Its deletion has just begun; the cause will be known within seconds.".into(), Vec::new())
            }
            _ if claim.statement.is_some() => {
                ("Karpenter has just marked it; the verdict will be known within seconds.".into(), Vec::new())
            }
            None => ("It has no NodePool, so Karpenter never disrupts it voluntarily.".into(), Vec::new()),
            Some((view, spec)) => {
                let summary = match &object.drifted {
                    _ if !object.initialized => {
                        "It is not initialized yet, and Karpenter disrupts only nodes that are.".into()
                    }
                    Some(drift) => {
                        let age = drift
                            .since
                            .map(|since| format!(" {} ago", rough(now - since)))
                            .unwrap_or_default();
                        format!("It drifted{age} ({}) and waits to be replaced.", drift.detail)
                    }
                    None => "It has not drifted, so only consolidation would take it.".into(),
                };
                (summary, Holds { audit: self, claim, view, spec, now }.all())
            }
        };
        Some(Staying {
            nodeclaim: object.meta.name.clone(),
            node: object.node_name.clone(),
            nodepool: object.meta.pool.clone(),
            summary,
            drifted_since: object.drifted.as_ref().and_then(|drift| drift.since),
            holds,
            expires_at: object.expires_at(),
        })
    }
}

struct Holds<'a> {
    audit: &'a Audit,
    claim: &'a Claim,
    view: &'a PoolView,
    spec: &'a NodePool,
    now: Time,
}

impl Holds<'_> {
    fn all(&self) -> Vec<Hold> {
        let mut holds = Vec::from_iter(self.repair());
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

    fn repair(&self) -> Option<Hold> {
        let (cluster, repair) = (&self.audit.cluster, self.view.repair.as_ref()?);
        let policies = self.audit.controller.release().repair_policies(self.spec.node_class().0);
        let own = Unhealthy::of(cluster, cluster.node_of(self.claim)?, &policies, self.now)?;
        let text = format!("It is unhealthy ({}). {}", own.condition, repair.summary()?);
        Some(match repair.enabled {
            Some(false) => hold("repair_off", "repair", text),
            _ if repair.blocked => {
                let named = list_some(repair.first.iter().map(|one| &one.node), repair.unhealthy);
                Hold {
                    commands: repair.commands.clone(),
                    ..hold("repair_blocked", "repair", format!("{text} Unhealthy: {named}."))
                }
            }
            _ => Hold {
                until: Some(own.due).filter(|due| *due > self.now),
                ..hold("repair_toleration", "repair", text)
            },
        })
    }

    /// Reasons that are held in the same way share a hold.
    fn budgets(&self, reasons: &[Reason], what: &str) -> Vec<Hold> {
        let budgets = match &self.spec.budgets {
            Ok(budgets) => budgets,
            Err(why) => {
                return vec![hold(
                    "budget_unknown",
                    what,
                    format!("What the budgets allow is unknown: {why}."),
                )];
            }
        };
        let held = reasons
            .iter()
            .filter(|reason| self.view.reasons[**reason].remaining == Some(0))
            .filter_map(|reason| {
                let binding = budgets.binding_at(*reason, self.now, self.view.size?)?;
                let until =
                    binding.limit.is_frozen().then(|| budgets.next_opening(*reason, self.now)).flatten();
                Some(((binding.index, until), *reason))
            });
        let one = |((index, until), reasons): ((usize, Option<Time>), Vec<Reason>)| {
            let (budget, named) = (&budgets.all()[index], list(reasons));
            if budget.limit.is_frozen() {
                let end = if until.is_none() { ", and no schedule ends that" } else { "" };
                return Hold {
                    until,
                    ..hold("frozen", what, format!("The pool is frozen for {named} by {budget}{end}."))
                };
            }
            let allowed = count(budget.limit.of(self.view.size.unwrap_or(0)).gauge(), "node");
            let users = list_some(&self.view.using, self.view.consuming.unwrap_or(0) as usize);
            hold(
                "budget_used_up",
                what,
                format!(
                    "The budget for {named} is used up: {budget} allows {allowed} at a time, and is held by {users}."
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
            .latest(|sign| if let Sign::Unconsolidatable(message) = sign { Some(message) } else { None })
            .map(|(note, message)| {
                let (kind, lead) = match message.contains("cheaper") {
                    true => ("no_cheaper_node", "There is no cheaper node"),
                    false => ("unconsolidatable", "Karpenter found no way to consolidate it"),
                };
                self.quoting(kind, WHAT, lead, note, message)
            });
        let reasons = [Reason::Empty, Reason::Underutilized]
            .into_iter()
            .filter(|reason| self.spec.rules_out(*reason).is_none())
            .collect_vec();
        waiting.into_iter().chain(self.budgets(&reasons, WHAT)).chain(when_empty.or(unprofitable)).collect()
    }

    /// Pods are not watched, so all but the Node's own annotation is known only from Events.
    fn blocker(&self) -> Option<Hold> {
        if self.audit.cluster.node_of(self.claim).is_some_and(|node| node.object.do_not_disrupt) {
            return Some(hold(
                "do_not_disrupt",
                "disruption",
                "The Node has the annotation karpenter.sh/do-not-disrupt.".into(),
            ));
        }
        let (note, message) =
            self.latest(|sign| if let Sign::Blocked(message) = sign { Some(message) } else { None })?;
        let lower = message.to_lowercase();
        // With a terminationGracePeriod, drift goes ahead whatever the pods say.
        let by_pods = if self.claim.object.grace_period.is_some() { "consolidation" } else { "disruption" };
        let (kind, what, lead) = match () {
            () if lower.contains("disruption is blocked") => return None,
            () if lower.contains("nominated") && self.now - note.at > NOMINATION => return None,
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
        let found = self.quoting(kind, what, lead, note, message);
        (what == "disruption" || self.claim.object.drifted.is_none()).then_some(found)
    }

    fn unknown(&self) -> Hold {
        let events = match self.audit.cluster.watches.is_synced(Kind::Event) {
            true => "There is no Event about it, but Karpenter drops many.",
            false => "The exporter cannot read Events.",
        };
        let text = format!(
            "The budgets have room, and the blocker is unknown, if there is one: a PodDisruptionBudget or a pod's do-not-disrupt shows only in Events. {events}"
        );
        hold("unknown", "disruption", text)
    }

    fn latest(&self, message: impl Fn(&Sign) -> Option<&Box<str>>) -> Option<(&Note, &str)> {
        let notes =
            self.audit.cluster.notes_on(self.claim).filter_map(|note| Some((note, &**message(&note.sign)?)));
        notes.max_by_key(|(note, _)| note.at)
    }

    fn quoting(&self, kind: &str, what: &str, lead: &str, note: &Note, message: &str) -> Hold {
        let text = format!(
            "{lead}, by Karpenter's last Event on that, {} ago: {message}",
            rough(self.now - note.at)
        );
        Hold { event_at: Some(note.at), ..hold(kind, what, text) }
    }
}
