//! The schedule passes the CRD but not Karpenter's cron parser.

use itertools::Itertools;

use super::{Finding, Place, Rule, Severity, Subject, rejected_by_api};
use crate::core::basics::duration::{self, DurationError};
use crate::core::karpenter::budget::schedule::{Field, Schedule, ScheduleError};
use crate::core::karpenter::pool::{Origin, is_templated};

const EFFECT: &str = "The API server accepts it and the NodePool stays Ready, but Karpenter then allows 0 disruptions in the whole NodePool, at all times and for every reason.";

pub fn check(pool: &Subject) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, budget) in pool.raw_budgets() {
        let stored = |text: &&str| {
            pool.pool.origin == Origin::Stored
                || rejected_by_api::accepts_schedule(text) && !is_templated(text)
        };
        if let Some((text, Err(error))) =
            budget["schedule"].as_str().filter(stored).map(|text| (text, Schedule::parse(text)))
        {
            let corrected = correct(text);
            findings.push(
                Rule::InvalidSchedule
                    .finding(
                        Severity::Error,
                        Place::budget(index, "schedule"),
                        format!("Karpenter cannot parse this schedule: {error}"),
                    )
                    .effect(EFFECT)
                    .advice(advice(&error, corrected.as_deref()))
                    .fix(corrected.and_then(|text| pool.edited(index, |draft| draft.schedule = Some(text)))),
            );
        }
        if let Some(Err(error @ DurationError::TooLong(_))) = budget["duration"].as_str().map(duration::parse)
        {
            let finding = Rule::InvalidSchedule.finding(
                Severity::Error,
                Place::budget(index, "duration"),
                error.to_string(),
            );
            findings.push(
                finding
                    .effect("Karpenter cannot read the NodePool at all.")
                    .advice("For a budget that always applies, leave out schedule and duration."),
            );
        }
    }
    findings
}

fn advice(error: &ScheduleError, corrected: Option<&str>) -> String {
    let rule = match error {
        ScheduleError::Zoned => "Write the hours in UTC, or let `karpenter-audit plan --window` convert them from local time. It takes daylight saving time into account.".into(),
        ScheduleError::Reversed { field, term } => format!("A range cannot wrap around; write `{}`.", unwrap(*field, term).unwrap_or_default()),
        ScheduleError::OutOfRange { field: Field::Weekday, .. } => "Sunday is `0` or `sun`.".into(),
        ScheduleError::FieldCount(_) => "There is no field for seconds or years, and a list may not contain spaces.".into(),
        _ => "Use numbers or three-letter names, with `*`, `,`, `-` and `/`. For a day such as the first Tuesday of the month, give `karpenter-audit plan` a window that starts with \"1st tue\".".into(),
    };
    corrected.map_or_else(|| rule.clone(), |text| format!("{rule} The corrected schedule is `{text}`."))
}

/// What the author meant, where there is no doubt about it.
fn correct(text: &str) -> Option<String> {
    let tight =
        text.replace('–', "-").split(',').map(str::trim).join(",").split('-').map(str::trim).join("-");
    let fields = tight.split_whitespace().collect_vec();
    let fields = match fields[..] {
        ["TZ=UTC" | "CRON_TZ=UTC", ..] => &fields[1..],
        [_, _, _, _, _] => &fields[..],
        _ => return None,
    };
    let term = |field: Field, term: &str| {
        let short = |word: &str| {
            field.names().iter().find(|name| {
                word.len() > 3
                    && word.to_lowercase().starts_with(**name)
                    && word.chars().all(char::is_alphabetic)
            })
        };
        let term = term.split('-').map(|word| short(word).copied().unwrap_or(word)).join("-");
        match (field, term.as_str()) {
            (Field::Weekday, "7") => "0".into(),
            (Field::Weekday, "0-7" | "1-7") => "0-6".into(),
            (Field::Weekday, range) if range.ends_with("-7") => {
                unwrap(field, &range.replace("-7", "-0")).unwrap_or(term)
            }
            _ => unwrap(field, &term).unwrap_or(term),
        }
    };
    let corrected = Field::ALL
        .iter()
        .zip(fields)
        .map(|(field, text)| text.split(',').map(|text| term(*field, text)).join(","))
        .join(" ");
    (fields.len() == 5 && Schedule::parse(&corrected).is_ok()).then_some(corrected)
}

/// A range that runs backwards, as the two that it means.
fn unwrap(field: Field, term: &str) -> Option<String> {
    let (first, last) = term.split_once('-')?;
    let (min, max) = (u64::from(field.bounds().0), u64::from(field.bounds().1));
    let (from, to) = (field.value(first)?, field.value(last)?);
    let named = |value: u64| {
        field
            .names()
            .get((value - min) as usize)
            .filter(|_| first.parse::<u64>().is_err())
            .map_or(value.to_string(), ToString::to_string)
    };
    let range = |from, to| if from == to { named(from) } else { format!("{}-{}", named(from), named(to)) };
    (min <= to && to < from && from <= max).then(|| format!("{},{}", range(from, max), range(min, to)))
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    #[test]
    fn each_fix_mends_every_error_in_the_budgets_or_there_is_none() {
        let fixes = |second: &str| {
            let budgets = pool(&format!(
                "{{nodes: '3'}}, {{nodes: '1', schedule: 0 6 * * 1-7, duration: 1h}}, {second}"
            ));
            Vec::from_iter(findings(&budgets).into_iter().map(|finding| serde_json::json!(finding.fix)))
        };
        let whole = serde_json::json!([
            {"nodes": "3"},
            {"nodes": "1", "schedule": "0 6 * * 0-6", "duration": "1h"},
            {"nodes": "2", "schedule": "0 0 * * 0", "duration": "24h"},
        ]);
        assert_eq!(fixes("{nodes: 2, schedule: 0 0 * * 7, duration: 1d}"), vec![whole; 4]);
        assert_eq!(
            fixes("{nodes: '2', schedule: 0 0 * * 2#1, duration: 1h}"),
            [serde_json::Value::Null, serde_json::Value::Null]
        );
    }

    #[test]
    fn it_corrects_what_is_beyond_doubt() {
        for (schedule, advice) in [
            ("0 0 * * sat-sun", "`0 0 * * sat,sun`"),
            ("0 22-2 * * fri-mon", "`0 22-23,0-2 * * fri-sat,sun-mon`"),
            ("0 0 * * 7", "`0 0 * * 0`"),
            ("0 0 * * 5-7", "`0 0 * * 5-6,0`"),
            ("0 0 * january Monday - friday", "`0 0 * jan mon-fri`"),
            ("CRON_TZ=UTC 0 0 * * *", "`0 0 * * *`"),
            ("CRON_TZ=Europe/Madrid 30 8 * * *", "UTC only"),
            ("0 0 0 * * *", "6 fields"),
            ("0 0 * * 2#1", "1st tue"),
        ] {
            let budgets =
                pool(&format!("{{nodes: 10%}}, {{nodes: '0', schedule: '{schedule}', duration: 1h}}"));
            assert_only(&budgets, "error invalid-schedule", &[advice, "whole NodePool"]);
        }
    }
}
