//! Which cluster an exporter audits, and how much of it it sees.

use std::collections::BTreeSet;

use anyhow::Context;
use serde::Deserialize;

use super::Exporter;
use crate::core::audit::observation::Kind;
use crate::core::basics::Name;

#[derive(Deserialize)]
pub struct Identity {
    /// As `--cluster-name` gives it.
    pub cluster: Option<Name>,
    uids: BTreeSet<Name>,
    /// It is `demo`, whose clock has stopped.
    #[serde(skip)]
    pub is_recording: bool,
}

/// Whether an exporter audits a given cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Audits {
    ThatCluster,
    AnotherCluster,
    ARecording,
    /// One of the two has no UID to compare.
    Unknown,
}

impl Identity {
    /// `uids` are the cluster's own.
    pub fn audits(&self, uids: &BTreeSet<Name>) -> Audits {
        if self.is_recording {
            Audits::ARecording
        } else if self.uids.is_empty() || uids.is_empty() {
            Audits::Unknown
        } else if self.uids.is_disjoint(uids) {
            Audits::AnotherCluster
        } else {
            Audits::ThatCluster
        }
    }
}

#[derive(Deserialize)]
pub struct Sight {
    sources: Vec<Source>,
}

#[derive(Deserialize)]
struct Source {
    source: String,
    up: bool,
}

impl Sight {
    pub fn has(&self, kinds: &[Kind]) -> bool {
        kinds.iter().all(|kind| self.sources.iter().any(|one| one.up && one.source == kind.plural()))
    }
}

impl Exporter {
    pub async fn identity(&self) -> anyhow::Result<Identity> {
        #[derive(Deserialize)]
        struct Journal {
            data: Identity,
        }
        let reply = self.request::<Journal>("journal", &[("since", Some("1m".into()))]).await?;
        let journal = reply.body.with_context(|| format!("the exporter at {self} has no journal"))?;
        Ok(Identity { is_recording: reply.is_recording, ..journal.data })
    }

    pub async fn sight(&self) -> anyhow::Result<Sight> {
        self.ask("status", &[]).await?.with_context(|| format!("the exporter at {self} has no status"))
    }
}
