//! A report as JSON: its data, with the sentences that sum it up.

use std::collections::BTreeMap;

use serde::Serialize;
use strum::VariantArray;

use crate::core::basics::time::Time;
use crate::core::evidence::journal::CostKind;
use crate::core::evidence::report::{ClusterReport, FleetReport};
use crate::outputs::json;
use crate::outputs::words::report as words;

#[derive(Serialize)]
struct Fleet<'a> {
    summary: String,
    since: Time,
    until: Time,
    clusters: Vec<Cluster<'a>>,
    cost_methods: BTreeMap<CostKind, String>,
}

#[derive(Serialize)]
struct Cluster<'a> {
    summary: String,
    #[serde(flatten)]
    report: &'a ClusterReport,
}

pub fn render(report: &FleetReport) -> String {
    let fleet = Fleet {
        summary: words::of_fleet(report),
        since: report.since,
        until: report.until,
        clusters: report
            .clusters
            .iter()
            .map(|report| Cluster { summary: words::of_cluster(report), report })
            .collect(),
        cost_methods: CostKind::VARIANTS.iter().map(|kind| (*kind, words::cost_method(*kind))).collect(),
    };
    json::pretty(&fleet) + "\n"
}
