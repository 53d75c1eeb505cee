//! What a source delivers: one line of a trace, less its time.

use serde::{Deserialize, Serialize};

use super::karpenter::exposition::{self, ExpositionError};
use super::object::KubeObject;
use crate::core::audit::controller::Scrape;
use crate::core::audit::{Fact, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Change {
    Added,
    Modified,
    Deleted,
}

#[derive(Debug)]
pub enum Input {
    Changed(Change, Box<KubeObject>),
    Synced(Kind),
    Gap(Kind, Option<String>),
    /// The lines of Karpenter's `/metrics` that matter, and what they say.
    Scrape(String, Box<Scrape>),
    ScrapeFailed(String),
    /// Something that this release does not know. Its time still passed.
    Other,
}

impl Input {
    pub fn scrape(body: String) -> Result<Self, ExpositionError> {
        exposition::parse(&body).map(|scrape| Self::Scrape(body, Box::new(scrape)))
    }

    pub fn into_fact(self) -> Fact {
        match self {
            Self::Changed(change, object) => match object.into_object() {
                Some(object) if change == Change::Deleted => Fact::Deleted(object),
                Some(object) => Fact::Seen(object),
                None => Fact::TimePassed,
            },
            Self::Synced(kind) => Fact::Synced(kind),
            Self::Gap(kind, error) => Fact::Gap(kind, error),
            Self::Scrape(_, scrape) => Fact::Scraped(scrape),
            Self::ScrapeFailed(error) => Fact::ScrapeFailed(error),
            Self::Other => Fact::TimePassed,
        }
    }
}
