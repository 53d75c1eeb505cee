//! All that the audit is ever told. Live runs, replays and tests differ only in who says it.

mod objects;

use chrono::TimeDelta;

pub use self::objects::*;
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::scrape::Scrape;

#[derive(Debug)]
pub struct Observation {
    pub at: Time,
    pub fact: Fact,
}

#[derive(Debug)]
pub enum Fact {
    /// While its kind is being listed this is an item of the list, and otherwise a new object.
    Added(Object),
    Modified(Object),
    Deleted(Object),
    /// The list of this kind is whole, and its watch has begun.
    Synced(Kind),
    /// This kind's watch or list broke, and why. A new list follows.
    Gap(Kind, Option<String>),
    /// The watch of Pods or PodDisruptionBudgets broke, and why. It will go on from where it was, with
    /// `Synced` and no new list.
    Interrupted(Kind, String),
    /// A check has shown that every change made to this pool before `as_of` has been delivered.
    CheckPassed {
        pool: Name,
        as_of: Time,
    },
    Current(Current),
    /// Only a recording can have less than the most.
    Assures(Assurance),
    /// What its operator calls this cluster.
    Named(Name),
    Scraped(Box<Scrape>),
    ScrapeFailed(String),
    TimePassed,
}

/// Every change that was made to this kind before `as_of` has been delivered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Current {
    pub kind: Kind,
    pub as_of: Time,
    /// How far the API server's clock is ahead of ours, at the least.
    pub clock_offset: TimeDelta,
}

/// What a source shows of its watches, the least first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Assurance {
    /// It says when they broke.
    Gaps,
    /// It also checks them when a mark looks unlawful.
    Checks,
    /// It also keeps showing that they are current.
    #[default]
    Currency,
}
