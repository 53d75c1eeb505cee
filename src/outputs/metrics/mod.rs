//! `/metrics`. Every series is worked out from a snapshot, so nothing outlives its cause.

mod audit;
mod holds;
mod impact;
mod process;

use std::fmt;

use prometheus_client::encoding::{
    DescriptorEncoder, EncodeGaugeValue, EncodeLabelSet, NoLabelSet, prometheus_text, text,
};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

pub use self::process::SelfMetrics;
use crate::core::answers::impact::RiskCounts;
use crate::core::auditor::Snapshot;

const PREFIX: &str = "karpenter_audit";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exposition {
    OpenMetrics,
    Text,
}

impl Exposition {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::OpenMetrics => "application/openmetrics-text; version=1.0.0; charset=utf-8",
            Self::Text => "text/plain; version=0.0.4; charset=utf-8",
        }
    }
}

/// `own` adds what only a running exporter has.
pub fn render(
    snapshot: Snapshot,
    risks: RiskCounts,
    own: Option<&SelfMetrics>,
    exposition: Exposition,
) -> String {
    let mut registry = Registry::default();
    let ours = registry.sub_registry_with_prefix(PREFIX);
    ours.register_collector(Box::new(audit::AuditMetrics(snapshot, risks)));
    if let Some(own) = own {
        own.register(ours);
        registry.register_collector(Box::new(process::ProcessMetrics));
    }
    let mut out = String::new();
    let written = match exposition {
        Exposition::OpenMetrics => text::encode(&mut out, &registry),
        Exposition::Text => prometheus_text::encode(&mut out, &registry),
    };
    written.expect("writing to a String cannot fail");
    out
}

/// Writes whole families, and leaves out one that has no series.
struct Families<'a>(DescriptorEncoder<'a>);

impl Families<'_> {
    fn gauge<L: EncodeLabelSet, V: EncodeGaugeValue>(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (L, V)>,
    ) -> fmt::Result {
        let mut series = series.into_iter().peekable();
        if series.peek().is_none() {
            return Ok(());
        }
        let mut family = self.0.encode_descriptor(name, help, None, MetricType::Gauge)?;
        series.try_for_each(|(labels, value)| family.encode_family(&labels)?.encode_gauge(&value))
    }

    fn single(&mut self, name: &str, help: &str, value: Option<impl EncodeGaugeValue>) -> fmt::Result {
        value.map_or(Ok(()), |value| {
            self.0.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&value)
        })
    }

    /// The encoder adds `_total` to the name.
    fn counter<L: EncodeLabelSet>(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (L, u64)>,
    ) -> fmt::Result {
        let mut series = series.into_iter().peekable();
        if series.peek().is_none() {
            return Ok(());
        }
        let mut family = self.0.encode_descriptor(name, help, None, MetricType::Counter)?;
        series.try_for_each(|(labels, value)| {
            family.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(&value, None)
        })
    }
}
