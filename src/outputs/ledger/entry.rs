//! What is written to a ledger.

use std::sync::Arc;

use chrono::TimeDelta;

use crate::core::audit::cluster::ClusterIdentity;
use crate::core::audit::terminations::Termination;
use crate::core::auditor::{KnownClaim, Report};
use crate::core::basics::Name;
use crate::core::basics::spans::{Span, Spans};
use crate::core::basics::time::Time;
use crate::core::evidence::journal::Note;

#[derive(Clone)]
pub enum Entry {
    Listed(Arc<Termination>),
    Corrected(Arc<Termination>),
    Withdrawn(Name),
    /// The claim exists, with this deletionTimestamp.
    Alive(Name, Option<Time>),
    Known(Box<KnownClaim>),
    Forgotten(Name),
    Cluster(Box<ClusterIdentity>),
    Noted(Note),
    /// Records of this time have been dropped, so it no longer counts as observed.
    Lost(Span),
}

impl Entry {
    pub fn of(report: Report) -> Option<Self> {
        Some(match report {
            Report::Listed { termination, is_correction: true, .. } => Self::Corrected(termination),
            Report::Listed { termination, .. } => Self::Listed(termination),
            Report::Withdrawn { uid } => Self::Withdrawn(uid),
            Report::Alive { uid, deleted_at } => Self::Alive(uid, deleted_at),
            Report::Known(claim) => Self::Known(claim),
            Report::Forgotten { uid } => Self::Forgotten(uid),
            Report::Noted(note) => Self::Noted(note),
            Report::CheckWanted { .. } | Report::Loosened(_) | Report::MismatchEnded(_) => return None,
        })
    }

    /// The rest matters only to the next run, and so only to the file.
    pub fn concerns_history(&self) -> bool {
        !matches!(self, Self::Known(_) | Self::Forgotten(_) | Self::Noted(Note::Consolidation(..)))
    }

    /// About how many bytes of memory it takes.
    pub fn size(&self) -> usize {
        match self {
            Self::Listed(one) | Self::Corrected(one) => {
                1_500
                    + 150 * one.hit_pods().len()
                    + 500 * one.evidence.grounds.budgets.as_array().map_or(0, Vec::len)
            }
            Self::Noted(Note::Policy(_)) => 4_000,
            Self::Noted(Note::Outage(one)) => 250 + 25 * one.nodeclaims.len(),
            Self::Cluster(identity) => 200 + 150 * identity.pools.as_ref().map_or(0, |pools| pools.len()),
            _ => 250,
        }
    }

    /// The time of which a report would lack something without this entry.
    pub fn needed_for(&self) -> Option<Span> {
        match self {
            Self::Listed(one) | Self::Corrected(one) => Some(instant(one.time())),
            Self::Noted(Note::Policy(version)) => Some(instant(version.seen_at)),
            Self::Noted(Note::Outage(one)) => Some(instant(one.from)),
            Self::Noted(Note::Cost(cost)) => Some(cost.span),
            Self::Noted(Note::Unjudged(_, span)) | Self::Lost(span) => Some(*span),
            _ => None,
        }
    }

    /// The IDs of the records that it may change.
    pub fn touches(&self) -> Vec<Name> {
        match self {
            Self::Listed(one) | Self::Corrected(one) => vec![one.id(), one.uid.clone()],
            Self::Withdrawn(uid) | Self::Alive(uid, _) => vec![uid.clone()],
            _ => Vec::new(),
        }
    }

    /// The ID of the record that it removes, or replaces with one that is no violation.
    pub fn clears(&self) -> Option<Name> {
        match self {
            Self::Listed(one) | Self::Corrected(one) if !one.verdict.is_violation() => Some(one.id()),
            Self::Withdrawn(uid) => Some(uid.clone()),
            _ => None,
        }
    }

    /// Whether it says all that this earlier one does.
    pub fn replaces(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Noted(Note::Watched(own)), Self::Noted(Note::Watched(other)))
            | (Self::Noted(Note::PodsWatched(own)), Self::Noted(Note::PodsWatched(other))) => {
                own.start == other.start
            }
            (Self::Noted(Note::Unjudged(pool, own)), Self::Noted(Note::Unjudged(same, other))) => {
                (pool, own.start) == (same, other.start)
            }
            _ => false,
        }
    }
}

/// The time that counts as lost with a record of this moment.
pub fn instant(start: Time) -> Span {
    Span { start, end: start + TimeDelta::seconds(1) }
}

/// What must be written in the place of entries that are dropped.
pub fn lost_with(dropped: impl IntoIterator<Item = Entry>) -> Option<Entry> {
    dropped.into_iter().filter_map(|entry| entry.needed_for()).collect::<Spans>().extent().map(Entry::Lost)
}
