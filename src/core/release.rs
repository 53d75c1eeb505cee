//! The one place that knows how Karpenter's releases differ.

use itertools::Itertools;

use super::observation::Scrape;

/// The newest minor release whose way of counting has been checked against its source.
const NEWEST: (u32, u32) = (1, 14);

/// As people write it: `1.14`.
pub fn newest_known() -> String {
    format!("{}.{}", NEWEST.0, NEWEST.1)
}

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
    pub has_reason_condition: bool,
    /// The provider's version, where its label has one.
    version: Option<(u32, u32, u32)>,
}

/// A Node whose condition has had this status for so many minutes is repaired.
#[derive(Clone, Copy, Debug)]
pub struct RepairPolicy {
    pub condition: &'static str,
    pub status: &'static str,
    pub minutes: i64,
}

/// A condition, its status, the minutes, and the provider's first minor release of 1 to have it.
type Policies = &'static [(&'static str, &'static str, i64, u32)];

const AWS: Policies = &[
    ("Ready", "False", 30, 0),
    ("Ready", "Unknown", 30, 2),
    ("StorageReady", "False", 30, 2),
    ("NetworkingReady", "False", 30, 2),
    ("KernelReady", "False", 30, 2),
    ("ContainerRuntimeReady", "False", 30, 2),
    ("AcceleratedHardwareReady", "False", 10, 2),
];
const AZURE: Policies = &[
    ("Ready", "False", 10, 0),
    ("Ready", "Unknown", 10, 0),
    ("kubernetes.azure.com/NodeHealthy", "False", 0, 10),
    ("PreemptionScheduled", "True", 0, 13),
];
const KWOK: Policies = &[("Ready", "False", 10, 0), ("Ready", "Unknown", 10, 0)];
/// What the known providers share, with the longest of their tolerations.
const OTHER: Policies = &[("Ready", "False", 30, 0), ("Ready", "Unknown", 30, 0)];

impl Release {
    /// What may be assumed of a Karpenter that cannot be scraped.
    pub const UNKNOWN: Self =
        Self { gauge: None, may_count_terminating: true, has_reason_condition: false, version: None };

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
            has_reason_condition: version >= Some((1, 2, 0)),
            version,
        }
    }

    /// A later release may count differently, with no new field to warn us.
    pub fn is_newer_than_known(self) -> bool {
        self.version.is_some_and(|(major, minor, _)| (major, minor) > NEWEST)
    }

    /// False also where no scrape has shown a version.
    pub fn is_known(self) -> bool {
        self.version.is_some() && !self.is_newer_than_known()
    }

    /// By the group of the pool's NodeClass. An unknown version is taken for the latest.
    pub fn repair_policies(self, provider: &str) -> Vec<RepairPolicy> {
        let (policies, version) = match provider {
            "karpenter.k8s.aws" => (AWS, self.version),
            // Auto Mode has a controller of its own, whichever one we scrape.
            "eks.amazonaws.com" => (AWS, None),
            "karpenter.azure.com" => (AZURE, self.version),
            "karpenter.kwok.sh" => (KWOK, None),
            _ => (OTHER, None),
        };
        let current = policies
            .iter()
            .filter(|(.., since)| *since == 0 || version.is_none_or(|version| version >= (1, *since, 0)));
        current.map(|&(condition, status, minutes, _)| RepairPolicy { condition, status, minutes }).collect()
    }

    /// Takes in that a NodeClaim has shown `DisruptionReason`.
    pub fn with_reason_condition(self) -> Self {
        Self { may_count_terminating: false, has_reason_condition: true, ..self }
    }
}
