//! All that the audit is ever told. Live runs, replays and tests differ only in who says it.

mod objects;
mod scrape;
mod workloads;

pub use self::objects::*;
pub use self::scrape::{Progress, Scrape};
pub use self::workloads::*;
use super::time::Time;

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
    /// Whether the source checks its watches when asked. Only a recording can say that it did not.
    ChecksWatches(bool),
    /// What its operator calls this cluster.
    Named(Name),
    Scraped(Box<Scrape>),
    ScrapeFailed(String),
    TimePassed,
}
