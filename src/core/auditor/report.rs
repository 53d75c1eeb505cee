//! What the audit has to tell, as it happens.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::core::answers::impact::Outage;
use crate::core::audit::gauge::Mismatch;
use crate::core::audit::history::{Claim, Loosened};
use crate::core::audit::terminations::Termination;
use crate::core::basics::Name;
use crate::core::basics::time::Time;
use crate::core::evidence::journal::Note;
use crate::core::karpenter::pods::Owner;

#[derive(Debug)]
pub enum Report {
    /// Replaces what was listed under its ID. `announce` is set when it is news for the log.
    Listed {
        termination: Arc<Termination>,
        announce: bool,
        /// The record was already counted, and evidence has come since.
        is_correction: bool,
    },
    /// The mark was removed and the node stays.
    Withdrawn {
        uid: Name,
    },
    /// The claim exists, with this deletionTimestamp. A record of any other deletion is false.
    Alive {
        uid: Name,
        deleted_at: Option<Time>,
    },
    /// A mark looks unlawful. To have it accused, answer with `Fact::CheckPassed` before it settles.
    CheckWanted {
        pool: Name,
        as_of: Time,
    },
    Loosened(Arc<Loosened>),
    MismatchEnded(Box<Mismatch>),
    Noted(Note),
    /// A claim is new to us, or has got its Node.
    Known(Box<KnownClaim>),
    /// A claim is gone and counted, and its record is final.
    Forgotten {
        uid: Name,
    },
}

/// Enough of a NodeClaim to list it if it is gone at the next start.
#[derive(Clone, Debug, PartialEq)]
pub struct KnownClaim {
    pub uid: Name,
    pub name: Name,
    pub node: Option<Name>,
    pub pool: Name,
}

impl KnownClaim {
    pub(super) fn of(claim: &Claim) -> Self {
        let (meta, node) = (claim.object.meta.clone(), claim.object.node_name.clone());
        Self { uid: meta.uid, name: meta.name, node, pool: meta.pool }
    }
}

/// The terminations that the reports so far add up to, by [`Termination::id`], and the outages.
#[derive(Debug, Default)]
pub struct Listing {
    pub terminations: BTreeMap<Name, Arc<Termination>>,
    pub outages: BTreeMap<(Time, Owner), Outage>,
}

impl Listing {
    pub fn follow(&mut self, report: &Report) {
        match report {
            Report::Listed { termination, .. } => {
                _ = self.terminations.insert(termination.id(), termination.clone())
            }
            Report::Noted(Note::Outage(one)) => {
                _ = self.outages.insert((one.from, one.owner()), *one.clone())
            }
            Report::Withdrawn { uid } => _ = self.terminations.remove(uid),
            Report::Alive { uid, deleted_at }
                if self.terminations.get(uid).is_some_and(|one| one.is_refuted_by(*deleted_at)) =>
            {
                let kept = self.terminations.remove(uid).and_then(|refuted| refuted.without_deletion());
                self.terminations.extend(kept.map(|kept| (uid.clone(), Arc::new(kept))));
            }
            _ => {}
        }
    }
}
