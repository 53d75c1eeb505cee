//! What an earlier run knew, so that a restart neither repeats nor loses anything.

use std::sync::Arc;

use super::cluster::claim::Claim;
use super::terminations::{Case, Termination, Verdict};
use super::{Audit, ClaimObject, Meta, Name};
use crate::core::time::Time;

/// Enough of a NodeClaim to list it if it is gone at the next start.
#[derive(Clone, Debug, PartialEq)]
pub struct KnownClaim {
    pub uid: Name,
    pub name: Name,
    pub node: Option<Name>,
    pub pool: Name,
}

#[derive(Debug, Default)]
pub struct Memory {
    /// When the history begins.
    pub since: Option<Time>,
    pub claims: Vec<(KnownClaim, Option<Termination>)>,
    pub last_violations: Vec<(Name, Verdict, Time)>,
    /// The pool and the time of each recent replacement for drift.
    pub drift_replacements: Vec<(Name, Time)>,
}

impl Audit {
    /// To be called before anything is observed.
    pub fn remember(&mut self, memory: Memory) {
        self.known_since = memory.since;
        for (KnownClaim { uid, name, node, pool }, termination) in memory.claims {
            self.cluster.pool_mut(&pool).claims += 1;
            let object = ClaimObject {
                meta: Meta { uid: uid.clone(), name, pool, ..Meta::default() },
                node_name: node,
                ..ClaimObject::default()
            };
            let case = termination.map(|termination| Box::new(Case::inherited(Arc::new(termination))));
            // No list has this round, so the first one shows whether the claim is still there.
            self.cluster
                .claims
                .insert(uid, Box::new(Claim { object, case, round: u32::MAX, ..Claim::default() }));
        }
        for (name, verdict, at) in memory.last_violations {
            let pool = self.cluster.pool_mut(&name);
            pool.last_violations.insert(verdict, at);
            pool.bereaved_at = pool.bereaved_at.max(at);
        }
        for (name, at) in memory.drift_replacements {
            self.cluster.pool_mut(&name).replaced.add(at);
        }
    }
}
