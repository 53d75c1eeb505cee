//! What a source delivers. All but the cluster's identity goes into a trace, with its time.

use serde::{Deserialize, Serialize};

use super::karpenter::exposition::{self, ExpositionError};
use super::object::KubeObject;
use crate::core::audit::cluster::ClusterIdentity;
use crate::core::audit::observation::{Assurance, Current, Fact, Kind};
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::karpenter::scrape::Scrape;

/// The error of the gaps that follow a pause. Traces hold it, and their reader looks for it.
pub const PAUSED: &str = "the process was paused or its clock jumped, so everything is listed again";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Change {
    Added,
    Modified,
    Deleted,
}

#[derive(Debug)]
pub enum Input {
    /// The first line of a recording, which says what it shows of its watches.
    Started(Assurance),
    /// What `--cluster-name` gives.
    Named(Name),
    /// Comes before each list.
    Identified(Box<ClusterIdentity>),
    Changed(Change, Box<KubeObject>),
    Synced(Kind),
    Gap(Kind, Option<String>),
    Interrupted(Kind, String),
    Current(Current),
    CheckPassed {
        pool: Name,
        as_of: Time,
    },
    CheckFailed {
        pool: Name,
        error: String,
    },
    /// The lines of Karpenter's `/metrics` that matter, and what they say.
    Scrape(String, Box<Scrape>),
    ScrapeFailed(String),
    /// Nothing happened, or something that this release does not know.
    TimePassed,
}

impl Input {
    pub fn scrape(body: String) -> Result<Self, ExpositionError> {
        exposition::parse(&body).map(|scrape| Self::Scrape(body, Box::new(scrape)))
    }

    pub fn into_fact(self) -> Fact {
        match self {
            Self::Started(assurance) => Fact::Assures(assurance),
            Self::Current(current) => Fact::Current(current),
            Self::Changed(change, object) => object.into_object().map_or(
                Fact::TimePassed,
                match change {
                    Change::Added => Fact::Added,
                    Change::Modified => Fact::Modified,
                    Change::Deleted => Fact::Deleted,
                },
            ),
            Self::Named(name) => Fact::Named(name),
            Self::Synced(kind) => Fact::Synced(kind),
            Self::Gap(kind, error) => Fact::Gap(kind, error),
            Self::Interrupted(kind, error) => Fact::Interrupted(kind, error),
            Self::CheckPassed { pool, as_of } => Fact::CheckPassed { pool, as_of },
            Self::Scrape(_, scrape) => Fact::Scraped(scrape),
            Self::ScrapeFailed(error) => Fact::ScrapeFailed(error),
            Self::Identified(_) | Self::CheckFailed { .. } | Self::TimePassed => Fact::TimePassed,
        }
    }
}
