//! Reads Karpenter's `/metrics`: filters by name first, since nearly all of it is of no use to us.

use std::collections::HashSet;

use super::sample::Sample;
use crate::core::karpenter::budget::Reason;
use crate::core::karpenter::scrape::Scrape;

/// The series that we keep are some 100 bytes for each pool and reason.
const MAX_KEPT_MIB: usize = 4;
/// No series that we read comes near this, so a longer line is passed over.
const MAX_LINE: usize = 1 << 14;

const GAUGE: &str = "karpenter_nodepools_allowed_disruptions";
const POOL_SERIES: &str = "karpenter_nodepools_";
const V0_CANDIDATES: &str = "karpenter_disruption_eligible_nodes";
const V0_RUNS: &str = "karpenter_disruption_evaluation_duration_seconds_count";
const CANDIDATES: &str = "karpenter_voluntary_disruption_eligible_nodes";
const RUNS: &str = "karpenter_voluntary_disruption_decision_evaluation_duration_seconds_count";
const DECISIONS: &str = "karpenter_voluntary_disruption_decisions_total";
const TIMEOUTS: &str = "karpenter_voluntary_disruption_consolidation_timeouts_total";
const DISRUPTED: &str = "karpenter_nodeclaims_disrupted_total";
const UNSYNCED_TIME: &str = "karpenter_cluster_state_unsynced_time_seconds";
const SYNCED: &str = "karpenter_cluster_state_synced";
const BUILD: &str = "karpenter_build_info";
const LEADER: &str = "leader_election_master_status";
const STARTED: &str = "process_start_time_seconds";
const RECONCILES: &str = "controller_runtime_reconcile_total";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExpositionError {
    #[error("the answer has none of Karpenter's metrics, so this is not Karpenter's metrics port")]
    NotKarpenter,
    #[error("the line {0:?} is not in Prometheus's text format")]
    Malformed(String),
    #[error(
        "Karpenter's disruption metrics alone are over the limit of {MAX_KEPT_MIB} MiB. Restart Karpenter to drop the series of deleted NodePools"
    )]
    TooManySeries,
}

/// The series' name, if the audit reads this line.
fn wanted(line: &[u8]) -> Option<&str> {
    let name = str::from_utf8(&line[..memchr::memchr2(b'{', b' ', line)?]).ok()?;
    let has = |text: &str| memchr::memmem::find(line, text.as_bytes()).is_some();
    match name {
        RECONCILES => has("\"disruption\"") || has("\"node.health\""),
        V0_CANDIDATES | V0_RUNS | CANDIDATES | RUNS | DECISIONS | DISRUPTED | UNSYNCED_TIME | SYNCED
        | TIMEOUTS | BUILD | LEADER | STARTED => true,
        _ => name.starts_with(POOL_SERIES),
    }
    .then_some(name)
}

/// Cuts a scrape down to the lines that matter, as its chunks arrive.
#[derive(Default)]
pub struct Filter {
    kept: String,
    partial: Vec<u8>,
    named_pools: HashSet<String>,
}

impl Filter {
    pub fn push(&mut self, mut chunk: &[u8]) -> Result<(), ExpositionError> {
        while let Some(end) = memchr::memchr(b'\n', chunk) {
            if self.partial.is_empty() {
                self.line(&chunk[..end])?;
            } else {
                self.hold(&chunk[..end]);
                let line = std::mem::take(&mut self.partial);
                self.line(&line)?;
            }
            chunk = &chunk[end + 1..];
        }
        self.hold(chunk);
        Ok(())
    }

    pub fn finish(mut self) -> Result<String, ExpositionError> {
        self.push(b"\n")?;
        Ok(self.kept)
    }

    fn hold(&mut self, bytes: &[u8]) {
        self.partial.extend_from_slice(&bytes[..bytes.len().min(MAX_LINE - self.partial.len())]);
    }

    fn line(&mut self, line: &[u8]) -> Result<(), ExpositionError> {
        let Some(name) = wanted(line).filter(|_| line.len() < MAX_LINE) else { return Ok(()) };
        let text = String::from_utf8_lossy(line);
        // Of a pool's other series we only need to know that there is one.
        if name != GAUGE && name.starts_with(POOL_SERIES) {
            let pool = Sample::parse(&text[name.len()..])
                .and_then(|sample| sample.label("nodepool").map(String::from));
            if !pool.is_some_and(|pool| self.named_pools.insert(pool)) {
                return Ok(());
            }
        }
        if self.kept.len() + text.len() >= MAX_KEPT_MIB << 20 {
            return Err(ExpositionError::TooManySeries);
        }
        self.kept.extend([&*text, "\n"]);
        Ok(())
    }
}

pub fn parse(body: &str) -> Result<Scrape, ExpositionError> {
    let mut scrape = Scrape::default();
    let (mut is_karpenter, mut leads) = (false, None);
    for line in body.lines() {
        let Some(name) = wanted(line.as_bytes()) else { continue };
        let malformed = || ExpositionError::Malformed(line.chars().take(120).collect());
        let sample = Sample::parse(&line[name.len()..]).ok_or_else(malformed)?;
        is_karpenter |= name.starts_with("karpenter_");
        let label = |name| sample.label(name).unwrap_or_default();
        let add = |total: &mut u64| *total = total.saturating_add(sample.value as u64);
        match (name, label("reason").parse::<Reason>()) {
            (GAUGE | STARTED, _) if !sample.value.is_finite() => return Err(malformed()),
            (GAUGE, Ok(reason)) => {
                scrape.pools.entry(label("nodepool").into()).or_default()[reason] = Some(sample.value as i64)
            }
            (CANDIDATES, Ok(reason)) => {
                scrape.has_candidates = true;
                scrape.has_repair_candidates |= reason == Reason::Unhealthy;
                add(&mut scrape.progress.candidates[reason])
            }
            (RUNS, Ok(reason)) => add(&mut scrape.progress.finished_runs[reason]),
            (DECISIONS, Ok(reason)) => {
                scrape.has_terminated_first |= label("decision") == "terminate-first" && sample.value > 0.0;
                add(&mut scrape.commands[reason])
            }
            (TIMEOUTS, _) if label("consolidation_type") == "single" => add(&mut scrape.search_timeouts),
            (DISRUPTED, _) => add(scrape
                .disrupted
                .entry((label("nodepool").into(), label("reason").to_lowercase()))
                .or_default()),
            (RECONCILES, _) if label("controller") == "node.health" => scrape.has_repair_controller = true,
            (RECONCILES, _) if label("result") == "error" => add(&mut scrape.progress.errors),
            (V0_CANDIDATES | V0_RUNS, _) => scrape.has_v0_series = true,
            (UNSYNCED_TIME, _) => {
                (scrape.has_unsynced_time, scrape.unsynced_seconds) = (true, sample.value as u32)
            }
            (SYNCED, _) => scrape.is_unsynced = sample.value == 0.0,
            (BUILD, _) => scrape.version = sample.label("version").map(Into::into),
            (LEADER, _) => *leads.get_or_insert(false) |= sample.value == 1.0,
            (STARTED, _) => scrape.started = Some(sample.value),
            _ if name.starts_with(POOL_SERIES) && !scrape.pools.contains_key(label("nodepool")) => {
                scrape.pools.insert(label("nodepool").into(), Default::default());
            }
            _ => {}
        }
    }
    // Without an election there is no such series, and the one replica leads.
    scrape.standby = leads == Some(false);
    if is_karpenter { Ok(scrape) } else { Err(ExpositionError::NotKarpenter) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::karpenter::provider::Provider;
    use crate::core::karpenter::release::{GaugeModel, Release};

    const SCRAPE: &str = r#"# HELP karpenter_build_info A metric with a constant '1' value
karpenter_build_info{commit="a,b=c}",version="1.0.6"} 1
karpenter_nodepools_allowed_disruptions{nodepool="a\"b\\",reason="Empty"} 2.147483647e+09
karpenter_nodepools_allowed_disruptions{reason="Unhealthy",nodepool="c",} 1 1700000000000
karpenter_nodepools_usage{nodepool="d",resource_type="cpu"} 4
karpenter_nodepools_usage{nodepool="d",resource_type="pods"} 4
karpenter_pods_state{name="noise"} 1
karpenter_voluntary_disruption_decision_evaluation_duration_seconds_count{consolidation_type="multi",reason="underutilized"} 2
karpenter_voluntary_disruption_decision_evaluation_duration_seconds_count{consolidation_type="single",reason="underutilized"} 3
leader_election_master_status{name="karpenter-leader-election"} 0"#;

    #[test]
    fn reads_escapes_exponents_and_sums() {
        let scrape = parse(SCRAPE).unwrap();
        assert_eq!(scrape.pools["a\"b\\"][Reason::Empty], Some(2_147_483_647));
        assert_eq!(scrape.pools.keys().collect::<Vec<_>>(), ["a\"b\\", "c", "d"]);
        assert_eq!(scrape.progress.finished_runs[Reason::Underutilized], 5);
        assert!(scrape.standby);
        assert_eq!(Release::scraped(&scrape, Provider::of("")).rules().gauge, Some(GaugeModel::Net));
    }

    #[test]
    fn what_is_not_karpenter_is_a_failure_and_not_an_absent_gauge() {
        assert_eq!(parse("<html>ok</html>").unwrap_err(), ExpositionError::NotKarpenter);
        for line in ["{nodepool=\"a\",reason=\"Empty\"} NaN", "{nodepool=\"a"] {
            assert!(matches!(parse(&format!("{GAUGE}{line}")), Err(ExpositionError::Malformed(_))), "{line}");
        }
    }

    #[test]
    fn the_filter_keeps_the_same_lines_however_the_body_is_cut() {
        let body = format!("{GAUGE}{{nodepool=\"{}\"}} 1\n{SCRAPE}", "x".repeat(MAX_LINE));
        let wanted: String = SCRAPE
            .lines()
            .filter(|line| !line.contains("pods") && !line.starts_with('#'))
            .flat_map(|line| [line, "\n"])
            .collect();
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..200 {
            let mut filter = Filter::default();
            let size = 1 + (random.usize(..40_000) >> random.usize(..12));
            body.as_bytes().chunks(size).for_each(|chunk| filter.push(chunk).unwrap());
            assert_eq!(filter.finish().unwrap(), wanted);
        }
    }

    #[test]
    fn a_scrape_cut_anywhere_never_yields_another_gauge_series() {
        for (cut, _) in SCRAPE.char_indices() {
            if let Ok(scrape) = parse(&SCRAPE[..cut]) {
                assert!(
                    scrape.pools.keys().all(|name| ["a\"b\\", "c", "d"].contains(&name.as_str())),
                    "cut at {cut}"
                );
            }
        }
    }
}
