//! Series about the exporter itself.

use std::fmt;
use std::sync::atomic::AtomicU64;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

use crate::outputs::ledger::Health;

/// What is `None` is not in use, and has no series.
#[derive(Clone, Debug, Default)]
pub struct SelfMetrics {
    pub requests: Option<Family<[(&'static str, &'static str); 3], Counter>>,
    pub scrape_seconds: Option<Gauge<f64, AtomicU64>>,
    pub recording: Option<Gauge>,
    pub dropped_lines: Option<Counter>,
    pub ledger: Option<Health>,
}

impl SelfMetrics {
    pub(super) fn register(&self, registry: &mut Registry) {
        let revision = option_env!("KARPENTER_AUDIT_REVISION")
            .filter(|revision| !revision.is_empty())
            .unwrap_or("unknown");
        registry.register(
            "build",
            "The version and Git revision of karpenter-audit",
            Info::new([("version", env!("CARGO_PKG_VERSION")), ("revision", revision)]),
        );
        if let Some(requests) = &self.requests {
            registry.register(
                "api_requests",
                "The number of list and watch requests to the API server that have ended, by result",
                requests.clone(),
            );
        }
        if let Some(seconds) = &self.scrape_seconds {
            registry.register(
                "karpenter_scrape_duration_seconds",
                "How long the latest scrape of Karpenter's metrics took",
                seconds.clone(),
            );
        }
        if let Some(dropped) = &self.dropped_lines {
            registry.register(
                "log_lines_dropped",
                "The number of termination records that could not be written to standard output",
                dropped.clone(),
            );
        }
        if let Some(ledger) = &self.ledger {
            registry.register(
                "ledger_up",
                "1 if the exporter can write its ledger of terminations to disk, otherwise 0",
                ConstGauge::new(i64::from(ledger.error().is_none())),
            );
        }
        if let Some(recording) = &self.recording {
            registry.register(
                "recording_up",
                "1 while the recording that --record asks for is being written, or 0 once writing has failed",
                recording.clone(),
            );
        }
    }
}

/// The standard `process_*` series, where there is a `/proc`.
#[derive(Debug)]
pub struct ProcessMetrics;

#[cfg(not(target_os = "linux"))]
impl Collector for ProcessMetrics {
    fn encode(&self, _: DescriptorEncoder) -> fmt::Result {
        Ok(())
    }
}

#[cfg(target_os = "linux")]
impl Collector for ProcessMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        use procfs::process::{LimitValue, Process};
        use prometheus_client::encoding::NoLabelSet;
        use prometheus_client::metrics::MetricType;

        let Ok((stat, process)) = Process::myself().and_then(|process| Ok((process.stat()?, process))) else {
            return Ok(());
        };
        let seconds = |ticks: u64| ticks as f64 / procfs::ticks_per_second() as f64;
        encoder
            .encode_descriptor(
                "process_cpu_seconds",
                "User and system CPU time spent.",
                None,
                MetricType::Counter,
            )?
            .encode_counter::<NoLabelSet, _, u64>(&seconds(stat.utime + stat.stime), None)?;
        let started = procfs::boot_time_secs().ok().map(|boot| boot as f64 + seconds(stat.starttime));
        let max_fds = process.limits().ok().and_then(|limits| match limits.max_open_files.soft_limit {
            LimitValue::Value(limit) => Some(limit),
            LimitValue::Unlimited => None,
        });
        let mut families = super::Families(encoder);
        families.single(
            "process_resident_memory_bytes",
            "Resident memory size.",
            Some(stat.rss * procfs::page_size()),
        )?;
        families.single("process_virtual_memory_bytes", "Virtual memory size.", Some(stat.vsize))?;
        families.single("process_start_time_seconds", "When the process started.", started)?;
        families.single("process_open_fds", "Open file descriptors.", process.fd_count().ok())?;
        families.single("process_max_fds", "The limit on open file descriptors.", max_fds)
    }
}
