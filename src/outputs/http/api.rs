//! The JSON API under `/api/v1/`. `docs/api.md` describes it.

use itertools::Itertools;
use serde_json::{Value, json};

use super::history::Listed;
use super::query::{Query, given};
use super::{Failure, Site};
use crate::core::audit::PoolView;
use crate::core::audit::attention::concerns;
use crate::core::budget::Allowed;
use crate::core::budget::window::clock;
use crate::core::explain::{Allowance, Day, Week};
use crate::core::release;
use crate::core::rollout::{NamedNode, Rollout};
use crate::core::search::Term;
use crate::core::time::Time;
use crate::outputs::ledger::Health;

const PAGE: usize = 100;

pub async fn answer(site: &Site, path: &[&str], query: &Query) -> Result<Value, Failure> {
    Ok(match path {
        ["status"] => {
            let snapshot = site.snapshot().await?;
            let last_day = site.last_day().await;
            let error = site.ledger.health.as_ref().map(Health::error);
            let ledger = error.map(|error| json!({"up": error.is_none(), "error": error}));
            json!({
                "at": snapshot.at,
                "cluster": snapshot.cluster_name,
                "version": env!("CARGO_PKG_VERSION"),
                "newest_known_karpenter": release::NEWEST.to_string(),
                "attention": site.concerns(&snapshot, last_day.as_ref()),
                "coverage": last_day.as_ref().map(|day| &day.coverage),
                "sources": snapshot.sources,
                "karpenter": snapshot.karpenter,
                "ledger": ledger,
                "history": last_day.as_ref().map(|day| day.reach),
            })
        }
        ["nodepools"] => {
            let snapshot = site.snapshot().await?;
            let page =
                query.pools(&snapshot, &concerns(&snapshot, &[]), PAGE).map_err(Failure::BadRequest)?;
            json!({"at": snapshot.at, "nodepools": page.items.iter().map(|view| pool(view, snapshot.at)).collect_vec(), "next": page.next})
        }
        ["nodepools", name] => {
            let snapshot = site.snapshot().await?;
            pool(snapshot.pool(name).ok_or_else(|| Failure::no("NodePool", name))?, snapshot.at)
        }
        ["terminations"] => {
            let Listed { page, coverage, reach, nodepool_known, .. } = site.terminations(query, PAGE).await?;
            json!({"terminations": page.items, "next": page.next, "coverage": coverage, "history": reach, "nodepool_known": nodepool_known})
        }
        ["terminations", name] => {
            json!(site.termination(name).await?.ok_or_else(|| Failure::no("termination of", name))?)
        }
        ["why", name] => json!(site.why(name).await?),
        ["why", kind, name] if let Some(subject) = query.subject(kind, name) => {
            json!(site.why_workload(subject).await?)
        }
        ["search"] => {
            json!({"matches": site.search(&Term::parse(&query.q, given(&query.namespace))).await?.names()})
        }
        ["rollout"] => {
            let request = query.rollout().map_err(Failure::BadRequest)?;
            json!(Rollout::of(&*site.snapshot().await?, request))
        }
        _ => {
            return Err(Failure::NotFound(
                "There is no such route; the API has status, nodepools, terminations, journal, rollout, search, why/NAME and why/KIND/NAME.".into(),
            ));
        }
    })
}

fn pool(view: &PoolView, now: Time) -> Value {
    let spec = view.spec.as_deref();
    let reasons = view.reasons.iter().map(|(&reason, seen)| {
        let allowance = spec.map(|spec| Allowance::of(spec, reason, view.size, now));
        let one = json!({
            "limit": allowance.as_ref().map_or("unknown", |allowance| allowance.limit),
            "allowed": seen.expected.and_then(Allowed::nodes),
            "next_change": seen.next_change,
            "remaining": seen.remaining,
            "reported": seen.reported,
            "gauge": seen.mismatch.map(|found| found.map_or("agrees", Into::into)),
            "window": spec.and_then(|spec| spec.policy.windows[reason].as_ref()).map(ToString::to_string),
            "window_open": seen.window_open,
        });
        (reason.name(), one)
    });
    let findings = view.findings.iter().map(
        |one| json!({"rule": one.rule, "severity": one.severity, "message": one.message(), "fix": one.fix}),
    );
    let weeks = spec.map(|spec| {
        let week = |week: &Week| json!({"reasons": week.reasons, "zone": spec.zone().name(), "days": week.days.iter().map(day).collect_vec()});
        view.weeks(now, spec.zone()).iter().map(week).collect_vec()
    });
    json!({
        "name": view.name,
        "budgets": spec.map(|spec| &spec.disruption()["budgets"]),
        "error": spec.and_then(|spec| spec.policy.budgets.as_ref().err()).map(ToString::to_string),
        "freezes": spec.map(|spec| spec.policy.freezes.iter().map(ToString::to_string).collect_vec()),
        "karpenter_manages": view.is_scraped,
        "nodes": view.size,
        "using_count": view.consuming,
        "using": view.consumers,
        "reasons": Value::from_iter(reasons),
        "findings": findings.collect_vec(),
        "last_violations": view.totals.last_violations,
        "last_suspicion": view.totals.last_suspicion,
        "drift": view.drift,
        "held_nodes": view.held.as_ref().map(|_| NamedNode::all(view)),
        "stalls": view.held.as_ref().map(|held| &held.stalls),
        "replacement_loop": view.replacement_loop,
        "repair": view.repair,
        "churn": view.churn,
        "expiring_in_freeze": view.expiring,
        "weeks": weeks,
    })
}

fn day(day: &Day) -> Value {
    let stretches =
        day.runs(|cell| (cell.state, cell.in_window)).map(|(first, length, (state, in_window))| {
            let [from, to] = [first, first + length].map(|cell| clock(cell as i64 * 30));
            json!({"from": from, "to": to, "state": state.name(), "in_window": in_window})
        });
    json!({"date": day.date, "stretches": stretches.collect_vec()})
}
