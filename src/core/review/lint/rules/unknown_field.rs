//! A key that this API version lacks, or disruption settings in the wrong place.

use serde_json::Value;

use super::{Finding, Place, Rule, Severity, Subject, closest};
use crate::core::basics::duration;
use crate::core::basics::text::list;
use crate::core::karpenter::budget::{Budget, Draft};
use crate::core::karpenter::pool::{DISRUPTION_FIELDS, Extent, NodePool, unknown_disruption_fields};
use crate::core::review::lint::crd::{self, Breach};

const WRONG_PLACES: [&[&str]; 4] = [&[], &["spec"], &["spec", "template"], &["spec", "template", "spec"]];

fn keys(value: &Value) -> impl Iterator<Item = &str> {
    value
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys())
        .map(String::as_str)
        .take(crd::MOST_BREACHES)
}

fn unknown(place: Place, title: String, without: &str) -> Finding {
    let effect = format!(
        "kubectl refuses this NodePool. With a client that does not validate strictly, the API server drops the field, and then {without}."
    );
    Rule::UnknownField.finding(Severity::Error, place.key(), title).effect(effect)
}

pub fn check(subject: &Subject) -> Vec<Finding> {
    let (pool, old) = (subject.pool, subject.pool.is_v1beta1());
    let mut findings = Vec::new();
    for path in WRONG_PLACES {
        let holder = path.iter().fold(&pool.document, |value, key| &value[key]);
        let stray = |key: &&str| {
            DISRUPTION_FIELDS.contains(key)
                || closest(key, ["disruption"]).is_some() && (path, *key) != (&["spec"], "disruption")
        };
        findings.extend(keys(holder).filter(stray).map(|key| {
            let without = if pool.disruption()["budgets"].is_null() {
                "the NodePool has the default budget of 10%"
            } else {
                "only spec.disruption counts"
            };
            let home = if DISRUPTION_FIELDS.contains(&key) {
                format!("spec.disruption.{key}")
            } else {
                "spec.disruption".into()
            };
            unknown(Place::at(&[path, &[key]].concat()), format!("`{key}` does not belong here"), without)
                .advice(format!("Write it as `{home}`."))
        }));
    }

    for (path, breach) in crd::breaches(subject) {
        let (Breach::UnknownField(known), [holder @ .., key]) = (breach, &path[..]) else { continue };
        if findings.iter().all(|finding| finding.place.path != path) {
            let title = format!(
                "`{}` has no field `{key}`",
                if holder.is_empty() { "NodePool".into() } else { holder.join(".") }
            );
            let advice = about_pool(key, holder, &known, old);
            let finding = Rule::UnknownField.finding(Severity::Error, Place { path, on_key: true }, title);
            findings.push(finding.effect("kubectl refuses the whole NodePool, so its budgets never reach the cluster. With a client that does not validate strictly, the API server drops the field.").advice(advice));
        }
    }

    for key in unknown_disruption_fields(&pool.document).take(crd::MOST_BREACHES) {
        let (without, advice) = about_disruption(key, pool);
        findings.push(
            unknown(Place::disruption(key), format!("`disruption` has no field `{key}`"), &without)
                .advice(advice),
        );
    }

    for (index, budget) in subject.raw_budgets() {
        for key in keys(budget).filter(|key| !Budget::FIELDS.contains(key) || old && *key == "reasons") {
            let (without, advice) = about_budget(key);
            let finding =
                unknown(Place::budget(index, key), format!("a budget has no field `{key}`"), &without)
                    .advice(advice);
            findings.push(
                finding.fix(
                    closest(key, Budget::FIELDS)
                        .filter(|_| !old)
                        .and_then(|meant| renamed(subject, index, key, meant)),
                ),
            );
        }
    }
    findings
}

fn about_pool(key: &str, holder: &[String], known: &[&str], is_v1beta1: bool) -> String {
    match (key, crd::home_of(key)) {
        ("kubelet" | "kubeletConfiguration", _) if !is_v1beta1 => "In v1 it belongs to the NodeClass.".into(),
        ("apiVersion", _) if holder.last().is_some_and(|holder| holder == "nodeClassRef") => {
            "In v1 it is `group`, without the version.".into()
        }
        ("expireAfter", _) if is_v1beta1 => "In v1beta1 it is `spec.disruption.expireAfter`.".into(),
        ("terminationGracePeriod" | "group", _) if is_v1beta1 => "It needs karpenter.sh/v1.".into(),
        (_, Some(home)) => format!("It belongs at `{home}`."),
        _ => suggestion(key, known),
    }
}

fn about_disruption(key: &str, pool: &NodePool) -> (String, String) {
    let in_template = &pool.document["spec"]["template"]["spec"][key];
    if let Some(value) =
        in_template.as_str().filter(|_| ["expireAfter", "terminationGracePeriod"].contains(&key))
    {
        return (
            format!("the template's {value} applies"),
            "It is left over from v1beta1, or in the wrong place; delete it.".into(),
        );
    }
    if pool.extent != Extent::Whole && ["expireAfter", "terminationGracePeriod"].contains(&key) {
        return ("it has no effect".into(), format!("In v1 it is `spec.template.spec.{key}`."));
    }
    let expiry =
        format!("nodes expire after the default {}", duration::format(pool.provider().default_expire_after));
    let drain = pool.provider().default_grace_period.map_or("draining has no time limit".into(), |default| {
        format!("draining has the default limit of {}", duration::format(default))
    });
    let (without, advice) = match key {
        "drift" | "driftInterval" => (
            "drifted nodes are replaced at any hour that the budgets allow",
            "There is no drift.interval, but a scheduled budget of 0 for Drifted has that effect: \
             `karpenter-audit plan --window 'daily 02:00-06:00 UTC' --reasons Drifted` writes it.".into(),
        ),
        "nodeRepairUnhealthyThreshold" => (
            "repair stops when more than 20% of the NodePool's nodes are unhealthy",
            "No release lets you change that. The annotation `karpenter-audit/repair-threshold` sets a threshold of your own. The exporter then tells you when Karpenter blocks repair although that threshold is not exceeded.".into(),
        ),
        "expireAfter" => (&*expiry, "In v1 it is `spec.template.spec.expireAfter`.".into()),
        "terminationGracePeriod" => (&*drain, "It is `spec.template.spec.terminationGracePeriod`.".into()),
        _ if Budget::FIELDS.contains(&key) => ("it has no effect", "It belongs inside an item of `budgets`; check the indentation.".into()),
        _ => ("it has no effect", suggestion(key, &DISRUPTION_FIELDS)),
    };
    (without.into(), advice)
}

fn about_budget(key: &str) -> (String, String) {
    let zoned = ["timezone", "tz", "zone"].contains(&key.to_lowercase().as_str());
    match (key, closest(key, Budget::FIELDS)) {
        _ if zoned => (
            "the schedule is read in UTC".into(),
            "Schedules are UTC only. `karpenter-audit plan --window` converts from local time, and takes daylight saving time into account.".into(),
        ),
        ("reasons", _) => ("the budget covers every reason".into(), "`reasons` needs karpenter.sh/v1.".into()),
        (_, Some("reasons")) => ("the budget covers every reason".into(), suggestion(key, &Budget::FIELDS)),
        (_, Some("nodes")) => ("the budget is the default 10%".into(), suggestion(key, &Budget::FIELDS)),
        _ => ("the budget applies without it".into(), suggestion(key, &Budget::FIELDS)),
    }
}

fn suggestion(key: &str, known: &[&str]) -> String {
    closest(key, known.iter().copied()).map_or_else(
        || format!("The fields are {}.", list(known)),
        |meant| format!("Did you mean `{meant}`?"),
    )
}

fn renamed(subject: &Subject, index: usize, key: &str, meant: &str) -> Option<Vec<Draft>> {
    let mut budgets = subject.pool.disruption()["budgets"].clone();
    let fields = budgets[index].as_object_mut().filter(|fields| !fields.contains_key(meant))?;
    let value = fields.remove(key)?;
    fields.insert(meant.into(), value);
    Some(
        crate::core::karpenter::budget::Budgets::read(&budgets).ok()?.all().iter().map(Draft::from).collect(),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::testing::*;

    const ID: &str = "error unknown-field";

    #[test]
    fn a_wished_for_field_gets_what_has_its_effect() {
        let setting = |key, value| with(pool("{nodes: '1'}"), &["spec", "disruption", key], value);
        assert_only(&setting("drift", json!({"interval": "24h"})), ID, &["--reasons Drifted"]);
        assert_only(
            &setting("nodeRepairUnhealthyThreshold", json!("60%")),
            ID,
            &["karpenter-audit/repair-threshold"],
        );
        let leftover = setting("expireAfter", json!("1h"));
        assert_only(&leftover, ID, &["the template's Never applies", "delete it"]);
        let moved = with(leftover, &["spec", "template", "spec"], json!({}));
        assert_only(&moved, ID, &["default 720h", "spec.template.spec.expireAfter"]);
        assert_only(
            &pool("{nodes: '0', schedule: 0 9 * * *, duration: 8h, timeZone: Asia/Tokyo}"),
            ID,
            &["is read in UTC", "plan"],
        );
    }

    #[test]
    fn a_field_anywhere_in_the_pool_counts_and_hides_no_timetable_finding() {
        for (path, says) in [
            (&["spec", "template", "spec", "kubelet"][..], "belongs to the NodeClass"),
            (&["spec", "template", "spec", "taint"], "Did you mean `taints`?"),
            (&["spec", "template", "spec", "limits"], "`spec.limits`"),
            (&["spec", "requirements"], "`spec.template.spec.requirements`"),
            (&["metadata", "annotation"], "Did you mean `annotations`?"),
        ] {
            assert_only(&with(pool("{nodes: '1'}"), path, json!({})), ID, &[says]);
            assert_eq!(ids(&with(pool(""), path, json!({}))), [ID, "warning reason-unbounded"], "{path:?}");
        }
    }

    #[test]
    fn a_slip_or_a_wrong_place_is_named() {
        assert_only(
            &pool("{nodes: '2'}, {nodes: '1', reason: [Empty]}"),
            ID,
            &["Did you mean `reasons`?", "reasons: [Empty]"],
        );
        for path in [
            &["spec", "template", "disruption"][..],
            &["spec", "disruptions"],
            &["spec", "budgets"],
            &["disruption"],
        ] {
            assert_only(&with(pool("{nodes: '1'}"), path, json!({})), ID, &["Write it as `spec.disruption"]);
        }
    }
}
