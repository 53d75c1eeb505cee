//! Our arithmetic against what Karpenter 1.14.1's own code answered.

use chrono::{DurationRound, TimeDelta};
use karpenter_audit::core::basics::time;
use karpenter_audit::core::karpenter::budget::{Budgets, Reason};
use serde_json::{Value, json};

use crate::recordings::gunzip;

#[test]
fn allowances_and_their_next_change_agree_with_karpenter() {
    let vectors = gunzip("tests/fixtures/vectors.jsonl.gz");
    assert_eq!(vectors.lines().count(), 2_000);
    for line in vectors.lines() {
        let vector: Value = serde_json::from_str(line).unwrap();
        let budgets = Budgets::read(&vector["budgets"]).unwrap();
        let (at, size) =
            (time::parse(vector["at"].as_str().unwrap()).unwrap(), vector["nodes"].as_u64().unwrap() as u32);
        let horizon = at.duration_trunc(TimeDelta::minutes(1)).unwrap() + TimeDelta::hours(48);
        assert_eq!(vector["valid"], !budgets.has_invalid_schedule(), "{line}");
        for reason in Reason::EXCEPT_REPAIR {
            let want = &vector["reasons"][reason.name()];
            let change = budgets.next_change(reason, Some(size), at).filter(|change| *change <= horizon);
            assert_eq!(
                json!(budgets.limit_at(reason, at).of(size).nodes()),
                want["allowed"],
                "{reason} in {line}"
            );
            assert_eq!(json!(change), want["next_change"], "{reason} in {line}");
        }
    }
}
