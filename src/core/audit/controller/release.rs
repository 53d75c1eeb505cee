//! The one place that knows how Karpenter's releases differ.

use itertools::Itertools;

use super::Scrape;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GaugeModel {
    /// 1.0: allowed less consuming. Any run writes every reason; an invalid pool is not written.
    Net,
    /// 1.1 and later: allowed. A run writes its own reason only.
    Gross,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Release {
    /// `None` before 1.0, which the live audit does not cover.
    pub gauge: Option<GaugeModel>,
    /// Up to 1.0.3 a node counts until it is gone, not just until `InstanceTerminating`.
    pub may_count_terminating: bool,
    /// From 1.2 every mark comes with the `DisruptionReason` condition.
    pub states_reason: bool,
}

impl Release {
    /// What may be assumed of a Karpenter that cannot be scraped.
    pub const UNKNOWN: Self = Self { gauge: None, may_count_terminating: true, states_reason: false };

    /// The series decide, since the version label is the provider's and may be `unspecified`.
    pub fn of(scrape: &Scrape) -> Self {
        let version = scrape.version.as_deref().and_then(|label| {
            let mut numbers =
                label.trim_start_matches('v').split(['.', '-']).map_while(|part| part.parse::<u32>().ok());
            numbers.next_tuple::<(_, _, _)>()
        });
        let gross = scrape.has_unsynced_time || version >= Some((1, 1, 0));
        // AWS 1.0.6 and every Azure 0.7 are built on 1.0.4 or later.
        let fixed = gross || version >= Some((1, 0, 6)) || matches!(version, Some((0, 7, _)));
        Self {
            gauge: (!scrape.has_v0_series).then_some(if gross { GaugeModel::Gross } else { GaugeModel::Net }),
            may_count_terminating: !fixed,
            states_reason: version >= Some((1, 2, 0)),
        }
    }

    /// Takes in that a NodeClaim has shown `DisruptionReason`.
    pub fn having_stated_a_reason(self) -> Self {
        Self { may_count_terminating: false, states_reason: true, ..self }
    }
}
