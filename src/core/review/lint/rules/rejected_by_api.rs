//! The API server would refuse the pool. The patterns are those of Karpenter's CRDs, and the table
//! of releases says which of them has what.

use std::sync::LazyLock;

use chrono::TimeDelta;
use itertools::Itertools;
use regex_lite::Regex;
use serde_json::Value;

use super::{Finding, Place, Rule, Severity, Subject, closest};
use crate::core::basics::duration;
use crate::core::basics::text::list;
use crate::core::karpenter::budget::{Budgets, Draft, Reason};
use crate::core::karpenter::pool::is_templated;
use crate::core::karpenter::release::{Rules, first, first_with_budgeted_repair};
use crate::core::review::lint::crd::{self, Breach};
use crate::core::review::plan::MAX_BUDGETS;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

static NODES: LazyLock<Regex> = LazyLock::new(|| pattern("^((100|[0-9]{1,2})%|[0-9]+)$"));
static DURATION: LazyLock<Regex> = LazyLock::new(|| pattern("^((([0-9]+(h|m))|([0-9]+h[0-9]+m))(0s)?)$"));
static SCHEDULE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(@(annually|yearly|monthly|weekly|daily|midnight|hourly))|((.+)\s(.+)\s(.+)\s(.+)\s(.+))$")
});
static WAIT: LazyLock<Regex> = LazyLock::new(|| pattern("^(([0-9]+(s|m|h))+|Never)$"));
static OLD_WAIT: LazyLock<Regex> = LazyLock::new(|| pattern("^(([0-9]+(s|m|h))+)|(Never)$"));
static GRACE: LazyLock<Regex> = LazyLock::new(|| pattern("^([0-9]+(s|m|h))+$"));
static LOOSE_TERM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)([0-9]+(?:\.[0-9]+)?) *([wdhms])(?:eeks?|ays?|ours?|rs?|in(?:ute)?s?|ec(?:ond)?s?)? *")
});

pub fn accepts_schedule(text: &str) -> bool {
    // The pattern is slow, and takes any five words.
    let is_word = |word: &str| !word.is_empty() && !word.contains('\n');
    text.split(' ').count() == 5 && text.split(' ').all(is_word) || SCHEDULE.is_match(text)
}

fn refused(place: Place, title: impl Into<String>, advice: impl Into<String>) -> Finding {
    let effect =
        "The API server refuses the whole NodePool, so whatever the cluster had before stays in force.";
    Rule::RejectedByApi.finding(Severity::Error, place, title).effect(effect).advice(advice)
}

/// Null counts as left out, and a template has its own rule.
fn breaks(value: &Value, accepts: impl Fn(&str) -> bool) -> bool {
    !value.is_null() && !value.as_str().is_some_and(|text| accepts(text) || is_templated(text))
}

pub fn check(subject: &Subject) -> Vec<Finding> {
    let elsewhere = crd::breaches(subject).into_iter().filter_map(|(path, breach)| match breach {
        Breach::Refused { title, advice } => Some(refused(Place { path, on_key: false }, title, advice)),
        Breach::UnknownField(_) => None,
    });
    let findings = under(subject, subject.release.newest()).into_iter().chain(too_long_a_life(subject));
    findings.chain(elsewhere).chain(too_new(subject)).collect()
}

/// What the pool uses outside `spec.disruption` that the stated release lacks.
fn too_new(subject: &Subject) -> Option<Finding> {
    let (crd, spec) = (subject.release.newest(), &subject.pool.document["spec"]);
    let requirements = spec["template"]["spec"]["requirements"].as_array();
    let inclusive = requirements
        .and_then(|all| all.iter().position(|one| one["operator"] == "Gte" || one["operator"] == "Lte"));
    let (place, since) = match inclusive {
        _ if !crd.has_replicas && !spec["replicas"].is_null() => {
            (Place::at(&["spec", "replicas"]), first(|rules| rules.has_replicas))
        }
        Some(index) if !crd.has_inclusive_operators => (
            Place::at(&["spec", "template", "spec", "requirements", &index.to_string(), "operator"]),
            first(|rules| rules.has_inclusive_operators),
        ),
        _ => return None,
    };
    Some(refused(place, format!("this needs Karpenter {since} or later"), "Upgrade Karpenter first."))
}

/// A managed Karpenter has a limit of its own.
fn too_long_a_life(subject: &Subject) -> Option<Finding> {
    let (pool, longest) = (subject.pool, subject.pool.longest_expire_after()?);
    let (field, too_long) = match pool.written_expire_after() {
        Some(text) => {
            ("expireAfter", text == "Never" || duration::parse(text).is_ok_and(|after| after > longest))
        }
        None => ("terminationGracePeriod", pool.provider().default_expire_after > longest),
    };
    let title = format!("{} does not let a node live this long", pool.provider().name);
    too_long.then_some(refused(Place::at(&["spec", "template", "spec", field]), title, pool.life_limit()?))
}

/// What the CRD of these releases refuses.
pub fn under(subject: &Subject, release: &Rules) -> Vec<Finding> {
    let crd = match subject.pool.is_v1beta1() {
        true => Rules::v1beta1(),
        false => Rules::of(release.since.max(first(|rules| rules.has_v1_api))),
    };
    let (disruption, version) = (subject.pool.disruption(), &subject.pool.document["apiVersion"]);
    let mut findings = Vec::new();
    if breaks(version, |version| ["karpenter.sh/v1", "karpenter.sh/v1beta1"].contains(&version)) {
        findings.push(refused(
            Place::at(&["apiVersion"]),
            format!("there is no NodePool in {version}"),
            "Write karpenter.sh/v1.",
        ));
    }
    if subject.release.has_version() && subject.pool.is_v1beta1() && !release.serves_v1beta1 {
        findings.push(refused(
            Place::at(&["apiVersion"]),
            "this release no longer serves v1beta1",
            "Move to karpenter.sh/v1.",
        ));
    }
    let kind = &subject.pool.document["kind"];
    if breaks(kind, |kind| kind == "NodePool") {
        findings.push(refused(Place::at(&["kind"]), format!("there is no kind {kind}"), "Write NodePool."));
    }
    if !disruption.is_object() && breaks(disruption, |_| false) {
        findings.push(refused(
            Place::at(&["spec", "disruption"]).key(),
            "`disruption` must be a map",
            "Put the list under `budgets:`.",
        ));
    }
    match &disruption["budgets"] {
        Value::Array(budgets) if budgets.len() > MAX_BUDGETS => {
            let title = format!("there are {} budgets, and the limit is {MAX_BUDGETS}", budgets.len());
            findings.push(refused(
                Place::disruption("budgets").key(),
                title,
                "Use fewer budgets by combining their schedules with lists and ranges, such as `0 0,16 * * mon-fri`.",
            ));
        }
        Value::Array(_) => {}
        other if breaks(other, |_| false) => {
            findings.push(refused(
                Place::disruption("budgets").key(),
                "`budgets` must be a list",
                "Start each budget with `- `.",
            ));
        }
        _ => {}
    }
    findings.extend(settings(subject, crd));

    let mut corrected = disruption["budgets"].clone();
    let in_budgets = subject
        .raw_budgets()
        .flat_map(|(index, budget)| check_budget(crd, index, budget, &mut corrected[index]));
    let mut in_budgets = in_budgets.collect_vec();
    if let (Some(first), Ok(budgets)) = (in_budgets.first_mut(), Budgets::read(&corrected)) {
        let passes = |(index, budget)| check_budget(crd, index, budget, &mut Value::Null).is_empty();
        let whole = corrected.as_array().into_iter().flatten().enumerate().all(passes);
        *first = first.clone().fix(whole.then(|| budgets.all().iter().map(Draft::from).collect()));
    }
    findings.into_iter().chain(in_budgets).collect()
}

fn settings(subject: &Subject, crd: &Rules) -> Vec<Finding> {
    let (disruption, old) = (subject.pool.disruption(), subject.pool.is_v1beta1());
    let (policy, after) = (&disruption["consolidationPolicy"], &disruption["consolidateAfter"]);
    let mut findings = Vec::new();

    let policies = crd.consolidation_policies;
    if breaks(policy, |policy| policies.contains(&policy)) {
        let advice = format!("The policies that this release accepts are {}.", list(policies));
        findings.push(refused(
            Place::disruption("consolidationPolicy"),
            format!("there is no policy {policy}"),
            advice,
        ));
    }

    let wait = if crd.has_strict_waits { &WAIT } else { &OLD_WAIT };
    let expiry: &[&str] = if old {
        &["spec", "disruption", "expireAfter"]
    } else {
        &["spec", "template", "spec", "expireAfter"]
    };
    let grace = ["spec", "template", "spec", "terminationGracePeriod"];
    for (path, pattern) in
        [(&["spec", "disruption", "consolidateAfter"][..], wait), (expiry, wait), (&grace, &GRACE)]
    {
        let value = path.iter().fold(&subject.pool.document, |value, key| &value[key]);
        if breaks(value, |text| pattern.is_match(text)) {
            let meant = loose_duration(value)
                .map(duration::format)
                .or_else(|| closest(value.as_str()?, ["Never"]).map(Into::into));
            let advice = meant
                .map_or("Use whole hours, minutes and seconds, such as 1h30m.".into(), |meant| {
                    format!("Write `{meant}`.")
                });
            findings.push(refused(
                Place::at(path),
                format!("{value} is not a duration that the CRD accepts"),
                advice,
            ));
        }
    }

    let needs_wait = if old {
        policy == "WhenEmpty"
    } else {
        !crd.defaults_consolidate_after && disruption.is_object() && subject.is_whole()
    };
    if needs_wait && after.is_null() {
        findings.push(refused(
            Place::at(&["spec", "disruption"]).key(),
            "`consolidateAfter` is required here",
            "Add it, such as `consolidateAfter: 1m`.",
        ));
    }
    if old && (policy.is_null() || policy == "WhenUnderutilized") && breaks(after, |after| after == "Never") {
        let advice = "Use `consolidationPolicy: WhenEmpty`, or move to karpenter.sh/v1, where both policies accept a `consolidateAfter`.";
        findings.push(refused(
            Place::disruption("consolidateAfter"),
            "WhenUnderutilized takes no `consolidateAfter`",
            advice,
        ));
    }
    findings
}

/// Writes what can be corrected into `corrected`.
fn check_budget(crd: &Rules, index: usize, budget: &Value, corrected: &mut Value) -> Vec<Finding> {
    let at = |field| Place::budget(index, field);
    if !budget.is_object() {
        let plain = budget.is_null() || breaks(budget, |_| false);
        return Vec::from_iter(
            plain.then(|| refused(at("nodes"), "a budget must be a map", "Write it as `- nodes: \"10%\"`.")),
        );
    }
    let (nodes, schedule, length, reasons) =
        (&budget["nodes"], &budget["schedule"], &budget["duration"], &budget["reasons"]);
    let mut findings = Vec::new();

    if let Some(number) = nodes.as_u64() {
        findings.push(refused(
            at("nodes"),
            "`nodes` must be a string, not a number",
            format!("Quote it: \"{number}\"."),
        ));
        corrected["nodes"] = number.to_string().into();
    } else if breaks(nodes, |nodes| NODES.is_match(nodes)) {
        findings.push(refused(
            at("nodes"),
            format!("{nodes} is not a number of nodes"),
            "Write a whole number in quotes, or a whole percentage up to 100%.",
        ));
    }

    if breaks(schedule, accepts_schedule) {
        let advice = "Write five fields (minute, hour, day of month, month, weekday), or a shorthand such as \"@daily\".";
        findings.push(refused(at("schedule"), format!("{schedule} is not a schedule"), advice));
    }
    if breaks(length, |length| DURATION.is_match(length)) {
        let meant = loose_duration(length)
            .filter(|length| length.num_seconds() % 60 == 0 && !length.is_zero())
            .map(duration::format);
        let advice =
            meant.as_ref().map_or("Write it like 8h or 1h30m.".into(), |meant| format!("Write `{meant}`."));
        findings.push(refused(
            at("duration"),
            format!("a duration takes only whole hours and minutes, not {length}"),
            advice,
        ));
        corrected["duration"] = meant.map_or_else(|| length.clone(), Value::from);
    }
    // A misspelt partner is `unknown-field`'s to report.
    let misspelt = |field| {
        budget
            .as_object()
            .into_iter()
            .flatten()
            .any(|(key, _)| key != field && closest(key, [field]).is_some())
    };
    for (has, lacks) in [("schedule", "duration"), ("duration", "schedule")] {
        if !budget[has].is_null() && budget[lacks].is_null() && !misspelt(lacks) {
            findings.push(refused(
                at(has).key(),
                format!("a `{has}` needs a `{lacks}`"),
                "The schedule says when the budget starts, and the duration how long it lasts.",
            ));
        }
    }

    match reasons {
        _ if !crd.has_v1_api => {}
        Value::Array(names) => findings.extend(check_reasons(crd, at("reasons"), names, corrected)),
        other if breaks(other, |_| false) => {
            findings.push(refused(
                at("reasons"),
                "`reasons` must be a list",
                "Write it like `reasons: [Drifted]`.",
            ));
            corrected["reasons"] = vec![other.clone()].into();
        }
        _ => {}
    }
    findings
}

fn check_reasons(crd: &Rules, place: Place, names: &[Value], corrected: &mut Value) -> Vec<Finding> {
    let known = crd.reasons().iter().map(|reason| reason.name()).collect_vec();
    let meant = |name: &Value| closest(name.as_str()?, known.iter().copied());
    let findings = names.iter().enumerate().filter_map(|(index, name)| {
        let place = Place { path: [&place.path[..], &[index.to_string()]].concat(), on_key: false };
        if !breaks(name, |name| known.contains(&name)) && !name.is_null() {
            return (crd.refuses_repeated_reasons && names[..index].contains(name))
                .then(|| refused(place, format!("{name} is listed twice"), "Name each reason once."));
        }
        let advice = match meant(name) {
            Some(meant) => format!("Write `{meant}`."),
            None if name == Reason::Unhealthy.name() => {
                format!("Node repair obeys budgets only from Karpenter {}.", first_with_budgeted_repair())
            }
            None => format!(
                "The reasons are {}. Budgets do not apply to expiration or interruption.",
                list(&known)
            ),
        };
        Some(refused(place, format!("there is no reason {name}"), advice))
    });
    let findings = findings.collect_vec();
    // With none left, an empty list would silently mean no reason at all.
    if let valid @ [_, ..] = &names.iter().filter_map(meant).unique().collect_vec()[..] {
        corrected["reasons"] = valid.into();
    }
    findings
}

/// `1d`, `1.5h`, `2 hours`, `1h 30m`.
fn loose_duration(value: &Value) -> Option<TimeDelta> {
    let text = value.as_str()?.trim();
    let terms = LOOSE_TERM.captures_iter(text).map(|term| {
        let unit = [604_800.0, 86_400.0, 3_600.0, 60.0, 1.0]["wdhms".find(&term[2].to_lowercase())?];
        Some(term[1].parse::<f64>().ok()? * unit)
    });
    let seconds = terms.sum::<Option<f64>>().filter(|seconds| *seconds < 1e9)?;
    (!text.is_empty() && LOOSE_TERM.replace_all(text, "").is_empty())
        .then(|| TimeDelta::seconds(seconds.round() as i64))
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;
    use crate::core::karpenter::provider::Provider;
    use crate::core::karpenter::release::Release;

    const ID: &str = "error rejected-by-api";

    #[test]
    fn each_refusal_has_its_fix() {
        for (budget, says) in [
            ("nodes: 0, schedule: '@daily', duration: 1h", "- nodes: \"0\""),
            ("nodes: 150%", "up to 100%"),
            ("nodes: '0', schedule: '@weekly', duration: 1d", "duration: 24h"),
            ("nodes: '0', schedule: '@daily', duration: 1.5 hours", "duration: 1h30m"),
            ("nodes: '0', schedule: 0 9 * *, duration: 1h", "five fields"),
            ("nodes: '0', schedule: '@daily'", "needs a `duration`"),
            ("nodes: '0', duration: 1h", "needs a `schedule`"),
            ("nodes: '1', reasons: [Drifted, Expired]", "do not apply to expiration"),
            ("nodes: '1', reasons: [drifted]", "reasons: [Drifted]"),
            ("nodes: '1', reasons: Drifted", "reasons: [Drifted]"),
        ] {
            assert_only(&pool(&format!("{{nodes: 10%}}, {{{budget}}}")), ID, &[says]);
        }
        assert_only(&pool(&["{nodes: '1'}"; 51].join(",")), ID, &["51 budgets"]);
    }

    #[test]
    fn each_release_is_held_to_its_own_crd() {
        let setting = |key, value: Value| with(pool("{nodes: '1'}"), &["spec", "disruption", key], value);
        let without = setting("consolidateAfter", Value::Null);
        for (pool, refusing) in [
            (pool("{nodes: '1', reasons: [Unhealthy]}"), &["1.0.8", "1.14"][..]),
            (without.clone(), &["1.0.8", "1.14"]),
            (with(without, &["spec", "template"], ()), &[]),
            (setting("consolidationPolicy", "Balanced".into()), &["1.0.8"]),
            (setting("consolidateAfter", "1m or so".into()), &["1.14", "1.15", "any"]),
            (pool("{nodes: '1', reasons: [Empty, Empty]}"), &["1.14", "1.15", "any"]),
        ] {
            let refuses = |version: &&str| {
                let release = version
                    .parse()
                    .map(|version| Release::stated(version, Provider::of("")))
                    .unwrap_or_default();
                findings_under(&pool, release).iter().any(|finding| finding.rule == Rule::RejectedByApi)
            };
            assert_eq!(
                ["1.0.8", "1.14", "1.15", "any"].into_iter().filter(refuses).collect_vec(),
                refusing,
                "{pool}"
            );
        }
    }

    #[test]
    fn auto_mode_refuses_a_life_of_over_21_days_with_the_grace_period() {
        let managed = |expiry: Value, grace: Value| {
            let node = serde_json::json!({"nodeClassRef": {"group": "eks.amazonaws.com"}, "expireAfter": expiry, "terminationGracePeriod": grace});
            with(pool("{nodes: '1'}"), &["spec", "template", "spec"], node)
        };
        assert_clean(&managed("480h".into(), Value::Null));
        assert_clean(&managed("503h".into(), "1h".into()));
        assert_only(&managed("481h".into(), Value::Null), ID, &["21 days", "up to 480h"]);
        assert_only(&managed("Never".into(), "1h".into()), ID, &["up to 503h"]);
        assert_only(&managed(Value::Null, "200h".into()), ID, &["up to 304h"]);
    }
}
