//! Turns a scene's lines into the recording that `serve` would have made of them on a healthy cluster.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use karpenter_audit::core::basics::time::{self, Time};
use serde_json::{Value, json};

use super::scene::KINDS;

const PROBE_EVERY: TimeDelta = TimeDelta::seconds(7);
/// Of the probes in a long wait, only this many at its start and the last one make a difference.
const PROBES_THAT_MATTER: usize = 4;

pub fn time_of(line: &Value) -> Time {
    time::parse(line["at"].as_str().unwrap()).unwrap()
}

pub fn started(at: Time) -> Value {
    json!({"at": at, "type": "STARTED", "proofs": true, "currency": true})
}

pub fn current(kind: &str, at: Time, as_of: Time) -> Value {
    json!({"at": at, "type": "CURRENT", "kind": kind, "as_of": as_of})
}

/// The watches of the `silent` kinds are not shown current from that time on. Lines that already say how they
/// were recorded are left as they are.
pub fn served(lines: &[Value], silent: &[(&str, Time)]) -> Vec<Value> {
    if lines.iter().any(|line| line["type"] == "STARTED") {
        return lines.to_vec();
    }
    let mut probed_at = time_of(&lines[0]);
    let (mut all, mut synced) = (vec![started(probed_at)], BTreeSet::<&str>::new());
    for line in lines {
        let (at, kind) = (time_of(line), line["kind"].as_str().filter(|kind| KINDS[..3].contains(kind)));
        // After our clock is set back, the next probe comes at once.
        let is_set_back = at < probed_at;
        let due =
            if is_set_back { 0 } else { ((at - probed_at).num_seconds() / PROBE_EVERY.num_seconds()) as i32 };
        let probes = (1..due).take(PROBES_THAT_MATTER).chain((due > 0).then_some(due));
        for probe in probes.map(|number| probed_at + PROBE_EVERY * number).chain(is_set_back.then_some(at)) {
            let is_silent = |kind: &str| silent.iter().any(|(one, since)| *one == kind && probe > *since);
            all.extend(
                synced
                    .iter()
                    .copied()
                    .filter(|kind| !is_silent(kind))
                    .map(|kind| current(kind, probe, probe)),
            );
        }
        probed_at = if is_set_back { at } else { probed_at + PROBE_EVERY * due };
        all.push(line.clone());
        match (line["type"].as_str(), kind) {
            (Some("GAP"), Some(kind)) => _ = synced.remove(kind),
            (Some("SYNCED"), Some(kind)) => {
                synced.insert(kind);
                all.push(current(kind, at, at));
            }
            _ => {}
        }
    }
    all
}
