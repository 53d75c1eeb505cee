//! How fast a pool's replacements are taken to be.

use chrono::TimeDelta;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::core::diagnoses::pace::{Pace, Replacement};
use crate::core::release::Release;
use crate::core::time::rough;
use crate::core::words::count;

/// How long Karpenter sleeps when it has found nothing to disrupt.
const POLL: TimeDelta = TimeDelta::seconds(10);
/// Karpenter marks one drifted node at a time, and simulates each first.
const SIMULATION: TimeDelta = TimeDelta::seconds(2);
/// The least, the likely and the most for a replacement of which nothing is known.
const ASSUMED: [TimeDelta; 3] = [TimeDelta::minutes(1), TimeDelta::minutes(5), TimeDelta::minutes(15)];

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ReplaceTime {
    /// From the mark until the node is gone.
    pub seconds: i64,
    pub source: TimeSource,
    pub samples: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TimeSource {
    Measured,
    Given,
    Assumed,
}

impl ReplaceTime {
    pub fn describe(self) -> String {
        let length = rough(TimeDelta::seconds(self.seconds));
        match self.source {
            TimeSource::Measured if self.samples == 1 => {
                format!(
                    "The forecast assumes {length} for each replacement, which is how long the only one measured so far took."
                )
            }
            TimeSource::Measured => format!(
                "The forecast assumes {length} for each replacement, the median of the last {}.",
                count(self.samples, "replacement")
            ),
            TimeSource::Given => {
                format!("The forecast assumes {length} for each replacement, as you specified.")
            }
            TimeSource::Assumed => format!(
                "No replacement has been measured in this NodePool, so the forecast assumes {length} for each. To change that, pass `--replace-time`."
            ),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Speed {
    /// From a mark until the node no longer uses the budget.
    pub turn: TimeDelta,
    /// From a mark until the node is gone.
    pub total: TimeDelta,
    /// Until Karpenter notices that there is room.
    pub reaction: TimeDelta,
    /// Between one mark and the next.
    pub spacing: TimeDelta,
}

pub struct Speeds {
    fast: Speed,
    pub likely: Speed,
    slow: Speed,
    pub basis: ReplaceTime,
}

impl Speeds {
    pub fn of(pace: &Pace, release: Release, given: Option<TimeDelta>) -> Self {
        let spread = |part: fn(&Replacement) -> TimeDelta| {
            let measured = pace.0.iter().map(part).sorted().collect_vec();
            match if measured.is_empty() { Vec::from_iter(given) } else { measured } {
                none if none.is_empty() => ASSUMED,
                // A few samples understate the spread, so the range is widened.
                all => [all[0] * 4 / 5, all[all.len() / 2], all[all.len() - 1] * 5 / 4],
            }
        };
        let totals = spread(|one| one.until_gone);
        let turns =
            if release.newest().counts_terminating { totals } else { spread(|one| one.until_drained) };
        let [fast, likely, slow] = [0, 1, 2].map(|index| Speed {
            turn: turns[index],
            total: totals[index],
            reaction: POLL * index as i32 / 2,
            spacing: SIMULATION * index as i32,
        });
        let source = match (pace.0.len(), given) {
            (1.., _) => TimeSource::Measured,
            (0, Some(_)) => TimeSource::Given,
            (0, None) => TimeSource::Assumed,
        };
        Self {
            fast,
            likely,
            slow,
            basis: ReplaceTime { seconds: likely.total.num_seconds(), source, samples: pace.0.len() },
        }
    }

    pub fn all(&self) -> [Speed; 3] {
        [self.fast, self.likely, self.slow]
    }
}
